// The whole numbers that one side of a join holds, in a form that is quick to test the other side's against.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace bergy {

// It has one bit for each number in the keys' range. If that would take too much memory, numbers share bits, and it
// then seems to hold about one in 32 of those that it lacks.
class KeySet {
 public:
  explicit KeySet(std::span<const int64_t> keys);

  // A copy of this is worth making for a loop, which then holds it in registers.
  struct View {
    bool may_hold(int64_t key) const {
      const uint64_t bit = bit_of(key);
      return (words[bit / 64] >> bit % 64 & 1) != 0;
    }
    // All that lie outside the range count as the number after it.
    uint64_t bit_of(int64_t key) const { return std::min(static_cast<uint64_t>(key) - least, after) * factor >> shift; }

    const uint64_t* words = nullptr;
    uint64_t least = 0, after = 0, factor = 1;
    int shift = 0;
  };
  View view() const;

 private:
  std::vector<uint64_t> words_;
  View shape_;
};

// Collects the keys. Safe to use from several threads.
class KeyCollector {
 public:
  explicit KeyCollector(size_t most) : most_(most) {}

  void add(std::span<const int64_t> keys);
  void give_up();
  // Of all the keys so far. Null if it has given up, as it does when there are too many.
  std::shared_ptr<const KeySet> set();

 private:
  size_t most_;
  std::mutex mutex_;
  std::vector<int64_t> keys_;
  std::shared_ptr<const KeySet> set_;
  bool has_given_up_ = false;
};

}  // namespace bergy
