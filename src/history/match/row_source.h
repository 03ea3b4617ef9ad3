// The rows that a file gained or lost, and the memory for comparing them.
#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "bergy/runtime.h"
#include "columnar/batch.h"

namespace bergy {

// It includes unchanged rows which a rewrite moved to another file.
struct RowSource {
  int sign;                           // 1 for added rows, and -1 for removed rows
  std::function<BatchReader()> open;  // gives the same batches each time
  std::string whole_file{};           // if no delete applies to the file, what tells it from others; else empty
  int64_t file_rows = 0;              // for a part of a file, its share
  std::string file{};                 // by file_key(); empty if the rows are of several
};

struct SignedRows {
  Batch rows;  // null at the end
  int sign = 0;
};

// Comparing rows gets no faster with more than this, so it leaves the rest of a large limit alone.
inline int64_t comparing_memory(const Runtime& runtime, int sharers = 1) {
  return std::min<int64_t>(runtime.memory_limit / 4 / sharers, 64 << 20);
}

// Sorting them does, up to a point.
inline int64_t tally_memory(const Runtime& runtime, int sharers = 1) {
  return std::min<int64_t>(runtime.memory_limit / 4 / sharers, 128 << 20);
}

}  // namespace bergy
