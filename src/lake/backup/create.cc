// Copies to a backup what it does not have yet.
#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "catalog/layout.h"
#include "format/schema_json.h"
#include "lake/backup/backup.h"
#include "lake/copy/mover.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "scan/overlap.h"
#include "scan/reach.h"
#include "scan/side_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// Some people keep a store's keys in the properties of a table or a namespace.
Properties without_credentials(Properties properties) {
  constexpr std::array kWords = {"secret",      "password",          "token",       "credential",
                                 "access-key",  "access.key",        "account-key", "account.key",
                                 "private-key", "connection-string", "sse.key",     "authorization"};
  std::erase_if(properties, [&](const auto& entry) {
    const std::string key = lower(entry.first);
    const bool is_of_column = key.starts_with("write.") && key.find(".column.") != std::string::npos;
    return !is_of_column &&
           std::ranges::any_of(kWords, [&](const char* word) { return key.find(word) != std::string::npos; });
  });
  return properties;
}

// Holds, and earlier metadata files, are not in a backup.
TableMetadata as_backed_up(const Table& table) {
  TableMetadata metadata = *table.metadata;
  metadata.properties = without_credentials(std::move(metadata.properties));
  std::erase_if(metadata.properties, [](const auto& entry) { return entry.first.starts_with(kHoldPrefix); });
  metadata.metadata_log.clear();
  return metadata;
}

class TableBackup {
 public:
  TableBackup(const Table& table, Archive& archive, bool recheck, bool dry_run, BackedUp& total)
      : table_(table),
        archive_(archive),
        id_(table_id(*table.metadata)),
        recheck_(recheck),
        dry_run_(dry_run),
        total_(total) {}

  BackupMoment::Entry run() {
    TableMetadata metadata = as_backed_up(table_);
    find_new_files();
    for (auto* all : {&metadata.statistics, &metadata.partition_statistics}) {
      std::erase_if(*all,
                    [&](const StatisticsFile& file) { return !has(file.path) && !table_.storage->exists(file.path); });
      for (const StatisticsFile& file : *all) want(files_, file.path);
    }
    for (const std::string& path : side_files_of(table_, all_snapshots(metadata))) {
      if (has(path) || table_.storage->exists(path)) want(files_, path);
    }
    for (const auto* paths : {&files_, &manifests_, &lists_}) copy(*paths);
    return dry_run_ ? BackupMoment::Entry{table_.name} : store_metadata(archive_, table_.name, metadata, recheck_);
  }

 private:
  bool has(const std::string& path) const { return archive_.has(Archive::key_of(id_, path)); }
  bool is_done(const std::string& path) const { return !recheck_ && archive_.is_closed() && has(path); }

  // False if it has been seen before.
  bool want(std::vector<std::string>& paths, const std::string& path) {
    const std::lock_guard lock(mutex_);
    if (!seen_.insert(path).second) return false;
    if (recheck_ || !has(path)) paths.push_back(path);
    return true;
  }

  void find_new_files() {
    std::vector<const Snapshot*> snapshots = all_snapshots(*table_.metadata);
    std::erase_if(snapshots, [&](const Snapshot* snapshot) { return is_done(snapshot->manifest_list); });
    std::vector<std::pair<ManifestFile, const Snapshot*>> unread;
    parallel_requests(table_, snapshots.size(), [&](size_t i) {
      for (ManifestFile& manifest : read_manifest_list(table_, *snapshots[i])) {
        if (is_done(manifest.path) || !want(manifests_, manifest.path)) continue;
        const std::lock_guard lock(mutex_);
        unread.emplace_back(std::move(manifest), snapshots[i]);
      }
      if (!snapshots[i]->manifest_list.empty()) want(lists_, snapshots[i]->manifest_list);
    });
    parallel_requests(table_, unread.size(), [&](size_t i) {
      read_manifest(table_, *unread[i].second, unread[i].first, kNoStats, [&](const ManifestEntry& entry) {
        if (entry.is_live()) want(files_, entry.file.path);
      });
    });
  }

  bool is_sound(const std::string& path) const try {
    return recheck_ && has(path) && archive_.verify(Archive::key_of(id_, path)) >= 0;
  } catch (const Error& error) {
    if (error.kind != Corrupt && error.kind != NotFound) throw;
    return false;
  }

