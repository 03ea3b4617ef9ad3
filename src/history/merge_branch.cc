#include "history/merge_branch.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "format/compatibility.h"
#include "history/cherry_pick.h"
#include "history/row_changes.h"
#include "history/undo_calls.h"
#include "scan/history.h"
#include "scan/lineage.h"

namespace bergy {
namespace {

PreparedMerge fast_forward_to(const Table& table, const std::string& branch, const Snapshot* head,
                              const Snapshot& source) {
  PreparedMerge patched{{advance_branch(branch, head, source.id)}, MergeMethod::FastForward};
  FileChanges files = files_between(table, head, &source);
  if (files.only_adds()) {
    TableReader reader(table, source.id, files.after);
    for (const FileTask& task : files.after) patched.added_rows += reader.count_rows(task);
  } else {
    const ChangeReader next = diff_rows(table, head, &source, {table.metadata->schema().fields});
    for (RowChanges some = next(); some.rows; some = next()) {
      for (const ChangeType type : some.types)
        ++(type == ChangeType::Insert ? patched.added_rows : patched.removed_rows);
    }
  }
  return patched;
}

class Merger {
 public:
  Merger(const Table& table, const Snapshot& head, const Snapshot& source, const MergeRequest& options, NewFiles& files)
      : table_(table),
        head_(head),
        source_(source),
        options_(options),
        files_(files),
        fields_(table.metadata->schema().fields),
        key_ids_(identifier_ids(*table.metadata, options.identifier_columns)),
        commits_(unmerged_commits(table, source, head)),
        both_reverted_(have_both_reverted()),
        tally_(table.runtime, fields_, key_ids_, tally_memory(*table.runtime)),
        bounds_(fields_, key_ids_),
        settler_(table, options.on_conflict, fields_) {}

  PreparedMerge run() {
    if (commits_.empty()) return {};
    warn_of_dropped_columns(table_, {&source_});
    const TableMetadata& metadata = *table_.metadata;
    // Files from before a column became required may hold nulls. Writing their rows anew finds that out.
    const auto can_be_picked = [&](const Snapshot* commit) {
      return commit->operation() == "append" && !has_become_required(schema_of(metadata, *commit), metadata.schema());
    };
    if (!std::ranges::all_of(commits_, can_be_picked)) return merge_rows();
    if (additions_clash()) compare([](const Batch&, int) {});
    return !has_settled_ ? pick_all() : Merger(table_, head_, source_, options_, files_).merge_rows();
  }

 private:
  enum Side { Theirs, Ours };

  // Commits in a row are compared end to end, so what one adds and the next removes is not read.
  std::vector<RowSource> their_rows() const {
    std::vector<RowSource> sources;
    for (size_t first = 0, end = 1; first < commits_.size(); first = end++) {
      if (commits_[first]->operation() == "replace") continue;
      const Snapshot* base = table_.metadata->snapshots.find(commits_[first]->parent_id.value_or(0));
      while (base && end < commits_.size() && commits_[end]->parent_id == commits_[end - 1]->id &&
             commits_[end]->operation() != "replace")
        ++end;
      FileChanges files =
          base ? files_between(table_, base, commits_[end - 1]) : files_of_commit(table_, *commits_[first]);
      std::ranges::move(changed_rows(table_, std::move(files), fields_), std::back_inserter(sources));
    }
    return sources;
  }

