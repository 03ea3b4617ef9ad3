// The values of one column that is not nested, in one row group.
#pragma once

#include <cstdint>

#include "columnar/arrow.h"

namespace bergy {

class FlatColumn {
 public:
  virtual ~FlatColumn() = default;
  // The next rows, which the chunk must have. Strings have been checked to be UTF-8.
  virtual ArrayPtr read(int64_t rows) = 0;
  // The length of the dictionary's longest entry. If it repeats, the rows take far more memory than the chunk's size.
  virtual int64_t longest_entry() { return 0; }
};

}  // namespace bergy
