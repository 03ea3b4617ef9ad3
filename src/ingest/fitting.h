// Making a table fit its input: the definition of a new one, or the edits of one that exists.
#pragma once

#include "bergy/definition.h"
#include "ingest/input_files.h"

namespace bergy {

// What --key and --partition-by say.
struct TableLayout {
  std::vector<std::string> key{};
  std::optional<std::vector<PartitionTerm>> partitioning{};
};

std::vector<int> key_ids(const Schema& schema, const std::vector<std::string>& key);

TableDefinition definition_for(std::vector<Field> columns, const TableLayout& layout);

// Throws if the table is laid out otherwise. An upsert may match by any key in a table without identifier fields.
void check_layout(const Table& table, const TableLayout& layout, bool upserts);

// What adds the `wanted` columns to the `existing`, or widens those of the same name and adds fields to them.
std::vector<SchemaEdit> edits_to_reach(const std::vector<Field>& existing, const std::vector<Field>& wanted);

// The columns to add and the types to widen. Unless it `evolves`, a column that the table lacks is refused.
std::vector<SchemaEdit> edits_to_fit(const Table& table, const InputFiles& input, bool evolves);

}  // namespace bergy
