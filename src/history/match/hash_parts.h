// The hashed rows of two sides, in parts small enough for memory. Rows with one hash are in one part.
#pragma once

#include <array>
#include <functional>

#include "columnar/sorter.h"
#include "history/match/hashed_rows.h"

namespace bergy {

class HashParts {
 public:
  // `most_rows` is a guess at the rows of a side, or 0.
  HashParts(std::shared_ptr<Runtime> runtime, int64_t budget, int64_t most_rows)
      : runtime_(std::move(runtime)), budget_(budget), most_rows_(most_rows) {}

  // The batches of one side, 0 or 1, have the same types.
  void add(int side, const Batch& hashed);
  int64_t rows(int side) const { return sides_.at(side).rows; }
  // Shows all that has been added to a side.
  void for_each(int side, const std::function<void(const Batch&)>& visit) const;

  // Nothing can be added after this. Returns the number of parts: 1 if all the rows fit in memory, and then they keep
  // their order.
  size_t finish();
  // Each function reads some of the rows of a part, as many as fit in a quarter of the budget. Usually there is one.
  std::vector<std::function<Batch()>> chunks(int side, size_t part) const;

 private:
  struct Piece {
    size_t number;  // in the file
    int64_t bytes;
  };
  struct Side {
    std::shared_ptr<arrow::Schema> schema;
    std::vector<Batch> pending;
    std::unique_ptr<SpillFile> file;
    std::vector<std::vector<Piece>> parts;
    int64_t rows = 0;
  };

  void spill();
  void spill(Side& side);

  std::shared_ptr<Runtime> runtime_;
  int64_t budget_, most_rows_;
  std::array<Side, 2> sides_;
  int64_t pending_bytes_ = 0;
  size_t parts_ = 1;
};

}  // namespace bergy
