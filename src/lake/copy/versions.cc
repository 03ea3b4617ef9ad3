#include "lake/copy/versions.h"

#include <mutex>
#include <set>

#include "base/errors.h"
#include "catalog/file_catalogs.h"
#include "catalog/layout.h"
#include "format/clones.h"
#include "scan/overlap.h"
#include "storage/paths.h"

namespace bergy {

Table with_snapshots(Table table, const std::function<bool(const Snapshot&)>& wanted) {
  TableMetadata metadata = *table.metadata;
  for (const auto& snapshot : std::exchange(metadata.snapshots, {})) {
    if (wanted(*snapshot)) metadata.snapshots.add(snapshot);
  }
  std::erase_if(metadata.refs, [&](const auto& ref) { return !metadata.snapshots.find(ref.second.snapshot_id); });
  metadata.statistics.clear();
  metadata.partition_statistics.clear();
  table.metadata = std::make_shared<const TableMetadata>(std::move(metadata));
  return table;
}

Table intact_part(const Table& table) {
  if (!missing_file(table, all_snapshots(*table.metadata))) return table;
  return with_snapshots(table, [&](const Snapshot& snapshot) { return !missing_file(table, std::vector{&snapshot}); });
}

Versions::Versions(const Table& table, bool is_dropped) : all{is_dropped ? intact_part(table) : table} {
  for (Hold& hold : holds_of(*table.metadata)) {
    if (!table.storage->exists(hold.path)) continue;
    all.push_back(intact_part(read_hold(table, hold)));
    holds.push_back(std::move(hold));
  }
}

TableMetadata Versions::rewrite(const std::function<TableMetadata(const Table&)>& rewritten, NewFiles& files,
                                Snapshots& snapshots) const {
  const auto noting = [&](TableMetadata metadata) {
    for (const auto& snapshot : metadata.snapshots) {
      if (!snapshots.find(snapshot->id)) snapshots.add(snapshot);
    }
    return metadata;
  };
  TableMetadata next = noting(rewritten(all[0]));
  for (const Hold& hold : holds_of(next)) next.properties.erase(hold.property);
  for (size_t i = 0; i < holds.size(); ++i) {
    TableMetadata record = noting(rewritten(all[i + 1]));
    record.uuid = next.uuid;
    const std::string path = join_path(metadata_folder(next.location, next.properties),
                                       fmt::format("held-{}.json", all[0].runtime->random->uuid()));
    files.write(next.properties[holds[i].property] = path, serialize(record));
  }
  return next;
}

void move_paths(TableMetadata& metadata, const std::function<std::string(const std::string&)>& moved) {
  metadata.location = moved(metadata.location);
  for (const char* key : kFolderProperties) {
    if (metadata.properties.contains(key)) metadata.properties[key] = moved(metadata.properties[key]);
  }
  for (const Hold& hold : holds_of(metadata)) metadata.properties[hold.property] = moved(hold.path);
  for (Pin& pin : pins_of(metadata)) {
    if (pin.metadata_folder.empty()) continue;
    pin.metadata_folder = moved(pin.metadata_folder);
    metadata.properties[pin.name()] = pin.record();
  }
  for (MetadataLogEntry& entry : metadata.metadata_log) entry.file = moved(entry.file);
  for (auto* files : {&metadata.statistics, &metadata.partition_statistics}) {
    for (StatisticsFile& file : *files) file.path = moved(file.path);
  }
  for (const auto& old : std::exchange(metadata.snapshots, {})) {
    auto snapshot = std::make_shared<Snapshot>(*old);
    if (!snapshot->manifest_list.empty()) snapshot->manifest_list = moved(snapshot->manifest_list);
    for (std::string& manifest : snapshot->manifests) manifest = moved(manifest);
    metadata.snapshots.add(std::move(snapshot));
  }
}

bool take_snapshots(TableMetadata& metadata, const Snapshots& rewritten) {
  std::unordered_map<SnapshotId, const std::shared_ptr<const Snapshot>*> by_id;
  for (const auto& snapshot : rewritten) by_id.emplace(snapshot->id, &snapshot);
  bool is_changed = false;
  for (const auto& old : std::exchange(metadata.snapshots, {})) {
    const auto next = by_id.find(old->id);
    const bool differs = next != by_id.end() && (*next->second)->manifest_list != old->manifest_list;
    metadata.snapshots.add(differs ? *next->second : old);
    is_changed = is_changed || differs;
  }
  return is_changed;
}

bool can_swap_history(const Table& table) { return table.catalog->pointer(table.name).has_value(); }

std::optional<Table> swap_history(const Table& table, TableMetadata next, NewFiles& files) {
  next.last_updated = std::max(table.runtime->clock->now(), table.metadata->last_updated + 1);
  next.properties[kRewrittenAtKey] = std::to_string(next.last_updated);
  extend_metadata_log(table, next);
  Table swapped = table;
  swapped.metadata_location = new_metadata_path(
      table, fmt::format("{:05}-", metadata_file_version(table.metadata_location).value_or(0) + 1), ".metadata.json");
  NewFiles root(table.storage);
  root.write(swapped.metadata_location, serialize(next));
  swapped.metadata = std::make_shared<const TableMetadata>(std::move(next));
  table.storage->sync();
  table.runtime->throw_if_interrupted();
  const auto sent = files.release();
  root.release();
  const bool landed = table.catalog->repoint(table.name, table.metadata_location, swapped.metadata_location);
  // Where tables are only folders, the catalog has made a copy of it.
  if (!landed || file_name_of(table.catalog->pointer(table.name)->metadata_location).starts_with('v'))
    root.adopt({swapped.metadata_location});
  if (landed) return swapped;
  files.adopt(sent);
  return std::nullopt;
}

void replace_metadata(Storage& storage, const std::string& path, const TableMetadata& metadata) {
  storage.replace(path, encode_metadata(path, serialize(metadata)));
}

std::vector<std::string> update_other_versions(const Table& now, const Snapshots& rewritten,
                                               const std::function<void(TableMetadata&)>& edit,
                                               const std::set<std::string>& spared) {
  const TableMetadata& newest = *now.metadata;
  const std::string folder = metadata_folder(newest.location, newest.properties);
  std::vector<std::string> paths, of_others;
  now.storage->list(folder, [&](const FileInfo& file) {
    if ((is_metadata_file(file.path) || is_dropped_metadata_file(file.path)) &&
        normal_path(parent_of(file.path)) == normal_path(folder) &&
        file_name_of(file.path) != file_name_of(now.metadata_location) &&
        !spared.contains(std::string(file_name_of(file.path))))
      paths.push_back(file.path);
    return true;
  });
  std::mutex mutex;
  parallel_requests(now, paths.size(), [&](size_t i) {
    TableMetadata version;
    try {
      version = parse_table_metadata(now.storage->read(paths[i]));
    } catch (const Error& error) {
      if (error.kind == NotFound || error.kind == Corrupt) return;  // as a commit that failed may leave it
      throw;
    }
    if (!version.uuid.empty() && table_id(version) != table_id(newest)) {
      const std::lock_guard lock(mutex);
      return of_others.push_back(paths[i]);
    }
    if (!take_snapshots(version, rewritten) && version.uuid == newest.uuid && version.location == newest.location)
      return;
    version.uuid = newest.uuid;
    edit(version);
    replace_metadata(*now.storage, paths[i], version);
  });
  return of_others;
}

}  // namespace bergy
