// Checks a backup, and removes from it what no moment needs.
#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/transformed.h"
#include "bergy/util/time.h"
#include "lake/backup/backup.h"
#include "scan/reach.h"

namespace bergy {
namespace {

// The files that a backup's moments need. Each is reported once.
class Needs {
 public:
  explicit Needs(Archive& archive) : archive_(archive) {}

  std::unordered_set<std::string> keys;

  // Adds the new ones to `found`, also if it throws halfway.
  void add(const BackupMoment::Entry& entry, std::vector<std::string>& found) {
    const auto note = [&](const std::string& path) {
      if (const auto [key, is_new] = keys.insert(Archive::key_of(entry.table_id, path)); is_new) found.push_back(*key);
    };
    if (keys.contains(Archive::key_of(entry.table_id, entry.metadata_file))) return;
    note(entry.metadata_file);
    const Table table = stored_table(archive_, entry);
    Reach& reach = reaches_.try_emplace(entry.table_id, Reach::Apart).first->second;
    reach.add(table, all_snapshots(*table.metadata), [&](const ReachedFile& file) { note(file.path); });
  }

 private:
  Archive& archive_;
  std::map<std::string, Reach> reaches_;
};

std::vector<BackupMoment> take_old_moments(std::vector<BackupMoment>& moments, const PruneOptions& options) {
  if (options.retain_last.value_or(1) < 1) fail(InvalidInput, "retain_last must be at least 1");
  std::vector<BackupMoment> old, kept;
  std::map<std::pair<std::string, Namespace>, int64_t> newer;
  for (BackupMoment& moment : std::views::reverse(moments)) {
    const bool goes = newer[{moment.catalog, moment.scope}]++ >= options.retain_last.value_or(1) &&
                      moment.at < options.older_than.value_or(INT64_MAX) && (options.older_than || options.retain_last);
    (goes ? old : kept).push_back(std::move(moment));
  }
  moments = std::move(kept);
  return old;
}

}  // namespace

Verified verify_backup(const BackupPlace& place) {
  place.require();
  const std::vector<std::string> ids = moment_ids(place);
  const auto archive = std::make_shared<Archive>(place);
  Verified verified{.moments = std::ssize(ids)};
  for (const Error& error : archive->damage()) verified.damage.push_back({"", "", error.message});
  std::mutex mutex;
  std::set<std::string> told;
  const auto noting_damage = [&](const std::string& id, const std::string& table, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.kind != Corrupt && error.kind != NotFound) throw;
      const std::string problem = error.message.substr(0, error.message.find('\n'));
      const std::lock_guard lock(mutex);
      if (told.insert(problem).second) verified.damage.push_back({id, table, problem});
    }
  };
  Needs needs(*archive);
  for (const std::string& id : std::views::reverse(ids)) {
    BackupMoment moment;
    noting_damage(id, "", [&] { moment = read_moment(place, id); });
    for (const BackupMoment::Entry& entry : moment.tables) {
      const std::string name = to_string(entry.name);
      std::vector<std::string> keys;
      noting_damage(id, name, [&] { needs.add(entry, keys); });
      parallel_for(*place.runtime, keys.size(), [&](size_t i) {
        noting_damage(id, name, [&] {
          const int64_t size = archive->verify(keys[i]);
          const std::lock_guard lock(mutex);
          verified.bytes += size;
          ++verified.files;
        });
      });
    }
  }
  return verified;
}

Pruned prune_backup(const BackupPlace& place, const PruneOptions& options) {
  constexpr Millis kLongestSilence = 10 * kMinute;  // of a backup that is running
  std::vector<BackupMoment> moments = read_moments(place);
  const std::vector<BackupMoment> old = take_old_moments(moments, options);
  const auto archive = std::make_shared<Archive>(place);
  Needs needs(*archive);
  for (const BackupMoment& moment : moments) try {
      std::vector<std::string> keys;
      for (const BackupMoment::Entry& entry : moment.tables) needs.add(entry, keys);
    } catch (const Error& error) {
      if (error.kind != Corrupt && error.kind != NotFound) throw;
      throw Error(Corrupt,
                  fmt::format("nothing is pruned, since the backup {} is damaged: {}", moment.id, error.message),
                  "back up again with --recheck, or prune that one too");
    }
  Millis spared_since = options.spares_running ? place.runtime->clock->now() - kLongestSilence : INT64_MAX;
  for (const FileInfo& file : place.list("moments")) spared_since = std::max(spared_since, file.modified);
  if (!options.dry_run) place.remove(transformed(old, &BackupMoment::file));
  const auto confirm = [&] {
    for (const BackupMoment& moment : read_moments(place)) {
      for (const BackupMoment::Entry& entry : moment.tables) {
        if (!needs.keys.contains(Archive::key_of(entry.table_id, entry.metadata_file)))
          throw Error(Conflict, "a backup or an erasure has just finished, so no file was deleted", "run it again");
      }
    }
  };
  return {std::ssize(old), std::ssize(moments), archive->sweep(needs.keys, spared_since, confirm, options.dry_run)};
}

}  // namespace bergy
