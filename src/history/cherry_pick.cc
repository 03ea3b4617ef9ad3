// Publishing a snapshot that was made elsewhere, with Spark's rules.
#include <algorithm>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "commit/change.h"
#include "commit/refs.h"
#include "format/compatibility.h"
#include "format/partition.h"
#include "format/properties.h"
#include "history/cherry_pick.h"
#include "history/row_patch.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

void refuse_repeat(const Table& table, const Snapshot& picked) {
  const auto wap_id = string_property(picked.summary, "wap.id");
  const SnapshotId original = original_of(*table.metadata, picked.id);
  for (const Snapshot* ancestor : ancestors(*table.metadata, table.metadata->head())) {
    const bool same_job = wap_id && (string_property(ancestor->summary, "wap.id") == wap_id ||
                                     string_property(ancestor->summary, "published-wap-id") == wap_id);
    if (same_job || original_of(*table.metadata, ancestor->id) == original) {
      fail(AlreadyExists, "{} is on main already, as\n  {}",
           wap_id ? "the write " + *wap_id : fmt::format("snapshot {}", picked.id), describe(*ancestor));
    }
  }
  const auto behind_it = merged_into(*table.metadata, &picked);
  for (const SnapshotId id : merged_into(*table.metadata, table.metadata->head())) {
    if (original_of(*table.metadata, id) == original)
      fail(AlreadyExists, "snapshot {} is on main already, through a merge", picked.id);
    const Snapshot* own = behind_it.contains(id) ? nullptr : table.metadata->snapshots.find(id);
    const auto undone = picked.count(kRevertedSnapshotKey);
    if (own && undone && std::ranges::count(reverted_by(*own), *undone) > 0)
      fail(AlreadyExists, "snapshot {} reverts {}, as main has done itself, by\n  {}", picked.id, *undone,
           describe(*own));
  }
  if (const Snapshot* head = table.metadata->head()) require_unknown_to(table, *head, {&picked});
}

void carry_positions(const Table& table, const Snapshot* head, std::span<const StreamMove> moves, Change& change) {
  if (moves.empty()) return;
  std::optional<StreamPositions> positions = positions_at(table, head);
  for (const StreamMove& move : moves) {
    if (positions && make_move(*positions, move)) continue;
    throw RowConflict(fmt::format("cannot copy commits of the stream '{}' in {}: on the target it stands at another "
                                  "position than they start from, so records would be doubled or skipped",
                                  move.stream, to_string(table.name)),
                      "nothing was changed; run the stream on the target, which reads what it lacks");
  }
  change.summary[kPositionsKey] = encode_positions(positions.value());
}

}  // namespace

Step write_copy(Change change, std::vector<StreamMove> moves, const std::string& branch, ConflictCheck check) {
  if (moves.empty()) return write(std::move(change), {branch}, std::move(check));
  const auto with_positions = [change = std::move(change), moves = std::move(moves)](const Table& state,
                                                                                     const Snapshot* head, Attempt&) {
    Change whole = change;
    carry_positions(state, head, moves, whole);
    return whole;
  };
  return write(with_positions, {branch}, std::move(check));
}

void refuse_live_files(const Table& table, const Snapshot* head, std::span<const Change> copies) {
  std::unordered_set<std::string_view> paths;
  for (const Change& copy : copies) {
    for (const NewFile& added : copy.add) paths.insert(added.file.path);
  }
  if (!head) return;
  const auto live = read_live_entries(
      table, *head, kNoStats, [](const ManifestFile& manifest) { return !manifest.holds_deletes; },
      [&](const ManifestEntry& entry) { return paths.contains(entry.file.path); });
  if (!live.empty()) fail(AlreadyExists, "the snapshot's rows are on the branch already, in {}", live[0].file.path);
}

Change copy_of(const Table& table, const Snapshot& picked) {
  const std::string hint =
      fmt::format("merge its changes by rows, with  bergy merge {} --source {}", table_word(table.name), picked.id);
  const bool replaces_partitions =
      picked.operation() == "overwrite" && string_property(picked.summary, "replace-partitions") == "true";
  if (picked.operation() != "append" && !replaces_partitions) {
    throw Error(InvalidInput,
                fmt::format("cannot cherry-pick snapshot {}: main has moved since its parent, and it is neither an "
                            "append nor a dynamic overwrite\n  {}",
                            picked.id, describe(picked)),
                hint);
  }
  if (picked.count(kMergedSnapshotKey) && !picked.count(kSourceSnapshotKey))
    throw Error(InvalidInput,
                fmt::format("cannot cherry-pick snapshot {}: it is a merge\n  {}", picked.id, describe(picked)), hint);
  if (const auto why = why_unreadable(schema_of(*table.metadata, picked), table.metadata->schema())) {
    throw Error(InvalidInput, fmt::format("cannot cherry-pick snapshot {}: since it was written, {}", picked.id, *why),
                fmt::format("copy its rows with  INSERT ... SELECT ... FROM {} VERSION AS OF {}", to_string(table.name),
                            picked.id));
  }
  Change change{.summary = summary_of_copy(*table.metadata, picked)};
  if (const auto wap_id = string_property(picked.summary, "wap.id")) change.summary["published-wap-id"] = *wap_id;
  std::set<std::string> partitions;
  for (ManifestEntry& entry : read_changes(table, picked, kAllStats)) {
    if (entry.file.content != Content::Data) continue;
    partitions.insert(partition_key(entry.file.spec_id, entry.file.partition));
    entry.is_live() ? change.add.push_back({std::move(entry.file)}) : change.remove.push_back(std::move(entry.file));
  }
  if (replaces_partitions) {
    change.summary["replace-partitions"] = "true";
    change.read =
        ReadSet{picked.parent_id, {.partitions = std::move(partitions)}, {.data_added = true, .deletes_added = true}};
  }
  return change;
}

BranchMove cherry_pick(const Table& table, SnapshotId id, const Guard& guard) {
  const Step copy = write([&](const Table& state, const Snapshot* head, Attempt&) {
    const Snapshot* picked = &require_snapshot(state, id);
    Change change = copy_of(state, *picked);
    refuse_live_files(state, head, {&change, 1});
    carry_positions(state, head, stream_moves(state, {&picked, 1}), change);
    return change;
  });
  return move_branch(table, kMainBranch, guard, [&](const Table& state, Attempt& attempt) {
    const Snapshot& picked = require_snapshot(state, id);
    const Snapshot* head = state.metadata->head();
    refuse_repeat(state, picked);
    const bool follows_head = head ? picked.parent_id == head->id : !picked.parent_id;
    return follows_head ? point_branch(state, kMainBranch, id) : copy(state, attempt);
  });
}

SnapshotId find_staged(const Table& table, const std::string& wap_id) {
  std::vector<const Snapshot*> found;
  std::vector<std::string> others;
  for (const auto& snapshot : table.metadata->snapshots) {
    const auto id = string_property(snapshot->summary, "wap.id");
    if (id == wap_id) found.push_back(snapshot.get());
    if (id) others.push_back(*id);
  }
  if (found.empty())
    throw Error(NotFound, fmt::format("no snapshot of {} was staged with the id {}", to_string(table.name), wap_id),
                suggest(wap_id, others));
  if (found.size() == 1) return found[0]->id;
  throw Error(
      InvalidInput,
      fmt::format("{} snapshots were staged with the id {}, and publishing one would publish part of the job{}",
                  found.size(), wap_id, describe(found)),
      "publish each with cherrypick_snapshot or merge_branch; for jobs of several statements use spark.wap.branch");
}

}  // namespace bergy
