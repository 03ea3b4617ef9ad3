// Decides which of a stream's commits expire before their retention, and which states get a tag. Reads no storage.
#pragma once

#include <set>
#include <vector>

#include "bergy/maintenance.h"

namespace bergy::stream {

struct ThinningPlan {
  std::set<SnapshotId> leaving;  // empty until there are enough to be worth a commit
  Millis window_start = 0;       // the time of the oldest commit that stays whole
  SnapshotId last_kept = 0;      // the newest snapshot that will lie beyond a gap
};
// Only commits from before `before` leave.
ThinningPlan plan_thinning(const TableMetadata& metadata, Millis before = INT64_MAX);

// The full hours within retention, up to `last`, that end an hour in which main has changed.
std::set<Millis> hours_to_tag(const TableMetadata& metadata, Millis last, Millis now);
// Tags what main showed at those of the hours that have no tag, as far as its log tells.
std::vector<Update> tag_hours(const TableMetadata& metadata, const std::set<Millis>& hours);

// The hourly tags and the snapshots that are past retention. It leaves users' refs, and all that their branches have.
ExpiryPlan plan_ageing(const TableMetadata& metadata, Millis now);

}  // namespace bergy::stream
