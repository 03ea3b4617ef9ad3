// An array in less memory, from which it comes back at about the speed of a copy.
#pragma once

#include <cstdint>
#include <memory>

#include "columnar/arrow.h"

namespace bergy {

// Whole numbers, and the indices of a dictionary, are held as their distances from the least of them, in 1, 2 or 4
// bytes. Other values are copied. The memory is of Arrow's system pool.
class PackedArray {
 public:
  // `array` is not nested, and not a slice.
  explicit PackedArray(const arrow::Array& array);

  int64_t length() const { return data_->length; }
  // Without the dictionary, which arrays share.
  int64_t bytes() const;
  ArrayPtr unpack(int64_t offset, int64_t count) const;

 private:
  template <class T>
  void pack();
  template <class T>
  void widen(int64_t offset, int64_t count, T* out) const;

  std::shared_ptr<arrow::ArrayData> data_;  // its values are the distances, if `width_` is not 0
  int64_t least_ = 0;
  int width_ = 0;
};

// The memory that the array's own buffers hold.
int64_t capacity_of(const arrow::ArrayData& data);

}  // namespace bergy
