#include <algorithm>

#include "base/errors.h"
#include "base/url_secrets.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/types.h"
#include "ingest/fitting.h"
#include "ingest/input_files.h"
#include "rows/evolving_writes.h"
#include "rows/live_rows.h"
#include "rows/upsert.h"
#include "session/commands.h"
#include "sql/exec/ddl.h"
#include "sql/exec/dml.h"

namespace bergy {
namespace {

constexpr int kNamespaceTries = 10;

class Loader {
 public:
  Loader(Workspace& workspace, const LoadRequest& request)
      : workspace_(workspace), request_(request), name_(parse_name(request.table)), layout_{request.key} {
    if (request.partition_by) layout_.partitioning = parse_partitioning(*request.partition_by);
  }

  Result run() {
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
    if (exists || !create()) load_into(workspace_.load(name_));
    return result();
  }

 private:
  // From what the commit itself made: the table may have moved on since, and a failure now would pass for the load's.
  Result result() const {
    std::vector<Field> columns = {optional_field(0, "table", Kind::String), optional_field(0, "rows", Kind::Long),
                                  optional_field(0, "snapshot_id", Kind::Long)};
    Row row = {table_name_, rows_, snapshot_id_};
    if (request_.mode == LoadRequest::Overwrite) {
      columns.push_back(optional_field(0, "removed_rows", Kind::Long));
      row.push_back(removed_rows_);
      if (!removed_rows_.is_null()) workspace_.runtime->note(describe(RowsWritten{rows_, 0, removed_rows_.integer()}));
    }
    if (request_.mode == LoadRequest::Upsert && !request_.equality_deletes)
      workspace_.runtime->note(describe(written_));
    return Result::of(std::move(columns), {std::move(row)});
  }

  // The same as write(), and keeps what the result needs.
  PreparedWrite prepare(const Table& table, const Destination& destination, NewFiles& files) {
    table_name_ = to_string(table.name);
    PreparedWrite prepared = write(table, destination, files);
    written_ = prepared.written;
    // An overwrite commits only if the rows are still those that it saw.
    if (request_.mode == LoadRequest::Overwrite) {
      const auto live = live_rows(table, head_of(table, destination.target));
      removed_rows_ = live ? Value(*live) : Value();
    }
    prepared.step = [this, step = std::move(prepared.step)](const Table& state, Attempt& attempt) {
      std::vector<Update> updates = step(state, attempt);
      snapshot_id_ = {};
      for (const Update& update : updates) {
        if (const auto* add = std::get_if<AddSnapshot>(&update)) snapshot_id_ = add->snapshot->id;
      }
      return updates;
    };
    return prepared;
  }

  PreparedWrite write(const Table& table, const Destination& destination, NewFiles& files) {
    if (request_.mode == LoadRequest::Upsert) {
      Schema keyed = table.metadata->schema();
      if (keyed.identifier_field_ids.empty()) keyed.identifier_field_ids = key_ids(keyed, request_.key);
      const BatchReader rows = input_->read_marked(keyed);
      return request_.equality_deletes ? upsert_blindly(table, rows, destination, files)
                                       : upsert_rows(table, keyed.identifier_field_ids, rows, destination, files);
    }
    const BatchReader rows = input_->read(table.metadata->schema().fields);
    if (request_.mode == LoadRequest::Append) return append_rows(table, rows, destination, files);
    return overwrite_rows(table, rows, {Expr::True}, destination, files,
                          overwrite_read_set(workspace_, table, destination.target, {Expr::True}));
  }

  TableDefinition definition() const {
    if (request_.mode == LoadRequest::Upsert && request_.key.empty()) {
      throw Error(InvalidInput,
                  fmt::format("there is no table {}, so there are no identifier fields to upsert by", request_.table),
                  "name them with --key to create it");
    }
    return definition_for(input_->columns(), layout_);
  }

  // False if a rival has made the table first.
  bool create() {
    const TableDefinition wanted = definition();
    const DottedName space{{name_.parts.begin(), name_.parts.end() - 1}};
    for (int tries = 1;; ++tries) {
      const NamespaceRef place = workspace_.place_namespace(space);
      const auto lacks_space = [&] {
        return !place.space.empty() && !place.catalog->namespace_properties(place.space);
      };
      const bool new_space = lacks_space();
      if (new_space) run_ddl(workspace_, CreateNamespace{space, true});
      try {
        const Table staged = stage_table(workspace_, name_);
        Destination destination = workspace_.destination({staged});
        destination.target = {request_.branch.value_or(destination.target.branch), true, destination.target.stage};
        rows_ = define_and_commit(staged, wanted, [&](const Table& table, NewFiles& files) {
                  return prepare(table, destination, files);
                }).rows;
        workspace_.runtime->note(
            fmt::format("created {} with the columns {}", request_.table, to_string(struct_type(wanted.columns))));
        return true;
      } catch (const Error& error) {
        if ((error.kind == AlreadyExists || error.kind == Conflict) && workspace_.type_of(name_)) return false;
        // A rival that made the namespace takes it back if its own load fails.
        if (error.kind == NotFound && tries < kNamespaceTries && lacks_space()) continue;
        if (new_space && error.kind != CommitUnknown) take_back(place);
        throw;
      }
    }
  }

  static void take_back(const NamespaceRef& place) try {
    if (place.catalog->list(place.space, EntryType::Table).empty()) place.catalog->drop_namespace(place.space);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a rival uses it, and the load's own error matters more
  }

  void load_into(const Table& table) {
    check_layout(table, layout_, request_.mode == LoadRequest::Upsert);
    std::vector<SchemaEdit> edits;
    // A branch that is yet to be made starts from main, so that is what the write reads.
    const bool is_new = request_.branch && !find_ref(*table.metadata, *request_.branch);
    rows_ = workspace_.write({table, request_.branch && !is_new ? "branch_" + *request_.branch : ""},
                             [&](const Table& current, Destination destination, NewFiles& files) {
                               if (is_new) destination.target.branch = *request_.branch;
                               destination.target.create_branch = true;
                               input_->match(current.metadata->schema().fields);
                               edits = edits_to_fit(current, *input_, request_.input.evolve_schema);
                               return after_edits(current, edits, [&](const Table& evolved) {
                                 return prepare(evolved, destination, files);
                               });
                             });
    for (const SchemaEdit& edit : edits) workspace_.runtime->note(describe(edit));
  }

  Workspace& workspace_;
  const LoadRequest& request_;
  DottedName name_;
  TableLayout layout_;
  std::unique_ptr<InputFiles> input_;
  std::string table_name_;
  int64_t rows_ = 0;
  RowsWritten written_;
  Value snapshot_id_, removed_rows_;
};

}  // namespace

Result run_load(Workspace& workspace, const LoadRequest& request) try {
  workspace.refuse_in_transaction("loading files");
  if (shown_path(request.table) != request.table) {
    throw Error(InvalidInput, shown_path(request.table) + " is no name of a table",
                "name the table first:  bergy load TABLE FILE");
  }
  if (request.equality_deletes && request.mode != LoadRequest::Upsert)
    throw Error(InvalidInput, "--equality-deletes is only for upserts", "give --mode upsert, or leave the flag out");
  return Loader(workspace, request).run();
} catch (Error& error) {
  error.message = without_url_secrets(error.message);
  error.hint = without_url_secrets(error.hint);
  throw;
}

}  // namespace bergy
