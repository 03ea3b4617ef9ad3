#include "history/match/row_matcher.h"

#include <numeric>

#include "history/match/row_pool.h"

namespace bergy {

Batch RowMatcher::rows_of(Chunk& chunk) {
  if (last_read_.first != &chunk) last_read_ = {&chunk, chunk.read()};
  chunk.matched.resize(last_read_.second->num_rows());
  return last_read_.second;
}

// A part has many chunks if a row has many copies. Passing over what is used up keeps that linear.
RowMatcher::Outcome RowMatcher::match(const Batch& hashed) {
  if (waiting_[1].empty()) return {0, hashed, std::vector<uint8_t>(hashed->num_rows())};
  RowPool pool(hashed, width_);
  for (Chunk& chunk : waiting_[1]) {
    if (pool.left() == 0 || chunk.is_used_up) continue;
    const Batch other = rows_of(chunk);
    std::vector<int32_t> rows(other->num_rows());
    std::iota(rows.begin(), rows.end(), 0);
    pool.claim(other, rows, chunk.matched);
    chunk.is_used_up = std::ranges::count(chunk.matched, 0) == 0;
  }
  return {0, hashed, pool.taken()};
}

RowMatcher::Outcome RowMatcher::next() {
  for (; waiting_[0].empty() && waiting_[1].empty(); ++next_part_) {
    last_read_ = {};
    if (next_part_ == parts_) return {};
    for (const int side : {0, 1}) {
      for (auto& read : rows_.chunks(side, next_part_)) waiting_.at(side).push_back({std::move(read)});
    }
  }
  if (!waiting_[0].empty()) {
    const Batch hashed = waiting_[0].back().read();
    waiting_[0].pop_back();
    return match(hashed);
  }
  Outcome outcome{1, rows_of(waiting_[1].back())};
  outcome.matched = std::move(waiting_[1].back().matched);
  waiting_[1].pop_back();
  return outcome;
}

}  // namespace bergy
