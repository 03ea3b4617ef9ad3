#include "maintenance/gc/expiry_plan.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "format/properties.h"
#include "scan/history.h"
#include "scan/overlap.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

constexpr std::string_view kRetired = "bergy.retired.";

// The streams that find their place by this snapshot's summary.
std::vector<std::string> streams_of(const Snapshot& snapshot) {
  const Properties& summary = snapshot.summary;
  std::vector<std::string> streams;
  if (const auto job = string_property(summary, "flink.job-id")) {
    const auto sink = string_property(summary, "flink.operator-id");
    streams.push_back("flink." + *job + (sink ? "." + *sink : ""));
  }
  if (const auto query = string_property(summary, "spark.sql.streaming.queryId")) streams.push_back("spark." + *query);
  if (summary.contains(kPositionsKey)) streams.emplace_back("bergy.ingest");  // all of them at once
  constexpr std::string_view kOffsets = "kafka.connect.offsets.";             // then the control topic and the group
  for (auto entry = summary.lower_bound(kOffsets); entry != summary.end() && entry->first.starts_with(kOffsets);
       ++entry)
    streams.push_back("kafka-connect." + entry->first.substr(kOffsets.size()));
  return streams;
}

void note_use(LastUses& uses, SnapshotId id, Millis until) {
  Millis& last = uses.try_emplace(id, until).first->second;
  last = std::max(last, until);
}

class ExpiryPlanner {
 public:
  ExpiryPlanner(const TableMetadata& metadata, const ExpireOptions& options, Millis now, const LastUses& former)
      : metadata_(metadata),
        options_(options),
        now_(now),
        cutoff_(options.older_than.value_or(now - max_snapshot_age(metadata))),
        uses_(options.older_than ? LastUses() : last_uses(metadata, former)) {}

  ExpiryPlan run() {
    ExpiryPlan plan;
    for (const auto& [name, ref] : metadata_.refs) {
      if (ref_expires_at(metadata_, name).value_or(now_) < now_) {
        plan.refs.push_back(name);
        continue;
      }
      if (is_named(ref.snapshot_id)) {
        throw Error(InvalidInput, fmt::format("cannot expire snapshot {}: the ref {} names it", ref.snapshot_id, name),
                    "move or drop the ref first");
      }
      if (name != kGuardTag) retained_.insert(metadata_.head(name)->id);
      if (ref.type == RefType::Branch) retain_line(kept_ancestors(metadata_, metadata_.head(name)), ref.retention);
    }
    for (const auto& snapshot : metadata_.snapshots) {
      // One on no branch, such as the bad commit after a rollback, stays until it is older than the cutoff.
      const bool kept =
          retained_.contains(snapshot->id) || (!on_a_branch_.contains(snapshot->id) && time_of(*snapshot) >= cutoff_);
      if (!kept || is_named(snapshot->id)) plan.snapshots.insert(snapshot->id);
    }
    settle_guard(plan);
    return plan;
  }

 private:
  // The guard goes only with the last of the snapshots that lie beyond a gap.
  void settle_guard(ExpiryPlan& plan) const {
    const Snapshot* guarded = metadata_.head(kGuardTag);
    if (!guarded || !plan.snapshots.contains(guarded->id) || std::ranges::count(plan.refs, kGuardTag) > 0) return;
    const bool is_needed = std::ranges::any_of(metadata_.snapshots, [&](const auto& snapshot) {
      return snapshot->timestamp < guarded->timestamp && !plan.snapshots.contains(snapshot->id);
    });
    is_needed ? void(plan.snapshots.erase(guarded->id)) : void(plan.refs.emplace_back(kGuardTag));
  }

  bool is_named(SnapshotId id) const { return std::ranges::count(options_.snapshot_ids, id) > 0; }
  Millis time_of(const Snapshot& snapshot) const {
    return options_.older_than ? snapshot.timestamp : uses_.at(snapshot.id);
  }

  void retain_line(const std::vector<const Snapshot*>& line, const Retention& own) {
    const Millis cutoff = own.max_snapshot_age ? now_ - std::max<Millis>(0, *own.max_snapshot_age) : cutoff_;
    const int64_t count =
        std::max<int64_t>(options_.at_least, own.min_snapshots_to_keep ? *own.min_snapshots_to_keep
                                             : options_.retain_last    ? *options_.retain_last
                                                                       : min_snapshots_to_keep(metadata_));
    const auto is_young = [&](const Snapshot* snapshot) { return time_of(*snapshot) >= cutoff; };
    // Java stops at the first snapshot that is too old. We go on to the last that is young, and leave no gap either.
    const auto end =
        options_.older_than
            ? std::find_if_not(line.begin() + std::min<int64_t>(count, std::ssize(line)), line.end(), is_young)
            : std::max(line.begin() + static_cast<ptrdiff_t>(length_for_states(line, count)),
                       std::find_if(line.rbegin(), line.rend(), is_young).base());
    for (const Snapshot* snapshot : std::span(line.begin(), end)) retained_.insert(snapshot->id);
    for (const Snapshot* snapshot : line) on_a_branch_.insert(snapshot->id);
    const auto streams = checkpoints(metadata_, line);
    for (size_t place = 0; !streams.empty() && place <= streams.back().place; ++place) {
      retained_.insert(line[place]->id);
      if (!is_named(line[place]->id)) continue;
      throw Error(InvalidInput,
                  fmt::format("cannot expire snapshot {}: the stream {} needs it to restart", line[place]->id,
                              streams.back().stream),
                  "if it will not run again, SET TBLPROPERTIES " +
                      retirement_of(streams.back().stream, *line[streams.back().place]));
    }
  }

