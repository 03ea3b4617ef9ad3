#include "scan/lineage.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/properties.h"
#include "scan/history.h"
#include "scan/reach.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

[[noreturn]] void fail_expired(const Table& table, const Snapshot& oldest) {
  throw Error(
      NotFound,
      fmt::format("cannot tell exactly which commits are new to the branch of {}: history has expired before\n  {}",
                  to_string(table.name), describe(oldest)),
      "nothing was changed; see how the two differ with  bergy diff, and apply what you want with MERGE");
}

std::vector<SnapshotId> ids_under(const Snapshot& commit, std::initializer_list<const char*> keys) {
  std::vector<SnapshotId> ids;
  for (const char* key : keys) {
    for (const std::string& text : split(string_property(commit.summary, key).value_or(""), ',')) {
      if (const auto id = parse_integer(text)) ids.push_back(*id);
    }
  }
  return ids;
}

// Sequence numbers are table-wide. Version 1 has only times.
std::pair<int64_t, Millis> order_of(const Snapshot* snapshot) {
  return {snapshot->sequence_number, snapshot->timestamp};
}

// What a merge by rows merged. A merge by cherry-picks names each commit as well.
std::optional<SnapshotId> merged_by_rows(const Snapshot& commit) {
  return commit.count(kSourceSnapshotKey) ? std::nullopt : commit.count(kMergedSnapshotKey);
}

std::unordered_set<SnapshotId> closure(const TableMetadata& metadata, const Snapshot* head, bool through_picks) {
  const auto bridges = thinned_past(metadata).bridges;  // a stream's commits have merged nothing
  std::unordered_set<SnapshotId> ids;
  std::vector<SnapshotId> open;
  if (head) open.push_back(head->id);
  while (!open.empty()) {
    const SnapshotId id = open.back();
    open.pop_back();
    const Snapshot* snapshot = metadata.snapshots.find(id);
    if (!ids.insert(id).second || !snapshot) continue;
    const bool is_bridged = bridges.contains(id) && !metadata.snapshots.find(snapshot->parent_id.value_or(0));
    for (const auto next : {is_bridged ? bridges.at(id) : snapshot->parent_id,
                            through_picks ? snapshot->count(kMergedSnapshotKey) : merged_by_rows(*snapshot)}) {
      if (next) open.push_back(*next);
    }
  }
  return ids;
}

// An expired snapshot of the target may have had any commit that is older than it. So each commit must be known to
// be newer, or to descend from it.
void require_later_than(const Table& table, SnapshotId expired, const std::vector<const Snapshot*>& commits) {
  const TableMetadata& metadata = *table.metadata;
  std::vector<const Snapshot*> all = all_snapshots(metadata);
  std::ranges::sort(all, {}, order_of);
  std::unordered_set<SnapshotId> descendants = {expired};
  const Snapshot* first = nullptr;
  for (const Snapshot* snapshot : all) {
    const auto descends = [&](std::optional<SnapshotId> id) { return id && descendants.contains(*id); };
    if (!descends(snapshot->parent_id) && !descends(snapshot->count(kMergedSnapshotKey))) continue;
    descendants.insert(snapshot->id);
    if (!first) first = snapshot;
  }
  for (const Snapshot* commit : commits) {
    const Snapshot* original = metadata.snapshots.find(original_of(metadata, commit->id));
    if (!descendants.contains(commit->parent_id.value_or(0)) && !(original && order_of(original) > order_of(first)))
      fail_expired(table, *first);
  }
}

// What a branch starts from if the table had no snapshot then.
bool is_empty_root(const TableMetadata& metadata, const Snapshot& commit) {
  return !commit.parent_id && commit.count("total-data-files") == 0 &&
         std::ranges::none_of(metadata.snapshot_log, [&](const auto& entry) { return entry.snapshot_id == commit.id; });
}

// Another engine may have picked a merge. The copy does not say which commits it holds.
void refuse_copied_merge(const Table& table, SnapshotId id) {
  const Snapshot* original = table.metadata->snapshots.find(original_of(*table.metadata, id));
  if (!original || original->id == id || !merged_by_rows(*original)) return;
  throw Error(Unsupported,
              fmt::format("cannot tell exactly what is left to merge: snapshot {} is a cherry-pick of a merge", id),
              "nothing was changed; see how the two differ with  bergy diff, and apply what you want with MERGE");
}

}  // namespace

SnapshotId original_of(const TableMetadata& metadata, SnapshotId id) {
  for (size_t left = metadata.snapshots.size(); left > 0; --left) {
    const Snapshot* snapshot = metadata.snapshots.find(id);
    if (const auto original = snapshot ? snapshot->count(kOriginalSnapshotKey) : std::nullopt) return *original;
    const auto source = snapshot ? snapshot->count(kSourceSnapshotKey) : std::nullopt;
    if (!source) break;
    id = *source;
  }
  return id;
}

Properties summary_of_copy(const TableMetadata& metadata, const Snapshot& picked) {
  Properties summary = {{kSourceSnapshotKey, std::to_string(picked.id)}};
  if (const SnapshotId original = original_of(metadata, picked.id); original != picked.id)
    summary[kOriginalSnapshotKey] = std::to_string(original);
  if (const auto undone = string_property(picked.summary, kRevertedSnapshotKey))
    summary[kRevertedSnapshotKey] = *undone;
  if (const auto undone = string_property(picked.summary, kMergedRevertsKey);
      undone && !picked.count(kMergedSnapshotKey))
    summary[kMergedRevertsKey] = *undone;
  return summary;
}

std::unordered_set<SnapshotId> merged_into(const TableMetadata& metadata, const Snapshot* head) {
  return closure(metadata, head, true);
}

