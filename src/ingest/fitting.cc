#include "ingest/fitting.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "commit/evolve.h"
#include "format/types.h"

namespace bergy {
namespace {

// What turns `old` into `wanted`, which has the same fields and perhaps more after them.
void add_edits(const Field& old, const Field& wanted, ColumnPath path, std::vector<SchemaEdit>& edits) {
  path.push_back(old.name);
  if (!old.type.is_nested()) {
    if (old.type != wanted.type) edits.emplace_back(WidenColumn{path, wanted.type});
    return;
  }
  for (size_t i = 0; i < wanted.type.fields.size(); ++i) {
    if (i < old.type.fields.size()) {
      add_edits(old.type.fields[i], wanted.type.fields[i], path, edits);
    } else {
      edits.emplace_back(AddColumn{path, wanted.type.fields[i]});
    }
  }
}

[[noreturn]] void refuse_new_column(const Table& table, const InputFiles& input, const std::string& column) {
  const std::string nearest = suggest(column, names_of(table.metadata->schema().fields));
  const bool folder = input.is_from_folders(column);
  const bool none_known = std::ranges::all_of(input.columns(), [](const Field& field) { return field.id == 0; });
  throw Error(InvalidInput,
              fmt::format("the {} a column {} that {} lacks", folder ? "folders give" : "input has", column,
                          to_string(table.name)),
              (nearest.starts_with("did") ? nearest + " Or " : "") + "add it with --evolve-schema" +
                  (folder       ? ", or leave it out with  --ignore-folder " + column
                   : none_known ? ", or give --no-header if the first line is data"
                                : ""));
}

}  // namespace

std::vector<int> key_ids(const Schema& schema, const std::vector<std::string>& key) {
  return transformed(key, [&](const auto& column) { return resolve_path(schema.fields, {&column, 1})[0]->id; });
}

TableDefinition definition_for(std::vector<Field> columns, const TableLayout& layout) {
  TableDefinition definition{std::move(columns)};
  if (layout.partitioning) definition.partitioning = *layout.partitioning;
  for (const std::string& column : layout.key) {
    const Field* field = resolve_path(definition.columns, {&column, 1})[0];
    definition.columns[field - definition.columns.data()].required = true;
    definition.identifier.push_back({column});
  }
  for_each_field(definition.columns, [&](const Field& field) {
    const Kind kind = field.type.kind;
    if (kind == Kind::TimestampNs || kind == Kind::TimestampTzNs || kind == Kind::Unknown || kind == Kind::Variant ||
        kind == Kind::Geometry || kind == Kind::Geography)
      definition.properties["format-version"] = "3";
  });
  return definition;
}

void check_layout(const Table& table, const TableLayout& layout, bool upserts) {
  const TableMetadata& metadata = *table.metadata;
  if (layout.partitioning) {
    const auto same = [](const PartitionField& a, const PartitionField& b) {
      return a.source_id == b.source_id && a.transform == b.transform;
    };
    const Table wanted = commit(detached(table), partition_by(*layout.partitioning));
    if (!std::ranges::equal(wanted.metadata->spec().fields, metadata.spec().fields, same)) {
      throw Error(InvalidInput,
                  to_string(table.name) + " exists, and is partitioned otherwise than --partition-by says",
                  "leave the flag out, or use ALTER TABLE ... ADD PARTITION FIELD");
    }
  }
  const std::vector<int> key = key_ids(metadata.schema(), layout.key);
  const std::vector<int>& own = metadata.schema().identifier_field_ids;
  if (key.empty() || std::ranges::is_permutation(key, own) || (own.empty() && upserts)) return;
  throw Error(InvalidInput, to_string(table.name) + " exists, and its identifier fields are not those of --key",
              own.empty() ? "leave the flag out, or give --mode upsert to match rows by those columns"
                          : "leave the flag out, or set them with ALTER TABLE ... SET IDENTIFIER FIELDS");
}

std::vector<SchemaEdit> edits_to_reach(const std::vector<Field>& existing, const std::vector<Field>& wanted) {
  std::vector<SchemaEdit> edits;
  for (const Field& column : wanted) {
    if (const auto old = std::ranges::find(existing, column.name, &Field::name); old != existing.end()) {
      add_edits(*old, column, {}, edits);
    } else {
      edits.emplace_back(AddColumn{{}, column});
    }
  }
  return edits;
}

std::vector<SchemaEdit> edits_to_fit(const Table& table, const InputFiles& input, bool evolves) {
  const std::vector<Field>& existing = table.metadata->schema().fields;
  if (evolves) return edits_to_reach(existing, input.evolved_columns(table.metadata->format_version));
  for (const Field& column : input.columns()) {
    if (std::ranges::count(existing, column.name, &Field::name) == 0) refuse_new_column(table, input, column.name);
  }
  return edits_to_reach(existing, input.columns());
}

}  // namespace bergy
