#include "commit/refs.h"

#include <algorithm>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "commit/snapshot_builder.h"
#include "format/clones.h"
#include "format/compatibility.h"
#include "format/properties.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

std::string_view noun(RefType type) { return type == RefType::Tag ? "tag" : "branch"; }

void require_type(const std::string& name, const SnapshotRef& ref, RefType type) {
  if (ref.type != type) fail(InvalidInput, "{} is a {}, not a {}", name, noun(ref.type), noun(type));
}

std::optional<SnapshotId> position_of(const TableMetadata& metadata, const std::string& name) {
  const auto ref = metadata.refs.find(name);
  return ref == metadata.refs.end() ? std::nullopt : std::optional(ref->second.snapshot_id);
}

std::optional<Millis> expiry_of(const TableMetadata& metadata, const std::string& name, const SnapshotRef& ref) {
  auto age = ref.retention.max_ref_age;
  if (!age) age = integer_property(metadata.properties, "history.expire.max-ref-age-ms");
  const Snapshot* snapshot = metadata.snapshots.find(ref.snapshot_id);
  Millis at = 0;
  if (!age || !snapshot || name == kMainBranch || __builtin_add_overflow(snapshot->timestamp, *age, &at))
    return std::nullopt;
  return at;
}

void refuse_born_expired(const Table& table, const std::string& name, const SnapshotRef& ref) {
  const Millis now = table.runtime->clock->now();
  const auto expires = expiry_of(*table.metadata, name, ref);
  if (!expires || *expires >= now) return;
  const Millis made = table.metadata->snapshots.find(ref.snapshot_id)->timestamp;
  throw Error(
      InvalidInput,
      fmt::format("the {} {} would go at the next expiry: its {} count from its snapshot's commit, at {}",
                  noun(ref.type), name, format_duration(*expires - made), format_instant(made)),
      fmt::format("to keep it that long from now, say  RETAIN {} DAYS", (now + *expires - 2 * made) / kDay + 1));
}

// A branch is read with the table's schema, which a CREATE OR REPLACE may have left with nothing of the snapshot's.
void refuse_unreadable(const Table& table, const Snapshot& head) {
  const Schema& own = schema_of(*table.metadata, head);
  const auto why = head.count("total-data-files") == 0 ? std::nullopt : why_unreadable(own, table.metadata->schema());
  if (!why) return;
  throw Error(
      InvalidInput,
      fmt::format("the rows of snapshot {} cannot be read with the columns of {}: since then, {}", head.id,
                  to_string(table.name), *why),
      fmt::format("to go back to its columns too, run  bergy set-current-snapshot {} --snapshot-id {} --schema-id {}",
                  table_word(table.name), head.id, own.id));
}

[[noreturn]] void refuse_as_no_ancestor(const Table& table, const Snapshot& snapshot) {
  throw Error(InvalidInput,
              fmt::format("cannot roll {} back to snapshot {}: it is no ancestor of main\n  {}", to_string(table.name),
                          snapshot.id, describe(snapshot)),
              fmt::format("to make it current anyway, run  bergy set-current-snapshot {} --snapshot-id {}",
                          table_word(table.name), snapshot.id));
}

void refuse_if_pin(const Table& table, const std::string& ref) {
  if (const auto pin = pin_named(*table.metadata, ref)) {
    throw Error(Denied, fmt::format("the tag {} keeps the files of the clone {}", ref, pin->clone_name),
                "it goes by itself once that clone is purged, or is made independent with detach_clone");
  }
}

}  // namespace

