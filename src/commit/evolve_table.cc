// Table definitions, partitioning, sort orders and properties.
#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "commit/evolve.h"
#include "commit/refs.h"
#include "format/clones.h"
#include "format/properties.h"
#include "format/types.h"
#include "storage/paths.h"

namespace bergy {
namespace {

const char* const kFormatVersion = "format-version";

// Java's names. It adds the parameter only to fields that come after the table was created.
std::string default_name(const std::string& column, const Transform& transform, bool with_parameter) {
  if (transform.kind == Transform::Identity) return column;
  if (transform.kind == Transform::Void) return column + "_null";
  if (transform.parameter == 0) return column + "_" + to_string(transform);
  return column + (transform.kind == Transform::Bucket ? "_bucket" : "_trunc") +
         (with_parameter ? fmt::format("_{}", transform.parameter) : "");
}

class SpecEditor {
 public:
  SpecEditor(const TableMetadata& metadata, const Schema& schema, int format_version)
      : metadata_(metadata), schema_(schema), format_version_(format_version), last_id_(metadata.last_partition_id) {
    if (!metadata.specs.empty()) fields_ = metadata.spec().fields;
  }

  void drop(const PartitionTerm& term) {
    auto found = fields_.end();
    if (const auto index = match_name(join(term.column, "."), names_of(fields_));
        index && term.transform.kind == Transform::Identity) {
      found = fields_.begin() + static_cast<ptrdiff_t>(*index);
    } else {
      found = find(fields_, resolve_path(schema_.fields, term.column).back()->id, term.transform);
    }
    if (found == fields_.end()) {
      throw Error(
          NotFound,
          fmt::format("the table is not partitioned by {} of {}", to_string(term.transform), join(term.column, ".")),
          suggest(term.column[0], names_of(fields_)));
    }
    drop(found);
  }

  void drop_all() {
    for (auto i = std::ssize(fields_); i-- > 0;) drop(fields_.begin() + i);
  }

  void add(const PartitionTerm& term, bool at_creation) {
    const FieldPath path = resolve_path(schema_.fields, term.column);
    PartitionField field{path.back()->id, 0,
                         term.name.value_or(default_name(dotted_name(path), term.transform, !at_creation)),
                         term.transform};
    if (find(fields_, field.source_id, field.transform) != fields_.end()) {
      fail(AlreadyExists, "the table is partitioned by {} of {} already", to_string(term.transform), dotted_name(path));
    }
    // In version 1, a field that this edit has dropped takes its old place again, so that the spec stays the same.
    for (size_t i = 0; format_version_ == 1 && !metadata_.specs.empty() && i < metadata_.spec().fields.size(); ++i) {
      const PartitionField& old = metadata_.spec().fields[i];
      if (std::tie(old.source_id, old.transform, old.name) != std::tie(field.source_id, field.transform, field.name))
        continue;
      fields_[i] = old;
      return;
    }
    const auto by_time = [](const PartitionField& f) {
      return f.transform.kind >= Transform::Year && f.transform.kind <= Transform::Hour;
    };
    for (PartitionField& other : fields_) {
      if (at_creation && other.source_id == field.source_id && by_time(other) && by_time(field)) {
        fail(InvalidInput, "partitioning by both {} and {} is redundant; keep the finer one", other.name, field.name);
      }
      if (other.name == field.name && other.transform.kind == Transform::Void)
        other.name += fmt::format("_{}", other.field_id);
    }
    field.field_id = earlier_id(field).value_or(last_id_ + 1);
    last_id_ = std::max(last_id_, field.field_id);
    fields_.push_back(std::move(field));
  }

  std::vector<Update> updates() const { return {AddSpec{{.fields = fields_}}, SetDefaultSpec{}}; }

 private:
  using Fields = std::vector<PartitionField>;

  static Fields::iterator find(Fields& fields, int source_id, const Transform& transform) {
    return std::ranges::find_if(
        fields, [&](const PartitionField& f) { return f.source_id == source_id && f.transform == transform; });
  }

