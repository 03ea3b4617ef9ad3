// Giving a table of the lake the columns of its source.
#pragma once

#include "ingest/fitting.h"
#include "ingest/postgres/position.h"

namespace bergy::postgres {

TableDefinition definition_of(const SourceTable& source, TableLayout layout);

// `before` is what the table was last filled from, and tells a renamed column from a new one. Without it the rows are
// about to be replaced, so a column of another type is replaced too. With it, such a column is refused.
std::vector<SchemaEdit> edits_to_follow(const Table& table, const Shape* before, const SourceTable& source);

}  // namespace bergy::postgres
