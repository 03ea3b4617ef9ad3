#include "lake/erase/in_table.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "commit/snapshot_builder.h"
#include "format/clones.h"
#include "format/types.h"
#include "maintenance/gc/deletion.h"
#include "rows/table_reader.h"
#include "scan/manifests.h"
#include "scan/stream_positions.h"
#include "storage/paths.h"

namespace bergy {
namespace {

bool keeps_history(const EraseRequest& request, const Relative& relative) {
  const std::string name = to_string(relative.table.name);
  if (const auto why = request.table.catalog->why_files_are_shared()) {
    throw Error(Unsupported, fmt::format("cannot erase from {}: {}", name, *why),
                "DELETE the rows on each of the catalog's branches, compact, and have its own garbage collector cut "
                "the history");
  }
  if (relative.dropped_at || can_swap_history(relative.table)) return true;
  if (request.give_up_history) return false;
  throw Error(
      Unsupported,
      fmt::format("cannot erase from {} and keep its history: its catalog cannot swap in a rewritten one", name),
      "with --give-up-history, the rows go from each branch and tag, and all other snapshots expire for good; or if "
      "bergy serves this catalog, erase there");
}

Ownership ownership_of(const Table& table, bool is_dropped, Neighbours& neighbours) try {
  Ownership ownership(table, is_dropped ? Ownership::Dropped : Ownership::Orphans, neighbours);
  Ownership(ownership).keep_others();  // which throws if another catalog commits to it
  return ownership;
} catch (const Error& error) {
  if (!error.message.starts_with("cannot ") || error.message.find(": ") == std::string::npos) throw;
  throw Error(
      error.kind,
      fmt::format("cannot erase from {}{}", to_string(table.name), error.message.substr(error.message.find(": "))),
      error.hint);
}

std::optional<FileFormat> format_by_name(std::string_view path) {
  if (path.ends_with(".parquet")) return FileFormat::Parquet;
  if (path.ends_with(".orc")) return FileFormat::Orc;
  return path.ends_with(".avro") ? std::optional(FileFormat::Avro) : std::nullopt;
}

// Files that describe others, and so may hold their bounds, their partitions or their paths.
bool describes_files(const TableMetadata& metadata, const std::string& path) {
  const std::string_view name = file_name_of(path);
  if (name.ends_with(".puffin") || name.ends_with(".stats")) return true;
  return normal_path(parent_of(path)) == normal_path(metadata_folder(metadata.location, metadata.properties)) &&
         (format_by_name(name) || name.starts_with("held-") || name == "bergy-expiry.journal");
}

// The name of a partition's folder has its value.
std::string folder_to_show(std::string_view path) { return std::string(parent_of(path.substr(0, path.find('=')))); }

// A folder that is not empty stays.
void remove_empty_partitions(Storage& storage, const std::string& folder) {
  for (const std::string& name : storage.folders(folder)) {
    const std::string inner = join_path(folder, name);
    remove_empty_partitions(storage, inner);
    if (name.find('=') != std::string::npos) storage.remove({&inner, 1});
  }
}

}  // namespace

TableErasure::TableErasure(const EraseRequest& request, const Relative& relative, const TableMetadata& named,
                           Matches& matches, Neighbours& neighbours)
    : table_(relative.table),
      dropped_at_(relative.dropped_at),
      keeps_history_(keeps_history(request, relative)),
      matches_(matches),
      ownership_(ownership_of(table_, dropped_at_.has_value(), neighbours)),
      files_(table_.storage),
      erased_{to_string(table_.name),
              fmt::format("{}{}", dropped_at_ ? "dropped " : "", relative.is_copy ? "clone" : "table")},
      eraser_(
          request.condition,
          [&] {
            auto readings = readings_of(request.condition, *table_.metadata, named);
            if (readings.empty()) erased_.unreached.emplace_back("it has never had a column that the condition names");
            return readings;
          }(),
          matches, successors_in(table_, files_)) {}

// The listing comes before the swap, which stops every writer that may have made one of those files.
void TableErasure::search() {
  std::map<std::string, FileInfo> listed;
  for (const std::string& folder : folders_of(*table_.metadata)) {
    if (!listed.empty() && is_surely_within(folder, table_.metadata->location)) continue;
    table_.storage->list(folder, [&](const FileInfo& file) { return listed.emplace(file.path, file), true; });
  }
  versions_.emplace(table_, dropped_at_.has_value());
  eraser_.search(versions_->all);
  search_orphans(transformed(listed, [](const auto& entry) { return entry.second; }));
}

void TableErasure::search_orphans(const std::vector<FileInfo>& listed) {
  const TableMetadata& metadata = *table_.metadata;
  for (const FileInfo& file : listed) {
    const std::string_view folder = parent_of(file.path);
    if (is_metadata_file(file.path) && normal_path(folder) != normal_path(folders_of(metadata)[2]))
      ownership_.note_foreign(folder.ends_with("/metadata") ? parent_of(folder) : folder);
  }
  Reach named;
  add_needs(named);
  // Without a swap, a young file may be that of a write which is under way.
  const Millis cutoff = dropped_at_      ? *dropped_at_ + kMinute
                        : keeps_history_ ? INT64_MAX
                                         : table_.runtime->clock->now() - kDay;
  std::vector<ContentFile> loose;
  std::vector<bool> may_go;
  int64_t strangers = 0;
  for (const auto& [path, size, modified] : listed) {
    const std::string_view name = file_name_of(path);
    if (path.find("/copy-table-staging-") != std::string::npos) {  // what rewrite_table_path has left
      ++strangers;
      continue;
    }
    if (named.contains(path) || !ownership_.covers(path) || is_metadata_file(name) || is_dropped_metadata_file(name) ||
        name.ends_with(".crc") || name.starts_with("_bergy") || name == "version-hint.text" || size == 0)
      continue;
    FileColumns columns{.has_ids = true};
    const auto format = describes_files(metadata, path) ? std::nullopt : format_by_name(name);
    try {
      if (format) columns = columns_of_file(table_, path, *format);
    } catch (const Error& error) {
      if (error.kind != Corrupt && error.kind != NotFound) throw;
    }
    const bool is_ours = columns.has_ids && (format || describes_files(metadata, path));
    if (eraser_.has_columns(columns.fields)) {
      loose.push_back({.format = *format, .path = path});
      may_go.push_back(is_ours && modified <= cutoff);
    } else {
      !is_ours ? void(++strangers) : modified <= cutoff ? doomed_.push_back(path) : void();
    }
  }
  const std::vector<bool> suspect = eraser_.search_loose(table_, loose);
  for (size_t i = 0; i < loose.size(); ++i) {
    if (suspect[i]) may_go[i] ? void(doomed_.push_back(loose[i].path)) : void(++strangers);
    orphans_match_ = orphans_match_ || (suspect[i] && may_go[i]);
  }
  erased_.orphans = std::ssize(doomed_);
  if (strangers > 0) {
    erased_.unreached.push_back(fmt::format("{} in {} that no snapshot names, and that may be someone else's",
                                            counted(strangers, "file"), metadata.location));
  }
}

int64_t TableErasure::count_current_rows() const {
  const Snapshot* head = dropped_at_ ? nullptr : table_.metadata->head();
  std::vector<FileTask> tasks = plan_scan(table_, {head}).tasks;
  std::erase_if(tasks, [&](const FileTask& task) { return !matches_.rows.contains(task.file.path); });
  TableReader reader(table_, head ? head->id : 0, tasks);
  int64_t count = 0;
  for (const FileTask& task : tasks) {
    count += reader.count_rows(task);
    for (const BatchReader next = reader.read(task, {.skip = &matches_.rows.at(task.file.path)});
         const Batch batch = next();)
      count -= row_count(batch);
  }
  return count;
}

void TableErasure::report_outside(const std::vector<std::string>& paths) {
  std::map<std::string, int64_t> folders;
  for (const std::string& path : paths) folders[folder_to_show(path)] += 1;
  for (const auto& [folder, count] : folders)
    erased_.unreached.push_back(
        fmt::format("{} in {}, which is not the table's to delete from", counted(count, "file"), folder));
}

const Erased& TableErasure::plan() {
  erased_.plan = eraser_.plan();
  if (erased_.plan.rows > 0) erased_.current_rows = count_current_rows();
  std::vector<std::string> outside = eraser_.superseded();
  // A clone that is reached through its source shares the files that that deletes.
  std::erase_if(outside,
                [&](const std::string& path) { return ownership_.covers(path) || erased_.place.ends_with("clone"); });
  report_outside(outside);
  return erased_;
}

void TableErasure::keep_only_refs(const TableMetadata& rewritten) {
  const TableMetadata& old = *table_.metadata;
  std::vector<Step> steps = {[&](const Table& now, Attempt&) {
    if (now.metadata->refs != old.refs) fail(Conflict, "another commit came first");
    std::vector<Update> updates;
    for (const Hold& hold : holds_of(*now.metadata)) updates.emplace_back(RemoveProperties{{hold.property}});
    return updates;
  }};
  std::map<SnapshotId, SnapshotIdSlot> heads;
  for (const auto& [name, ref] : old.refs) heads[ref.snapshot_id];
  for (const auto& [id, slot] : heads) {
    steps.emplace_back([&, &head = *rewritten.snapshots.find(id), slot = slot](const Table& now, Attempt& attempt) {
      const SnapshotId fresh = slot.get(now);
      SnapshotBuilder builder(now, attempt, fresh, nullptr);
      builder.stand_for(head);
      auto updates =
          builder.finish(read_manifest_list(detached(now), head), {{"operation", "overwrite"}}, {.stage = true});
      for (const auto& [name, ref] : old.refs) {
        if (ref.snapshot_id == head.id) updates.emplace_back(SetRef{name, {fresh, ref.type, ref.retention}});
      }
      return updates;
    });
  }
  steps.emplace_back([&](const Table&, Attempt&) {
    return std::vector<Update>{
        RemoveSnapshots{transformed(old.snapshots, [](const auto& snapshot) { return snapshot->id; })}};
  });
  const std::vector<std::string> written = files_.release();
  files_.adopt(written);
  table_ = commit(table_, steps, &files_);
  doomed_.insert(doomed_.end(), written.begin(), written.end());  // some were for snapshots that have now gone
  Reach all;
  for (const Table& version : versions_->all)
    all.add(version, all_snapshots(*version.metadata), [&](const ReachedFile& file) { doomed_.push_back(file.path); });
  erased_.unreached.emplace_back("the catalog's earlier metadata files, which may name partitions");
}

bool TableErasure::try_swap() {
  const std::string uuid = dropped_at_ ? table_.metadata->uuid : next_uuid(*table_.metadata, *table_.runtime->random);
  const auto rewritten = [&](const Table& version) {
    TableMetadata metadata = eraser_.rewrite(version);
    metadata.uuid = uuid;
    return metadata;
  };
  TableMetadata next = versions_->rewrite(rewritten, files_, rewritten_);
  for (const Hold& hold : versions_->holds) doomed_.push_back(hold.path);
  const auto doom_statistics = [&](const Table& version) {
    for (const auto* all : {&version.metadata->statistics, &version.metadata->partition_statistics}) {
      for (const StatisticsFile& file : *all) doomed_.push_back(file.path);
    }
  };
  doom_statistics(table_);
  for (const Hold& hold : versions_->holds) doom_statistics(read_hold(table_, hold));
  if (dropped_at_) {
    table_.storage->sync();
    files_.release();
    replace_metadata(*table_.storage, table_.metadata_location, next);
    table_.metadata = std::make_shared<const TableMetadata>(std::move(next));
    return true;
  }
  try {
    if (!keeps_history_) return keep_only_refs(next), true;
    const auto swapped = swap_history(table_, std::move(next), files_);
    if (swapped) table_ = *swapped;
    return swapped.has_value();
  } catch (const Error& error) {
    if (error.kind != Conflict) throw;
    return false;
  }
}

void TableErasure::swap() {
  for (Backoff backoff(table_); !try_swap();) {
    if (!backoff.wait()) fail(Conflict, "others keep committing to {}", to_string(table_.name));
    table_ = table_.refreshed();
    if (pins_of(*table_.metadata).size() > pins_of(*versions_->all[0].metadata).size())
      throw Error(Conflict, to_string(table_.name) + " has just been cloned", "run it again");
    versions_.emplace(table_);
    eraser_.search(versions_->all);
    erased_.plan = eraser_.plan();
  }
  if (!dropped_at_) table_ = table_.catalog->load(table_.name);
  versions_.emplace(table_, dropped_at_.has_value());
}

void TableErasure::add_needs(Reach& reach) const {
  for (const Table& version : versions_->all) reach.add(version, all_snapshots(*version.metadata), {}, Reach::Complete);
  for (const Hold& hold : versions_->holds) reach.add(hold.path);
}

void TableErasure::sweep(const Reach& needed) {
  const auto scrub = [](TableMetadata& version) {
    version.statistics.clear();
    version.partition_statistics.clear();
    for (const auto& old : std::exchange(version.snapshots, {})) {
      version.snapshots.add(without_partition_summaries(old));
    }
  };
  if (keeps_history_) ownership_.keep_others(table_, update_other_versions(table_, rewritten_, scrub));
  std::ranges::move(eraser_.superseded(), std::back_inserter(doomed_));
  std::ranges::sort(doomed_);
  doomed_.erase(std::ranges::unique(doomed_).begin(), doomed_.end());
  // Files with rows go last. While one is left, a second run knows that there is work.
  std::array<FileList, 2> rounds;
  int64_t kept = 0;
  for (const std::string& path : doomed_) {
    if (needed.contains(path) || !ownership_.covers(path)) continue;
    ownership_.may_delete(path) ? rounds.at(describes_files(*table_.metadata, path) ? 0 : 1).push_back({path})
                                : void(++kept);
  }
  for (const FileList& files : rounds) {
    const auto failures = std::ssize(delete_files(table_, files).failures);
    if (failures == 0) continue;
    throw Error(Unavailable,
                fmt::format("{} in {} could not be deleted", counted(failures, "file"), table_.metadata->location),
                "no snapshot has the rows any more; once the cause is gone, run it again");
  }
  if (kept > 0)
    erased_.unreached.push_back(fmt::format("{} that another table in its folder needs", counted(kept, "file")));
  if (is_local(table_.metadata->location)) remove_empty_partitions(*table_.storage, data_folder(*table_.metadata));
  if (!is_local(table_.metadata->location))
    erased_.unreached.emplace_back("the old versions of objects, if its bucket keeps them");
  if (table_.metadata->properties.contains(kStreamsSinceProperty))
    erased_.unreached.emplace_back("the source of its stream, from which the rows could be read again");
}

}  // namespace bergy