  // Shows their net changes to `apply`. Ours are the head's rows less the base's, and the base is the source less its
  // changes; so it need not be a snapshot.
  void compare(const std::function<void(const Batch&, int sign)>& apply) {
    const std::vector<RowSource> theirs = their_rows();
    const bool may_clash = additions_clash() || std::ranges::count(theirs, -1, &RowSource::sign) > 0;
    read_net(table_, theirs, fields_.size(), [&](const Batch& rows, int sign) {
      tally_.add(rows, sign, Theirs);
      if (may_clash) tally_.add(rows, sign, Ours);
      if (additions_clash() || sign < 0) bounds_.include(rows);
    });
    if (may_clash) {
      read_net(table_, changed_rows(table_, files_between(table_, &source_, &head_, bounds_.expr()), fields_),
               fields_.size(), [&](const Batch& rows, int sign) { tally_.add(rows, sign, Ours); });
    }
    RowSamples clashes;
    bool they_add = false;
    for (Tallied some = tally_.next(); some.rows; some = tally_.next()) {
      std::vector<Tallied::Count> changes;
      for (size_t i = 0; i < some.ends.size(); ++i) {
        const auto group = some.group(i);
        they_add =
            they_add || std::ranges::any_of(group, [](const auto& c) { return c.side == Theirs && c.count > 0; });
        if (!clash(group)) {
          std::ranges::copy_if(group, std::back_inserter(changes),
                               [](const auto& count) { return count.side == Theirs; });
          continue;
        }
        clashes.add(fields_, some.rows, group[0].row);
        if (settles()) settler_.settle(some.rows, group, {1, -1}, changes);
      }
      if (clashes.count() == 0 || settles()) for_each_copy(some.rows, changes, apply);
    }
    has_settled_ = clashes.count() > 0;
    // Without identifiers, the new row of an update would stay beside ours.
    if (clashes.count() > 0 && (!settles() || (key_ids_.empty() && they_add))) refuse(clashes);
  }

  bool settles() const {
    return options_.on_conflict == OnConflict::Keep ||
           (options_.on_conflict == OnConflict::Overwrite && !key_ids_.empty());
  }

  bool have_both_reverted() const {
    const TableMetadata& metadata = *table_.metadata;
    const auto reverts = [](const Snapshot* commit) { return commit && !reverted_by(*commit).empty(); };
    const auto shared = merged_into(metadata, &source_);
    // What the target has only picked or merged from the source is not its own.
    const auto is_own_revert = [&](SnapshotId id) {
      const Snapshot* commit = metadata.snapshots.find(id);
      return reverts(commit) && !shared.contains(id) && !shared.contains(original_of(metadata, id)) &&
             !shared.contains(commit->count(kMergedSnapshotKey).value_or(id));
    };
    return std::ranges::any_of(commits_, reverts) && std::ranges::any_of(merged_into(metadata, &head_), is_own_revert);
  }

  // Without identifiers, two equal rows that came are simply two rows, unless both may be one row that was restored.
  bool additions_clash() const { return !key_ids_.empty() || both_reverted_; }

  bool clash(std::span<const Tallied::Count> group) const {
    const auto changed = [&](Side side) {
      return std::ranges::any_of(group,
                                 [&](const auto& c) { return c.side == side && (additions_clash() || c.count < 0); });
    };
    return changed(Theirs) && changed(Ours);
  }

  [[noreturn]] void refuse(RowSamples rows) const {
    rows.look_up(table_, head_, key_ids_);
    throw RowConflict(fmt::format("cannot merge into {}: both sides changed {}{}", options_.branch,
                                  counted(rows.count(), key_ids_.empty() ? "row" : "identifier"), rows.lines()),
                      "nothing was changed; " + hint_to_settle(table_, "source or target", !key_ids_.empty()));
  }

  // With identifiers, whatever others do to the same ones in the meantime is a clash too.
  void guard_keys(ReadSet& read) const {
    if (key_ids_.empty()) return;
    read.region.filter = bounds_.expr();
    read.forbid = {true, true, true};
  }

