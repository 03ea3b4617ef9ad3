// Typed scans and writes. Each runs its statement in a workspace of the one table, so that it has the same casts, the
// same conflict check and the same retries as SQL.
#include "bergy/write.h"

#include <arrow/c/abi.h>

#include "api/predicates.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "session/api_calls.h"
#include "sql/exec/ddl.h"
#include "sql/workspace/sql_calls.h"

namespace bergy {
namespace {

// `pattern` for each name, with the name in place of {0}.
std::string each(const std::vector<std::string>& names, std::string_view pattern, std::string_view separator = ", ") {
  const auto filled = [&](const std::string& name) { return fmt::format(fmt::runtime(pattern), quote_name(name)); };
  return join(transformed(names, filled), separator);
}

// A name of one part cannot be mistaken for a metadata table's.
DottedName local_name(Workspace& workspace, const Name& name) {
  workspace.current.space = name.space;
  return {{name.name}};
}

DottedName whole_name(const Name& name) {
  DottedName whole{name.space};
  whole.parts.push_back(name.name);
  return whole;
}

class TableStatement {
 public:
  TableStatement(Workspace& workspace, const Name& name)
      : workspace_(workspace),
        table_(workspace.load(local_name(workspace, name))),
        name_(quote_name(table_.name.name)) {}
  TableStatement(const TableStatement&) = delete;
  TableStatement& operator=(const TableStatement&) = delete;
  ~TableStatement() {
    if (given_.release) given_.release(&given_);
  }

  RowStream scan(const ScanOptions& options) {
    const bool travels = options.version.index() > 0;
    const Schema& schema =
        *(travels ? resolve_version(table_, options.version) : workspace_.default_state(table_)).schema;
    for (const std::string& column : options.columns) resolve_path(schema.fields, {&column, 1});
    const std::string version = std::visit(
        Overloaded{[](std::monostate) { return std::string(); },
                   [](SnapshotId id) { return fmt::format("VERSION AS OF {}", id); },
                   [](const std::string& ref) { return "VERSION AS OF " + quote_text(ref); },
                   [&](AsOf at) { return fmt::format("VERSION AS OF {}", snapshot_as_of(table_, at.time).id); }},
        options.version);
    return run(fmt::format("SELECT {} FROM {} {} WHERE {}",
                           options.columns.empty() ? "*" : each(options.columns, "{0}"), name_, version,
                           condition_of(options.where, schema, parameters_)))
        ->read();
  }

  int64_t insert(std::string_view how, RowStream& rows) {
    return write(fmt::format("INSERT {} {} BY NAME FROM {}", how, name_, give(rows)));
  }

  int64_t delete_where(const Predicate& where) {
    return write(
        fmt::format("DELETE FROM {} WHERE {}", name_, condition_of(where, table_.metadata->schema(), parameters_)));
  }

  int64_t upsert(RowStream& rows, std::vector<std::string> key) {
    const Schema& schema = table_.metadata->schema();
    for (const int id : key.empty() ? schema.identifier_field_ids : std::vector<int>())
      key.push_back(dotted_name(path_to(schema.fields, id)));
    if (key.empty())
      throw Error(InvalidInput, to_string(table_.name) + " has no identifier fields to match rows by", "name the key");
    for (const std::string& column : key) {
      if (!match_name(column, names_of(rows.columns()))) fail(InvalidInput, "the rows lack the key column {}", column);
    }
    // Keys are compared as they will be stored.
    const auto stored = transformed(key, [&](const std::string& column) {
      return fmt::format("bergy_assign({0}, (SELECT {0} FROM {1})) AS {0}", quote_name(column), name_);
    });
    const std::vector<std::string> columns = names_of(rows.columns());
    const std::string unique = fmt::format(
        "FROM (SELECT * REPLACE ({0}) FROM {1}) QUALIFY CASE WHEN count(*) OVER (PARTITION BY {2}) = 1 THEN true "
        "ELSE error('the rows to upsert have the key ' || row({2})::VARCHAR || ' more than once') END",
        join(stored, ", "), give(rows), each(key, "{0}"));
    return write(
        fmt::format("MERGE INTO {} AS bergy_old USING ({}) AS bergy_new ON {} WHEN MATCHED THEN UPDATE SET {} "
                    "WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})",
                    name_, unique, each(key, "bergy_old.{0} IS NOT DISTINCT FROM bergy_new.{0}", " AND "),
                    each(columns, "{0} = bergy_new.{0}"), each(columns, "{0}"), each(columns, "bergy_new.{0}")));
  }

