// Listing the rows that pass a test, quickly whatever their share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace bergy {

// Calls `take` with each number below `count` for which `passes` is true, in order. The tests are made 64 at a time
// into a mask, so that none has a branch, and none waits for the outcome of the one before.
template <class Passes, class Take>
void for_each_passing(size_t count, Passes passes, Take take) {
  for (size_t first = 0; first < count; first += 64) {
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (size_t i = std::min<size_t>(count - first, 64); i > 0; --i)
      mask = 2 * mask + static_cast<uint64_t>(passes(first + i - 1));
    for (; mask != 0; mask &= mask - 1) take(first + std::countr_zero(mask));
  }
}

}  // namespace bergy
