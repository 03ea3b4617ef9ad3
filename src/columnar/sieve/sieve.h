// Drops rows that a query cannot want, by the tests that are far cheaper here than in the query engine: ranges of whole
// numbers, the entries of a dictionary, and the keys of a join. It may keep any row, so the engine tests them all
// again.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "columnar/arrow.h"
#include "columnar/sieve/key_set.h"
#include "expr/expr.h"

namespace bergy {

// The rows of a batch that are still in.
struct Selection {
  std::vector<uint32_t> rows;  // the first `count` of these, unless `is_all`
  size_t count = 0;
  bool is_all = true;
};

// For one thread. It learns which tests drop the most, and rests those that drop little.
class Sieve {
 public:
  // `fields` describe the batches, whose columns may come as with ReadRequest::dictionaries. `filter` must outlive
  // this.
  void require(std::span<const Field> fields, const Expr& filter);
  // A null in the column counts as not among the keys.
  void require(int column, std::shared_ptr<const KeySet> keys);

  Batch sift(const Batch& batch);

 private:
  struct Test {
    int column;
    std::function<void(const arrow::ArrayData&, Selection&)> narrow;
    double passing = 0;  // the share of the rows, when it last ran
    int resting = 0;     // for this many more batches
  };

  std::vector<Test> tests_;
  Selection selection_;
};

}  // namespace bergy