Step edit_ref(RefEdit edit) {
  return [edit = std::move(edit), id = SnapshotIdSlot()](const Table& table, Attempt& attempt) -> std::vector<Update> {
    const TableMetadata& metadata = *table.metadata;
    const bool replacing = edit.mode == RefEdit::Replace || edit.mode == RefEdit::CreateOrReplace;
    const std::string name = edit.mode == RefEdit::Replace ? require_ref(table, edit.name) : edit.name;
    SnapshotRef ref{.type = edit.type};
    if (const auto existing = metadata.refs.find(name); existing != metadata.refs.end()) {
      if (edit.mode == RefEdit::CreateIfAbsent) return {};
      if (!replacing) {
        throw Error(AlreadyExists,
                    fmt::format("{} already has a {} {}", to_string(table.name), noun(existing->second.type), name),
                    "move it with REPLACE, or choose another name");
      }
      require_type(name, ref = existing->second, edit.type);
      refuse_if_pin(table, name);
    } else if (const auto number = parse_integer(name);
               number && metadata.snapshots.find(*number) && number != edit.snapshot_id) {
      throw Error(InvalidInput, fmt::format("{} is the id of a snapshot, which a ref of that name would hide", name),
                  "choose another name");
    }
    if (edit.retention.max_ref_age) ref.retention.max_ref_age = edit.retention.max_ref_age;
    if (edit.retention.min_snapshots_to_keep)
      ref.retention.min_snapshots_to_keep = edit.retention.min_snapshots_to_keep;
    if (edit.retention.max_snapshot_age) ref.retention.max_snapshot_age = edit.retention.max_snapshot_age;

    std::vector<Update> updates;
    const std::string source = edit.at_ref ? require_ref(table, *edit.at_ref) : kMainBranch;
    if (const Snapshot* snapshot =
            edit.snapshot_id ? &require_snapshot(table, *edit.snapshot_id) : metadata.head(source)) {
      ref.snapshot_id = snapshot->id;
      const auto is_branch_at_it = [&](const auto& other) {
        return other.second.type == RefType::Branch && other.second.snapshot_id == snapshot->id;
      };
      if (edit.type == RefType::Branch && std::ranges::none_of(metadata.refs, is_branch_at_it))
        refuse_unreadable(table, *snapshot);
    } else if (edit.type == RefType::Branch && !metadata.refs.contains(name)) {
      ref.snapshot_id = id.get(table);  // a branch of an empty table starts at an empty snapshot
      updates = SnapshotBuilder(table, attempt, ref.snapshot_id, nullptr).finish({}, {}, {.stage = true});
    } else {
      throw Error(InvalidInput,
                  fmt::format("{} has no current snapshot for the {} to name", to_string(table.name), noun(edit.type)),
                  "write to the table first, or name a snapshot with AS OF VERSION");
    }
    if (updates.empty()) refuse_born_expired(table, name, ref);
    updates.emplace_back(SetRef{name, std::move(ref)});
    return updates;
  };
}

Step drop_ref(std::string name, RefType type, bool if_exists) {
  return [name = std::move(name), type, if_exists](const Table& table, Attempt&) -> std::vector<Update> {
    if (if_exists && !find_ref(*table.metadata, name)) return {};
    const std::string found = require_ref(table, name);
    require_type(found, table.metadata->refs.at(found), type);
    if (found == kMainBranch) fail(InvalidInput, "the branch main cannot be dropped");
    refuse_if_pin(table, found);
    return {RemoveRef{found}};
  };
}

std::optional<Millis> ref_expires_at(const TableMetadata& metadata, const std::string& name) {
  return expiry_of(metadata, name, metadata.refs.at(name));
}

void refuse_rolled_back(const Table& table, const std::string& branch, const Snapshot& source, const Guard& guard) {
  if (branch != kMainBranch || guard.allow_rolled_back) return;
  const TableMetadata& metadata = *table.metadata;
  const std::set<SnapshotId> abandoned = rolled_back(metadata);
  if (abandoned.empty()) return;
  const auto present = merged_into(metadata, metadata.head());
  std::unordered_set<SnapshotId> picked_again;
  for (const SnapshotId id : present) picked_again.insert(original_of(metadata, id));
  std::vector<const Snapshot*> returning;
  for (const SnapshotId id : merged_into(metadata, &source)) {
    const Snapshot* commit = metadata.snapshots.find(id);
    const SnapshotId original = original_of(metadata, id);
    if (commit && commit->operation() != "replace" && !present.contains(id) && !picked_again.contains(original) &&
        (abandoned.contains(id) || abandoned.contains(original)))
      returning.push_back(commit);
  }
  if (returning.empty()) return;
  // Which throws if main was not rolled back, but replaced.
  if (const Snapshot* head = metadata.head(); head && !is_ancestor(metadata, head->id, &source))
    unmerged_commits(table, source, *head);
  std::ranges::sort(returning, std::greater(), &Snapshot::timestamp);
  throw Error(Conflict,
              fmt::format("main of {} was rolled back from {} that this would bring back{}", to_string(table.name),
                          counted(std::ssize(returning), "commit"), describe(returning)),
              "nothing was changed; cherry-pick the commits that you want, or take them all with allow_rolled_back");
}

