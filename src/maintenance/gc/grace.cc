#include "maintenance/gc/grace.h"

#include <cstdlib>
#include <mutex>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "catalog/requirements.h"
#include "commit/snapshot_builder.h"
#include "format/properties.h"
#include "maintenance/gc/expiry_plan.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

// Another engine's expiry or orphan removal knows nothing of the hold, and may have deleted them.
void require_files(const Table& held, const Snapshot& snapshot) {
  if (const auto file = missing_file(held, std::vector{&snapshot})) {
    fail(NotFound, "cannot restore snapshot {}: {} has been deleted, perhaps by another engine's maintenance",
         snapshot.id, *file);
  }
}

constexpr std::string_view kDropsSuffix = ".drops";

// Whether main surely had no fewer rows after that step of its log.
bool keeps_rows(const TableMetadata& metadata, const SnapshotLogEntry& from, const SnapshotLogEntry& to) {
  const Snapshot* commit = metadata.snapshots.find(to.snapshot_id);
  if (!commit || commit->parent_id != from.snapshot_id || commit->count("added-equality-deletes") > 0) return false;
  const auto [added, removed] = rows_added_and_removed(*commit);
  return added >= removed;
}

// For when a file of a hold is missing.
void require_still_held(const Table& table, const Hold& hold) {
  if (!table.refreshed().metadata->properties.contains(hold.property))
    throw SnapshotExpired(Conflict, "another expiry has just ended a grace period", "run it again");
}

}  // namespace

Millis grace_period_of(const TableMetadata& metadata) {
  if (const auto own = integer_property(metadata.properties, kGracePeriodProperty)) return *own;
  const char* text = std::getenv("BERGY_GRACE_PERIOD");
  if (!text || *text == 0) return 3 * kDay;
  if (const auto period = parse_duration(text)) return *period;
  throw Error(InvalidInput, fmt::format("BERGY_GRACE_PERIOD cannot be '{}'", text),
              "set it to a time such as 0s, 90m, 12h or 7d");
}

Millis end_of_grace(Millis now, Millis period) {
  if (period < 0 || period > INT64_MAX - now) fail(InvalidInput, "the grace period is negative, or too long to record");
  return now + period;
}

Millis history_window(const TableMetadata& metadata) {
  return std::max(max_snapshot_age(metadata), grace_period_of(metadata));
}

std::optional<std::string> missing_file(const Table& table, std::span<const Snapshot* const> snapshots) {
  std::vector<std::string> paths;
  const auto note = [&](const ReachedFile& file) {
    if (file.kind < FileKind::Statistics) paths.push_back(file.path);
  };
  Reach().add(table, snapshots, note, Reach::WhatIsLeft);
  std::mutex mutex;
  std::optional<std::string> missing;
  parallel_requests(table, paths.size(), [&](size_t i) {
    if (const std::lock_guard lock(mutex); missing) return;
    if (table.storage->exists(paths[i])) return;
    const std::lock_guard lock(mutex);
    missing = paths[i];
  });
  return missing;
}

std::vector<Hold> holds_of(const TableMetadata& metadata) {
  std::vector<Hold> holds;
  for (const auto& [key, path] : metadata.properties) {
    if (!key.starts_with(kHoldPrefix)) continue;
    holds.push_back({key, path, parse_integer(split(key.substr(kHoldPrefix.size()), '.')[0]).value_or(INT64_MAX),
                     key.ends_with(kDropsSuffix)});
  }
  return holds;
}

Table read_hold(const Table& table, const Hold& hold) {
  Table held = detached(table);
  held.metadata = read_table_metadata(*table.storage, hold.path);
  // A property can be copied to another table, whose expiry must not delete this one's files.
  if (held.metadata->uuid != table.metadata->uuid) {
    throw Error(
        InvalidInput,
        fmt::format("the property {} of {} names a record of another table", hold.property, to_string(table.name)),
        "remove it with UNSET TBLPROPERTIES");
  }
  return held;
}

