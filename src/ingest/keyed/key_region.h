// A condition that holds for all the keys seen so far, to rule out files by their bounds.
#pragma once

#include <vector>

#include "columnar/row_bounds.h"

namespace bergy::stream {

// Few keys are listed one by one, since they may lie far apart. Of many, only the range is kept.
class KeyRegion {
 public:
  // `fields` describe the batches. Without `key_ids`, the whole row is the key.
  KeyRegion(const std::vector<Field>& fields, const std::vector<int>& key_ids);

  // Includes the rows whose byte in `wanted` is not 0.
  void include(const Batch& rows, const std::vector<uint8_t>& wanted);
  Expr expr() const;

 private:
  std::vector<Field> fields_;
  std::vector<int> ids_;
  std::vector<Field> columns_;
  RowBounds bounds_;
  int64_t count_ = 0;
  std::vector<std::vector<Value>> listed_;  // for each of `ids_`
};

}  // namespace bergy::stream
