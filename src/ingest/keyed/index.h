// Where the row with each key lies in one table. It lasts as long as the stream runs.
#pragma once

#include <memory>
#include <vector>

#include "bergy/catalog.h"

namespace bergy::stream {

class RowIndex;

class KeyIndex {
 public:
  // The index so far, or an empty one if the key's columns have changed or the table's history has been rewritten.
  RowIndex& open(const Table& table, const std::vector<int>& key_ids, int sharers);
  // Drops the index if the history has been rewritten, as by `erase`, so that nothing of an erased row stays in it.
  void drop_if_rewritten(const Table& table);

 private:
  std::shared_ptr<RowIndex> rows_;
  std::string table_uuid_;
};

}  // namespace bergy::stream