  const TableMetadata& metadata_;
  const ExpireOptions& options_;
  Millis now_, cutoff_;
  LastUses uses_;
  std::unordered_set<SnapshotId> retained_, on_a_branch_;
};

}  // namespace

Millis max_snapshot_age(const TableMetadata& metadata) {
  return integer_property(metadata.properties, "history.expire.max-snapshot-age-ms").value_or(5 * kDay);
}

int64_t min_snapshots_to_keep(const TableMetadata& metadata) {
  return integer_property(metadata.properties, "history.expire.min-snapshots-to-keep", 1).value_or(1);
}

LastUses former_heads(const Table& table, Millis now) {
  const TableMetadata& metadata = *table.metadata;
  const auto& log = metadata.metadata_log;
  LastUses uses;
  std::mutex mutex;
  parallel_requests(table, log.size(), [&](size_t i) {
    const Millis end = i + 1 < log.size() ? log[i + 1].timestamp : metadata.last_updated;
    if (end < now - max_snapshot_age(metadata)) return;
    try {
      const auto state = read_table_metadata(*table.storage, log[i].file);
      const std::lock_guard lock(mutex);
      for (const auto& [name, ref] : state->refs) {
        const auto today = metadata.refs.find(name);
        const bool left = today == metadata.refs.end() || today->second.snapshot_id != ref.snapshot_id;
        // Some writers clear main's log when they replace a table. A ref that had reached its age was meant to go.
        const bool logged = name == kMainBranch && std::ranges::count(metadata.snapshot_log, ref.snapshot_id,
                                                                      &SnapshotLogEntry::snapshot_id) > 0;
        if (left && !logged && ref_expires_at(*state, name).value_or(end) >= end) note_use(uses, ref.snapshot_id, end);
      }
    } catch (const Error& error) {
      if (error.kind == Unavailable || error.kind == Interrupted) throw;  // old metadata files need not be there
    }
  });
  return uses;
}

LastUses last_uses(const TableMetadata& metadata, LastUses former) {
  for (const auto& snapshot : metadata.snapshots) {
    note_use(former, snapshot->id, snapshot->timestamp);
    if (snapshot->parent_id) note_use(former, *snapshot->parent_id, snapshot->timestamp);
  }
  const auto& log = metadata.snapshot_log;
  for (size_t i = 0; i + 1 < log.size(); ++i) note_use(former, log[i].snapshot_id, log[i + 1].timestamp);
  for (const Shown& state : thinned_past(metadata).log) note_use(former, state.snapshot_id, state.until);
  // A table that was replaced by an empty one has no entry for that.
  if (!log.empty() && !metadata.head()) note_use(former, log.back().snapshot_id, metadata.last_updated);
  return former;
}

size_t length_for_states(const std::vector<const Snapshot*>& line, int64_t states) {
  size_t length = 1;
  for (; length < line.size() && states > 1; ++length) {
    if (line[length - 1]->operation() != "replace") --states;
  }
  return length;
}

std::vector<Checkpoint> checkpoints(const TableMetadata& metadata, const std::vector<const Snapshot*>& line) {
  std::vector<Checkpoint> found;
  std::unordered_set<std::string> seen;
  for (size_t place = 0; place < line.size(); ++place) {
    for (std::string& stream : streams_of(*line[place])) {
      if (!seen.insert(stream).second) continue;
      if (integer_property(metadata.properties, std::string(kRetired) + stream) < line[place]->timestamp)
        found.push_back({std::move(stream), place});
    }
  }
  return found;
}

// By the time of its last commit, so that a stream which does run again is safe again.
std::string retirement_of(const std::string& stream, const Snapshot& newest) {
  return fmt::format("({} = '{}')", quote(std::string(kRetired) + stream, '\''), newest.timestamp);
}

ExpiryPlan plan_expiry(const TableMetadata& metadata, const ExpireOptions& options, Millis now,
                       const LastUses& former) {
  if (options.retain_last.value_or(1) < 1) fail(InvalidInput, "retain_last must be at least 1");
  return ExpiryPlanner(metadata, options, now, former).run();
}

}  // namespace bergy
