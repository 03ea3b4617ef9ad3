// Pairs the equal rows of two sides, one to one and in any order, within a memory budget.
#pragma once

#include "history/match/hash_parts.h"

namespace bergy {

class RowMatcher {
 public:
  // The first `width` columns are compared. The sides may carry different columns along.
  RowMatcher(HashParts rows, int width) : rows_(std::move(rows)), width_(width), parts_(rows_.finish()) {}
  RowMatcher(const RowMatcher&) = delete;
  RowMatcher& operator=(const RowMatcher&) = delete;

  struct Outcome {
    int side = 0;
    Batch hashed;                  // null at the end
    std::vector<uint8_t> matched;  // a byte for each row
  };
  // Gives each row once.
  Outcome next();

 private:
  struct Chunk {
    std::function<Batch()> read;
    std::vector<uint8_t> matched{};
    bool is_used_up = false;
  };

  Outcome match(const Batch& hashed);
  Batch rows_of(Chunk& chunk);

  HashParts rows_;
  int width_;
  size_t parts_, next_part_ = 0;
  std::array<std::vector<Chunk>, 2> waiting_;  // of the part in hand
  std::pair<const Chunk*, Batch> last_read_;
};

}  // namespace bergy
