#include "lake/status/losses.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "base/edge.h"
#include "base/errors.h"
#include "bergy/util/time.h"
#include "format/summary_keys.h"
#include "maintenance/rewrite/status_calls.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

constexpr int64_t kUnbounded = INT64_MAX / 8;
using Commits = std::vector<const Snapshot*>;

int64_t figure(const Snapshot& snapshot, std::string_view key) {
  return std::clamp<int64_t>(snapshot.count(key).value_or(0), 0, kUnbounded >> 16);
}

std::optional<int64_t> rows_by_summary(const Snapshot& snapshot) {
  const bool has_deletes = snapshot.count("total-delete-files").value_or(snapshot.sequence_number) != 0;
  return has_deletes || snapshot.count("total-records") < 0 ? std::nullopt : snapshot.count("total-records");
}

// A snapshot never changes, so a server need not count it twice.
template <class Figure>
Figure remembered(const std::string& key, const std::function<Figure()>& count) {
  constexpr size_t kMostCounts = 100'000;
  static std::mutex mutex;
  static std::map<std::string, Figure> counts;
  if (const std::lock_guard lock(mutex); counts.contains(key)) return counts.at(key);
  const auto result = count();
  const std::lock_guard lock(mutex);
  if (counts.size() == kMostCounts) counts.clear();
  return counts[key] = result;
}

std::string key_of(const Snapshot& snapshot) { return fmt::format("{} {}\n", snapshot.id, snapshot.manifest_list); }

// The manifests tell a file's rows if it has no deletes, or one list of positions that is for it alone.
int64_t rows_in_files(const Table& table, const Snapshot& snapshot, std::span<const FileTask> files) {
  int64_t rows = 0;
  std::vector<FileTask> to_read;
  for (const FileTask& task : files) {
    const ContentFile* deletes = task.deletes.empty() ? nullptr : &task.deletes[0]->file;
    const int64_t deleted = deletes ? deletes->record_count : 0;
    const bool is_told =
        !deletes || (task.deletes.size() == 1 && deletes->content == Content::PositionDeletes && deletes->target());
    if (is_told && deleted >= 0 && deleted <= task.file.record_count) {
      rows += task.file.record_count - deleted;
    } else {
      to_read.push_back(task);
    }
  }
  return rows + (to_read.empty() ? 0 : status_calls().count_rows(table, snapshot, to_read));
}

// A merge of a branch may have reverts among much else.
bool is_revert(const Snapshot& commit) { return !reverted_by(commit).empty() && !commit.count(kMergedSnapshotKey); }

// As by --afresh. What the table lacks after that, its source lacks too.
bool is_copy_of_source(const MainState& state) {
  return is_stream_commit(*state.snapshot) && state.snapshot->summary.contains(kReplacesKey);
}

bool is_sharp(int64_t lost, int64_t before) { return lost > 0 && lost >= (before + 9) / 10; }

// The most by which the commit can have lowered the number of rows. An upsert deletes one key for each row that it
// adds.
int64_t most_lost_by(const TableMetadata& metadata, const Snapshot& commit) {
  if (commit.operation() == "replace") return 0;
  if (commit.operation() == "append") return -figure(commit, "added-records");
  const int64_t added = figure(commit, "added-records"), keys = figure(commit, "added-equality-deletes");
  const bool is_counted = commit.count("deleted-records") || commit.count("added-delete-files");
  if (!is_counted || (keys > added && metadata.schema().identifier_field_ids.empty())) return kUnbounded;
  // A vector repeats the deletes of the one that it replaces. Those of a file that goes were counted when they came.
  const int64_t repeated = commit.count("deleted-data-files") ? 0 : figure(commit, "removed-position-deletes");
  return figure(commit, "deleted-records") + figure(commit, "added-position-deletes") - repeated + keys - added;
}

class LossFinder {
 public:
  LossFinder(const Table& table, std::span<const MainState> states)
      : table_(table), metadata_(*table.metadata), states_(states) {}

  std::vector<Loss> run() && {
    for (size_t i = 0; i < states_.size(); ++i) try {
        i == 0 ? look_at_first() : look_at(i);
      } catch (const Error& error) {
        if (error.kind != NotFound && error.kind != Corrupt) throw;
        least_ = 0;  // the past has lost a file, which is for `check` to report
      }
    if (!metadata_.head() && !states_.empty())
      add({states_.back().snapshot->id, states_.back().snapshot->id, metadata_.last_updated,
           rows(states_.back().snapshot), 0},
          {}, states_.size());
    std::ranges::reverse(found_);
    return std::move(found_);
  }

 private:
  int64_t rows(const Snapshot* snapshot) const { return count_rows(table_, snapshot); }

