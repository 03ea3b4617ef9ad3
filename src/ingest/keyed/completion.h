// Giving rows the values that their last event lacks, from earlier events or from the table.
#pragma once

#include "columnar/key_join.h"
#include "ingest/keyed/key_region.h"
#include "ingest/keyed/matching.h"

namespace bergy::stream {

class Completion {
 public:
  // `lacked` are the ids of the fields that some event lacks.
  Completion(const Table& table, const std::vector<int>& key_ids, const std::set<int>& lacked, bool may_lack_when_new);

  // Takes the events that lack a value or may give one. The caller writes those that last, and lack nothing.
  void add(const Events& events, std::span<const Origin> origins, const std::vector<bool>& lasts);

  // Receives whole rows of the table's columns, and the id of each.
  using Write = std::function<void(const Batch& rows, std::span<const int64_t> row_ids)>;
  // Throws if a value is nowhere to be found.
  void finish(RowIndex& index, SnapshotId snapshot_id, const Write& write);

 private:
  // The columns after the table's. The rank is the event's number, and -1 for a row of the table.
  enum Extra { kMarks, kOrigin, kRowId, kLasts, kRank };

  const int64_t* numbers(const Batch& rows, Extra column) const;
  void sort(const Batch& rows);
  void add_old_rows(TableReader& reader, const FileTask& task, uint32_t file, const Positions& positions);
  Batch fold(const Batch& rows, const std::vector<uint8_t>& starts) const;
  void write_lasting(const Batch& folded, const Write& write) const;
  [[noreturn]] void refuse(const Batch& folded, int64_t row, size_t place) const;

  const Table& table_;
  const std::vector<Field>& fields_;
  const std::vector<int>& key_ids_;
  bool may_lack_when_new_;
  int width_;
  std::vector<int> lacked_columns_;  // their places
  std::shared_ptr<arrow::Schema> shape_;
  std::mutex mutex_;  // for `versions_`
  KeyJoin versions_;  // by origin
  IndexedPositions old_rows_;
  KeyRegion old_keys_;
};

}  // namespace bergy::stream