 private:
  std::string give(RowStream& rows) {
    if (rows.source()->used)
      throw Error(InvalidInput, "the rows were read or written before, so some would be missing",
                  "make a new RowStream");
    rows.export_to(&given_);
    parameters_["rows"] = {.rows = &given_, .in_memory = rows.source()->in_memory};
    return "$rows";
  }

  std::shared_ptr<Cursor> run(const std::string& sql) try {
    return api_calls().cursor_of_script(workspace_, sql, parameters_);
  } catch (const Error& error) {
    // The place in a statement that the caller never saw would not help.
    throw Error(error.kind, error.message.substr(0, error.message.find("\n  at line ")), error.hint);
  }

  int64_t write(const std::string& sql) { return run(sql)->changed_rows.value_or(0); }

  Workspace& workspace_;
  Table table_;
  std::string name_;
  Parameters parameters_;
  ArrowArrayStream given_{};
};

std::unique_ptr<Workspace> workspace_for(const Table& table, const WriteOptions& options) {
  auto workspace = std::make_unique<Workspace>(table);
  if (options.branch.empty()) fail(InvalidInput, "the name of the branch is empty");
  if (options.branch != kMainBranch) workspace->settings[kWapBranch] = ref_spelling(*table.metadata, options.branch);
  return workspace;
}

template <class Work>
auto in_workspace(Workspace& workspace, const Name& table, const Work& work) {
  return at_edge([&] {
    TableStatement statement(workspace, table);
    return work(statement);
  });
}

Workspace& still_open(const std::unique_ptr<Workspace>& workspace) {
  if (!workspace) throw Error(InvalidInput, "the transaction has ended", "begin another");
  return *workspace;
}

template <class Ddl>
void run_typed(Workspace& workspace, const Ddl& statement) {
  const StatementScope scope(workspace);
  at_edge([&] {
    if constexpr (std::is_same_v<Ddl, CreateTable>) {
      sql_calls().run(workspace, statement);
    } else {
      run_ddl(workspace, statement);
    }
  });
}

void alter_in(Workspace& workspace, const Name& table, const std::vector<TableEdit>& edits) {
  if (std::ranges::any_of(edits, edits_ref)) workspace.refuse_in_transaction("changing a branch or tag");
  run_typed(workspace, AlterTable{local_name(workspace, table), edits});
}

Table write_alone(const Table& table, const WriteOptions& options,
                  const std::function<int64_t(TableStatement&)>& work) {
  const Table now = up_to_date(table);
  const auto workspace = workspace_for(now, options);
  in_workspace(*workspace, now.name, work);
  return workspace->committed.value_or(now);
}

}  // namespace

RowStream scan(const Table& table, const ScanOptions& options) {
  return in_workspace(*workspace_for(table, {}), table.name, [&](TableStatement& s) { return s.scan(options); });
}

std::vector<PlannedFile> plan_files(const Table& table, const ScanOptions& options) {
  const TableState state = resolve_version(table, options.version);
  std::vector<PlannedFile> files;
  for (const FileTask& task : plan_scan(table, {state.snapshot, expr_of(options.where, *state.schema)}).tasks) {
    PlannedFile& file = files.emplace_back(task.file.path, task.file.record_count, task.file.size);
    for (const DeleteFile& deletes : task.deletes) file.delete_files.push_back(deletes->file.path);
  }
  return files;
}

Table append(const Table& table, RowStream rows, const WriteOptions& options) {
  return write_alone(table, options, [&](TableStatement& s) { return s.insert("INTO", rows); });
}

Table overwrite(const Table& table, RowStream rows, const WriteOptions& options) {
  return write_alone(table, options, [&](TableStatement& s) { return s.insert("OVERWRITE", rows); });
}

Table delete_where(const Table& table, const Predicate& where, const WriteOptions& options) {
  return write_alone(table, options, [&](TableStatement& s) { return s.delete_where(where); });
}

Table upsert(const Table& table, RowStream rows, const std::vector<std::string>& key, const WriteOptions& options) {
  return write_alone(table, options, [&](TableStatement& s) { return s.upsert(rows, key); });
}

Transaction::Transaction(const Table& table, const WriteOptions& options)
    : table_(up_to_date(table)), workspace_(workspace_for(table_, options)) {
  workspace_->begin(&table_);
}
Transaction::Transaction(Transaction&&) noexcept = default;
Transaction& Transaction::operator=(Transaction&&) noexcept = default;
Transaction::~Transaction() = default;

Workspace& Transaction::open() const { return still_open(workspace_); }

RowStream Transaction::scan(const ScanOptions& options) {
  return in_workspace(open(), table_.name, [&](TableStatement& s) { return s.scan(options); });
}

int64_t Transaction::append(RowStream rows) {
  return in_workspace(open(), table_.name, [&](TableStatement& s) { return s.insert("INTO", rows); });
}

int64_t Transaction::overwrite(RowStream rows) {
  return in_workspace(open(), table_.name, [&](TableStatement& s) { return s.insert("OVERWRITE", rows); });
}

int64_t Transaction::delete_where(const Predicate& where) {
  return in_workspace(open(), table_.name, [&](TableStatement& s) { return s.delete_where(where); });
}

int64_t Transaction::upsert(RowStream rows, const std::vector<std::string>& key) {
  return in_workspace(open(), table_.name, [&](TableStatement& s) { return s.upsert(rows, key); });
}

void Transaction::alter(const std::vector<TableEdit>& edits) { alter_in(open(), table_.name, edits); }

Table Transaction::commit() {
  open();
  const auto ending = std::move(workspace_);
  at_edge([&] { ending->end_transaction(true); });
  return ending->committed.value_or(table_);
}

LakeTransaction::LakeTransaction(std::shared_ptr<Catalog> catalog, const WriteOptions& options,
                                 std::shared_ptr<Runtime> runtime) {
  if (!catalog || !runtime) fail(InvalidInput, "a transaction needs a catalog and a runtime");
  workspace_ = std::make_unique<Workspace>(Scope{std::move(catalog), std::move(runtime)});
  if (options.branch != kMainBranch) workspace_->give_branch(options.branch);
  workspace_->begin();
}
LakeTransaction::LakeTransaction(LakeTransaction&&) noexcept = default;
LakeTransaction& LakeTransaction::operator=(LakeTransaction&&) noexcept = default;
LakeTransaction::~LakeTransaction() = default;

RowStream LakeTransaction::scan(const Name& table, const ScanOptions& options) {
  return in_workspace(still_open(workspace_), table, [&](TableStatement& s) { return s.scan(options); });
}

int64_t LakeTransaction::append(const Name& table, RowStream rows) {
  return in_workspace(still_open(workspace_), table, [&](TableStatement& s) { return s.insert("INTO", rows); });
}

int64_t LakeTransaction::overwrite(const Name& table, RowStream rows) {
  return in_workspace(still_open(workspace_), table, [&](TableStatement& s) { return s.insert("OVERWRITE", rows); });
}

int64_t LakeTransaction::delete_where(const Name& table, const Predicate& where) {
  return in_workspace(still_open(workspace_), table, [&](TableStatement& s) { return s.delete_where(where); });
}

int64_t LakeTransaction::upsert(const Name& table, RowStream rows, const std::vector<std::string>& key) {
  return in_workspace(still_open(workspace_), table, [&](TableStatement& s) { return s.upsert(rows, key); });
}

void LakeTransaction::alter(const Name& table, const std::vector<TableEdit>& edits) {
  alter_in(still_open(workspace_), table, edits);
}

void LakeTransaction::create(const Name& table, const TableDefinition& definition) {
  run_typed(still_open(workspace_),
            CreateTable{.name = whole_name(table), .mode = CreateMode::Create, .definition = definition});
}

void LakeTransaction::replace(const Name& table, const TableDefinition& definition) {
  run_typed(still_open(workspace_),
            CreateTable{.name = whole_name(table), .mode = CreateMode::Replace, .definition = definition});
}

void LakeTransaction::rename(const Name& from, const Name& to) {
  run_typed(still_open(workspace_), Rename{.type = EntryType::Table, .from = whole_name(from), .to = whole_name(to)});
}

void LakeTransaction::drop(const Name& table) {
  run_typed(still_open(workspace_), Drop{.type = EntryType::Table, .name = whole_name(table)});
}

void LakeTransaction::commit() {
  still_open(workspace_);
  const auto ending = std::move(workspace_);
  at_edge([&] { ending->end_transaction(true); });
}

}  // namespace bergy