  // The commits that led from one to the other, newest first; nullopt if it does not descend from it.
  std::optional<Commits> commits_from(const Snapshot& from, const Snapshot& to) const {
    Commits commits;
    for (const Snapshot* at = &to; at != &from;
         at = at->parent_id ? metadata_.snapshots.find(*at->parent_id) : nullptr) {
      if (!at || commits.size() == metadata_.snapshots.size()) return std::nullopt;
      commits.push_back(at);
    }
    return commits;
  }

  // The same up to the head, but for those that a stream has thinned.
  std::optional<Commits> commits_since(const Snapshot& from) const {
    const Commits line = kept_ancestors(metadata_, metadata_.head());
    const auto end = std::ranges::find(line, &from);
    return end == line.end() ? std::nullopt : std::optional(Commits(line.begin(), end));
  }

  // What came before it has expired, so only its own summary tells.
  void look_at_first() {
    const Snapshot& first = *states_[0].snapshot;
    least_ = rows_by_summary(first).value_or(0);
    const Snapshot* parent = first.parent_id ? metadata_.snapshots.find(*first.parent_id) : nullptr;
    const int64_t lost = first.parent_id && !is_revert(first) ? most_lost_by(metadata_, first) : 0;
    if (lost == kUnbounded || !is_sharp(lost, least_ + lost)) return;
    least_ = rows(&first);
    add({first.id, parent ? first.parent_id : std::nullopt, states_[0].since, parent ? rows(parent) : least_ + lost,
         least_, 0, parent || (rows_by_summary(first) && !first.count("removed-delete-files"))},
        {&first}, 1);
  }

  // Whether someone has meant to take a change back. Going back by more than one state is for readers a loss like any.
  bool takes_back(size_t place, const std::optional<Commits>& commits) const {
    if (!commits) {
      return place > 1 && states_[place - 2].snapshot == states_[place].snapshot &&
             states_[place - 1].snapshot->timestamp >= states_[place].snapshot->timestamp;
    }
    return std::ranges::all_of(
        *commits, [](const Snapshot* commit) { return commit->operation() == "replace" || is_revert(*commit); });
  }

  // What a stream did in the commits that it has thinned came bit by bit, and is no loss.
  bool follows_gap(const MainState& state) const {
    const Snapshot& commit = *state.snapshot;
    return state.since == commit.timestamp && commit.parent_id && !metadata_.snapshots.find(*commit.parent_id);
  }

  void look_at(size_t place) {
    const Snapshot &before = *states_[place - 1].snapshot, &after = *states_[place].snapshot;
    if (follows_gap(states_[place]) && is_stream_commit(after)) {
      least_ = rows_by_summary(after).value_or(0);
      counted_ = place;
      return;
    }
    const auto commits = commits_from(before, after);
    int64_t most_lost = commits ? 0 : kUnbounded;
    for (const Snapshot* commit : commits.value_or(Commits()))
      most_lost = std::min(kUnbounded, most_lost + most_lost_by(metadata_, *commit));
    const bool is_suspect = is_sharp(most_lost, least_) && !takes_back(place, commits);
    least_ = std::max<int64_t>(0, least_ - most_lost);
    if (!is_suspect && !rows_by_summary(after) && place + 1 < states_.size()) return;
    // An equality delete may have taken several rows, so that the summaries have misled since the last count.
    const int64_t count = rows(&after);
    const size_t first = is_sharp(least_ - count, least_) ? counted_ + 1 : is_suspect ? place : place + 1;
    least_ = count;
    counted_ = place;
    for (size_t i = first; i <= place; ++i) compare_with_previous(i);
  }

  void compare_with_previous(size_t place) {
    const Snapshot &before = *states_[place - 1].snapshot, &after = *states_[place].snapshot;
    const auto commits = commits_from(before, after);
    if (takes_back(place, commits)) return;
    add({after.id, before.id, states_[place].since, rows(&before), rows(&after)}, commits.value_or(Commits()),
        place + 1);
  }

  void add(Loss loss, const Commits& commits, size_t next) {
    if (!is_sharp(loss.rows_before - loss.rows_after, loss.rows_before)) return;
    loss.missing = loss.rows_before - loss.rows_after;
    if (std::ranges::any_of(states_.subspan(next), is_copy_of_source)) loss.missing = 0;
    if (metadata_.head() && loss.missing > 0) deduct_reverts(loss, commits);
    if (metadata_.head() && loss.missing > 0) deduct_reloads(loss, states_.subspan(next));
    found_.push_back(loss);
  }