  PreparedMerge merge_rows() {
    RowPatch patch(table_, head_, files_);
    compare([&](const Batch& rows, int sign) { sign > 0 ? patch.add(rows) : patch.remove(rows); });
    if (patch.missing().count() > 0) refuse(patch.missing());
    Change change = patch.finish();
    settler_.report(&source_, head_, key_ids_);
    std::vector<StreamMove> moves = stream_moves(table_, commits_);
    if (change.empty() && !has_settled_ && moves.empty()) return {};  // a choice is recorded even if it changes no row
    guard_keys(*change.read);
    change.summary[kMergedSnapshotKey] = std::to_string(source_.id);
    std::vector<std::string> reverts;
    for (const Snapshot* commit : commits_) {
      for (const SnapshotId id : reverted_by(*commit)) reverts.push_back(std::to_string(id));
    }
    if (!reverts.empty()) change.summary[kMergedRevertsKey] = join(reverts, ",");
    return {{write_copy(std::move(change), std::move(moves), options_.branch, find_patch_conflict)},
            MergeMethod::Rows,
            patch.added(),
            patch.removed()};
  }

  // Each copy names its source: without that, older Java's expiry deletes the files once the branch is dropped.
  PreparedMerge pick_all() {
    PreparedMerge merged{.method = MergeMethod::CherryPicks};
    std::vector<Change> copies;
    for (const Snapshot* commit : commits_) {
      for (const NewFile& added : copies.emplace_back(copy_of(table_, *commit)).add)
        merged.added_rows += std::max<int64_t>(0, added.file.record_count);
    }
    refuse_live_files(table_, &head_, copies);
    guard_keys(copies.front().read.emplace(ReadSet{head_.id}));
    copies.back().summary[kMergedSnapshotKey] = std::to_string(source_.id);

    // The files are safe from expiry only while the snapshots that added them are there.
    merged.steps = {[ids = transformed(commits_, &Snapshot::id)](const Table& state, Attempt&) {
      for (const SnapshotId id : ids) require_snapshot(state, id);
      return std::vector<Update>();
    }};
    for (size_t i = 0; i < copies.size(); ++i) {
      merged.steps.push_back(write_copy(std::move(copies[i]), stream_moves(table_, {&commits_[i], 1}), options_.branch,
                                        find_patch_conflict));
    }
    return merged;
  }

  const Table& table_;
  const Snapshot &head_, &source_;
  const MergeRequest& options_;
  NewFiles& files_;
  const std::vector<Field>& fields_;
  std::vector<int> key_ids_;
  std::vector<const Snapshot*> commits_;
  bool both_reverted_;
  RowTally tally_;
  RowBounds bounds_;
  ConflictSettler settler_;
  bool has_settled_ = false;
};

}  // namespace

PreparedMerge prepare_merge(const Table& table, const std::string& branch, const Snapshot& source,
                            const std::vector<std::string>& identifier_columns, OnConflict on_conflict,
                            NewFiles& files) {
  const Snapshot* head = head_of(table, {branch});
  if (!head || (head != &source && is_ancestor(*table.metadata, head->id, &source)))
    return fast_forward_to(table, branch, head, source);
  return Merger(table, *head, source, {branch, identifier_columns, {}, on_conflict}, files).run();
}

Merged merge_branch(const Table& table, SnapshotId source, const MergeRequest& options) {
  Merged merged;
  patch_branch(table, options.branch, options.guard, [&](const Table& state, const Snapshot*) -> Patched {
    const Snapshot& snapshot = require_snapshot(state, source);
    try {
      refuse_rolled_back(state, options.branch, snapshot, options.guard);
    } catch (const Error& error) {
      if (error.kind != Conflict) throw;
      throw RowConflict(error.message, error.hint);  // running it again would not help
    }
    NewFiles files(state.storage);
    const auto [steps, method, added, removed] =
        prepare_merge(state, options.branch, snapshot, options.identifier_columns, options.on_conflict, files);
    // With nothing new the check is still run, so that a job which merges and checks never passes on a state that
    // fails.
    const BranchMove move =
        move_branch(state, options.branch, options.guard, steps, method == MergeMethod::Rows ? &files : nullptr);
    return merged = {{move, added, removed}, method};
  });
  return merged;
}

}  // namespace bergy