// A merge never alters a change, so a branch's rows are the sum of the changes of its plain commits, each taken once.
std::vector<const Snapshot*> unmerged_commits(const Table& table, const Snapshot& source, const Snapshot& target) {
  const TableMetadata& metadata = *table.metadata;
  std::unordered_set<SnapshotId> seen = merged_into(metadata, &target);
  if (seen.contains(source.id)) return {};
  std::unordered_set<SnapshotId> originals;
  for (const SnapshotId id : seen) {
    if (!seen.contains(*originals.insert(original_of(metadata, id)).first)) refuse_copied_merge(table, id);
  }

  std::vector<const Snapshot*> commits;
  for (std::vector<const Snapshot*> open = {&source}; !open.empty();) {
    const Snapshot& commit = *open.back();
    open.pop_back();
    if (is_empty_root(metadata, commit)) continue;
    if (!commit.parent_id && !commit.summary.contains(kBranchRootKey)) {
      throw Error(NotFound,
                  fmt::format("the two have no common ancestor that is left, as after an expiry or CREATE OR REPLACE; "
                              "one starts at\n  {}",
                              describe(commit)),
                  "nothing was changed; copy the rows that you want with INSERT or MERGE");
    }
    refuse_copied_merge(table, commit.id);
    const auto merged = merged_by_rows(commit);
    if (!merged && originals.insert(original_of(metadata, commit.id)).second) commits.push_back(&commit);
    for (const auto next : {commit.parent_id, merged}) {
      if (!next || !seen.insert(*next).second) continue;
      if (!open.emplace_back(metadata.snapshots.find(*next))) fail_expired(table, commit);
    }
  }
  require_unknown_to(table, target, commits);
  std::ranges::sort(commits, {}, order_of);
  return commits;
}

void require_unknown_to(const Table& table, const Snapshot& target, const std::vector<const Snapshot*>& commits) {
  for (const SnapshotId id : closure(*table.metadata, &target, false)) {
    if (!table.metadata->snapshots.find(id)) require_later_than(table, id, commits);
  }
}

std::set<SnapshotId> rolled_back(const TableMetadata& metadata) {
  std::vector<SnapshotId> open;
  open.reserve(metadata.snapshot_log.size());
  for (const SnapshotLogEntry& entry : metadata.snapshot_log) open.push_back(entry.snapshot_id);
  for (const std::string& text : split(string_property(metadata.properties, kRolledBackProperty).value_or(""), ','))
    open.push_back(parse_integer(text).value_or(0));
  const auto present = merged_into(metadata, metadata.head());
  std::set<SnapshotId> ids;
  for (size_t i = 0; i < open.size(); ++i) {
    const Snapshot* snapshot = metadata.snapshots.find(open[i]);
    if (!snapshot || present.contains(snapshot->id) || ids.contains(snapshot->id)) continue;
    ids.insert(snapshot->id);
    for (const auto next :
         {snapshot->parent_id, snapshot->count(kMergedSnapshotKey), snapshot->count(kSourceSnapshotKey)}) {
      if (next) open.push_back(*next);
    }
  }
  return ids;
}

std::vector<const Snapshot*> commits_between(const Table& table, std::optional<SnapshotId> from, const Snapshot* to) {
  std::vector<const Snapshot*> line = ancestors(*table.metadata, to);
  const auto start = std::ranges::find(line, from, &Snapshot::id);
  if (from && start == line.end() && (line.empty() || line.back()->parent_id != from)) {
    const Snapshot& first = require_snapshot(table, *from);
    const bool cut = !line.empty() && line.back()->parent_id && first.timestamp < line.back()->timestamp;
    throw Error(cut ? NotFound : InvalidInput,
                fmt::format("snapshot {} is no ancestor of {}{}", *from, to ? std::to_string(to->id) : kMainBranch,
                            cut ? ", or commits between them have expired" : ""),
                "bergy diff and table_diff() compare any two snapshots");
  }
  line.erase(start, line.end());
  std::ranges::reverse(line);
  return line;
}

std::vector<SnapshotId> reverted_by(const Snapshot& commit) {
  return ids_under(commit, {kRevertedSnapshotKey, kMergedRevertsKey});
}

std::set<Deed> deeds_of(const TableMetadata& metadata, const Snapshot& commit,
                        const std::unordered_set<SnapshotId>& line) {
  std::set<Deed> deeds, seen;
  for (std::vector<Deed> open = {{commit.id, true}}; !open.empty();) {
    const auto [id, applied] = open.back();
    open.pop_back();
    if (!seen.emplace(id, applied).second) continue;
    deeds.emplace(original_of(metadata, id), applied);
    const Snapshot* at = id == commit.id ? &commit : metadata.snapshots.find(id);
    if (!at) continue;
    for (const SnapshotId other : ids_under(*at, {kOriginalSnapshotKey, kSourceSnapshotKey}))
      open.emplace_back(other, applied);
    for (const SnapshotId other : reverted_by(*at)) open.emplace_back(other, !applied);
    // A merge by cherry-picks is its picks.
    if (at->count(kSourceSnapshotKey)) continue;
    for (const SnapshotId head : ids_under(*at, {kMergedSnapshotKey, kRestoredHeadsKey})) {
      for (std::optional<SnapshotId> other = head; other && !line.contains(*other);) {
        open.emplace_back(*other, applied);
        const Snapshot* merged = metadata.snapshots.find(*other);
        other = merged ? merged->parent_id : std::nullopt;
      }
    }
  }
  return deeds;
}

std::unordered_set<SnapshotId> ids_in(const std::vector<const Snapshot*>& line) {
  std::unordered_set<SnapshotId> ids;
  for (const Snapshot* snapshot : line) ids.insert({snapshot->id, snapshot->parent_id.value_or(snapshot->id)});
  return ids;
}

}  // namespace bergy
