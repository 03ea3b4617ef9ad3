// A table's past, and moving its branches within it. Nothing here reads a row, so each call takes milliseconds.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

struct AsOf {
  Millis time;
};
// The head of main, a snapshot id, a ref's name, or a time. A name made of digits is an id, unless a ref has it.
using Version = std::variant<std::monostate, SnapshotId, std::string, AsOf>;

// What a read sees. The pointers are into the table's metadata.
struct TableState {
  const Snapshot* snapshot = nullptr;  // null: no rows
  const Schema* schema = nullptr;      // the table's for a branch, and otherwise the snapshot's
  std::string branch;                  // empty unless the version is a branch
};
// Throws NotFound, and says what there is instead.
TableState resolve_version(const Table& table, const Version& version);

// The ref's name as the table spells it. Throws NotFound.
std::string require_ref(const Table& table, std::string_view name);
// When expiry may drop the ref. Its age counts from its snapshot, not from its creation.
std::optional<Millis> ref_expires_at(const TableMetadata& metadata, const std::string& name);

// `from` and its ancestors, newest first, as far back as they have been kept. `from` may be null.
std::vector<const Snapshot*> ancestors(const TableMetadata& metadata, const Snapshot* from);

// What a revert or a merge does about rows that others have changed too. The rows are listed in a warning.
enum class OnConflict {
  Fail,
  Keep,       // leave them as the branch has them now: `skip` for a revert, and `target` for a merge
  Overwrite,  // give them the values that are reverted to, or merged: `overwrite`, and `source`
};

// Conditions that are checked on every attempt to move a branch.
struct Guard {
  std::optional<SnapshotId> expected_snapshot_id{};  // where the branch must be
  // Called with the table as it would be committed, and the branch's new head. It throws to refuse the move.
  std::function<void(const Table&, const Snapshot&)> check{};
  bool allow_rolled_back = false;  // a fast-forward or a merge may bring back commits that main was rolled back from
};

struct BranchMove {
  Table table;  // after the commit
  std::string branch;
  std::optional<SnapshotId> previous;
  SnapshotId current = 0;
};

// The rollbacks move main to one of its ancestors, and keep the schema unless asked to restore that snapshot's.
BranchMove rollback_to_snapshot(const Table& table, SnapshotId id, const Guard& guard = {},
                                bool restore_schema = false);
// Goes to the snapshot that main had just before that time. If that is not an ancestor of main, it goes to the newest
// ancestor that was made before that time.
BranchMove rollback_to_time(const Table& table, Millis time, const Guard& guard = {});
BranchMove set_current_snapshot(const Table& table, SnapshotId id, const Guard& guard = {});
// Creates `branch` if it is missing.
BranchMove fast_forward(const Table& table, const std::string& branch, const std::string& to, const Guard& guard = {});

// Brings a snapshot to main: by fast-forward if it can, and else, for an append or a dynamic overwrite, as a copy.
BranchMove cherry_pick(const Table& table, SnapshotId id, const Guard& guard = {});
}  // namespace bergy
