#include "ingest/upkeep/thinning_plan.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/errors.h"
#include "bergy/util/time.h"
#include "format/properties.h"
#include "format/summary_keys.h"
#include "maintenance/gc/expiry_plan.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"

namespace bergy::stream {
namespace {

using Ids = std::unordered_set<SnapshotId>;
using Line = std::vector<const Snapshot*>;

constexpr int64_t kKeepCommits = 250;
// A state that stands for so long is never thinned. So a table that is loaded now and then keeps all its history.
constexpr Millis kLasting = 10 * kMinute;

Retention retention_of_main(const TableMetadata& metadata) {
  const auto main = metadata.refs.find(kMainBranch);
  return main == metadata.refs.end() ? Retention() : main->second.retention;
}

Millis retention_period(const TableMetadata& metadata) {
  return std::min(INT64_MAX / 2, retention_of_main(metadata).max_snapshot_age.value_or(max_snapshot_age(metadata)));
}

int commits_to_keep(const TableMetadata& metadata) {
  const int64_t most = std::max(
      {integer_property(metadata.properties, "bergy.upkeep.keep-commits", 1).value_or(kKeepCommits),
       min_snapshots_to_keep(metadata), int64_t{retention_of_main(metadata).min_snapshots_to_keep.value_or(1)}});
  return static_cast<int>(std::min<int64_t>(most, INT32_MAX - 1));
}

// What each ref names, and all that a branch other than main has, since a merge needs that.
Ids held_by_refs(const TableMetadata& metadata, const std::vector<std::string>& leaving = {}) {
  Ids ids;
  for (const auto& [name, ref] : metadata.refs) {
    if (std::ranges::count(leaving, name) == 0) ids.insert(ref.snapshot_id);
    if (ref.type == RefType::Branch && name != kMainBranch) ids.merge(merged_into(metadata, metadata.head(name)));
  }
  return ids;
}

// The states just before and after all that others have done: commits, staged or rolled back ones too, and moves of
// main.
Ids touched_by_others(const TableMetadata& metadata, const Line& line) {
  const std::unordered_set<const Snapshot*> on_main(line.begin(), line.end());
  Ids ids;
  for (const auto& commit : metadata.snapshots) {
    if (!is_stream_commit(*commit) || !on_main.contains(commit.get()))
      ids.insert({commit->id, commit->parent_id.value_or(commit->id)});
  }
  const auto& log = metadata.snapshot_log;
  for (size_t i = 1; i < log.size(); ++i) {
    const Snapshot* next = metadata.snapshots.find(log[i].snapshot_id);
    if (!next || next->parent_id != log[i - 1].snapshot_id) ids.insert({log[i - 1].snapshot_id, log[i].snapshot_id});
  }
  // The last state with the old columns has the values of one that was dropped.
  for (size_t i = 1; i < line.size(); ++i) {
    if (line[i]->schema_id != line[i - 1]->schema_id) ids.insert(line[i]->id);
  }
  return ids;
}

// The states just before and after a commit that replaces all rows, or that comes between those of another stream, as
// a COPY INTO may. Where those are routine, only one of each kind in a while.
Ids turning_points(const Line& line) {
  Ids ids;
  std::map<std::pair<std::string, bool>, Millis> last_kept;
  for (size_t i = line.size() - 1; i > 0; --i) {
    const Snapshot &before = *line[i], &commit = *line[i - 1];
    if (commit.parent_id != before.id || !is_stream_commit(commit) || commit.operation() == "replace") continue;
    const std::string& stream = commit.summary.at(kStreamKey);
    const bool replaces = commit.summary.contains(kReplacesKey);
    if (!replaces && string_property(before.summary, kStreamKey).value_or(stream) == stream) continue;
    const auto [last, is_first] = last_kept.try_emplace({stream, replaces}, commit.timestamp);
    if (!is_first && commit.timestamp - last->second < kLasting) continue;
    last->second = commit.timestamp;
    ids.insert({before.id, commit.id});
  }
  return ids;
}

Ids lasting_states(const TableMetadata& metadata, const ThinnedPast& past, const Line& line) {
  Ids ids;
  for (const Shown& state : past.log) {
    if (state.until - state.since >= kLasting) ids.insert(state.snapshot_id);
  }
  const auto& log = metadata.snapshot_log;
  for (size_t i = 1; i < log.size(); ++i) {
    if (log[i].timestamp - log[i - 1].timestamp >= kLasting) ids.insert(log[i - 1].snapshot_id);
  }
  // A commit's rows stand for as long as the compaction that follows it does.
  for (const Snapshot* commit : line) {
    if (ids.contains(commit->id) && commit->operation() == "replace" && commit->parent_id)
      ids.insert(*commit->parent_id);
  }
  return ids;
}

// The tables of one commit get their snapshots one after another, and an hour may begin between two of them.
Millis moment_of(const TableMetadata& metadata, const SnapshotLogEntry& entry) {
  const Snapshot* commit = metadata.snapshots.find(entry.snapshot_id);
  const bool is_new = commit && commit->timestamp == entry.timestamp;
  return is_new ? commit->count(kMomentKey).value_or(entry.timestamp) : entry.timestamp;
}

}  // namespace

ThinningPlan plan_thinning(const TableMetadata& metadata, Millis before) {
  constexpr int kLargestBatch = 125;
  const int keep = commits_to_keep(metadata);
  const auto batch = static_cast<size_t>(std::clamp(keep / 2, 1, kLargestBatch));
  const Line line = kept_ancestors(metadata, metadata.head());
  size_t window = length_for_states(line, keep + 1);  // with the parent of the oldest
  for (const Checkpoint& checkpoint : checkpoints(metadata, line)) window = std::max(window, checkpoint.place + 1);
  if (line.size() <= window + batch) return {};

  const ThinnedPast past = thinned_past(metadata);
  Ids kept = held_by_refs(metadata);
  kept.merge(touched_by_others(metadata, line));
  kept.merge(turning_points(line));
  kept.merge(lasting_states(metadata, past, line));
  // What was kept once stays, so that dropping its tag can be undone. The oldest stands in for all before the first
  // hour.
  for (const auto& [from, to] : past.bridges) kept.insert(to);
  kept.insert(line.back()->id);

  ThinningPlan plan{.window_start = line[window - 1]->timestamp};
  for (const Snapshot* commit : std::span(line).subspan(window)) {
    if (!kept.contains(commit->id) && commit->timestamp < before) {
      plan.leaving.insert(commit->id);
    } else if (!plan.leaving.empty() && plan.last_kept == 0) {
      plan.last_kept = commit->id;
    }
  }
  return plan.leaving.size() < batch ? ThinningPlan() : plan;
}

std::set<Millis> hours_to_tag(const TableMetadata& metadata, Millis last, Millis now) {
  const Millis first = now - retention_period(metadata);
  std::set<Millis> hours;
  for (const SnapshotLogEntry& entry : metadata.snapshot_log) {
    const Millis hour = (floor_div(moment_of(metadata, entry), kHour) + 1) * kHour;
    if (hour > first && hour <= last) hours.insert(hour);
  }
  return hours;
}

std::vector<Update> tag_hours(const TableMetadata& metadata, const std::set<Millis>& hours) {
  const auto& log = metadata.snapshot_log;
  std::vector<Update> updates;
  auto later = log.begin();
  for (const Millis hour : hours) {
    later = std::find_if(later, log.end(), [&](const auto& entry) { return moment_of(metadata, entry) >= hour; });
    const Snapshot* state = later == log.begin() ? nullptr : metadata.snapshots.find(later[-1].snapshot_id);
    const std::string name =
        fmt::format("{}{}T{:02}", kHourTagPrefix, format_date(floor_div(hour, kDay)), floor_mod(hour, kDay) / kHour);
    if (!state || metadata.refs.contains(name)) continue;
    // A tag's age counts from its snapshot.
    const Millis age = std::max<Millis>(1, retention_period(metadata) + hour - state->timestamp);
    updates.emplace_back(SetRef{name, {state->id, RefType::Tag, {.max_ref_age = age}}});
  }
  return updates;
}

ExpiryPlan plan_ageing(const TableMetadata& metadata, Millis now) {
  ExpiryPlan plan = plan_expiry(metadata, {.at_least = commits_to_keep(metadata) + 1}, now);
  std::erase_if(plan.refs, [](const std::string& name) { return !name.starts_with(kHourTagPrefix); });
  for (const SnapshotId id : held_by_refs(metadata, plan.refs)) plan.snapshots.erase(id);
  // Nothing tells any more when a branch was dropped, and so when its commits are due.
  const Ids on_main = ids_in(kept_ancestors(metadata, metadata.head()));
  std::erase_if(plan.snapshots, [&](SnapshotId id) {
    return !on_main.contains(id) && !is_stream_commit(*metadata.snapshots.find(id));
  });
  return plan;
}

}  // namespace bergy::stream