  void copy(const std::vector<std::string>& paths) {
    constexpr int kMostAtOnce = 16;  // each holds a piece of its file
    const auto stored = archive_.storage_of(id_);
    const Runtime& runtime = *table_.runtime;
    const int requests =
        std::max(stored->requests_in_flight(""), table_.storage->requests_in_flight(table_.metadata->location));
    size_t done = 0;
    parallel_for(runtime.threads == 1 ? 1 : std::max(runtime.threads, std::min(requests, kMostAtOnce)), paths.size(),
                 [&](size_t i) {
                   runtime.throw_if_interrupted();
                   if (is_sound(paths[i])) return;
                   const auto input = table_.storage->open(paths[i]);
                   if (!dry_run_) copy_file(*input, *stored->create(paths[i]), runtime);
                   const std::lock_guard lock(mutex_);
                   ++total_.files;
                   total_.bytes += input->size();
                   if (runtime.progress)
                     runtime.progress("backing up", static_cast<double>(++done) / static_cast<double>(paths.size()));
                 });
  }

  const Table& table_;
  Archive& archive_;
  std::string id_;
  bool recheck_, dry_run_;
  BackedUp& total_;
  std::mutex mutex_;
  std::unordered_set<std::string> seen_;
  std::vector<std::string> files_, manifests_, lists_;
};

// Orphan removal would delete the backup, or the backup's prune the table.
void require_apart(const BackupPlace& place, const Table& table) {
  if (!is_in_own_folders(*table.metadata, place.folder)) return;
  throw Error(InvalidInput, fmt::format("{} lies in the folder of {}", place.folder, to_string(table.name)),
              "choose a place outside the warehouse, best on another disk or in another bucket");
}

// False if the table has changed, and a file that it had is gone.
bool back_up_table(const Scope& scope, const Table& table, Archive& archive, bool recheck, bool dry_run,
                   BackedUp& total) try {
  total.moment.tables.push_back(TableBackup(table, archive, recheck, dry_run, total).run());
  return true;
} catch (const Error& error) {
  if (error.kind != NotFound && error.kind != Corrupt && error.kind != Conflict) throw;
  archive.flush();
  if (!scope.catalog->is_current(table)) return false;
  throw Error(
      error.kind, fmt::format("cannot back up {}: {}", to_string(table.name), error.message),
      "what has been copied is kept for the next run; to see what it lacks and how to mend it, run  bergy check " +
          table_word(table.name));
}

bool try_backup(const Scope& scope, const BackupPlace& place, bool recheck, bool dry_run, BackedUp& total) {
  BackupMoment& moment = total.moment;
  const Contents contents = contents_of(scope);
  moment = {place.new_id(), scope.runtime->clock->now(), moment.catalog, scope.name};
  for (const Table& table : contents.tables) require_apart(place, table);
  if (!dry_run) place.require(true);
  const auto archive = std::make_shared<Archive>(place);
  for (const Table& table : contents.tables) {
    if (!back_up_table(scope, table, *archive, recheck, dry_run, total)) return false;
  }
  for (const auto& [space, properties] : contents.spaces) moment.spaces[space] = without_credentials(properties);
  for (const auto& [name, file, view] : contents.views) {
    const Json json = with_member(Json::parse(view.json), "properties", to_json(without_credentials(view.properties)));
    moment.views.push_back({name, "", parse_view_metadata(json.dump())});
  }
  if (dry_run) return true;
  archive->flush();
  // A prune first says what it will delete and then looks for new moments. So one of the two always sees the other.
  if (!archive->is_undisturbed()) return false;
  write_moment(place, moment);
  if (archive->is_undisturbed()) return true;
  place.remove({moment.file()});
  return false;
}

}  // namespace

BackedUp create_backup(const Scope& scope, const std::string& catalog_name, const BackupPlace& place, bool recheck,
                       bool dry_run) {
  constexpr int kMostTries = 50;
  if (const auto warehouse = scope.catalog->warehouse(); warehouse && is_surely_within(place.folder, warehouse->folder))
    scope.runtime->warn(place.folder + " lies inside the warehouse, and would be lost with it");
  BackedUp total{{.catalog = catalog_name}};
  for (int tries = 0; tries < kMostTries; ++tries) {
    if (try_backup(scope, place, recheck, dry_run, total)) return total;
  }
  throw Error(Conflict, "files keep being deleted before they are copied",
              "what has been copied is kept; pause expiry and pruning, and run it again");
}

}  // namespace bergy
