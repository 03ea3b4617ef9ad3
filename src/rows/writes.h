// Whole writes of rows that need no query engine. Each writes its files now, and returns the step that commits them.
#pragma once

#include "columnar/batch.h"
#include "commit/change.h"

namespace bergy {

// Where a write is committed, and extra entries for its snapshot's summary.
struct Destination {
  Target target;
  Properties summary;
};

struct PreparedWrite {
  Step step = [](const Table&, Attempt&) { return std::vector<Update>(); };  // by default, nothing to commit
  int64_t rows = 0;
  RowsWritten written{};  // what a blind upsert replaces is not known, so all its rows count as inserted
};

// `rows` have the table's current schema. New files are recorded in `files`.
PreparedWrite append_rows(const Table& table, const BatchReader& rows, const Destination& destination, NewFiles& files);

// Replaces the files that match `filter`; every row of such a file must match. If `read` is given, the commit fails
// when another writer has changed what was read.
PreparedWrite overwrite_rows(const Table& table, const BatchReader& rows, const Expr& filter,
                             const Destination& destination, NewFiles& files, const std::optional<ReadSet>& read = {});
// Replaces the partitions that the rows fall into. If `read` is given, conflicts are checked in those partitions.
PreparedWrite overwrite_partitions(const Table& table, const BatchReader& rows, const Destination& destination,
                                   NewFiles& files, const std::optional<ReadSet>& read = {});

}  // namespace bergy
