// Finds the updates among many removed and added rows without sorting them: those keys that each side has once.
#pragma once

#include "history/match/hash_parts.h"
#include "history/match/row_source.h"

namespace bergy {

class UpdatePairs {
 public:
  // `rest` is given the rows of the keys that a side may have more than once.
  UpdatePairs(std::shared_ptr<Runtime> runtime, std::vector<Field> fields, std::vector<int> key_ids, int64_t budget,
              int64_t most_rows, std::function<void(const SignedRows&)> rest);

  void add(const SignedRows& some);

  struct Paired {
    Batch rows;  // null at the end
    // It holds so many updates, each as its old and its new row, then so many removed rows, and then added ones.
    int64_t updates = 0, removed = 0;
  };
  // Once this is called, nothing more can be added.
  Paired next();

 private:
  enum Side { Removed, Added };

  Batch table_columns(const Batch& hashed) const { return slice_columns(hashed, key_ids_.size(), fields_.size()); }
  void pair_up(const Batch& hashed, int64_t removed);
  void open(size_t part);

  std::vector<Field> fields_;
  std::vector<int> key_ids_;
  std::function<void(const SignedRows&)> rest_;
  HashParts rows_;  // with the key's columns in front
  size_t parts_ = 0, next_part_ = 0;

  Batch part_;
  std::vector<int64_t> order_;  // its rows, as Paired has them
  int64_t updates_end_ = 0, removed_end_ = 0, given_ = 0;
};

}  // namespace bergy
