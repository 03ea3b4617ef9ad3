#include "sql/exec/evolution.h"

#include <array>
#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/types.h"

namespace bergy {
namespace {

constexpr std::array kHiddenColumns = {
    "_file", "_pos", "_spec_id", "_partition", "_deleted", "_row_id", "_last_updated_sequence_number"};

const Field* field_named(const std::vector<Field>& fields, const std::string& name) {
  const auto place = match_name(name, names_of(fields));
  return place ? &fields[*place] : nullptr;
}

// Collects the edits that let the table hold parts of the source.
class Evolution {
 public:
  explicit Evolution(int format_version) : format_version_(format_version) {}

  std::vector<SchemaEdit> edits;

  // `given` goes among `fields`, which are those of `parent`. `part` is a path within it, if only that is assigned.
  void take(const std::vector<Field>& fields, const ColumnPath& parent, const Field& given,
            std::span<const std::string> part = {}) {
    if (const Field* old = field_named(fields, given.name)) return fit(*old, parent, given.type, part);
    if (parent.empty() && std::ranges::count(kHiddenColumns, lower(given.name)) > 0) {
      throw Error(InvalidInput,
                  fmt::format("cannot add a column {}: every table has a hidden one of that name", given.name),
                  "rename it in the source, or leave it out");
    }
    if (part.empty() && is_new(parent, given.name)) edits.emplace_back(AddColumn{parent, given});
  }

 private:
  void fit(const Field& old, ColumnPath path, const Type& given, std::span<const std::string> part) {
    path.push_back(old.name);
    if (!part.empty()) {
      const Field* inner = given.kind == Kind::Struct ? field_named(given.fields, part[0]) : nullptr;
      if (inner && old.type.kind == Kind::Struct) take(old.type.fields, path, *inner, part.subspan(1));
    } else if (!old.type.is_nested() || old.type.kind != given.kind) {
      widen(old.type, path, given);
    } else if (given.kind != Kind::Struct) {
      fit(old.type.fields.back(), path, given.fields.back().type, {});
    } else {
      for (const Field& field : old.type.fields) {
        if (field_named(given.fields, field.name)) continue;
        throw Error(
            InvalidInput,
            fmt::format("the source's {} lacks the field {}, whose values would be lost", join(path, "."), field.name),
            "set the fields that it has one by one");
      }
      for (const Field& field : given.fields) take(old.type.fields, path, field);
    }
  }

  void widen(const Type& old, const ColumnPath& path, const Type& given) {
    if (old.kind == Kind::Decimal && given.kind == Kind::Decimal && given.scale > old.scale) {
      throw Error(InvalidInput,
                  fmt::format("cannot widen {} from {} to {}: a decimal's scale is fixed", join(path, "."),
                              to_string(old), to_string(given)),
                  "cast it in the source");
    }
    // Not every engine reads a date as a timestamp, so that takes an ALTER.
    if (old != given && old.kind != Kind::Date && can_promote(old, given, format_version_) && is_new(path, ""))
      edits.emplace_back(WidenColumn{path, given});
  }

  // Several clauses may assign one column.
  bool is_new(const ColumnPath& path, const std::string& name) { return seen_.emplace(path, lower(name)).second; }

  int format_version_;
  std::set<std::pair<ColumnPath, std::string>> seen_;
};

// The parts of a value that is only a name, such as `s.address.city`. Else none.
ColumnPath name_in(Tokens value) {
  ColumnPath parts;
  for (size_t i = 0; i < value.size(); ++i) {
    if (i % 2 == 0 ? !value[i].is_name() : !value[i].is(".")) return {};
    if (i % 2 == 0) parts.push_back(value[i].text);
  }
  return parts;
}

ColumnPath without_alias(ColumnPath parts, const std::string& alias) {
  if (parts.size() > 1 && equal_ignoring_case(parts[0], alias)) parts.erase(parts.begin());
  return parts;
}

}  // namespace

std::vector<SchemaEdit> edits_of_merge(const Merge& statement, const TableMetadata& metadata,
                                       const std::vector<Field>& source) {
  Evolution evolution(metadata.format_version);
  const std::vector<Field>& columns = metadata.schema().fields;
  const std::string alias = statement.target.alias.value_or(statement.target.name.parts.back());
  for (const MergeClause& clause : statement.clauses) {
    for (const Field& given : clause.all_by_name ? std::span(source) : std::span<const Field>())
      evolution.take(columns, {}, given);
    for (const auto& [column, value] : clause.assignments) {
      const ColumnPath to = without_alias(column.parts, alias),
                       from = without_alias(name_in(value), statement.source_alias);
      const Field* given =
          !to.empty() && std::ranges::equal(to, from, equal_ignoring_case) ? field_named(source, to[0]) : nullptr;
      if (given) evolution.take(columns, {}, *given, std::span(to).subspan(1));
    }
  }
  return std::move(evolution.edits);
}

}  // namespace bergy
