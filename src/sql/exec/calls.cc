// Runs the statements that need DuckDB.
#include "base/errors.h"
#include "bergy/util/text.h"
#include "sql/dialect/translation.h"
#include "sql/duckdb/engine.h"
#include "sql/exec/conditions.h"
#include "sql/exec/ddl.h"
#include "sql/exec/dml.h"
#include "sql/plan/planner.h"
#include "sql/workspace/sql_calls.h"

namespace bergy {
namespace {

Result run_query(Workspace& workspace, Tokens tokens) {
  const Sql sql = Planner(workspace).rewrite_statement(tokens);
  const Engine::Rows rows = workspace.engine().query(sql);
  Result result{rows.columns, [rows] {
                  const Batch batch = rows.next();
                  return batch ? rows_of(rows.columns, batch) : std::vector<Row>();
                }};
  if (!tokens[0].is("EXPLAIN")) return result;
  auto plans = transformed(result.all(), [](const Row& row) { return Row{row.back()}; });
  result = Result::of({optional_field(1, "plan", Kind::String)}, std::move(plans));
  result.is_text = true;
  return result;
}

Result run_with_engine(Workspace& workspace, const Statement& statement) {
  const auto done = [&](std::string_view verb, int64_t rows) {
    const RowsWritten& written = workspace.written;
    const bool says_all = verb != "merged" && (verb != "wrote" || written.deleted == 0);
    workspace.runtime->note(
        fmt::format("{} {}{}", verb, counted(rows, "row"), says_all ? "" : ": " + describe(written)));
    return Result{.changed_rows = rows, .written = written};
  };
  if (const auto* s = std::get_if<Query>(&statement)) return run_query(workspace, s->tokens);
  if (const auto* s = std::get_if<Insert>(&statement)) return done("wrote", insert_rows(workspace, *s));
  if (const auto* s = std::get_if<Delete>(&statement)) return done("deleted", delete_rows(workspace, *s));
  if (const auto* s = std::get_if<UpdateRows>(&statement)) return done("updated", update_rows(workspace, *s));
  if (const auto* s = std::get_if<Merge>(&statement)) return done("merged", merge_rows(workspace, *s));
  if (const auto* s = std::get_if<Truncate>(&statement)) {
    truncate_table(workspace, *s);
    return done("deleted", workspace.written.deleted);
  }
  if (const auto* s = std::get_if<CreateTable>(&statement)) run_ddl(workspace, *s);
  if (const auto* s = std::get_if<CreateView>(&statement)) run_ddl(workspace, *s);
  if (const auto* s = std::get_if<Set>(&statement)) workspace.engine().query(Sql(s->tokens));
  return {};
}

}  // namespace

const SqlCalls kSqlCalls = {
    .open_engine = [](std::shared_ptr<Runtime> runtime) { return std::make_shared<Engine>(std::move(runtime)); },
    .set_time_zone = [](Engine& engine, const TimeZone& zone) { engine.set_time_zone(zone); },
    .end_statement = [](Engine& engine) { engine.end_statement(); },
    .literal = sql_literal,
    .compute = [](Workspace& workspace, Tokens tokens,
                  const Type& type) { return Planner(workspace).compute(tokens, type); },
    .bind_filter = [](Workspace& workspace, Tokens tokens, const Table& table,
                      const Schema& schema) { return Planner(workspace).bind_filter(tokens, table, schema); },
    .run =
        [](Workspace& workspace, const Statement& statement) {
          Result result;
          std::optional<TranslatedStatement> translated;
          const auto dialect = dialect_named(workspace.dialect());
          if (dialect) translated.emplace(statement, *dialect);
          workspace.at_one_moment([&] {
            if (translated) workspace.engine().expect_translation(*dialect, true);
            result = run_with_engine(workspace, translated ? translated->statement : statement);
          });
          return result;
        },
    .failure_of_check = failure_of_check,
    .require_checks = require_checks,
};

}  // namespace bergy