void require_expected(const Table& table, const std::string& branch, const Guard& guard) {
  const auto position = position_of(*table.metadata, branch);
  if (!guard.expected_snapshot_id || position == guard.expected_snapshot_id) return;
  const Snapshot* head = position ? table.metadata->snapshots.find(*position) : nullptr;
  throw Error(
      Conflict,
      fmt::format("{} of {} is not at the expected snapshot {}: {}", branch, to_string(table.name),
                  *guard.expected_snapshot_id, head ? "it is at\n  " + describe(*head) : "it names no snapshot"),
      "nothing was changed; look at the table's history again");
}

BranchMove move_branch(const Table& table, const std::string& branch, const Guard& guard, std::vector<Step> steps,
                       NewFiles* files) {
  BranchMove move{.branch = branch};
  const Step before = [&](const Table& state, Attempt&) {
    require_expected(state, branch, guard);
    move.previous = position_of(*state.metadata, branch);
    return std::vector<Update>();
  };
  const Step after = [&](const Table& state, Attempt&) {
    const Snapshot* head = state.metadata->head(branch);
    if (!head) fail(InvalidInput, "{} of {} has no snapshot", branch, to_string(state.name));
    if (head->id != move.previous) refuse_unreadable(state, *head);
    if (guard.check) guard.check(detached(state), *head);
    move.current = head->id;
    return std::vector<Update>();
  };
  steps.insert(steps.begin(), before);
  steps.push_back(after);
  move.table = commit(table, steps, files);
  if (move.table.metadata != table.metadata || !table.catalog || files) return move;
  // With nothing to do the catalog was not asked, and the caller's table may be out of date.
  const Table now = table.refreshed();
  if (now.metadata_location != table.metadata_location) move.table = commit(now, steps);
  return move;
}

std::vector<Update> point_branch(const Table& table, const std::string& branch, SnapshotId id) {
  SnapshotRef ref;
  if (const auto existing = table.metadata->refs.find(branch); existing != table.metadata->refs.end()) {
    require_type(branch, ref = existing->second, RefType::Branch);
    if (ref.snapshot_id == id) return {};
  }
  ref.snapshot_id = require_snapshot(table, id).id;
  return {SetRef{branch, std::move(ref)}};
}

Step advance_branch(std::string branch, const Snapshot* from, SnapshotId to) {
  return [branch = std::move(branch), expected = from ? std::optional(from->id) : std::nullopt, to](const Table& state,
                                                                                                    Attempt&) {
    if (position_of(*state.metadata, branch) != expected)
      fail(Conflict, "{} of {} has moved", branch, to_string(state.name));
    refuse_unreadable(state, require_snapshot(state, to));
    return point_branch(state, branch, to);
  };
}

BranchMove rollback_to_snapshot(const Table& table, SnapshotId id, const Guard& guard, bool restore_schema) {
  return move_branch(table, kMainBranch, guard, [&](const Table& state, Attempt&) {
    const TableMetadata& metadata = *state.metadata;
    const Snapshot& snapshot = require_snapshot(state, id);
    if (!is_ancestor(metadata, id, metadata.head())) refuse_as_no_ancestor(state, snapshot);
    auto updates = point_branch(state, kMainBranch, id);
    if (restore_schema && !snapshot.schema_id)
      fail(InvalidInput, "snapshot {} does not record its schema, so it cannot be restored", id);
    if (restore_schema && snapshot.schema_id != metadata.current_schema_id)
      updates.emplace_back(SetCurrentSchema{*snapshot.schema_id});
    return updates;
  });
}

