// The erasure of one table in a catalog, or of one that has been dropped: its history, its holds, and its orphans.
#pragma once

#include "lake/copy/versions.h"
#include "lake/erase/erase.h"
#include "lake/erase/kin.h"
#include "maintenance/gc/ownership.h"

namespace bergy {

// Tables may share files, so each step is taken for all of them before the next.
class TableErasure {
 public:
  // Throws if the table's files may not be deleted, or its history cannot be swapped.
  TableErasure(const EraseRequest& request, const Relative& relative, const TableMetadata& named, Matches& matches,
               Neighbours& neighbours);

  void search();
  const Erased& plan();
  // Whether it has found rows, as opposed to files that it deletes only because they cannot be searched.
  bool has_found() const { return !erased_.plan.empty() || orphans_match_; }
  bool has_work() const { return has_found() || !doomed_.empty(); }
  void swap();
  void add_needs(Reach& reach) const;
  // Deletes what it has replaced, but for what is in `needed`.
  void sweep(const Reach& needed);
  const Eraser& eraser() const { return eraser_; }
  const Erased& result() const { return erased_; }

 private:
  void search_orphans(const std::vector<FileInfo>& listed);
  bool try_swap();
  void keep_only_refs(const TableMetadata& rewritten);
  int64_t count_current_rows() const;
  void report_outside(const std::vector<std::string>& paths);

  Table table_;
  std::optional<Millis> dropped_at_;
  bool keeps_history_;
  Matches& matches_;
  Ownership ownership_;
  NewFiles files_;
  Erased erased_;
  Eraser eraser_;
  std::optional<Versions> versions_;
  Snapshots rewritten_;
  std::vector<std::string> doomed_;
  bool orphans_match_ = false;
};

}  // namespace bergy
