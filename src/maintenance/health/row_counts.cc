// Each snapshot's rows, from summaries alone, since 10,000 snapshots leave no time to open a file for each.
#include <algorithm>

#include "bergy/frontend/inspect.h"

namespace bergy {
namespace {

int64_t count_of(const Snapshot& snapshot, std::string_view key) {
  return std::clamp<int64_t>(snapshot.count(key).value_or(0), 0, INT64_MAX / 8);
}

// An upsert writes an equality delete for each row that it adds, whether or not one matches; only those beyond count.
int64_t net_change(const Snapshot& snapshot) {
  if (snapshot.operation() == "replace") return 0;
  const int64_t added = count_of(snapshot, "added-records");
  return added - count_of(snapshot, "deleted-records") - count_of(snapshot, "added-position-deletes") +
         count_of(snapshot, "removed-position-deletes") -
         std::max<int64_t>(0, count_of(snapshot, "added-equality-deletes") - added);
}

}  // namespace

// Deletes can outlive their data files, so subtracting their totals would show each compaction as a loss. The count is
// instead carried on from the parent, within the bounds that the totals set.
RowCounts count_rows(const TableMetadata& metadata) {
  RowCounts counts;
  for (const auto& snapshot : metadata.snapshots) {
    if (!snapshot->count("total-records")) continue;
    const int64_t most = count_of(*snapshot, "total-records");
    const int64_t by_position = std::max<int64_t>(0, most - count_of(*snapshot, "total-position-deletes"));
    const int64_t least = std::max<int64_t>(0, by_position - count_of(*snapshot, "total-equality-deletes"));
    RowCount count{by_position, least == most};
    if (const auto parent = snapshot->parent_id ? counts.find(*snapshot->parent_id) : counts.end();
        parent != counts.end()) {
      count.rows = std::clamp(parent->second.rows + net_change(*snapshot), least, most);
    }
    counts[snapshot->id] = count;
  }
  return counts;
}

}  // namespace bergy
