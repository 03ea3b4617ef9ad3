#include "history/row_finder.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/shell.h"
#include "columnar/row_bounds.h"
#include "history/file_changes.h"
#include "history/match/hash_filter.h"
#include "history/match/row_matcher.h"
#include "history/match/row_source.h"
#include "history/placed_rows.h"

namespace bergy {

RowFinder::RowFinder(const Table& table, const Snapshot& head, std::unordered_set<std::string> likely)
    : table_(table),
      head_(head),
      fields_(table.metadata->schema().fields),
      likely_(std::move(likely)),
      rows_(no_rows()) {}

HashParts RowFinder::no_rows() const {
  return {table_.runtime, comparing_memory(*table_.runtime), head_.count("total-records").value_or(0)};
}

void RowFinder::plan() {
  if (reader_) return;
  tasks_ = plan_scan(table_, {&head_}).tasks;
  reader_.emplace(table_, head_.id, tasks_);
  std::unordered_set<std::string_view> paths;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    places_.emplace(file_key(tasks_[i].file), i);
    if (paths.insert(tasks_[i].file.path).second) continue;
    throw Error(Corrupt, fmt::format("snapshot {} lists {} twice", head_.id, tasks_[i].file.path),
                "run  bergy repair-table " + table_word(table_.name));
  }
}

bool RowFinder::take_whole(const ContentFile& file) {
  plan();
  const auto place = places_.find(file_key(file));
  return place != places_.end() && tasks_[place->second].deletes.empty() && found_.emptied.insert(place->second).second;
}

void RowFinder::want(const Batch& rows) { rows_.add(Wanted, with_hashes(rows, rows->num_columns())); }

void RowFinder::want(const Batch& placed, std::span<const std::string> files) {
  plan();
  const auto positions = longs_in(placed, fields_.size()), numbers = longs_in(placed, fields_.size() + 1);
  std::vector<uint8_t> is_taken(positions.size());
  for (size_t begin = 0, end = 0; begin < positions.size(); begin = end) {
    while (end < positions.size() && numbers[end] == numbers[begin]) ++end;
    const auto known = places_.find(files[numbers[begin]]);
    if (known == places_.end() || found_.emptied.contains(known->second)) continue;
    const size_t place = known->second;
    if (!dead_.contains(place)) dead_[place] = dead_rows(*reader_, tasks_[place]);
    const Positions* dead = dead_[place].empty() ? nullptr : &dead_[place];
    Positions& taken = found_.taken[place];
    for (size_t row = begin; row < end; ++row)
      is_taken[row] = !(dead && dead->contains(positions[row])) && taken.add(positions[row]) ? 1 : 0;
  }
  if (std::ranges::count(is_taken, 0) > 0) want(rows_without(slice_columns(placed, 0, fields_.size()), is_taken));
}

Expr RowFinder::bounds_of_wanted() const {
  RowBounds bounds(fields_, {});
  rows_.for_each(Wanted, [&](const Batch& rows) { bounds.include(rows); });
  return bounds.expr();
}

void RowFinder::search(const std::function<void(const Batch&)>& lacking) {
  if (rows_.rows(Wanted) == 0) return;
  plan();
  std::vector<size_t> places;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (likely_.contains(tasks_[i].file.path)) places.push_back(i);
  }
  search_in(std::exchange(places, {}), {});
  if (rows_.rows(Wanted) == 0) return;

  const Expr bounds = bounds_of_wanted();
  for (const FileTask& task : plan_scan(table_, {&head_, bounds}).tasks) {
    if (!likely_.contains(task.file.path)) places.push_back(places_.at(file_key(task.file)));
  }
  std::ranges::reverse(places);  // a compaction's output is among the newer files
  search_in(std::move(places), bounds);
  std::exchange(rows_, no_rows()).for_each(Wanted, [&](const Batch& rows) { lacking(without_hashes(rows)); });
}

// Reading stops when there may be a row for each that is wanted. If that was not so, it goes twice as far next time.
void RowFinder::search_in(std::vector<size_t> places, const Expr& bounds) {
  std::erase_if(places, [&](size_t place) { return found_.emptied.contains(place); });
  for (int64_t enough = rows_.rows(Wanted); !places.empty() && rows_.rows(Wanted) > 0; enough *= 2) {
    read_candidates(places, bounds, enough);
    if (rows_.rows(Live) > 0) take_matches();
  }
}

// Takes the files that it has read out of `places`.
void RowFinder::read_candidates(std::vector<size_t>& places, const Expr& bounds, int64_t enough) {
  constexpr size_t kRead = SIZE_MAX;
  HashFilter wanted(2 * rows_.rows(Wanted), table_.runtime->memory_limit / 16);
  rows_.for_each(Wanted, [&](const Batch& rows) { wanted.add(hashes_in(rows)); });
  std::atomic<int64_t> found = 0;
  std::mutex mutex;
  parallel_for(*table_.runtime, places.size(), [&](size_t i) {
    if (found >= enough) return;
    const size_t place = std::exchange(places[i], kRead);
    const auto taken = found_.taken.find(place);
    const TaskRead read{.fields = with_position(fields_),
                        .filter = bounds,
                        .skip = taken == found_.taken.end() ? nullptr : &taken->second};
    for (const BatchReader next = reader_->read(tasks_[place], read); const Batch batch = next();) {
      const ArrayPtr task = int64_array(std::vector<int64_t>(batch->num_rows(), static_cast<int64_t>(place)));
      const Batch hashed = with_hashes(append_column(batch, task), static_cast<int>(fields_.size()));
      const Batch candidates = filter_rows(hashed, wanted.passing(hashes_in(hashed)));
      found += candidates->num_rows();
      const std::lock_guard lock(mutex);
      rows_.add(Live, candidates);
    }
  });
  std::erase(places, kRead);
}

void RowFinder::take_matches() {
  RowMatcher matcher(std::exchange(rows_, no_rows()), static_cast<int>(fields_.size()));
  for (RowMatcher::Outcome some = matcher.next(); some.hashed; some = matcher.next()) {
    if (some.side == Wanted) {
      rows_.add(Wanted, rows_without(some.hashed, std::move(some.matched)));
      continue;
    }
    const auto positions = longs_in(some.hashed, fields_.size()), tasks = longs_in(some.hashed, fields_.size() + 1);
    for (size_t row = 0; row < positions.size(); ++row) {
      if (some.matched[row] != 0) found_.taken[tasks[row]].add(positions[row]);
    }
  }
}

RowFinder::Found RowFinder::finish() {
  std::erase_if(found_.taken, [](const auto& entry) { return entry.second.empty(); });
  std::vector<size_t> places;
  for (const auto& [place, taken] : found_.taken) {
    // It is only worth a look if the counts allow it.
    if (!tasks_[place].deletes.empty() || taken.size() >= tasks_[place].file.record_count) places.push_back(place);
  }
  std::vector<uint8_t> is_empty(places.size());
  parallel_for(*table_.runtime, places.size(), [&](size_t i) {
    is_empty[i] = reader_->read(tasks_[places[i]], {.skip = &found_.taken.at(places[i])})() ? 0 : 1;
  });
  for (size_t i = 0; i < places.size(); ++i) {
    if (is_empty[i] == 0) continue;
    found_.emptied.insert(places[i]);
    found_.taken.erase(places[i]);
  }
  return std::move(found_);
}

}  // namespace bergy
