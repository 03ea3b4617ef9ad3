#include "columnar/key_table.h"

#include "columnar/arrow.h"
#include "columnar/select.h"
#include "format/types.h"

namespace bergy {
namespace {

// One to one, so that a single integer needs no other key than its hash.
uint64_t mix(uint64_t x) {
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
  return x ^ x >> 32;
}

}  // namespace

struct KeyTable::Keys {
  std::vector<uint64_t> hashes;
  std::string bytes;
  std::vector<size_t> ends;  // empty if all the keys are integers

  std::string_view at(size_t row) const {
    if (ends.empty()) return {};
    const size_t begin = row == 0 ? 0 : ends[row - 1];
    return std::string_view(bytes).substr(begin, ends[row] - begin);
  }
};

KeyTable::Keys KeyTable::keys_of(const Batch& batch) const {
  std::vector<std::pair<const Type*, ArrayPtr>> columns;
  columns.reserve(key_ids_.size());
  for (const int id : key_ids_) columns.emplace_back(&find_field(fields_, id)->type, column_of(fields_, batch, id));
  const Kind kind = columns.size() == 1 ? columns[0].first->kind : Kind::Struct;
  const arrow::Array& first = *columns[0].second;
  const auto* longs = kind == Kind::Long ? first.data()->GetValues<int64_t>(1) : nullptr;
  const auto* ints = kind == Kind::Int ? first.data()->GetValues<int32_t>(1) : nullptr;
  const bool has_nulls = first.null_count() > 0;

  Keys keys{std::vector<uint64_t>(batch->num_rows())};
  if ((longs || ints) && !has_nulls) {
    for (size_t row = 0; row < keys.hashes.size(); ++row) keys.hashes[row] = mix(longs ? longs[row] : ints[row]);
    return keys;
  }
  keys.ends.resize(batch->num_rows());
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    if ((longs || ints) && !(has_nulls && first.IsNull(row))) {
      keys.hashes[row] = mix(longs ? longs[row] : ints[row]);
    } else {
      const size_t begin = keys.bytes.size();
      for (const auto& [type, array] : columns) append_key(keys.bytes, *type, *array, row);
      keys.hashes[row] = std::hash<std::string_view>()(std::string_view(keys.bytes).substr(begin));
    }
    keys.ends[row] = keys.bytes.size();
  }
  return keys;
}

// No key is a prefix of another, so the arena needs no lengths. An integer has no bytes, and its `key` is 0.
size_t KeyTable::probe(uint64_t hash, std::string_view key) const {
  for (size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (slot.number == kAbsent) return at;
    if (slot.hash == hash &&
        (key.empty() ? slot.key == 0 : slot.key != 0 && arena_.compare(slot.key - 1, key.size(), key) == 0))
      return at;
  }
}

void KeyTable::grow() {
  marks_.assign(marks_.size() * 2, 0);
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
    if (slot.number == kAbsent) continue;
    size_t at = slot.hash;
    while (slots_[at &= slots_.size() - 1].number != kAbsent) ++at;
    slots_[at] = slot;
    mark(slot.hash);
  }
}

void KeyTable::update(const Batch& batch, const std::function<void(int64_t, int64_t&)>& update) {
  const Keys keys = keys_of(batch);
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    if (used_ * 2 >= slots_.size()) grow();
    const std::string_view key = keys.at(row);
    Slot& slot = slots_[probe(keys.hashes[row], key)];
    if (slot.number == kAbsent) {
      slot.hash = keys.hashes[row];
      slot.key = key.empty() ? 0 : arena_.size() + 1;
      arena_ += key;
      mark(slot.hash);
      ++used_;
    }
    update(row, slot.number);
  }
}

std::vector<std::pair<int64_t, int64_t>> KeyTable::matches(const Batch& batch) const {
  const Keys keys = keys_of(batch);
  const auto is_marked = [&](size_t row) {
    const size_t bit = mark_of(keys.hashes[row]);
    return (marks_[bit / 64] >> bit % 64 & 1) != 0;
  };
  std::vector<uint32_t> marked;
  for_each_passing(keys.hashes.size(), is_marked, [&](size_t row) { marked.push_back(row); });
  const size_t count = marked.size();
  constexpr size_t kAhead = 8;
  std::vector<std::pair<int64_t, int64_t>> found;
  for (size_t i = 0; i < count; ++i) {
    if (i + kAhead < count) __builtin_prefetch(&slots_[keys.hashes[marked[i + kAhead]] & (slots_.size() - 1)]);
    const int64_t number = slots_[probe(keys.hashes[marked[i]], keys.at(marked[i]))].number;
    if (number != kAbsent) found.emplace_back(marked[i], number);
  }
  return found;
}

std::vector<int64_t> KeyTable::find(const Batch& batch) const {
  std::vector<int64_t> numbers(batch->num_rows(), kAbsent);
  for (const auto& [row, number] : matches(batch)) numbers[row] = number;
  return numbers;
}

}  // namespace bergy
