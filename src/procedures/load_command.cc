#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "format/types.h"
#include "procedures/commands.h"
#include "sql/ddl.h"
#include "sql/dml.h"

namespace bergy {
namespace {

class Loader {
 public:
  Loader(Workspace& workspace, const LoadRequest& request)
      : workspace_(workspace), request_(request), name_(parse_name(request.table)) {}

  int64_t run() {
    const bool exists = workspace_.type_of(name_).has_value();
    const InputContext context{
        workspace_.runtime,
        [zone = workspace_.time_zone()](int64_t micros) { return zone.to_utc(micros, kMicrosPerSecond); },
        [&](double done) {
          if (workspace_.runtime->progress) workspace_.runtime->progress("loading", done);
        },
        workspace_.storage()};
    input_ = open_input_files(request_.files,
                              exists ? workspace_.load(name_).metadata->schema().fields : std::vector<Field>(),
                              request_.input, context);
    return exists ? load_into(workspace_.load(name_)) : create();
  }

 private:
  PreparedWrite write(const Table& table, const Destination& destination, NewFiles& files) {
    const BatchReader rows = input_->read(table.metadata->schema().fields);
    if (request_.mode == LoadRequest::Append) return append_rows(table, rows, destination, files);
    if (request_.mode == LoadRequest::Upsert) return upsert_rows(table, rows, destination, files);
    return overwrite_rows(table, rows, {Expr::True}, destination, files,
                          overwrite_read_set(workspace_, table, destination.target, {Expr::True}));
  }

  int64_t create() {
    TableDefinition definition{input_->columns()};
    if (request_.partition_by) definition.partitioning = parse_partitioning(*request_.partition_by);
    for (const std::string& column : request_.key) {
      const Field* field = resolve_path(definition.columns, {&column, 1})[0];
      definition.columns[field - definition.columns.data()].required = true;
      definition.identifier.push_back({column});
    }
    if (request_.mode == LoadRequest::Upsert && request_.key.empty()) {
      throw Error(InvalidInput,
                  fmt::format("there is no table {}, so there are no identifier fields to upsert by", request_.table),
                  "name them with --key to create it");
    }
    for_each_field(definition.columns, [&](const Field& field) {
      const Kind kind = field.type.kind;
      if (kind == Kind::TimestampNs || kind == Kind::TimestampTzNs || kind == Kind::Unknown || kind == Kind::Variant)
        definition.properties["format-version"] = "3";
    });

    const DottedName space{{name_.parts.begin(), name_.parts.end() - 1}};
    const NamespaceRef place = workspace_.place_namespace(space);
    const bool new_space = !place.space.empty() && !place.catalog->namespace_properties(place.space);
    if (new_space) run_ddl(workspace_, CreateNamespace{space, true});
    try {
      const Destination destination{{request_.branch.value_or(kMainBranch), true}};
      const int64_t rows =
          create_table(stage_table(workspace_, name_), definition,
                       [&](const Table& table, NewFiles& files) { return write(table, destination, files); });
      workspace_.runtime->note(
          fmt::format("created {} with the columns {}", request_.table, to_string(struct_type(definition.columns))));
      return rows;
    } catch (const Error& error) {
      if (new_space && error.kind != CommitUnknown && place.catalog->list(place.space, EntryType::Table).empty())
        place.catalog->drop_namespace(place.space);
      throw;
    }
  }

  std::vector<SchemaEdit> new_columns(const Table& table) const {
    const auto existing = names_of(table.metadata->schema().fields);
    std::vector<SchemaEdit> edits;
    for (const Field& column : input_->columns()) {
      if (std::ranges::any_of(
              existing, [&](const std::string& name) { return equal_ignoring_case(trim(name), trim(column.name)); }))
        continue;
      if (!request_.evolve_schema) {
        const std::string nearest = suggest(column.name, existing);
        throw Error(InvalidInput,
                    fmt::format("the input has a column {} that {} lacks", column.name, to_string(table.name)),
                    (nearest.starts_with("did") ? nearest + " Or " : "") + "add it with --evolve-schema");
      }
      edits.emplace_back(AddColumn{{}, column});
    }
    return edits;
  }

  void check_definition(const Table& table) const {
    const TableMetadata& metadata = *table.metadata;
    if (request_.partition_by) {
      const auto same = [](const PartitionField& a, const PartitionField& b) {
        return a.source_id == b.source_id && a.transform == b.transform;
      };
      const Table wanted = commit(detached(table), partition_by(parse_partitioning(*request_.partition_by)));
      if (!std::ranges::equal(wanted.metadata->spec().fields, metadata.spec().fields, same)) {
        throw Error(InvalidInput,
                    to_string(table.name) + " exists, and is partitioned otherwise than --partition-by says",
                    "leave the flag out, or use ALTER TABLE ... ADD PARTITION FIELD");
      }
    }
    std::vector<int> key;
    key.reserve(request_.key.size());
    for (const std::string& column : request_.key)
      key.push_back(resolve_path(metadata.schema().fields, {&column, 1})[0]->id);
    if (!key.empty() && !std::ranges::is_permutation(key, metadata.schema().identifier_field_ids)) {
      throw Error(InvalidInput, to_string(table.name) + " exists, and its identifier fields are not those of --key",
                  "set them with ALTER TABLE ... SET IDENTIFIER FIELDS");
    }
  }

  int64_t load_into(const Table& table) {
    check_definition(table);
    return workspace_.write(
        {table, request_.branch ? "branch_" + *request_.branch : ""},
        [&](const Table& current, Destination destination, NewFiles& files) {
          destination.target.create_branch = true;
          const std::vector<SchemaEdit> edits = new_columns(current);
          if (edits.empty()) return write(current, destination, files);
          const Step add_columns = evolve(edits);
          const Table evolved = commit(detached(current), add_columns);
          PreparedWrite prepared = write(evolved, destination, files);
          prepared.step = [add_columns, add_rows = prepared.step, last_id = current.metadata->last_column_id](
                              const Table& state, Attempt& attempt) {
            // The files hold the ids that the new columns were to get.
            if (state.metadata->last_column_id != last_id)
              fail(Conflict, "another commit added columns to {}", to_string(state.name));
            std::vector<Update> updates = add_columns(state, attempt);
            std::ranges::move(add_rows(commit(detached(state), add_columns), attempt), std::back_inserter(updates));
            return updates;
          };
          return prepared;
        });
  }

  Workspace& workspace_;
  const LoadRequest& request_;
  DottedName name_;
  std::unique_ptr<InputFiles> input_;
};

}  // namespace

Result load_files(Workspace& workspace, const LoadRequest& request) {
  const int64_t rows = Loader(workspace, request).run();
  workspace.end_statement();
  const Table table = workspace.load(parse_name(request.table));
  const auto branch = find_ref(*table.metadata, request.branch.value_or(kMainBranch));
  return Result::of({optional_field(0, "table", Kind::String), optional_field(0, "rows", Kind::Long),
                     optional_field(0, "snapshot_id", Kind::Long)},
                    {{to_string(table.name), rows, branch ? Value(table.metadata->head(*branch)->id) : Value()}});
}

}  // namespace bergy
