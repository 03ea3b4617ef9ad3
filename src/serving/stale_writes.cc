// Stops a write that was planned before a table's history was rewritten. Most clients notice the table's new UUID.
// Older ones load the table again and go on, with deletes for files that have been replaced.
#include "base/errors.h"
#include "bergy/util/time.h"
#include "commit/commit.h"
#include "format/clones.h"
#include "format/properties.h"
#include "rows/delete_calls.h"
#include "scan/manifests.h"
#include "serving/committer.h"

namespace bergy::server {
namespace {

bool names_what_is_gone(const Table& table, const Snapshot& snapshot) {
  std::set<std::string> targets;
  for (const ManifestEntry& entry : read_changes(table, snapshot, kNoStats)) {
    if (!entry.is_live()) continue;
    if (!table.storage->exists(entry.file.path)) return true;
    if (entry.file.content != Content::PositionDeletes) continue;
    if (const auto target = entry.file.target()) {
      targets.emplace(*target);
    } else {
      for (const auto& [path, positions] : delete_calls().read(*table.storage, entry.file)) targets.insert(path);
    }
  }
  if (targets.empty() || snapshot.operation() == "replace") return false;
  const auto live = read_live_entries(table, snapshot, kNoStats, std::not_fn(&ManifestFile::holds_deletes),
                                      [&](const ManifestEntry& entry) { return targets.contains(entry.file.path); });
  return live.size() < targets.size();
}

}  // namespace

void refuse_stale_write(const Table& base, const Commit& commit) {
  const auto rewritten = integer_property(base.metadata->properties, kRewrittenAtKey);
  const Millis now = base.runtime->clock->now();
  if (!rewritten || now - *rewritten > kDay) return;
  Table next = detached(base);
  next.metadata = std::make_shared<const TableMetadata>(apply_checked(*base.metadata, commit, now));
  for (const Update& update : commit.updates) {
    const auto* add = std::get_if<AddSnapshot>(&update);
    if (!add || !names_what_is_gone(next, *add->snapshot)) continue;
    throw Error(Conflict,
                fmt::format("the history of {} was rewritten after this write had begun", to_string(base.name)),
                "load the table again, and run the statement again");
  }
}

}  // namespace bergy::server
