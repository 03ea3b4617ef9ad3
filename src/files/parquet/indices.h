// Decodes the values of a page that has a dictionary: their indices, in Parquet's hybrid of runs and packed groups.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace bergy {

class PageIndices {
 public:
  // `bytes` start with the width of an index. The dictionary has this many `entries`.
  void load(std::span<const uint8_t> bytes, uint32_t entries);

  // From 1 to `most` more indices, each of them in the dictionary. They last until the next call. Throws Corrupt.
  std::span<const uint32_t> next(int64_t most);

 private:
  void start_run();
  void refill();

  std::span<const uint8_t> bytes_;
  uint32_t entries_ = 0;
  int width_ = 0;
  bool is_packed_ = false;
  int64_t left_ = 0;  // of the run, besides those that are ready
  uint32_t repeated_ = 0;
  std::array<uint32_t, 512> buffer_;
  std::span<const uint32_t> ready_;
};

}  // namespace bergy
