#include "lake/status/losses.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "base/edge.h"
#include "base/errors.h"
#include "maintenance/rewrite/status_calls.h"
#include "scan/history.h"
#include "scan/lineage.h"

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
    if (!states_.empty()) look_at_first();
    for (size_t i = 1; i < states_.size(); ++i) look_at(i);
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

  // What came before it has expired, so only its own summary tells.
  void look_at_first() {
    const Snapshot& first = *states_[0].snapshot;
    least_ = rows_by_summary(first).value_or(0);
    const Snapshot* parent = first.parent_id ? metadata_.snapshots.find(*first.parent_id) : nullptr;
    const int64_t lost = first.parent_id && reverted_by(first).empty() ? most_lost_by(metadata_, first) : 0;
    if (lost == kUnbounded || !is_sharp(lost, least_ + lost)) return;
    least_ = rows(&first);
    add({first.id, parent ? first.parent_id : std::nullopt, states_[0].since, parent ? rows(parent) : least_ + lost,
         least_, 0, parent || (rows_by_summary(first) && !first.count("removed-delete-files"))},
        {&first}, 1);
  }

  // Whether someone has meant to take a change back. Going back by more than one state is for readers a loss like any.
  bool takes_back(size_t place, const std::optional<Commits>& commits) const {
    if (!commits) return place > 1 && states_[place - 2].snapshot == states_[place].snapshot;
    const auto reverts = [](const Snapshot* commit) {
      return commit->operation() == "replace" || !reverted_by(*commit).empty();
    };
    return std::ranges::all_of(*commits, reverts);
  }

  void look_at(size_t place) {
    const Snapshot &before = *states_[place - 1].snapshot, &after = *states_[place].snapshot;
    const auto commits = commits_from(before, after);
    int64_t most_lost = commits ? 0 : kUnbounded;
    for (const Snapshot* commit : commits.value_or(Commits()))
      most_lost = std::min(kUnbounded, most_lost + most_lost_by(metadata_, *commit));
    if (!is_sharp(most_lost, least_) || takes_back(place, commits)) {
      least_ = rows_by_summary(after).value_or(std::max<int64_t>(0, least_ - most_lost));
      return;
    }
    least_ = rows(&after);
    add({after.id, before.id, states_[place].since, rows(&before), least_}, commits.value_or(Commits()), place + 1);
  }

  void add(Loss loss, const Commits& commits, size_t next) {
    if (!is_sharp(loss.rows_before - loss.rows_after, loss.rows_before)) return;
    loss.missing = metadata_.head() ? still_missing(loss, commits, next) : loss.rows_before - loss.rows_after;
    found_.push_back(loss);
  }

  int64_t still_missing(const Loss& loss, const Commits& commits, size_t next) const {
    const Snapshot& after = *metadata_.snapshots.find(loss.snapshot_id);
    const auto since = commits_from(after, *metadata_.head());
    const int64_t lost = loss.rows_before - loss.rows_after;
    const auto is_made_good = [&](const Snapshot* state) { return !is_sharp(loss.rows_before - rows(state), lost); };
    // After a rollback or a replace, only the rows that are there now can tell.
    if (!since)
      return commits.empty() && !is_made_good(metadata_.head()) && !is_gone_back(after)
                 ? loss.rows_before - rows(metadata_.head())
                 : 0;
    if (commits.empty() && loss.previous_id && is_ancestor(metadata_, *loss.previous_id, metadata_.head()))
      return 0;  // forward again
    // A job that deletes and loads again in two commits.
    if (next < states_.size() && reverted_by(*states_[next].snapshot).empty() && is_made_good(states_[next].snapshot))
      return 0;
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
    return std::max<int64_t>(0, lost - back);
  }

  // Whether main has since returned to a line from before that snapshot.
  bool is_gone_back(const Snapshot& snapshot) const {
    return ancestors(metadata_, metadata_.head()).back()->timestamp < snapshot.timestamp;
  }

  const Table& table_;
  const TableMetadata& metadata_;
  std::span<const MainState> states_;
  int64_t least_ = 0;  // rows that the state in hand is sure to have
  std::vector<Loss> found_;
};

}  // namespace

// A snapshot never changes, so a server need not count it twice.
int64_t count_rows(const Table& table, const Snapshot* snapshot) {
  if (!snapshot) return 0;
  if (const auto known = rows_by_summary(*snapshot)) return *known;
  constexpr size_t kMostCounts = 100'000;
  static std::mutex mutex;
  static std::map<std::pair<SnapshotId, std::string>, int64_t> counts;
  const std::pair key(snapshot->id, snapshot->manifest_list);
  if (const std::lock_guard lock(mutex); counts.contains(key)) return counts.at(key);
  const int64_t count = at_edge([&] { return status_calls().count_rows(table, *snapshot); });
  const std::lock_guard lock(mutex);
  if (counts.size() == kMostCounts) counts.clear();
  return counts[key] = count;
}

std::vector<Loss> losses_in(const Table& table, std::span<const MainState> states) {
  return LossFinder(table, states).run();
}

std::vector<Loss> losses(const Table& table) {
  return at_edge([&] { return losses_in(table, main_states(table)); });
}

}  // namespace bergy
