#include "columnar/sieve/key_set.h"

#include <algorithm>
#include <bit>

namespace bergy {

KeySet::KeySet(std::span<const int64_t> keys) : words_(1) {
  if (keys.empty()) return;
  const auto [least, greatest] = std::ranges::minmax(keys);
  shape_.least = least;
  const uint64_t span = static_cast<uint64_t>(greatest) - shape_.least;
  shape_.after = span == UINT64_MAX ? span : span + 1;
  constexpr uint64_t kAlwaysAffordable = 1 << 22, kFewestBits = 1 << 16;
  if (span < std::max<uint64_t>(kAlwaysAffordable, 256 * keys.size())) {
    words_.resize(shape_.after / 64 + 1);
  } else {
    const uint64_t bits = std::bit_ceil(std::max<uint64_t>(kFewestBits, 32 * keys.size()));
    words_.resize(bits / 64);
    shape_.factor = 0x9e3779b97f4a7c15;
    shape_.shift = 64 - std::countr_zero(bits);
  }
  for (const int64_t key : keys) {
    const uint64_t bit = shape_.bit_of(key);
    words_[bit / 64] |= uint64_t{1} << bit % 64;
  }
}

KeySet::View KeySet::view() const {
  View view = shape_;
  view.words = words_.data();
  return view;
}

void KeyCollector::add(std::span<const int64_t> keys) {
  {
    const std::lock_guard lock(mutex_);
    set_ = nullptr;
    if (has_given_up_) return;
    if (keys_.size() + keys.size() <= most_) {
      keys_.insert(keys_.end(), keys.begin(), keys.end());
      return;
    }
  }
  give_up();
}

void KeyCollector::give_up() {
  const std::lock_guard lock(mutex_);
  has_given_up_ = true;
  keys_ = std::vector<int64_t>();
  set_ = nullptr;
}

std::shared_ptr<const KeySet> KeyCollector::set() {
  const std::lock_guard lock(mutex_);
  if (!set_ && !has_given_up_) set_ = std::make_shared<KeySet>(keys_);
  return set_;
}

}  // namespace bergy
