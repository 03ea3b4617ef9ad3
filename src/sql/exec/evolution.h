// The new columns and wider types that a MERGE brings along.
#pragma once

#include "rows/evolving_writes.h"
#include "sql/workspace/workspace.h"

namespace bergy {

// What MERGE WITH SCHEMA EVOLUTION does to the table. As in Spark, a column of the source counts only if it is assigned
// as it is to one of the same name.
std::vector<SchemaEdit> edits_of_merge(const Merge& statement, const TableMetadata& metadata,
                                       const std::vector<Field>& source);

}  // namespace bergy