  // Version 1 numbers partition fields by their place, so a dropped one leaves a void in it.
  void drop(Fields::iterator field) {
    if (format_version_ > 1) {
      fields_.erase(field);
    } else {
      field->transform = {Transform::Void};
    }
  }

  std::optional<int> earlier_id(const PartitionField& field) const {
    if (format_version_ == 1) return std::nullopt;
    for (const PartitionSpec& spec : metadata_.specs) {
      for (const PartitionField& old : spec.fields) {
        const bool in_use = std::ranges::count(fields_, old.field_id, &PartitionField::field_id) > 0;
        if (old.source_id == field.source_id && old.transform == field.transform && old.name == field.name && !in_use)
          return old.field_id;
      }
    }
    return std::nullopt;
  }

  const TableMetadata& metadata_;
  const Schema& schema_;
  int format_version_;
  int last_id_;
  Fields fields_;
};

// A column that keeps its name and a compatible type keeps its id, so that the old snapshots' files still supply it.
void assign_ids(std::span<Field> fields, std::span<const Field> old_fields, int& last_id) {
  std::vector<std::span<const Field>> old_children(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const Type& type = fields[i].type;
    const auto old = std::ranges::find(old_fields, fields[i].name, &Field::name);
    const bool same =
        old != old_fields.end() &&
        (type.is_nested() ? old->type.kind == type.kind : old->type == type || can_promote(old->type, type, 2));
    fields[i].id = same ? old->id : ++last_id;
    if (same) old_children[i] = old->type.fields;
  }
  for (size_t i = 0; i < fields.size(); ++i) assign_ids(fields[i].type.fields, old_children[i], last_id);
}

void refuse_names_alike(std::span<const Field> fields) {
  std::set<std::string> seen;
  for (const Field& field : fields) {
    if (!seen.insert(lower(field.name)).second) fail(InvalidInput, "there are two columns named {}", field.name);
    refuse_names_alike(field.type.fields);
  }
}

std::optional<int> take_format_version(Properties& properties) {
  const auto version = integer_property(properties, kFormatVersion, 1);
  properties.erase(kFormatVersion);
  return version ? std::optional(static_cast<int>(std::min<int64_t>(*version, INT32_MAX))) : std::nullopt;
}

auto layout_of(const TableMetadata& m) {
  return std::tuple(m.uuid, m.format_version, m.last_column_id, m.schemas.size(), m.specs.size(), m.default_spec_id,
                    m.sort_orders.size());
}

}  // namespace

Step repartition(std::vector<PartitionTerm> drop, std::vector<PartitionTerm> add) {
  return [drop = std::move(drop), add = std::move(add)](const Table& table, Attempt&) {
    SpecEditor editor(*table.metadata, table.metadata->schema(), table.metadata->format_version);
    for (const PartitionTerm& term : drop) editor.drop(term);
    for (const PartitionTerm& term : add) editor.add(term, false);
    return editor.updates();
  };
}

Step partition_by(std::vector<PartitionTerm> terms) {
  return [terms = std::move(terms)](const Table& table, Attempt&) {
    SpecEditor editor(*table.metadata, table.metadata->schema(), table.metadata->format_version);
    editor.drop_all();
    for (const PartitionTerm& term : terms) editor.add(term, true);
    return editor.updates();
  };
}

SortOrder bind_sort_order(const Schema& schema, const std::vector<SortTerm>& terms) {
  SortOrder order;
  for (const SortTerm& term : terms) {
    order.fields.push_back(
        {resolve_path(schema.fields, term.column).back()->id, term.transform, term.descending, term.nulls_first});
  }
  return order;
}

Step reorder(std::vector<SortTerm> terms) {
  return [terms = std::move(terms)](const Table& table, Attempt&) -> std::vector<Update> {
    return {AddSortOrder{bind_sort_order(table.metadata->schema(), terms)}, SetDefaultSortOrder{}};
  };
}

Step set_properties(Properties properties, std::vector<std::string> removals) {
  std::vector<Update> updates;
  if (const auto version = take_format_version(properties)) updates.emplace_back(UpgradeFormatVersion{*version});
  validate_properties(properties);
  for (const std::string& key : removals) {
    if (!key.starts_with(kPinPrefix) && !key.starts_with(kProvenancePrefix)) continue;
    throw Error(Denied, fmt::format("the property {} ties a table to its copy", key),
                "to make a clone independent, use detach_clone");
  }
  if (!properties.empty()) updates.emplace_back(SetProperties{std::move(properties)});
  if (!removals.empty()) updates.emplace_back(RemoveProperties{std::move(removals)});
  return [updates = std::move(updates)](const Table& table, Attempt&) {
    std::vector<Update> all = updates;
    if (table.metadata->uuid.empty())
      all.emplace_back(AssignUuid{table.runtime->random->uuid()});  // optional only in version 1
    return all;
  };
}

std::vector<Step> steps_of(const std::vector<TableEdit>& edits) {
  std::vector<Step> steps;
  std::vector<SchemaEdit> columns;
  const auto add = [&](Step step) {
    if (!columns.empty()) steps.push_back(evolve(std::exchange(columns, {})));
    if (step) steps.push_back(std::move(step));
  };
  for (const TableEdit& edit : edits) {
    std::visit(Overloaded{[&](const SchemaEdit& e) { columns.push_back(e); },
                          [&](const Repartition& e) { add(repartition(e.drop, e.add)); },
                          [&](const PartitionBy& e) { add(partition_by(e.terms)); },
                          [&](const SortBy& e) { add(reorder(e.terms)); },
                          [&](const EditProperties& e) { add(set_properties(e.set, e.remove)); },
                          [&](const RefEdit& e) { add(edit_ref(e)); },
                          [&](const DropRef& e) { add(drop_ref(e.name, e.type, e.if_exists)); }},
               edit);
  }
  add({});
  return steps;
}

Step define_table(const Table& table, const TableDefinition& definition) {
  const TableMetadata& base = *table.metadata;
  const bool creating = base.schemas.empty();
  Properties properties = definition.properties;
  const int version = take_format_version(properties).value_or(creating ? 2 : base.format_version);
  if (creating) properties.emplace("write.parquet.compression-codec", "zstd");  // older engines default to gzip
  validate_properties(properties);

  Schema schema{.fields = definition.columns};
  int last_id = base.last_column_id;
  refuse_names_alike(schema.fields);
  assign_ids(schema.fields, creating ? std::span<const Field>() : base.schema().fields, last_id);
  for (const ColumnPath& column : definition.identifier)
    schema.identifier_field_ids.push_back(resolve_path(schema.fields, column).back()->id);
  SpecEditor spec(base, schema, version);
  spec.drop_all();
  for (const PartitionTerm& term : definition.partitioning) spec.add(term, true);

  std::vector<Update> updates = {UpgradeFormatVersion{version}, AddSchema{schema}, SetCurrentSchema{}};
  if (base.uuid.empty()) updates.emplace_back(AssignUuid{table.runtime->random->uuid()});
  std::ranges::move(spec.updates(), std::back_inserter(updates));
  updates.insert(updates.end(),
                 {AddSortOrder{bind_sort_order(schema, definition.order)}, SetDefaultSortOrder{},
                  SetProperties{std::move(properties)},
                  SetLocation{definition.location ? absolute_location(*definition.location) : base.location}});
  if (!creating) updates.emplace_back(RemoveRef{kMainBranch});

  return [updates = std::move(updates), planned_for = layout_of(base), creating](const Table& state, Attempt&) {
    if (layout_of(*state.metadata) == planned_for) return updates;
    if (creating) fail(AlreadyExists, "{} already exists", to_string(state.name));
    throw Error(Conflict,
                fmt::format("the definition of {} changed while it was being replaced", to_string(state.name)),
                "nothing was changed; run it again");
  };
}

}  // namespace bergy
