// Counting equal rows, within a memory budget. Null equals null and NaN equals NaN; the two zeros differ.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "columnar/sorter.h"

namespace bergy {

// One batch of results, with whole groups only. A group is all the rows that share a key. If there are no key columns,
// it is the copies of one row.
struct Tallied {
  struct Count {
    int64_t row;  // in `rows`; the same for equal rows of different sides
    int side;
    int64_t count;  // never 0
  };

  Batch rows;                 // null at the end
  std::vector<Count> counts;  // by key, then by row, then by side
  std::vector<size_t> ends;   // of the groups, in `counts`

  std::span<const Count> group(size_t i) const {
    return std::span(counts).first(ends[i]).subspan(i == 0 ? 0 : ends[i - 1]);
  }
};

class RowTally {
 public:
  RowTally(std::shared_ptr<Runtime> runtime, std::vector<Field> fields, std::vector<int> key_ids, int64_t budget);
  ~RowTally();

  // Adds `sign`, 1 or -1, to each row's count. Each `side` has separate counts. Safe to call from several threads.
  void add(const Batch& rows, int sign, int side = 0);
  // Once this is called, nothing more can be added.
  Tallied next();

 private:
  class Recent;

  Tallied collapse(const Batch& sorted) const;

  std::vector<Field> fields_;
  std::vector<int> key_ids_;
  int64_t budget_;
  std::mutex mutex_;
  std::unique_ptr<Recent> recent_;
  Sorter sorter_;
  BatchReader sorted_;
  std::vector<Batch> open_group_;  // it may go on in the next batch
};

}  // namespace bergy