Update hold_snapshots(const Table& table, const std::set<SnapshotId>& ids, Millis until, Attempt& attempt) {
  TableMetadata record = *table.metadata;
  record.snapshots = {};
  for (const auto& snapshot : table.metadata->snapshots) {
    if (ids.contains(snapshot->id)) record.snapshots.add(snapshot);
  }
  record.refs.clear();
  record.properties.clear();
  auto& log = record.snapshot_log;
  const auto last =
      std::find_if(log.rbegin(), log.rend(), [&](const auto& entry) { return ids.contains(entry.snapshot_id); });
  log.resize(last == log.rend() ? 0 : std::min<size_t>(log.size(), log.rend() - last + 1));
  const bool drops = std::ranges::adjacent_find(log, [&](const auto& from, const auto& to) {
                       return !keeps_rows(*table.metadata, from, to);
                     }) != log.end();
  record.metadata_log.clear();
  const std::string path = new_metadata_path(table, "held-", ".json");
  attempt.files.write(path, serialize(record));
  return SetProperties{
      {{fmt::format("{}{}.{}{}", kHoldPrefix, until, table.runtime->random->uuid(), drops ? kDropsSuffix : ""), path}}};
}

void add_what_is_left(Reach& reach, const Table& table, const Hold& hold, const Reach::Visitor& visit) {
  if (table.storage->exists(hold.path)) add_hold(reach, table, hold, visit);
}

void add_hold(Reach& reach, const Table& table, const Hold& hold, const Reach::Visitor& visit) {
  try {
    if (reach.add(hold.path) && visit) visit({hold.path, FileKind::Metadata});
    const Table held = read_hold(table, hold);
    reach.add(held, all_snapshots(*held.metadata), visit, Reach::WhatIsLeft);
  } catch (const Error& error) {
    if (error.kind != NotFound && error.kind != Corrupt) throw;
    require_still_held(table, hold);
    if (error.kind == NotFound && hold.until <= table.runtime->clock->now()) return;
    throw Error(
        Corrupt, "cannot read the snapshots that are in their grace period: " + error.message,
        fmt::format(
            "if another engine has deleted their files, give them up with  ALTER TABLE {} UNSET TBLPROPERTIES ('{}')",
            to_string(table.name), hold.property));
  }
}

void add_held(Reach& reach, const Table& table, const Reach::Visitor& visit) {
  for (const Hold& hold : holds_of(*table.metadata)) add_hold(reach, table, hold, visit);
}

SnapshotId restore_snapshot(const Table& table, SnapshotId id, const std::string& tag) {
  const SnapshotIdSlot new_id;
  Table base;
  std::string property;
  // The hold is looked up on every attempt, so a purge that commits first makes this fail.
  const Table after = commit(table, [&](const Table& state, Attempt& attempt) {
    if (state.metadata->refs.contains(tag)) fail(AlreadyExists, "{} already has a ref {}", to_string(state.name), tag);
    if (state.metadata->snapshots.find(id))
      throw Error(InvalidInput, fmt::format("snapshot {} has not expired", id),
                  "tag it with  ALTER TABLE ... CREATE TAG ... AS OF VERSION");
    std::vector<const Snapshot*> others;
    std::vector<Table> records;
    for (const Hold& hold : holds_of(*state.metadata)) try {
        if (!state.storage->exists(hold.path)) continue;  // another engine took it for an orphan
        const Table& held = records.emplace_back(read_hold(state, hold));
        std::ranges::copy(all_snapshots(*held.metadata), std::back_inserter(others));
        const Snapshot* old = held.metadata->snapshots.find(id);
        if (!old) continue;
        require_files(held, *old);
        base = state;
        property = hold.property;
        SnapshotBuilder builder(state, attempt, new_id.get(state), nullptr);
        builder.stand_for(*old);
        std::vector<Update> updates = builder.finish(read_manifest_list(held, *old),
                                                     {{"restored-snapshot-id", std::to_string(id)}}, {.stage = true});
        updates.emplace_back(SetRef{tag, {new_id.get(state), RefType::Tag}});
        return updates;
      } catch (const Error& error) {
        if (error.kind == NotFound || error.kind == Corrupt) require_still_held(state, hold);
        throw;
      }
    throw Error(NotFound,
                fmt::format("{} holds no expired snapshot {}{}", to_string(state.name), id,
                            others.empty() ? "" : "; it holds" + describe(others)),
                "only a snapshot that expired with a grace period can be restored, until its files are deleted");
  });
  const SnapshotId restored = after.metadata->head(tag)->id;
  if (after.metadata->properties.contains(property)) return restored;
  // A REST server lets the commit through even if a purge has just ended the hold, and is deleting its files.
  for (const Table& state : states_between(base, after)) {
    if (state.metadata->properties.contains(property) || state.metadata->snapshots.find(restored)) continue;
    commit(after,
           [&](const Table&, Attempt&) { return std::vector<Update>{RemoveRef{tag}, RemoveSnapshots{{restored}}}; });
    fail(NotFound, "cannot restore snapshot {}: an expiry has just ended its grace period", id);
  }
  return restored;
}

}  // namespace bergy
