#include "maintenance/health/retention.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/clones.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/orphans.h"
#include "scan/history.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

constexpr Millis kNever = INT64_MAX;

Millis later_by(Millis time, Millis duration) {
  return duration > kNever - std::max<Millis>(time, 0) ? kNever : time + duration;
}

std::string young(Millis age) {
  return fmt::format("max-snapshot-age: a head within the last {}, on", format_duration(age));
}

struct Claims {
  std::vector<std::pair<std::string, std::vector<std::string>>> rules;  // each with the refs that it holds for
  Millis until = INT64_MIN;
  Millis on_a_branch_until = INT64_MIN;
};

int64_t size_of(const Table& table, const ReachedFile& file) {
  if (file.size > 0) return file.size;
  try {
    return table.storage->open(file.path)->size();
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    return -1;  // old metadata files may have been deleted
  }
}

}  // namespace

std::unordered_map<SnapshotId, Kept> explain_retention(const TableMetadata& metadata, Millis now,
                                                       const LastUses& former) {
  const Millis default_age = max_snapshot_age(metadata);
  const LastUses uses = last_uses(metadata, former);
  std::unordered_map<SnapshotId, Claims> claims;
  const auto claim = [&](const Snapshot& snapshot, Millis until, const std::string& rule, const std::string& ref) {
    Claims& all = claims[snapshot.id];
    all.until = std::max(all.until, until);
    if (until < now || rule.empty()) return;
    const auto same = std::ranges::find_if(all.rules, [&](const auto& known) { return known.first == rule; });
    (same == all.rules.end() ? all.rules.emplace_back(rule, 0) : *same).second.push_back(ref);
  };
  for (const auto& [name, ref] : metadata.refs) {
    const Millis ref_until = ref_expires_at(metadata, name).value_or(kNever);
    const Snapshot* head = metadata.head(name);
    const auto pin = pin_named(metadata, name);
    claim(*head, ref_until, pin ? "clone" : ref.type == RefType::Tag ? "tag" : "head of", pin ? pin->clone_name : name);
    if (ref.type == RefType::Tag) continue;
    const Millis age = std::max<Millis>(0, ref.retention.max_snapshot_age.value_or(default_age));
    const int64_t last =
        ref.retention.min_snapshots_to_keep ? *ref.retention.min_snapshots_to_keep : min_snapshots_to_keep(metadata);
    const auto line = kept_ancestors(metadata, head);
    const size_t among_last = length_for_states(line, last);
    const auto streams = checkpoints(metadata, line);
    Millis last_use = INT64_MIN;  // of it or an older one, since expiry leaves no gap
    for (size_t place = line.size(); place-- > 0;) {
      const Snapshot& snapshot = *line[place];
      last_use = std::max(last_use, uses.at(snapshot.id));
      claims[snapshot.id].on_a_branch_until = std::max(claims[snapshot.id].on_a_branch_until, ref_until);
      if (place == 0) continue;
      if (place < among_last) {
        claim(snapshot, ref_until, fmt::format("min-snapshots-to-keep: among the last {} of", last), name);
      } else {
        claim(snapshot, std::min(ref_until, later_by(last_use, age)), young(age), name);
      }
      if (!streams.empty() && place < streams.back().place)
        claim(snapshot, ref_until, fmt::format("the stream {} passes it to restart on", streams.back().stream), name);
    }
    for (const auto& [stream, place] : streams) {
      if (place == 0 && line[0]->summary.contains(kPositionsKey)) continue;  // its positions hold nothing back
      claim(*line[place], ref_until,
            fmt::format("the stream {} (if it will not run again, SET TBLPROPERTIES {}) restarts from it on", stream,
                        retirement_of(stream, *line[place])),
            name);
    }
  }
  std::unordered_map<SnapshotId, Kept> kept;
  for (const auto& snapshot : metadata.snapshots) {
    Claims& all = claims[snapshot->id];
    if (all.on_a_branch_until <= std::max(all.until, now - 1)) {
      claim(*snapshot, later_by(uses.at(snapshot->id), default_age),
            all.on_a_branch_until < now ? young(default_age) : "", "no branch");
    }
    Kept& verdict = kept[snapshot->id];
    for (const auto& [rule, refs] : all.rules) verdict.reasons.push_back(rule + " " + join(refs, ", "));
    if (all.until != kNever) verdict.until = all.until;
  }
  return kept;
}

// Only one snapshot reaches a file exactly if the walks from both ends meet it at the same one.
std::unordered_map<SnapshotId, int64_t> exclusive_bytes(const Table& table) {
  const std::vector<const Snapshot*> snapshots = all_snapshots(*table.metadata);
  std::unordered_map<size_t, SnapshotId> first_met;
  const std::hash<std::string> hash;
  Reach forwards, backwards;
  for (const Snapshot* snapshot : snapshots)
    forwards.add(table, {&snapshot, 1},
                 [&](const ReachedFile& file) { first_met.emplace(hash(file.path), snapshot->id); });
  std::unordered_map<SnapshotId, int64_t> bytes;
  for (const Snapshot* snapshot : std::views::reverse(snapshots)) {
    int64_t& own = bytes[snapshot->id];
    backwards.add(table, {&snapshot, 1}, [&](const ReachedFile& file) {
      if (first_met[hash(file.path)] == snapshot->id) own += std::max<int64_t>(0, size_of(table, file));
    });
  }
  return bytes;
}

std::vector<StorageUse> storage_use(const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  std::vector<StorageUse> uses;
  StorageUse of_metadata{"metadata"};
  const Reach::Visitor count = [&](const ReachedFile& file) {
    StorageUse& use = file.kind >= FileKind::Manifest ? of_metadata : uses.back();
    const int64_t size = size_of(table, file);
    use.files += size < 0 ? 0 : 1;
    use.bytes += std::max<int64_t>(0, size);
  };
  std::vector<std::string> refs = ref_names(metadata);
  std::ranges::stable_sort(refs, std::greater(), [&](const std::string& name) {
    return name == kMainBranch ? kNever : metadata.head(name)->timestamp;
  });
  Reach reach;
  uses.push_back({"live data"});
  for (const std::string& name : refs) {
    if (const auto pin = pin_named(metadata, name)) {
      uses.push_back({"clone " + pin->clone_name});
    } else if (name != kMainBranch) {
      uses.push_back({(metadata.refs.at(name).type == RefType::Tag ? "tag " : "branch ") + name});
    }
    reach.add(table, std::vector{metadata.head(name)}, count);
  }
  uses.push_back({"history"});
  reach.add_table(table, count);
  if (!holds_of(metadata).empty()) uses.push_back({"grace period"});
  add_held(reach, table, count);
  uses.push_back(of_metadata);

  try {
    const Orphans orphans = remove_orphan_files(table, {.older_than = kNever, .allow_recent = true, .dry_run = true});
    uses.push_back({"orphans", std::ssize(orphans.paths), orphans.deletion.bytes});
  } catch (const Error& error) {
    if (error.kind == Interrupted) throw;
    table.runtime->warn("orphans are not counted: " + error.message);
  }
  return uses;
}

}  // namespace bergy
