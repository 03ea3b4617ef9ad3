// Hashing and comparing rows, a column at a time. Null equals null and NaN equals NaN; the two zeros differ.
//
// A hashed batch has the columns that are compared, then any that are only carried along, and last each row's hash.
// Hashes prove that rows differ, and never that they are equal.
#pragma once

#include <span>
#include <vector>

#include "columnar/arrow.h"

namespace bergy {

// Hashes the first `width` columns.
Batch with_hashes(const Batch& rows, int width);
Batch without_hashes(const Batch& hashed);
std::span<const uint64_t> hashes_in(const Batch& hashed);

struct RowPair {
  int32_t left, right;
};
// A byte for each pair: whether its rows are equal in the first `width` columns.
std::vector<uint8_t> equal_rows(const Batch& left, const Batch& right, int width, std::span<const RowPair> pairs);

// The rows whose byte in `drop` is 0.
Batch rows_without(const Batch& batch, std::vector<uint8_t> drop);

}  // namespace bergy
