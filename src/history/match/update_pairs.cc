#include "history/match/update_pairs.h"

#include <algorithm>
#include <bit>

namespace bergy {

UpdatePairs::UpdatePairs(std::shared_ptr<Runtime> runtime, std::vector<Field> fields, std::vector<int> key_ids,
                         int64_t budget, int64_t most_rows, std::function<void(const SignedRows&)> rest)
    : fields_(std::move(fields)),
      key_ids_(std::move(key_ids)),
      rest_(std::move(rest)),
      rows_(std::move(runtime), budget, most_rows) {}

void UpdatePairs::add(const SignedRows& some) {
  Batch keyed = arrow::RecordBatch::Make(to_arrow(fields_), some.rows->num_rows(), some.rows->columns());
  for (const int id : key_ids_) keyed = check(keyed->AddColumn(0, "", column_of(fields_, some.rows, id)));
  rows_.add(some.sign < 0 ? Removed : Added, with_hashes(keyed, static_cast<int>(key_ids_.size())));
}

// The first rows are the removed ones.
void UpdatePairs::pair_up(const Batch& hashed, int64_t removed) {
  constexpr int32_t kNone = -1, kSeveral = -2;
  const auto hashes = hashes_in(hashed);
  // For the first row with each hash: the only other one, if that is an added row and this a removed one.
  std::vector<int32_t> partners(hashes.size(), kNone), firsts(hashes.size());
  std::vector<int32_t> slots(std::bit_ceil(2 * hashes.size()), kNone);
  for (int32_t row = 0; row < std::ssize(hashes); ++row) {
    size_t at = hashes[row];
    while (slots[at &= slots.size() - 1] != kNone && hashes[slots[at]] != hashes[row]) ++at;
    if (slots[at] == kNone) slots[at] = row;
    const int32_t first = firsts[row] = slots[at];
    if (first != row) partners[first] = partners[first] == kNone && first < removed && row >= removed ? row : kSeveral;
  }
  std::vector<RowPair> pairs;
  for (int32_t row = 0; row < removed; ++row) {
    if (partners[row] >= 0) pairs.push_back({row, partners[row]});
  }
  const std::vector<uint8_t> equal = equal_rows(hashed, hashed, static_cast<int>(key_ids_.size()), pairs);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (equal[i] != 0) {
      order_.insert(order_.end(), {pairs[i].left, pairs[i].right});
    } else {
      partners[pairs[i].left] = kSeveral;
    }
  }
  part_ = table_columns(hashed);
  const auto sort_out = [&](int64_t begin, int64_t end, int sign) {
    std::vector<int64_t> unsure;
    for (int64_t row = begin; row < end; ++row) {
      if (partners[firsts[row]] < 0) (partners[firsts[row]] == kNone ? order_ : unsure).push_back(row);
    }
    if (!unsure.empty()) rest_({take_rows(part_, std::move(unsure)), sign});
  };
  updates_end_ = std::ssize(order_);
  sort_out(0, removed, -1);
  removed_end_ = std::ssize(order_);
  sort_out(removed, hashed->num_rows(), 1);
}

void UpdatePairs::open(size_t part) {
  order_.clear();
  given_ = 0;
  const auto removed = rows_.chunks(Removed, part), added = rows_.chunks(Added, part);
  if (removed.size() > 1 || added.size() > 1) {
    for (const auto& read : removed) rest_({table_columns(read()), -1});
    for (const auto& read : added) rest_({table_columns(read()), 1});
    return;
  }
  std::vector<Batch> both;
  if (!removed.empty()) both.push_back(removed[0]());
  const int64_t removed_rows = both.empty() ? 0 : both[0]->num_rows();
  if (!added.empty()) both.push_back(added[0]());
  if (!both.empty()) pair_up(concatenate(std::exchange(both, {})), removed_rows);
}

UpdatePairs::Paired UpdatePairs::next() {
  constexpr int64_t kBatchRows = 32768;  // even, so that no update is parted
  if (parts_ == 0) parts_ = rows_.finish();
  while (given_ == std::ssize(order_)) {
    part_ = nullptr;
    if (next_part_ == parts_) return {};
    open(next_part_++);
  }
  const int64_t begin = std::exchange(given_, std::min(given_ + kBatchRows, std::ssize(order_)));
  const int64_t updates_end = std::clamp(updates_end_, begin, given_);
  return {take_rows(part_, {order_.begin() + begin, order_.begin() + given_}), (updates_end - begin) / 2,
          std::clamp(removed_end_, begin, given_) - updates_end};
}

}  // namespace bergy