BranchMove rollback_to_time(const Table& table, Millis time, const Guard& guard) {
  return move_branch(table, kMainBranch, guard, [&](const Table& state, Attempt&) {
    const auto line = kept_ancestors(*state.metadata, state.metadata->head());
    const Snapshot* best = nullptr;
    for (const Snapshot* snapshot : line) {
      if (snapshot->timestamp < time && (!best || snapshot->timestamp > best->timestamp)) best = snapshot;
    }
    // A commit may have been made on a branch long before main got it. What main showed then is in its log.
    const auto& log = state.metadata->snapshot_log;
    const auto shown =
        std::find_if(log.rbegin(), log.rend(), [&](const SnapshotLogEntry& entry) { return entry.timestamp < time; });
    if (shown != log.rend() && std::ranges::count(line, shown->snapshot_id, &Snapshot::id) > 0)
      return point_branch(state, kMainBranch, shown->snapshot_id);
    if (best && shown == log.rend() && state.metadata->properties.contains(kThinnedProperty)) {
      const auto kept = kept_state_at(*state.metadata, time - 1);
      if (kept && std::ranges::count(line, kept->snapshot_id, &Snapshot::id) > 0)
        best = state.metadata->snapshots.find(kept->snapshot_id);
      if (!kept || time > kept->until) state.runtime->warn(stand_in_notice(state.name, time, best->timestamp));
    }
    if (best) return point_branch(state, kMainBranch, best->id);
    if (const Snapshot* then = shown == log.rend() ? nullptr : state.metadata->snapshots.find(shown->snapshot_id))
      refuse_as_no_ancestor(state, *then);
    throw Error(NotFound,
                fmt::format("main of {} has no snapshot from before {}{}", to_string(state.name), format_instant(time),
                            line.empty() ? "" : "\nthe oldest that is left is\n  " + describe(*line.back())),
                "a time without an offset is read in the session's time zone");
  });
}

BranchMove set_current_snapshot(const Table& table, SnapshotId id, const Guard& guard) {
  return move_branch(table, kMainBranch, guard,
                     [&](const Table& state, Attempt&) { return point_branch(state, kMainBranch, id); });
}

BranchMove fast_forward(const Table& table, const std::string& branch, const std::string& to, const Guard& guard) {
  const std::string name = ref_spelling(*table.metadata, branch);
  return move_branch(table, name, guard, [&](const Table& state, Attempt&) {
    const TableMetadata& metadata = *state.metadata;
    const Snapshot* destination = metadata.head(require_ref(state, to));
    const Snapshot* head = metadata.head(name);
    if (!head || is_ancestor(metadata, head->id, destination)) {
      refuse_rolled_back(state, name, *destination, guard);
      return point_branch(state, name, destination->id);
    }
    const auto shared = ancestors(metadata, destination);
    auto own = ancestors(metadata, head);
    if (shared.back()->parent_id && shared.back()->timestamp > head->timestamp) {
      throw Error(NotFound,
                  fmt::format("cannot tell whether {} descends from {}: its history has expired before\n  {}", to, name,
                              describe(*shared.back())),
                  fmt::format("compare the two with  bergy diff, and if its rows are the ones that you want, REPLACE "
                              "BRANCH {} AS OF VERSION {}",
                              name, destination->id));
    }
    own.erase(std::mismatch(own.rbegin(), own.rend(), shared.rbegin(), shared.rend()).first.base(), own.end());
    throw Error(Conflict,
                fmt::format("cannot fast-forward {0} to {1}: {0} has {2} that {1} lacks{3}", name, to,
                            counted(std::ssize(own), "commit"), describe(own)),
                fmt::format("combine them with  bergy merge {} --source {}{}", table_word(state.name), shell_word(to),
                            name == kMainBranch ? "" : " --branch " + shell_word(name)));
  });
}

}  // namespace bergy
