// A table's past: ancestry, and finding the snapshot that an id, a ref or a time means.
#pragma once

#include <string>
#include <vector>

#include "bergy/history.h"

namespace bergy {

// The prefix of the table properties that list expired snapshots whose files are kept for a grace period.
inline constexpr std::string_view kHoldPrefix = "bergy.held.";

// A snapshot counts as its own ancestor. An expired snapshot counts too, if a kept ancestor names it as its parent.
bool is_ancestor(const TableMetadata& metadata, SnapshotId ancestor, const Snapshot* of);

// These throw NotFound, saying what there is instead.
const Snapshot& require_snapshot(const Table& table, SnapshotId id);
// What main showed at that time, by the snapshot log.
const Snapshot& snapshot_as_of(const Table& table, Millis time);

std::vector<std::string> ref_names(const TableMetadata& metadata);
// Nullopt if no ref has the name, even ignoring case.
std::optional<std::string> find_ref(const TableMetadata& metadata, std::string_view name);
// The same, but the name as it is given if no ref has it yet.
std::string ref_spelling(const TableMetadata& metadata, const std::string& name);

const Schema& schema_of(const TableMetadata& metadata, const Snapshot& snapshot);

// The fields of `now` that had been dropped when some of the snapshot's files were rewritten, and have come back since.
std::vector<int> fields_lost_in(const TableMetadata& metadata, const Snapshot& snapshot, const Schema& now);

// The engine, the user and the job, as far as the summary tells.
std::string writer_of(const Snapshot& snapshot);
// bergy's label, or the id of another engine's job. Empty if there is none.
std::string label_of(const Snapshot& snapshot);
// From the summary, so the rows that copy-on-write carried over are in both.
std::pair<int64_t, int64_t> rows_added_and_removed(const Snapshot& snapshot);

// One line: "8231940017731262251  append  2026-04-02 09:14:03 UTC  +1,204 rows".
std::string describe(const Snapshot& snapshot);
// Describes at most ten snapshots. Each starts with a line break and is indented, to follow an error message.
std::string describe(const std::vector<const Snapshot*>& snapshots);

}  // namespace bergy
