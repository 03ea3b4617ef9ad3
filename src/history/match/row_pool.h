// A hashed batch, each row of which can be taken once, by an equal row of another batch.
#pragma once

#include "history/match/hashed_rows.h"

namespace bergy {

class RowPool {
 public:
  // `taken` has a byte for each row, or is empty if none has been taken yet.
  RowPool(Batch hashed, int width, std::vector<uint8_t> taken = {});

  // Each of the `rows` of `other` that is not `matched` yet takes an equal row, if one is left, and is then matched.
  // Returns how many did.
  int64_t claim(const Batch& other, std::span<const int32_t> rows, std::vector<uint8_t>& matched);

  const std::vector<uint8_t>& taken() const { return taken_; }
  int64_t left() const { return left_; }

 private:
  static constexpr int32_t kEnd = -1;

  void link_rows();
  template <class Accept>
  std::vector<RowPair> unlink_rows(const Batch& other, std::span<const int32_t> rows,
                                   const std::vector<uint8_t>& matched, const Accept& accept);

  Batch rows_;
  int width_;
  std::vector<uint8_t> taken_;
  int64_t left_;
  std::vector<int32_t> first_, next_;  // chains of the rows that are left, by some bits of their hashes
};

}  // namespace bergy