  void deduct_reverts(Loss& loss, const Commits& commits) const {
    const Snapshot& after = *metadata_.snapshots.find(loss.snapshot_id);
    const auto since = commits_since(after);
    const bool is_forward_again =
        commits.empty() && loss.previous_id && is_ancestor(metadata_, *loss.previous_id, metadata_.head());
    if (is_forward_again || (!since && is_gone_back(after))) loss.missing = 0;
    if (!since || loss.missing == 0) return;
    std::unordered_set<SnapshotId> family;
    for (const Snapshot* commit : commits) family.insert(commit->id);
    int64_t back = 0;
    for (const Snapshot* commit : std::views::reverse(*since)) {
      const bool restores =
          loss.previous_id && commits.empty() && commit->count(kMergedSnapshotKey) == loss.previous_id;
      if (!restores && std::ranges::none_of(reverted_by(*commit), [&](SnapshotId id) { return family.contains(id); }))
        continue;
      family.insert(commit->id);
      back += rows(commit) - rows(metadata_.snapshots.find(*commit->parent_id));
    }
    loss.missing = std::max<int64_t>(0, loss.missing - back);
  }

  // Whether the state holds nothing of the one before, as after CREATE OR REPLACE or an overwrite of all rows.
  static bool replaces_all(const Snapshot& state) {
    // A copy-on-write UPDATE may rewrite every file too, but it adds no rows.
    return !state.parent_id ||
           (state.operation() == "overwrite" && state.count("total-records") == state.count("added-records") &&
            figure(state, "added-records") > figure(state, "deleted-records"));
  }

  // Rows may also come back by plain writes. Those are told from other new rows by their values.
  void deduct_reloads(Loss& loss, std::span<const MainState> later) const {
    constexpr int64_t kMostCompared = 10'000'000;
    const int64_t lost = loss.rows_before - loss.rows_after;
    int64_t added = 0;
    bool has_reverts = false;            // which count only until they are reverted in their turn
    const Snapshot* refilled = nullptr;  // the first state that may have them all again
    const Snapshot* last = metadata_.snapshots.find(loss.snapshot_id);
    const Snapshot& after = *last;
    for (const auto& [since, state] : later) {
      for (const Snapshot* commit : commits_from(*std::exchange(last, state), *state).value_or(Commits{state})) {
        added += commit->operation() == "replace" ? 0 : figure(*commit, "added-records");
        has_reverts = has_reverts || is_revert(*commit);
      }
      if (is_sharp(lost - added, lost)) continue;
      // A job that empties the table, or replaces it, loads what it likes.
      const bool is_anew = !has_reverts && ((loss.rows_after == 0 && since - loss.at < kHour) || replaces_all(*state));
      if (is_anew && !is_sharp(loss.rows_before - rows(state), lost)) return void(loss.missing = 0);
      if (!refilled && added >= lost && !has_reverts) refilled = state;
    }
    if (added == 0) return;
    const Snapshot* before = loss.previous_id ? metadata_.snapshots.find(*loss.previous_id) : nullptr;
    if (!before || lost > kMostCompared) return void(loss.may_be_reloaded = is_sharp(added, lost));
    const int64_t reverted = lost - loss.missing;
    // Rows that came back may have been changed since, on purpose.
    for (const Snapshot* state : {refilled, metadata_.head()}) {
      if (!state || loss.missing == 0) continue;
      const auto [gone, back, has_copies] = remembered<Returns>(key_of(*before) + key_of(after) + key_of(*state), [&] {
        return status_calls().count_returns(table_, *before, after, *state);
      });
      loss.missing = std::min(loss.missing, gone - back);
      // Where equal rows are usual, a later one may well be new. Only a person can tell, and the revert will ask.
      loss.may_be_reloaded = back > reverted && !has_copies;
    }
  }

  // Whether main has since returned to a line from before that snapshot.
  bool is_gone_back(const Snapshot& snapshot) const {
    return kept_ancestors(metadata_, metadata_.head()).back()->timestamp < snapshot.timestamp;
  }

  const Table& table_;
  const TableMetadata& metadata_;
  std::span<const MainState> states_;
  int64_t least_ = 0;   // rows that the state in hand is sure to have
  size_t counted_ = 0;  // the last state whose rows were counted
  std::vector<Loss> found_;
};

}  // namespace

int64_t count_rows(const Table& table, const Snapshot* snapshot) {
  if (!snapshot) return 0;
  if (const auto known = rows_by_summary(*snapshot)) return *known;
  return at_edge([&] {
    return remembered<int64_t>(key_of(*snapshot),
                               [&] { return rows_in_files(table, *snapshot, plan_scan(table, {snapshot}).tasks); });
  });
}

int64_t count_rows(const Table& table, const Snapshot& snapshot, std::span<const FileTask> files) {
  if (const auto known = rows_by_summary(snapshot)) return *known;
  return remembered<int64_t>(key_of(snapshot), [&] { return rows_in_files(table, snapshot, files); });
}

std::vector<Loss> losses_in(const Table& table, std::span<const MainState> states) {
  return LossFinder(table, states).run();
}

std::vector<Loss> losses(const Table& table) {
  return at_edge([&] { return losses_in(table, with_kept_past(*table.metadata, main_states(table))); });
}

}  // namespace bergy
