#include "format/metadata_json.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/compression.h"
#include "base/errors.h"
#include "base/json_stream.h"
#include "bergy/util/text.h"
#include "format/metadata_writer.h"
#include "format/schema_json.h"
#include "format/types.h"

namespace bergy {
namespace {

constexpr size_t kMaxMetadataBytes = size_t{1} << 30;

// Writers of versions 1 and 2 spell "none" as -1.
std::optional<SnapshotId> optional_id(const Json& json, std::string_view key) {
  const auto id = json.find_integer(key);
  return id == -1 ? std::nullopt : id;
}

// Within this range, ages and differences of times cannot overflow.
Millis timestamp_of(const Json& json) {
  constexpr Millis kFarthest = Millis{1} << 52;
  const Millis timestamp = json.integer();
  if (timestamp < -kFarthest || timestamp > kFarthest) fail(Corrupt, "the timestamp {} is out of range", timestamp);
  return timestamp;
}

// Summaries are most of a long history, so they skip the tree.
Json::Raw summary_text(const Properties& summary) {
  std::string text;
  text.reserve(1024);
  for (const auto& [key, value] : summary) {
    text += text.empty() ? '{' : ',';
    append_json_string(text, key);
    text += ':';
    append_json_string(text, value);
  }
  return {std::move(text += '}')};
}

void read_layout(const Json& json, TableMetadata& metadata) {
  for (const Json& item : json.elements("schemas")) metadata.schemas.push_back(schema_from_json(item));
  if (metadata.schemas.empty()) {
    metadata.current_schema_id = metadata.schemas.emplace_back(schema_from_json(json["schema"])).id;
  } else {
    metadata.current_schema_id = json["current-schema-id"].int32();
  }
  metadata.last_column_id = json["last-column-id"].int32();
  // Some writers leave this too low, and an id that is given out twice would bring a dropped column's values back.
  for (const Schema& schema : metadata.schemas)
    metadata.last_column_id = std::max(metadata.last_column_id, highest_field_id(schema.fields));

  for (const Json& item : json.elements("partition-specs")) metadata.specs.push_back(spec_from_json(item));
  if (metadata.specs.empty())
    metadata.specs.push_back({0, partition_fields_from_json(json.elements("partition-spec"))});
  metadata.default_spec_id = json.find_int32("default-spec-id").value_or(0);
  metadata.last_partition_id = std::max(999, json.find_int32("last-partition-id").value_or(0));
  for (const PartitionSpec& spec : metadata.specs) {
    for (const auto& field : spec.fields)
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.field_id);
  }

  for (const Json& item : json.elements("sort-orders")) metadata.sort_orders.push_back(sort_order_from_json(item));
  metadata.default_sort_order_id = json.find_int32("default-sort-order-id").value_or(0);
  if (metadata.default_sort_order_id == 0 && std::ranges::count(metadata.sort_orders, 0, &SortOrder::id) == 0) {
    metadata.sort_orders.emplace_back();
  }
  // Each of these throws if its id names nothing.
  metadata.schema();
  metadata.spec();
  metadata.sort_order();
}

void refuse_cycles(const Snapshots& snapshots) {
  std::unordered_map<SnapshotId, SnapshotId> reached_from;
  for (const auto& start : snapshots) {
    for (const Snapshot* at = start.get(); at; at = at->parent_id ? snapshots.find(*at->parent_id) : nullptr) {
      const auto [seen, fresh] = reached_from.emplace(at->id, start->id);
      if (fresh) continue;
      if (seen->second == start->id) fail(Corrupt, "snapshot {} is its own ancestor", at->id);
      break;
    }
  }
}

void add_snapshot(Snapshots& snapshots, const Json& json) {
  snapshots.add(std::make_shared<const Snapshot>(snapshot_from_json(json)));
}

void read_history(const Json& json, TableMetadata& metadata) {
  metadata.last_sequence_number = json.find_integer("last-sequence-number").value_or(0);
  for (const Json& item : json.elements("snapshots")) add_snapshot(metadata.snapshots, item);
  for (const auto& snapshot : metadata.snapshots)
    metadata.last_sequence_number = std::max(metadata.last_sequence_number, snapshot->sequence_number);
  refuse_cycles(metadata.snapshots);
  if (const Json* refs = json.find("refs")) {
    for (const auto& [name, ref] : refs->object()) metadata.refs[name] = ref_from_json(ref);
  }
  if (const auto current = optional_id(json, "current-snapshot-id")) {
    const SnapshotId main = metadata.refs.try_emplace(kMainBranch, SnapshotRef{*current}).first->second.snapshot_id;
    if (main != *current) fail(Corrupt, "current-snapshot-id is {}, but the branch main is at {}", *current, main);
  }
  for (const Json& item : json.elements("snapshot-log")) {
    metadata.snapshot_log.push_back({timestamp_of(item["timestamp-ms"]), item["snapshot-id"].integer()});
  }
  for (const Json& item : json.elements("metadata-log")) {
    metadata.metadata_log.push_back({timestamp_of(item["timestamp-ms"]), item["metadata-file"].string()});
  }
}

void refuse_encryption(const Json& json, const TableMetadata& metadata) {
  const auto has_key = [](const auto& snapshot) {
    const auto key = snapshot->unknown.find("key-id");
    return key != snapshot->unknown.end() && key->second != "null";
  };
  if (!json.elements("encryption-keys").empty() || metadata.properties.contains("encryption.key-id") ||
      std::ranges::any_of(metadata.snapshots, has_key)) {
    throw Error(Unsupported, "encrypted tables are not supported",
                "use an engine that can reach the table's key service");
  }
}

}  // namespace

