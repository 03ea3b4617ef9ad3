// What is known of a table's past after a stream has thinned it: has expired most of its own commits, and kept some.
//
// That leaves gaps between snapshots and their ancestors, and Iceberg cuts main's log at the last gap. The table
// property `bergy.thinned` has what would be lost by that. Other engines see only the property and some tags.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bergy/catalog.h"
#include "scan/main_states.h"

namespace bergy {

inline constexpr const char* kThinnedProperty = "bergy.thinned";
// On a commit of a stream that fills several tables: its time, which is the same in all of them.
inline constexpr const char* kMomentKey = "bergy.moment";

// Followed by an hour in UTC, as in bergy-hour-2026-04-02T09: what main showed when that began.
inline constexpr std::string_view kHourTagPrefix = "bergy-hour-";
// A tag that no other engine expires. If main is the only ref, Iceberg Java before 1.10 takes a snapshot beyond a gap
// for one that was rolled back, and deletes the files that it added, although they are live.
inline constexpr const char* kGuardTag = "bergy-thinned";
bool is_thinning_tag(std::string_view ref);

// False if the table property `bergy.upkeep.enabled` has turned a stream's compaction and thinning off.
bool is_looked_after(const TableMetadata& metadata);
// Whether a stream or its upkeep made the commit.
bool is_stream_commit(const Snapshot& commit);

// Main was at the snapshot from `since` to just before `until`.
struct Shown {
  Millis since = 0, until = 0;
  SnapshotId snapshot_id = 0;
};

// Names only snapshots that the table has.
struct ThinnedPast {
  Millis until = 0;                          // when main left the last snapshot that was thinned
  std::map<SnapshotId, SnapshotId> bridges;  // to the nearest ancestor, over commits that were all a stream's
  std::vector<Shown> log;                    // what came before main's own log, oldest first
};
// Empty if the table has never been thinned.
ThinnedPast thinned_past(const TableMetadata& metadata);
// The update that keeps the record true when snapshots expire. `thins` says that a stream's upkeep expires them.
Update remember_gaps(const TableMetadata& metadata, const std::set<SnapshotId>& leaving, bool thins);

// As ancestors(), but goes on beyond the gaps that thinning has left.
std::vector<const Snapshot*> kept_ancestors(const TableMetadata& metadata, const Snapshot* from);

// Puts the states that are kept from before main's own log in front of those of main_states().
std::vector<MainState> with_kept_past(const TableMetadata& metadata, std::vector<MainState> states);
// For a time before main's own log: the state of that time or, if that was thinned, the newest that is kept before it.
std::optional<Shown> kept_state_at(const TableMetadata& metadata, Millis time);
// Tells the user that the state of `time` is gone, and that of `used` takes its place.
std::string stand_in_notice(const Name& table, Millis time, Millis used);

// Thinning deletes metadata files too, but never one of these. So each metadata log leads on to an earlier one.
bool links_metadata_logs(std::string_view file);

}  // namespace bergy
