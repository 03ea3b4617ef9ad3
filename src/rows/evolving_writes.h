// Writes that bring new columns or wider types along.
#pragma once

#include "bergy/definition.h"
#include "rows/writes.h"

namespace bergy {

// Runs `prepare` on the table as the edits leave it. The step that results commits both.
PreparedWrite after_edits(const Table& table, const std::vector<SchemaEdit>& edits,
                          const std::function<PreparedWrite(const Table&)>& prepare);
// The table that `prepare` would get.
Table with_edits(const Table& table, const std::vector<SchemaEdit>& edits);
// For an edit that adds or widens a column.
std::string describe(const SchemaEdit& edit);

}  // namespace bergy
