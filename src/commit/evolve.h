// Defining a table, and changing its schema, partitioning, sort order and properties.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "commit/commit.h"

namespace bergy {

// A column by name, from the top level down.
using ColumnPath = std::vector<std::string>;

struct Position {
  bool first = false;
  std::optional<std::string> after;  // a sibling; with neither, last
};

// clang-format off
struct AddColumn { ColumnPath parent; Field field; Position position; bool if_absent = false; };  // the ids in `field` are ignored
struct DropColumn { ColumnPath column; bool if_exists = false; };
struct RenameColumn { ColumnPath column; std::string name; };
struct MoveColumn { ColumnPath column; Position position; };
struct WidenColumn { ColumnPath column; Type type; };
struct MakeOptional { ColumnPath column; };
struct DocumentColumn { ColumnPath column; std::string doc; };
struct SetWriteDefault { ColumnPath column; std::optional<std::string> json; };
struct SetIdentifierFields { std::vector<ColumnPath> columns; };
struct DropIdentifierFields { std::vector<ColumnPath> columns; };
// clang-format on

using SchemaEdit = std::variant<AddColumn, DropColumn, RenameColumn, MoveColumn, WidenColumn, MakeOptional,
                                DocumentColumn, SetWriteDefault, SetIdentifierFields, DropIdentifierFields>;

Step evolve(std::vector<SchemaEdit> edits);

struct PartitionTerm {
  ColumnPath column;
  Transform transform;
  std::optional<std::string> name;
};

// An identity term in `drop` may also give the name of a partition field.
Step repartition(std::vector<PartitionTerm> drop, std::vector<PartitionTerm> add);
// Replaces the whole spec.
Step partition_by(std::vector<PartitionTerm> terms);

struct SortTerm {
  ColumnPath column;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;
};

SortOrder bind_sort_order(const Schema& schema, const std::vector<SortTerm>& terms);
// No terms make the table unsorted.
Step reorder(std::vector<SortTerm> terms);

// Setting "format-version" upgrades the table.
Step set_properties(Properties updates, std::vector<std::string> removals = {});

struct TableDefinition {
  std::vector<Field> columns;  // their ids are ignored
  std::vector<PartitionTerm> partitioning;
  std::vector<SortTerm> order;
  std::vector<ColumnPath> identifier;
  Properties properties;
  std::optional<std::string> location;
};

// Gives a staged table its definition, or replaces that of an existing one: main is then empty, and the old snapshots
// and other refs stay. All ids are chosen now, so that files can be written for the table before it is committed.
Step define_table(const Table& table, const TableDefinition& definition);

}  // namespace bergy
