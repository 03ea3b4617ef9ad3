// Which commit made a row what it is, and all that has happened to it. Both compare rows by their values in today's
// columns, so they see through compaction, copy-on-write and renamed columns, whichever engine wrote.
#pragma once

#include "history/row_changes.h"

namespace bergy {

struct RowChoice {
  RowFilter where{};        // empty for all rows
  Expr filter{};            // true for those at least
  bool is_on_keys = false;  // `where` looks at the identifier columns alone
};

// Throws Unsupported if rows of that size are too many to hold.
void require_room(const Table& table, int64_t bytes);

// The commit is null for a change that is older than the history.
using BlameVisitor = std::function<void(const Batch& rows, std::span<const Snapshot* const> commits)>;
// Throws Unsupported if the rows outgrow the memory limit.
void blame(const Table& table, const Snapshot& head, const RowChoice& rows, const BlameVisitor& visit);

// Oldest first. With `key_ids`, or in a table with row ids, it follows a row also while that does not match. The first
// columns of the rows are the table's.
using RowHistoryVisitor = std::function<void(const Snapshot* commit, const RowChanges& changes)>;
void row_history(const Table& table, const Snapshot& head, const RowChoice& rows, std::vector<int> key_ids,
                 const RowHistoryVisitor& visit);

}  // namespace bergy
