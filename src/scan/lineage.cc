#include "scan/lineage.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "format/properties.h"
#include "scan/history.h"

namespace bergy {
namespace {

[[noreturn]] void fail_expired(const Table& table, const Snapshot& oldest) {
  throw Error(NotFound,
              fmt::format("cannot tell exactly what is left to merge in {}: history has expired before\n  {}",
                          to_string(table.name), describe(oldest)),
              "nothing was changed; see how the two differ with  bergy diff, and apply what you want with MERGE");
}

}  // namespace

SnapshotId original_of(const TableMetadata& metadata, SnapshotId id) {
  for (size_t left = metadata.snapshots.size(); left > 0; --left) {
    const Snapshot* snapshot = metadata.snapshots.find(id);
    const auto source = snapshot ? snapshot->count(kSourceSnapshotKey) : std::nullopt;
    if (!source) break;
    id = *source;
  }
  return id;
}

std::unordered_set<SnapshotId> merged_into(const TableMetadata& metadata, const Snapshot* head) {
  std::unordered_set<SnapshotId> ids;
  std::vector<SnapshotId> open;
  if (head) open.push_back(head->id);
  while (!open.empty()) {
    const SnapshotId id = open.back();
    open.pop_back();
    const Snapshot* snapshot = metadata.snapshots.find(id);
    if (!ids.insert(id).second || !snapshot) continue;
    for (const auto next : {snapshot->parent_id, snapshot->count(kMergedSnapshotKey)}) {
      if (next) open.push_back(*next);
    }
  }
  return ids;
}

// A merge never alters a change, so a branch's rows are the sum of the changes of its plain commits, each taken once.
std::vector<const Snapshot*> unmerged_commits(const Table& table, const Snapshot& source, const Snapshot& target) {
  const TableMetadata& metadata = *table.metadata;
  std::unordered_set<SnapshotId> seen = merged_into(metadata, &target);
  std::unordered_set<SnapshotId> originals;
  for (const SnapshotId id : seen) originals.insert(original_of(metadata, id));

  std::vector<const Snapshot*> commits;
  std::vector<const Snapshot*> open;
  if (seen.insert(source.id).second) open.push_back(&source);
  while (!open.empty()) {
    const Snapshot& commit = *open.back();
    open.pop_back();
    const auto merged = commit.count(kSourceSnapshotKey) ? std::nullopt : commit.count(kMergedSnapshotKey);
    if (!merged && originals.insert(original_of(metadata, commit.id)).second) commits.push_back(&commit);
    for (const auto next : {commit.parent_id, merged}) {
      if (!next || !seen.insert(*next).second) continue;
      if (!open.emplace_back(metadata.snapshots.find(*next))) fail_expired(table, commit);
    }
    if (commit.parent_id || ancestors(metadata, &target).back()->parent_id) continue;
    throw Error(InvalidInput,
                fmt::format("the two have no common ancestor, as when {} was replaced: one starts at\n  {}",
                            to_string(table.name), describe(commit)),
                "copy the rows that you want with INSERT or MERGE");
  }
  std::ranges::sort(commits, {}, [](const Snapshot* s) { return std::pair(s->sequence_number, s->timestamp); });

  // A commit of the target that has expired may have picked one of these, unless it is older than all of them.
  const Snapshot& oldest = *ancestors(metadata, &target).back();
  const bool shared = merged_into(metadata, &source).contains(oldest.parent_id.value_or(oldest.id));
  if (oldest.parent_id && !shared && !commits.empty() && commits[0]->timestamp < oldest.timestamp)
    fail_expired(table, oldest);
  return commits;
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
  std::vector<SnapshotId> ids;
  for (const char* key : {kRevertedSnapshotKey, kMergedRevertsKey}) {
    for (const std::string& text : split(string_property(commit.summary, key).value_or(""), ',')) {
      if (const auto id = parse_integer(text)) ids.push_back(*id);
    }
  }
  return ids;
}

}  // namespace bergy
