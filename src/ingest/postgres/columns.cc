#include "ingest/postgres/columns.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "ingest/postgres/values.h"
#include "ingest/stream/source.h"

namespace bergy::postgres {
namespace {

// The columns of the key, if Iceberg allows them as identifier fields.
std::vector<std::string> identifier_names(const SourceTable& source) {
  std::vector<std::string> names;
  for (const Column& column : source.columns) {
    if (!source.is_key(column)) continue;
    const Type type = lake_type(column);
    if (type.is_nested() || is_floating(type.kind)) return {};
    names.push_back(column.name);
  }
  return names;
}

bool widens(const Type& from, const Type& to) { return can_promote(from, to, 2); }

// The edit, if any, after which the field takes the values. False if there is none.
bool fit_type(const Type& have, const Type& wanted, ColumnPath path, std::vector<SchemaEdit>& edits) {
  if (have.kind == Kind::String && may_lack_values(wanted)) return true;
  if (have.kind == Kind::List && wanted.kind == Kind::List) {
    const Type &element = have.fields[0].type, &wanted_element = wanted.fields[0].type;
    if (element.kind == Kind::String && wanted_element.kind != Kind::String) return false;
    path.emplace_back("element");
    return fit_type(element, wanted_element, std::move(path), edits);
  }
  if (widens(have, wanted)) edits.emplace_back(WidenColumn{std::move(path), wanted});
  return have == wanted || widens(have, wanted) || widens(wanted, have);
}

void require_own_columns(const Table& table, const Shape& before) {
  const std::vector<std::string> expected = names_of(before.columns);
  if (std::ranges::is_permutation(names_of(table.metadata->schema().fields), expected)) return;
  throw Error(InvalidInput,
              fmt::format("the columns of {} are no longer those that the stream gave it: {}", to_string(table.name),
                          join(expected, ", ")),
              fmt::format("undo that change; or {}", stream::kAfreshHint));
}

// A field that stays, and the column that fills it.
struct Kept {
  const Field* field;
  const Column* column;
};

std::vector<Kept> keep_columns(const Table& table, const Shape* before, const SourceTable& source,
                               std::vector<SchemaEdit>& edits) {
  const std::vector<Field>& fields = table.metadata->schema().fields;
  std::vector<Kept> kept;
  for (const Column& column : source.columns) {
    const Shape::OfColumn* old = before ? before->find(column.number) : nullptr;
    const auto field = std::ranges::find(fields, old ? old->name : column.name, &Field::name);
    if (field == fields.end() || (before && !old)) continue;
    if (fit_type(field->type, lake_type(column), {field->name}, edits)) {
      kept.push_back({&*field, &column});
    } else if (before) {
      throw Error(Unsupported,
                  fmt::format("cannot follow {}: its column {} is now {}, and Iceberg cannot widen {} to {}",
                              source.name.shown(), column.name, column.declared, to_string(field->type),
                              to_string(lake_type(column))),
                  stream::kAfreshHint);
    }
  }
  return kept;
}

// Two columns may have swapped their names, and the last column cannot be dropped. So all whose name is given up are
// set aside, before any name is given out.
void rearrange_columns(const Schema& schema, const std::vector<Kept>& kept, const SourceTable& source,
                       std::vector<SchemaEdit>& edits) {
  std::vector<SchemaEdit> renames, drops;
  for (const Field& field : schema.fields) {
    const auto pair = std::ranges::find(kept, &field, &Kept::field);
    if (pair != kept.end() && pair->column->name == field.name) continue;
    const std::string aside = fmt::format("{} (field {})", field.name, field.id);
    edits.emplace_back(RenameColumn{{field.name}, aside});
    if (pair == kept.end()) {
      drops.emplace_back(DropColumn{{aside}});
    } else {
      renames.emplace_back(RenameColumn{{aside}, pair->column->name});
    }
  }
  edits.insert(edits.end(), renames.begin(), renames.end());
  Position place{.first = true};
  for (const Column& column : source.columns) {
    if (std::ranges::count(kept, &column, &Kept::column) == 0)
      edits.emplace_back(AddColumn{{}, optional_field(0, column.name, lake_type(column)), place});
    place = {.after = column.name};
  }
  edits.insert(edits.end(), drops.begin(), drops.end());
}

// A field cannot become required, so a new key does not become the identifier.
void release_old_key(const Schema& schema, const std::vector<Kept>& kept, const SourceTable& source,
                     std::vector<SchemaEdit>& edits) {
  std::vector<int> key;
  for (const auto& [field, column] : kept) {
    if (source.is_key(*column)) key.push_back(field->id);
  }
  const std::vector<int>& identifier = schema.identifier_field_ids;
  if (identifier.empty() || (key.size() == source.key.size() && std::ranges::is_permutation(key, identifier))) return;
  edits.emplace_back(SetIdentifierFields{});
  for (const int id : identifier) edits.emplace_back(MakeOptional{{find_field(schema.fields, id)->name}});
}

}  // namespace

TableDefinition definition_of(const SourceTable& source, TableLayout layout) {
  std::vector<Field> fields = transformed(
      source.columns, [](const Column& column) { return optional_field(0, column.name, lake_type(column)); });
  int last_id = 0;
  assign_fresh_ids(fields, last_id);
  layout.key = identifier_names(source);
  return definition_for(std::move(fields), layout);
}

std::vector<SchemaEdit> edits_to_follow(const Table& table, const Shape* before, const SourceTable& source) {
  if (before) require_own_columns(table, *before);
  std::vector<SchemaEdit> edits;
  const std::vector<Kept> kept = keep_columns(table, before, source, edits);
  release_old_key(table.metadata->schema(), kept, source, edits);
  rearrange_columns(table.metadata->schema(), kept, source, edits);
  return edits;
}

}  // namespace bergy::postgres
