#include "lake/erase/condition.h"

#include <algorithm>
#include <ranges>

#include <set>
#include "base/errors.h"
#include "bergy/util/text.h"
#include "files/stored_file.h"
#include "format/partition.h"
#include "format/types.h"

namespace bergy {
namespace {

bool has_name(std::span<const Field> fields, const std::string& name) {
  return std::ranges::any_of(fields, [&](const Field& field) { return equal_ignoring_case(field.name, name); });
}

// An older file may lack any column.
Field made_optional(Field field) {
  field.required = false;
  for (Field& child : field.type.fields) {
    const bool is_key = field.type.kind == Kind::Map && &child == field.type.fields.data();
    child = made_optional(child);
    child.required = is_key;
  }
  return field;
}

class ColumnFinder {
 public:
  explicit ColumnFinder(const Condition& condition) : words_(condition.words) {}

  bool is_named(const Field& field) const {
    return std::ranges::any_of(words_, [&](const std::string& word) { return equal_ignoring_case(word, field.name); });
  }

  std::vector<Field> columns_of(const TableMetadata& metadata) const {
    std::vector<Field> columns;
    for (const Field& field : metadata.schema().fields) columns.push_back(made_optional(field));
    for (const Schema& schema : std::views::reverse(metadata.schemas)) add_earlier(columns, schema.fields);
    return columns;
  }

  // Puts the named fields of an earlier schema that are not in `today` in the place of their namesakes.
  void stand_in(std::vector<Field>& fields, std::span<const Field> earlier, const Reading& today,
                std::map<int, int>& stand_ins) const {
    for (const Field& old : earlier) {
      const bool is_displaced = is_named(old) && !find_field(today.columns, old.id);
      for (Field& field : fields) {
        if (is_displaced && equal_ignoring_case(field.name, old.name)) {
          stand_ins[old.id] = field.id;
          field = made_optional(old);
        } else if (field.id == old.id && field.type.kind == old.type.kind) {
          stand_in(field.type.fields, old.type.fields, today, stand_ins);
        }
      }
    }
  }

 private:
  // A renamed column comes once more under its earlier name, in today's type.
  void add_earlier(std::vector<Field>& fields, std::span<const Field> earlier) const {
    for (const Field& old : earlier) {
      const auto same = std::ranges::find(fields, old.id, &Field::id);
      const bool is_kept = same != fields.end();
      if (is_kept && same->type.kind == old.type.kind) add_earlier(same->type.fields, old.type.fields);
      if (!is_named(old) || has_name(fields, old.name)) continue;
      Field column = is_kept ? *same : made_optional(old);
      column.name = old.name;
      fields.push_back(std::move(column));
    }
  }

  const std::vector<std::string>& words_;
};

bool have_shared_a_name(const TableMetadata& a, const TableMetadata& b, int id) {
  return std::ranges::any_of(a.schemas, [&](const Schema& ours) {
    return std::ranges::any_of(b.schemas, [&](const Schema& theirs) {
      const Field *one = find_field(ours.fields, id), *other = find_field(theirs.fields, id);
      return one && other && one->name == other->name;
    });
  });
}

// Nullopt if no schema has it.
std::optional<Field> as_table_field(const Field& stored, const TableMetadata& metadata) {
  if (const Field* lineage = find_field(lineage_fields(), stored.id)) return *lineage;
  std::optional<Field> field;
  for (const Schema& schema : metadata.schemas) {
    const Field* then = find_field(schema.fields, stored.id);
    if (then && then->type.kind != Kind::Unknown && (!field || then->type == stored.type))
      field = {stored.id, stored.name, then->type, stored.required, {}, then->initial_default};
  }
  if (!field || !field->type.is_nested() || field->type.kind != stored.type.kind) return field;
  std::vector<Field> children;
  for (const Field& child : stored.type.fields) {
    if (auto known = as_table_field(child, metadata)) children.push_back(*std::move(known));
  }
  const bool is_struct = field->type.kind == Kind::Struct;
  for (size_t i = 0; !is_struct && i < std::min(children.size(), field->type.fields.size()); ++i)
    children[i].name = field->type.fields[i].name;
  if (is_struct ? !children.empty() : children.size() == field->type.fields.size())
    field->type.fields = std::move(children);
  return field;
}

}  // namespace

std::vector<Reading> readings_of(const Condition& condition, const TableMetadata& metadata,
                                 const TableMetadata& relative) {
  const ColumnFinder finder(condition);
  Reading today{finder.columns_of(metadata)};
  for (const Field& wanted : finder.columns_of(relative)) {
    if (!finder.is_named(wanted)) continue;
    // The copy may have renamed the column, and given its name to another.
    const bool is_same = have_shared_a_name(metadata, relative, wanted.id);
    if (has_name(today.columns, wanted.name) && !(is_same && find_field(metadata.schema().fields, wanted.id))) continue;
    if (!is_same) return {};
    const auto known = std::ranges::find(today.columns, wanted.id, &Field::id);
    Field column = known != today.columns.end() ? *known : made_optional(*find_column(metadata, wanted.id));
    if (known != today.columns.end() && column.name == wanted.name) continue;
    column.name = wanted.name;
    std::erase_if(today.columns, [&](const Field& other) { return other.name == wanted.name; });
    today.columns.push_back(std::move(column));
  }
  std::vector<Reading> readings = {today};
  for (const Schema& schema : std::views::reverse(metadata.schemas)) {
    Reading earlier = today;
    finder.stand_in(earlier.columns, schema.fields, today, earlier.stand_ins);
    if (std::ranges::count(readings, earlier.stand_ins, &Reading::stand_ins) == 0)
      readings.push_back(std::move(earlier));
  }
  for (Reading& reading : readings) {
    for (const Field& column : reading.columns) {
      if (finder.is_named(column)) reading.named.push_back(column.id);
    }
    reading.filter = condition.filter(reading.columns);
  }
  return readings;
}

bool suits_file(const Reading& reading, std::span<const Reading> all, std::span<const Field> stored) {
  const auto fit = [&](const Reading& one) {
    int count = 0;
    for (const auto& [dropped, successor] : one.stand_ins) {
      if (find_field(stored, successor)) return -1;
      count += find_field(stored, dropped) ? 1 : 0;
    }
    return count;
  };
  const int best = std::ranges::max(all | std::views::transform(fit));
  return best == 0 ? reading.stand_ins.empty() : fit(reading) == best;
}

FileColumns columns_of_file(const Table& table, const std::string& path, FileFormat format) {
  std::shared_ptr<InputFile> input = table.storage->open(path);
  std::vector<Field> stored =
      parsing("the file", path, [&] { return open_stored(std::move(input), format, false)->fields; });
  FileColumns columns{.has_ids =
                          std::ranges::any_of(stored, [](const Field& field) { return field.id != kNoFieldId; })};
  if (const auto mapping = name_mapping_of(table.metadata->properties)) apply_name_mapping(*mapping, stored);
  for (const Field& field : stored) {
    if (auto known = as_table_field(field, *table.metadata)) columns.fields.push_back(*std::move(known));
  }
  return columns;
}

}  // namespace bergy
