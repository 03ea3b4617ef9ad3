// A table's metadata file as a value.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bergy/runtime.h"
#include "bergy/schema.h"

namespace bergy {

using SnapshotId = int64_t;
inline constexpr const char* kMainBranch = "main";

struct Snapshot {
  SnapshotId id = 0;
  std::optional<SnapshotId> parent_id;
  int64_t sequence_number = 0;
  Millis timestamp = 0;
  std::string manifest_list;           // empty only in the oldest version 1 tables,
  std::vector<std::string> manifests;  // which list the manifests here
  Properties summary;
  std::optional<int> schema_id;
  std::optional<int64_t> first_row_id;
  std::optional<int64_t> added_rows;
  UnknownFields unknown;

  // Empty if the writer left it out.
  std::string operation() const;
  // A number in the summary, such as "total-records".
  std::optional<int64_t> count(std::string_view key) const;
};

// Snapshots in the order of the file, found by id in constant time. Copies share the snapshots.
class Snapshots {
 public:
  const Snapshot* find(SnapshotId id) const;
  void add(std::shared_ptr<const Snapshot> snapshot);

  size_t size() const { return list_.size(); }
  bool empty() const { return list_.empty(); }
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

 private:
  std::vector<std::shared_ptr<const Snapshot>> list_;
  std::unordered_map<SnapshotId, const Snapshot*> by_id_;
};

enum class RefType { Branch, Tag };

struct Retention {
  std::optional<Millis> max_ref_age;
  std::optional<int> min_snapshots_to_keep;  // branches only
  std::optional<Millis> max_snapshot_age;    // branches only

  bool operator==(const Retention&) const = default;
};

struct SnapshotRef {
  SnapshotId snapshot_id = 0;
  RefType type = RefType::Branch;
  Retention retention;
  UnknownFields unknown;

  bool operator==(const SnapshotRef&) const = default;
};

struct SnapshotLogEntry {
  Millis timestamp = 0;
  SnapshotId snapshot_id = 0;
};

struct MetadataLogEntry {
  Millis timestamp = 0;
  std::string file;
};

struct BlobMetadata {
  std::string type;
  SnapshotId snapshot_id = 0;
  int64_t sequence_number = 0;
  std::vector<int> fields;
  Properties properties;
  UnknownFields unknown;
};

// Table statistics or partition statistics. The latter have neither a footer nor blobs.
struct StatisticsFile {
  SnapshotId snapshot_id = 0;
  std::string path;
  int64_t size = 0;
  int64_t footer_size = 0;
  std::vector<BlobMetadata> blobs;
  UnknownFields unknown;
};

struct TableMetadata {
  int format_version = 2;
  std::string uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  Millis last_updated = 0;
  int last_column_id = 0;
  std::vector<Schema> schemas;
  int current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int default_spec_id = 0;
  int last_partition_id = 999;
  std::vector<SortOrder> sort_orders;
  int default_sort_order_id = 0;
  Properties properties;
  Snapshots snapshots;
  std::map<std::string, SnapshotRef, std::less<>> refs;  // `current-snapshot-id` is the ref "main"
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::vector<StatisticsFile> statistics;
  std::vector<StatisticsFile> partition_statistics;
  int64_t next_row_id = 0;
  UnknownFields unknown;

  // These throw Corrupt for an id that the metadata lacks.
  const Schema& schema(int id) const;
  const PartitionSpec& spec(int id) const;
  const SortOrder& sort_order(int id) const;

  const Schema& schema() const { return schema(current_schema_id); }
  const PartitionSpec& spec() const { return spec(default_spec_id); }
  const SortOrder& sort_order() const { return sort_order(default_sort_order_id); }

  // The snapshot that a branch or tag names, or null if there is no such ref.
  const Snapshot* head(std::string_view ref = kMainBranch) const;
};

// Reads format versions 1 to 3, plain or gzipped.
TableMetadata parse_table_metadata(std::string_view bytes);
std::string serialize(const TableMetadata& metadata);

}  // namespace bergy