Snapshot snapshot_from_json(const Json& json) {
  Snapshot snapshot{.id = json["snapshot-id"].integer(),
                    .parent_id = optional_id(json, "parent-snapshot-id"),
                    .sequence_number = json.find_integer("sequence-number").value_or(0),
                    .timestamp = timestamp_of(json["timestamp-ms"]),
                    .manifest_list = json.find_string("manifest-list").value_or(""),
                    .summary = properties_from_json(json.find("summary")),
                    .schema_id = json.find_int32("schema-id"),
                    .first_row_id = json.find_integer("first-row-id"),
                    .added_rows = json.find_integer("added-rows"),
                    .unknown = unknown_fields(
                        json, {"snapshot-id", "parent-snapshot-id", "sequence-number", "timestamp-ms", "summary",
                               "manifest-list", "manifests", "schema-id", "first-row-id", "added-rows"})};
  if (snapshot.manifest_list.empty()) {
    if (!json.find("manifests")) fail(Corrupt, "snapshot {} has no manifest list", snapshot.id);
    for (const Json& path : json["manifests"].array()) snapshot.manifests.push_back(path.string());
  }
  return snapshot;
}

Json snapshot_to_json(const Snapshot& snapshot, int format_version) {
  Json json;
  if (format_version > 1) json.add("sequence-number", snapshot.sequence_number);
  json.add("snapshot-id", snapshot.id)
      .add("parent-snapshot-id", snapshot.parent_id)
      .add("timestamp-ms", snapshot.timestamp);
  if (!snapshot.summary.empty()) json.add("summary", summary_text(snapshot.summary));
  if (snapshot.manifest_list.empty()) {
    json.add("manifests", json_array(snapshot.manifests));
  } else {
    json.add("manifest-list", snapshot.manifest_list);
  }
  json.add("schema-id", snapshot.schema_id)
      .add("first-row-id", snapshot.first_row_id)
      .add("added-rows", snapshot.added_rows);
  return with_unknown(std::move(json), snapshot.unknown);
}

SnapshotRef ref_from_json(const Json& json) {
  const std::string type = lower(json["type"].string());
  if (type != "tag" && type != "branch") fail(Corrupt, "a ref has the unknown type {}", type);
  return {
      json["snapshot-id"].integer(),
      type == "tag" ? RefType::Tag : RefType::Branch,
      {json.find_integer("max-ref-age-ms"), json.find_int32("min-snapshots-to-keep"),
       json.find_integer("max-snapshot-age-ms")},
      unknown_fields(json, {"snapshot-id", "type", "max-ref-age-ms", "min-snapshots-to-keep", "max-snapshot-age-ms"})};
}

Json ref_to_json(const SnapshotRef& ref) {
  Json json;
  json.add("snapshot-id", ref.snapshot_id).add("type", ref.type == RefType::Tag ? "tag" : "branch");
  json.add("min-snapshots-to-keep", ref.retention.min_snapshots_to_keep);
  json.add("max-snapshot-age-ms", ref.retention.max_snapshot_age).add("max-ref-age-ms", ref.retention.max_ref_age);
  return with_unknown(std::move(json), ref.unknown);
}

