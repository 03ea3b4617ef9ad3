// Which rows one state of a table has that another lacks, and the reverse, counting duplicates. Diff, the changelog,
// revert and merge are all built on this.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "columnar/row_tally.h"
#include "history/file_changes.h"
#include "history/match/net_rows.h"

namespace bergy {

// The sources of one partition are adjacent. Each owns what it needs, and so may outlive the arguments. Rows that fail
// `filter` may be left out.
std::vector<RowSource> changed_rows(const Table& table, FileChanges files, const std::vector<Field>& fields,
                                    const Expr& filter = {});
// The same with a source for each part of a large file, so that the parts can be read at once, or passed over.
std::vector<RowSource> changed_parts(const Table& table, FileChanges files, const std::vector<Field>& fields,
                                     const Expr& filter = {});

// Reads the sources, several at once. `visit` is given each batch with its sign.
void read_sources(const Runtime& runtime, std::span<const RowSource> sources,
                  const std::function<void(const Batch&, int sign)>& visit);

// The same for the rows that are left when those that are equal in their first `width` columns have cancelled. The
// calls come one at a time.
void read_net(const Table& table, std::vector<RowSource> sources, size_t width,
              const std::function<void(const Batch&, int sign)>& visit);

enum class ChangeType { Insert, Delete, UpdateBefore, UpdateAfter };
// "UPDATE_BEFORE", as Spark spells it.
std::string_view to_string(ChangeType type);

struct RowChanges {
  Batch rows;  // null at the end
  std::vector<ChangeType> types;
  std::vector<int> steps;  // which of the steps made each change
};
using ChangeReader = std::function<RowChanges()>;

struct Netting {
  std::vector<Field> fields;
  std::vector<int> key_ids;  // exactly one removed and one added row with the same key are an update
  bool unique_keys = false;  // it is an error if two rows with the same key were removed
  int sharers = 1;           // how many readers share the memory limit
};

// Every row of the source, including those that only moved.
ChangeReader raw_changes(const RowSource& source);
// The combined changes of several steps: a row that was both added and removed is left out. An update's old and new row
// are adjacent. `step` gives the sources of each step, and is not called until the first read.
ChangeReader net_changes(const Table& table, Netting netting, int steps,
                         std::function<std::vector<RowSource>(int)> step);
// From one snapshot to another; null has no rows. Rows that fail `filter` may be left out, or wrongly be reported.
ChangeReader diff_rows(const Table& table, const Snapshot* from, const Snapshot* to, Netting netting,
                       const Expr& filter = {});

// A byte for each row: whether it is wanted. For one thread at a time.
using RowFilter = std::function<std::vector<uint8_t>(std::span<const Field>, const Batch&)>;
// An update is wanted if its old or its new row is.
ChangeReader only_matching(ChangeReader next, std::vector<Field> fields, RowFilter where);

// Rows are read with the current schema. This warns if one of the snapshots, which may be null, had more columns.
void warn_of_dropped_columns(const Table& table, std::initializer_list<const Snapshot*> snapshots);

// The ids of the named columns, or without names the table's identifier fields.
std::vector<int> identifier_ids(const Schema& schema, std::span<const std::string> names);
// For changing a table. Without identifier fields it takes the key of the table's stream, so that none is doubled.
std::vector<int> identifier_ids(const TableMetadata& metadata, std::span<const std::string> names);

// "id=7, region='north'", for messages.
std::string describe_row(std::span<const Field> fields, const Batch& rows, int64_t row);

}  // namespace bergy
