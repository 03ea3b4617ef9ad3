#include "lake/backup/moments.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "catalog/layout.h"
#include "catalog/rest/json.h"
#include "format/clones.h"
#include "format/schema_json.h"
#include "storage/paths.h"

namespace bergy {

std::vector<std::string> moment_ids(const BackupPlace& place) {
  std::vector<std::string> ids;
  for (const FileInfo& file : place.list("moments")) {
    const std::string_view name = file_name_of(file.path);
    if (name.ends_with(".jsonl")) ids.emplace_back(name.substr(0, name.rfind('.')));
  }
  return ids;
}

BackupMoment read_moment(const BackupPlace& place, const std::string& id) {
  BackupMoment moment{id};
  const Json json = place.read(moment.file());
  moment.at = json["timestamp-ms"].integer();
  moment.catalog = json["catalog"].string();
  moment.scope = strings_from_json(json["scope"]);
  for (const Json& space : json["namespaces"].array())
    moment.spaces[strings_from_json(space["namespace"])] = properties_from_json(space.find("properties"));
  for (const Json& table : json["tables"].array())
    moment.tables.push_back(
        {name_from_json(table["identifier"]), table["table-id"].string(), table["metadata"].string()});
  for (const Json& view : json["views"].array())
    moment.views.push_back({name_from_json(view["identifier"]), "", parse_view_metadata(view["metadata"].dump())});
  return moment;
}

std::vector<BackupMoment> read_moments(const BackupPlace& place, bool only_warn) {
  place.require();
  std::vector<BackupMoment> moments;
  for (const std::string& id : moment_ids(place)) try {
      moments.push_back(read_moment(place, id));
    } catch (const Error& error) {
      if (error.kind == NotFound) continue;  // it has just been pruned
      if (error.kind != Corrupt || !only_warn) throw;
      place.runtime->warn(error.message);
    }
  return moments;
}

void write_moment(const BackupPlace& place, const BackupMoment& moment) {
  const auto space = [](const auto& entry) {
    return Json::Object{{"namespace", json_array(entry.first)}, {"properties", to_json(entry.second)}};
  };
  const auto table = [](const BackupMoment::Entry& entry) {
    return Json::Object{
        {"identifier", to_json(entry.name)}, {"table-id", entry.table_id}, {"metadata", entry.metadata_file}};
  };
  const auto view = [](const View& entry) {
    return Json::Object{{"identifier", to_json(entry.name)}, {"metadata", Json::parse(entry.metadata.json)}};
  };
  place.write(moment.file(), Json::Object{{"timestamp-ms", moment.at},
                                          {"catalog", moment.catalog},
                                          {"scope", json_array(moment.scope)},
                                          {"namespaces", json_array(moment.spaces, space)},
                                          {"tables", json_array(moment.tables, table)},
                                          {"views", json_array(moment.views, view)}});
}

// Named by its content, since a catalog may use one path twice.
BackupMoment::Entry store_metadata(Archive& archive, const Name& name, const TableMetadata& metadata, bool anew) {
  const std::string json = serialize(metadata);
  BackupMoment::Entry entry{name, table_id(metadata),
                            fmt::format("{}-{}-{:08x}.metadata.json", metadata.last_updated, json.size(), crc32(json))};
  if (anew || !archive.has(Archive::key_of(entry.table_id, entry.metadata_file)))
    archive.storage_of(entry.table_id)->write(entry.metadata_file, json);
  return entry;
}

Table stored_table(Archive& archive, const BackupMoment::Entry& entry) {
  const auto storage = archive.storage_of(entry.table_id);
  return {entry.name, entry.metadata_file, read_table_metadata(*storage, entry.metadata_file), storage,
          archive.place().runtime};
}

}  // namespace bergy