StatisticsFile statistics_from_json(const Json& json) {
  StatisticsFile file{json["snapshot-id"].integer(), json["statistics-path"].string(),
                      json["file-size-in-bytes"].integer(), json.find_integer("file-footer-size-in-bytes").value_or(0)};
  for (const Json& blob : json.elements("blob-metadata")) {
    file.blobs.push_back({blob["type"].string(), blob["snapshot-id"].integer(), blob["sequence-number"].integer(),
                          ids_from_json(blob.elements("fields")), properties_from_json(blob.find("properties")),
                          unknown_fields(blob, {"type", "snapshot-id", "sequence-number", "fields", "properties"})});
  }
  file.unknown = unknown_fields(
      json, {"snapshot-id", "statistics-path", "file-size-in-bytes", "file-footer-size-in-bytes", "blob-metadata"});
  return file;
}

Json partition_statistics_to_json(const StatisticsFile& file) {
  Json json;
  json.add("snapshot-id", file.snapshot_id).add("statistics-path", file.path).add("file-size-in-bytes", file.size);
  return with_unknown(std::move(json), file.unknown);
}

Json statistics_to_json(const StatisticsFile& file) {
  Json json = partition_statistics_to_json(file);
  json.add("file-footer-size-in-bytes", file.footer_size);
  return json.add(
      "blob-metadata", json_array(file.blobs, [](const BlobMetadata& blob) {
        Json item;
        item.add("type", blob.type).add("snapshot-id", blob.snapshot_id).add("sequence-number", blob.sequence_number);
        item.add("fields", json_array(blob.fields));
        if (!blob.properties.empty()) item.add("properties", to_json(blob.properties));
        return with_unknown(std::move(item), blob.unknown);
      }));
}

namespace {

// `snapshots` are those that were taken out of the JSON.
TableMetadata read_metadata(const Json& json, Snapshots snapshots) {
  TableMetadata metadata{.snapshots = std::move(snapshots)};
  metadata.format_version = json["format-version"].int32();
  if (metadata.format_version < 1 || metadata.format_version > 3) {
    throw Error(Unsupported, fmt::format("format version {} is not supported", metadata.format_version),
                "bergy reads versions 1, 2 and 3");
  }
  metadata.uuid = json.find_string("table-uuid").value_or("");
  metadata.location = json["location"].string();
  metadata.last_updated = timestamp_of(json["last-updated-ms"]);
  metadata.properties = properties_from_json(json.find("properties"));
  metadata.next_row_id = json.find_integer("next-row-id").value_or(0);
  read_layout(json, metadata);
  read_history(json, metadata);
  for (const Json& item : json.elements("statistics")) metadata.statistics.push_back(statistics_from_json(item));
  for (const Json& item : json.elements("partition-statistics"))
    metadata.partition_statistics.push_back(statistics_from_json(item));
  refuse_encryption(json, metadata);
  metadata.unknown = unknown_fields(json, {"format-version",
                                           "table-uuid",
                                           "location",
                                           "last-sequence-number",
                                           "last-updated-ms",
                                           "last-column-id",
                                           "schema",
                                           "schemas",
                                           "current-schema-id",
                                           "partition-spec",
                                           "partition-specs",
                                           "default-spec-id",
                                           "last-partition-id",
                                           "properties",
                                           "current-snapshot-id",
                                           "snapshots",
                                           "snapshot-log",
                                           "metadata-log",
                                           "sort-orders",
                                           "default-sort-order-id",
                                           "refs",
                                           "statistics",
                                           "partition-statistics",
                                           "next-row-id"});
  return metadata;
}

// The members that come before the snapshots.
Json head_of(const TableMetadata& metadata) {
  const int version = metadata.format_version;
  const auto as_json = [](const auto& item) { return to_json(item); };
  Json json;
  json.add("format-version", version);
  if (!metadata.uuid.empty()) json.add("table-uuid", metadata.uuid);
  json.add("location", metadata.location);
  if (version > 1) json.add("last-sequence-number", metadata.last_sequence_number);
  json.add("last-updated-ms", metadata.last_updated).add("last-column-id", metadata.last_column_id);
  if (version == 1)
    json.add("schema", to_json(metadata.schema())).add("partition-spec", to_json(metadata.spec())["fields"]);
  json.add("current-schema-id", metadata.current_schema_id).add("schemas", json_array(metadata.schemas, as_json));
  json.add("default-spec-id", metadata.default_spec_id).add("partition-specs", json_array(metadata.specs, as_json));
  json.add("last-partition-id", metadata.last_partition_id)
      .add("default-sort-order-id", metadata.default_sort_order_id);
  json.add("sort-orders", json_array(metadata.sort_orders, as_json)).add("properties", to_json(metadata.properties));
  const auto main = metadata.refs.find(kMainBranch);
  json.add("current-snapshot-id", main != metadata.refs.end() ? main->second.snapshot_id
                                  : version < 3               ? Json(-1)
                                                              : Json());
  if (version >= 3) json.add("next-row-id", metadata.next_row_id);
  Json refs = Json::Object();
  for (const auto& [name, ref] : metadata.refs) refs.add(name, ref_to_json(ref));
  json.add("refs", std::move(refs));
  return json;
}

// Adds to the elements of an array.
void append_snapshots(std::string& text, std::span<const std::shared_ptr<const Snapshot>> snapshots, int version) {
  for (const auto& snapshot : snapshots) {
    if (!text.empty()) text += ',';
    snapshot_to_json(*snapshot, version).dump(text);
  }
}

// The logs are long, so they skip the tree.
template <class Entry, class AppendRest>
Json::Raw log_text(const std::vector<Entry>& log, AppendRest append_rest) {
  std::string text = "[";
  for (const Entry& entry : log) {
    text += &entry == log.data() ? R"({"timestamp-ms":)" : R"(,{"timestamp-ms":)";
    text += fmt::format_int(entry.timestamp).c_str();
    append_rest(text, entry);
    text += '}';
  }
  return {std::move(text += ']')};
}

// The members that come after the snapshots.
Json tail_of(const TableMetadata& metadata) {
  Json json;
  json.add("statistics", json_array(metadata.statistics, statistics_to_json));
  json.add("partition-statistics", json_array(metadata.partition_statistics, partition_statistics_to_json));
  json.add("snapshot-log", log_text(metadata.snapshot_log, [](std::string& text, const SnapshotLogEntry& entry) {
             text.append(R"(,"snapshot-id":)").append(fmt::format_int(entry.snapshot_id).c_str());
           }));
  json.add("metadata-log", log_text(metadata.metadata_log, [](std::string& text, const MetadataLogEntry& entry) {
             append_json_string(text.append(R"(,"metadata-file":)"), entry.file);
           }));
  return with_unknown(std::move(json), metadata.unknown);
}

}  // namespace

