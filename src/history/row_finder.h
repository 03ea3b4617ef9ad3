// Finding a live row of a snapshot for each row that is to be removed from it. No row is found twice.
#pragma once

#include <optional>
#include <set>
#include <unordered_set>

#include "history/match/hash_parts.h"
#include "rows/row_deletes.h"

namespace bergy {

// Batches have the table's current schema.
class RowFinder {
 public:
  // The `likely` files are searched first.
  RowFinder(const Table& table, const Snapshot& head, std::unordered_set<std::string> likely);

  // False if the head lacks the file, or has deletes for it. Must come before any want().
  bool take_whole(const ContentFile& file);
  void want(const Batch& rows);
  // These have two more columns: the position where each row was, and the place of that file's key in `files`.
  void want(const Batch& placed, std::span<const std::string> files);
  // Looks for the wanted rows by their values, and shows those that the head lacks.
  void search(const std::function<void(const Batch&)>& lacking);

  struct Found {
    std::set<size_t> emptied;  // tasks of which no row is left
    TaskPositions taken;       // in the others
  };
  Found finish();

  // Valid once a row has been found.
  std::span<const FileTask> tasks() const { return tasks_; }
  TableReader& reader() { return *reader_; }

 private:
  enum Side { Wanted, Live };

  void plan();
  HashParts no_rows() const;
  Expr bounds_of_wanted() const;
  void search_in(std::vector<size_t> places, const Expr& bounds);
  void read_candidates(std::vector<size_t>& places, const Expr& bounds, int64_t enough);
  void take_matches();

  const Table& table_;
  const Snapshot& head_;
  const std::vector<Field>& fields_;
  std::unordered_set<std::string> likely_;

  std::vector<FileTask> tasks_;
  std::unordered_map<std::string, size_t> places_;  // in tasks_, by file_key()
  std::optional<TableReader> reader_;
  TaskPositions dead_;
  Found found_;
  HashParts rows_;  // those that are wanted, and live ones that may equal them
};

}  // namespace bergy
