#include "history/match/row_pool.h"

#include <algorithm>
#include <bit>

namespace bergy {

RowPool::RowPool(Batch hashed, int width, std::vector<uint8_t> taken)
    : rows_(std::move(hashed)), width_(width), taken_(std::move(taken)), next_(rows_->num_rows()) {
  taken_.resize(next_.size());
  left_ = std::ranges::count(taken_, 0);
  link_rows();
}

// Copies of a row are taken in their order.
void RowPool::link_rows() {
  const auto hashes = hashes_in(rows_);
  first_.assign(std::bit_ceil(3 * hashes.size()), kEnd);
  const size_t mask = first_.size() - 1;
  for (auto row = static_cast<int32_t>(hashes.size()) - 1; row >= 0; --row) {
    if (taken_[row] == 0) next_[row] = std::exchange(first_[hashes[row] & mask], row);
  }
}

template <class Accept>
std::vector<RowPair> RowPool::unlink_rows(const Batch& other, std::span<const int32_t> rows,
                                          const std::vector<uint8_t>& matched, const Accept& accept) {
  const auto ours = hashes_in(rows_), theirs = hashes_in(other);
  const size_t mask = first_.size() - 1;
  std::vector<RowPair> pairs(rows.size());
  size_t count = 0;
  for (const int32_t row : rows) {
    if (matched[row] != 0) continue;
    int32_t* link = &first_[theirs[row] & mask];
    while (*link != kEnd && !(ours[*link] == theirs[row] && accept(RowPair{*link, row}))) link = &next_[*link];
    if (*link != kEnd) pairs[count++] = {std::exchange(*link, next_[*link]), row};
  }
  pairs.resize(count);
  return pairs;
}

int64_t RowPool::claim(const Batch& other, std::span<const int32_t> rows, std::vector<uint8_t>& matched) {
  std::vector<RowPair> pairs = unlink_rows(other, rows, matched, [](RowPair) { return true; });
  if (std::ranges::count(equal_rows(rows_, other, width_, pairs), 0) > 0) {
    // Different rows have one hash, so each must be compared before it is taken.
    link_rows();
    pairs = unlink_rows(other, rows, matched,
                        [&](RowPair pair) { return equal_rows(rows_, other, width_, {&pair, 1})[0] != 0; });
  }
  for (const auto [ours, theirs] : pairs) taken_[ours] = matched[theirs] = 1;
  left_ -= std::ssize(pairs);
  return std::ssize(pairs);
}

}  // namespace bergy
