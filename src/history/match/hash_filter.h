// A Bloom filter of rows' hashes: it tells most of the rows that a set certainly lacks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace bergy {

class HashFilter {
 public:
  // With two bytes for each row, about 3 in 1,000 other rows pass.
  HashFilter(int64_t rows, int64_t most_bytes)
      : cells_(std::clamp<int64_t>(std::min(rows / 8, most_bytes / 16), 256, UINT32_MAX)) {}

  void add(std::span<const uint64_t> hashes) {
    for_each_cell(*this, hashes, [](size_t, Cell& cell, Cell bits) {
      cell.low |= bits.low;
      cell.high |= bits.high;
    });
  }

  // A byte for each hash: 0 if it was not added.
  std::vector<uint8_t> passing(std::span<const uint64_t> hashes) const {
    std::vector<uint8_t> passes(hashes.size());
    for_each_cell(*this, hashes, [out = passes.data()](size_t i, const Cell& cell, Cell bits) {
      out[i] = ((bits.low & ~cell.low) | (bits.high & ~cell.high)) == 0 ? 1 : 0;
    });
    return passes;
  }

 private:
  struct alignas(16) Cell {
    uint64_t low = 0, high = 0;
  };

  static uint64_t three_bits(uint64_t hash) {
    return uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63) | uint64_t{1} << (hash >> 12 & 63);
  }

  template <class Self, class Visit>
  static void for_each_cell(Self& self, std::span<const uint64_t> hashes, const Visit& visit) {
    constexpr size_t kAhead = 24;
    const auto cell_of = [cells = std::span(self.cells_)](uint64_t hash) {
      return &cells[(hash >> 32) * cells.size() >> 32];
    };
    for (size_t i = 0; i < hashes.size(); ++i) {
      if (i + kAhead < hashes.size()) __builtin_prefetch(cell_of(hashes[i + kAhead]));
      visit(i, *cell_of(hashes[i]), Cell{three_bits(hashes[i]), three_bits(hashes[i] >> 18)});
    }
  }

  std::vector<Cell> cells_;
};

}  // namespace bergy
