// Making a backup, restoring from it, checking it and pruning it.
#pragma once

#include <optional>

#include "lake/backup/moments.h"
#include "lake/copy/arrivals.h"

namespace bergy {

struct BackedUp {
  BackupMoment moment;
  int64_t files = 0, bytes = 0;  // that were new
};
// With `recheck`, it reads the copies that are there already, and replaces those that are damaged.
BackedUp create_backup(const Scope& scope, const std::string& catalog_name, const BackupPlace& place, bool recheck,
                       bool dry_run);

struct RestoreRequest {
  Scope target;  // its name is the one in the backup
  std::string catalog_name;
  std::vector<std::string> new_name;  // empty if it stays
  std::optional<Millis> as_of;
  std::optional<std::string> backup_id;
  RedirectView redirect = nullptr;
  bool replace = false;
  bool dry_run = false;
};
// From the newest moment that fits the request.
std::vector<Arrived> restore_backup(const BackupPlace& place, const RestoreRequest& request);

bool has_newer_version(const BackupPlace& place, const Table& table);
// Writes those of the table's files again that the backup has, and returns their paths.
std::vector<std::string> fetch_from_backup(const BackupPlace& place, const Table& table,
                                           const std::vector<std::string>& paths, bool dry_run);

struct Verified {
  struct Damage {
    std::string backup_id, table, problem;  // the newest moment that has the problem
  };
  std::vector<Damage> damage;
  int64_t moments = 0, files = 0, bytes = 0;
};
Verified verify_backup(const BackupPlace& place);

struct PruneOptions {
  // A moment goes if both allow it, and with neither none does. The newest of each table, namespace or catalog stays.
  std::optional<Millis> older_than{};
  std::optional<int64_t> retain_last{};
  bool spares_running = true;  // the files of a backup that may still be running stay
  bool dry_run = false;
};
struct Pruned {
  int64_t removed = 0, kept = 0;
  Archive::Swept swept;
};
Pruned prune_backup(const BackupPlace& place, const PruneOptions& options);

}  // namespace bergy
