// Where a rewrite put each row: from its position in an input file to its position in an output file.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "bergy/catalog.h"
#include "storage/new_files.h"

namespace bergy {

// Rows that stay together take a few bytes for the whole run. Past a megabyte the map moves to a scratch file in the
// table's metadata folder, which is deleted with it.
class PositionMap {
 public:
  struct Run {
    int64_t input = 0, from = 0, output = 0, to = 0, length = 0;
  };

  explicit PositionMap(const Table& table) : table_(table), scratch_(table.storage) {}

  void add(int64_t input, int64_t from, int64_t output, int64_t to) {
    if (input == open_.input && output == open_.output && from == open_.from + open_.length &&
        to == open_.to + open_.length) {
      ++open_.length;
      return;
    }
    end_run();
    open_ = {input, from, output, to, 1};
  }
  // After the last add().
  void seal();
  void for_each(const std::function<void(const Run&)>& visit) const;

 private:
  void end_run();
  void spill();

  Table table_;
  NewFiles scratch_;
  std::string path_;
  std::unique_ptr<OutputFile> file_;
  std::vector<int64_t> block_sizes_;  // in the file
  std::string block_;
  Run open_, previous_;
};

}  // namespace bergy
