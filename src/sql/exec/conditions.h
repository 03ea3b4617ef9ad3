// The pieces of SQL that procedures take as arguments: checks, and conditions on rows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "columnar/batch.h"
#include "lake/erase/condition.h"
#include "sql/workspace/workspace.h"

namespace bergy {

// See SqlCalls.
std::optional<std::string> failure_of_check(Workspace& workspace, const std::string& check, const Table& table,
                                            const Snapshot& candidate);
// As SqlCalls::require_checks.
void require_checks(Workspace& workspace, const std::string& checks);

// A byte for each row: whether the condition is true for it. `table` may qualify the condition's columns.
std::vector<uint8_t> rows_matching(Workspace& workspace, const std::string& condition, const Name& table,
                                   std::span<const Field> fields, const Batch& rows);

// For a condition on the rows of files. Its subqueries read the tables as they are at each search.
Condition condition_on_files(Workspace& workspace, const std::string& condition, const Name& table);

}  // namespace bergy