TableMetadata table_metadata_from_json(const Json& json) { return read_metadata(json, {}); }

TableMetadata parse_table_metadata(std::string_view bytes) {
  Decompressor decompressor;
  const std::string_view text = decompressor.run(is_gzip(bytes) ? Codec::Gzip : Codec::None, bytes, kMaxMetadataBytes);
  try {
    Snapshots snapshots;
    const Json rest = parse_json_streaming(text, "snapshots", [&](const Json& item) { add_snapshot(snapshots, item); });
    return read_metadata(rest, std::move(snapshots));
  } catch (const Error&) {
    // Read in order, it fails with the better reason: a snapshot may look damaged only because its version is newer.
    return table_metadata_from_json(Json::parse(text));
  }
}

std::string MetadataWriter::serialize(const TableMetadata& metadata) const {
  const std::string head = head_of(metadata).dump(), tail = tail_of(metadata).dump();
  const std::span all(metadata.snapshots.begin(), metadata.snapshots.end());
  const std::lock_guard lock(mutex_);
  // Both are taken out, so that an exception cannot leave one without the other.
  auto known = std::exchange(snapshots_, {});
  std::string text = std::exchange(text_, {});
  if (std::exchange(format_version_, metadata.format_version) != metadata.format_version ||
      std::ranges::mismatch(known, all).in1 != known.end()) {
    known.clear();
    text.clear();
  }
  const auto added = all.subspan(known.size());
  text.reserve(text.size() + 1024 * added.size());
  append_snapshots(text, added, format_version_);
  known.insert(known.end(), added.begin(), added.end());
  snapshots_ = std::move(known);
  text_ = std::move(text);

  std::string file;
  file.reserve(head.size() + text_.size() + tail.size() + 16);
  file.append(head, 0, head.size() - 1).append(R"(,"snapshots":[)").append(text_).append("],").append(tail, 1);
  return file;
}

std::string serialize(const TableMetadata& metadata) { return MetadataWriter().serialize(metadata); }

}  // namespace bergy
