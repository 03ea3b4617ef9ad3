#include "format/clones.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/properties.h"
#include "format/schema_json.h"

namespace bergy {
namespace {

constexpr size_t kIdLength = 23;  // four of a UUID's five groups
constexpr const char* kGcEnabled = "gc.enabled";

std::string provenance_key(const TableMetadata& metadata) {
  return std::string(kProvenancePrefix) + table_id(metadata);
}

// Null for a record that is damaged, or that a later bergy has written.
Json record_in(const std::string& text) try {
  Json json = Json::parse(text);
  return json["version"].integer() == 1 ? json : Json();
} catch (const Error&) {
  return {};
}

}  // namespace

// Version 1 may have no UUID.
std::string table_id(const TableMetadata& metadata) {
  if (metadata.uuid.size() > kIdLength) return lower(metadata.uuid.substr(0, kIdLength));
  return fmt::format("{:08x}-0000-4000-8000", crc32(metadata.location));
}

std::string next_uuid(const TableMetadata& metadata, Random& random) {
  return table_id(metadata) + random.uuid().substr(kIdLength);
}

std::string Pin::name() const { return std::string(kPinPrefix) + clone_id; }

std::string Pin::record() const {
  return Json(Json::Object{{"version", 1}, {"clone", clone_name}, {"metadata-folder", metadata_folder}}).dump();
}

std::optional<Pin> pin_named(const TableMetadata& metadata, std::string_view ref) {
  const auto text = ref.starts_with(kPinPrefix) ? string_property(metadata.properties, ref) : std::nullopt;
  if (!text) return std::nullopt;
  const std::string id(ref.substr(kPinPrefix.size()));
  const Json json = record_in(*text);
  if (json.is_null()) return Pin{id, id, ""};
  return Pin{id, json.find_string("clone").value_or(id), json.find_string("metadata-folder").value_or("")};
}

std::vector<Pin> pins_of(const TableMetadata& metadata) {
  std::vector<Pin> pins;
  for (const auto& [key, text] : metadata.properties) {
    if (auto pin = pin_named(metadata, key)) pins.push_back(*std::move(pin));
  }
  return pins;
}

std::optional<Provenance> provenance_of(const TableMetadata& metadata) {
  const auto text = string_property(metadata.properties, provenance_key(metadata));
  const Json json = text ? record_in(*text) : Json();
  if (json.is_null()) return std::nullopt;
  return Provenance{json["source-id"].string(), strings_from_json(json["source"]), json["shares-files"].boolean(),
                    strings_from_json(json["earlier-ids"]), strings_from_json(json["former-ids"])};
}

void set_provenance(TableMetadata& metadata, const Provenance& provenance) {
  metadata.properties[provenance_key(metadata)] = Json(Json::Object{{"version", 1},
                                                                    {"source-id", provenance.source_id},
                                                                    {"source", json_array(provenance.source_name)},
                                                                    {"shares-files", provenance.shares_files},
                                                                    {"earlier-ids", json_array(provenance.earlier_ids)},
                                                                    {"former-ids", json_array(provenance.former_ids)}})
                                                      .dump();
  metadata.properties.erase(kGcEnabled);
  if (provenance.shares_files) metadata.properties[kGcEnabled] = "false";
}

bool shares_files(const TableMetadata& metadata) { return provenance_of(metadata).value_or(Provenance()).shares_files; }

std::set<std::string> ids_of(const TableMetadata& metadata) {
  std::set<std::string> ids = {table_id(metadata)};
  if (const auto provenance = provenance_of(metadata))
    ids.insert(provenance->former_ids.begin(), provenance->former_ids.end());
  return ids;
}

std::vector<std::string> ancestors_of(const TableMetadata& metadata) {
  Provenance provenance = provenance_of(metadata).value_or(Provenance());
  if (!provenance.source_id.empty()) provenance.earlier_ids.push_back(provenance.source_id);
  return provenance.earlier_ids;
}

bool may_delete_files(const TableMetadata& metadata) {
  return boolean_property(metadata.properties, kGcEnabled).value_or(true) || shares_files(metadata);
}

}  // namespace bergy
