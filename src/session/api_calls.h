// What the public functions need of libbergy_rows.so. api/rows_module.cc fills the table.
#pragma once

#include "base/edge.h"
#include "base/module.h"
#include "bergy/changes.h"
#include "bergy/frontend/cursor.h"
#include "bergy/frontend/inspect.h"
#include "bergy/session.h"
#include "session/commands.h"
#include "sql/plan/arrow_streams.h"

namespace bergy {

class Tasks;

// cursor.cc. These read ahead, far enough to see whether one batch is all.
std::shared_ptr<Cursor> cursor_of_rows(std::vector<Field> columns, BatchReader next);
std::shared_ptr<Cursor> cursor_of_result(const Result& result);
std::shared_ptr<Cursor> cursor_of_script(Workspace& workspace, std::string_view script, const Parameters& parameters);

// Puts the parameters into the arguments that hold SQL. They hold until the statement ends.
Arguments with_parameters(Workspace& workspace, Arguments arguments, const Parameters& parameters);

struct ApiCalls {
  decltype(&bergy::make_batch) make_batch;
  decltype(&bergy::rows_of) rows_of;
  decltype(&bergy::import_stream) import_stream;
  decltype(&bergy::export_stream) export_stream;

  decltype(&bergy::cursor_of_rows) cursor_of_rows;
  decltype(&bergy::cursor_of_result) cursor_of_result;
  decltype(&bergy::cursor_of_script) cursor_of_script;
  decltype(&bergy::with_parameters) with_parameters;
  decltype(&bergy::run_load) run_load;

  decltype(&bergy::diff) diff;
  decltype(&bergy::revert) revert;
  decltype(&bergy::merge) merge;
  decltype(&bergy::compact) compact;
  const Tasks& tasks;

  decltype(&bergy::sample_rows) sample_rows;
  decltype(&bergy::sample_diff) sample_diff;
};

inline const ApiCalls& api_calls() { return rows_module().api; }

// Every public change starts from this. On an older table it could find nothing to do, where by now there is.
inline Table up_to_date(const Table& table) {
  return table.catalog ? at_edge([&] { return table.refreshed(); }) : table;
}

Workspace& workspace_of(const Session& session);

// Runs `work` on the session's workspace, as one statement.
template <class Work>
auto as_statement(const Session& session, const Work& work) {
  const StatementScope scope(workspace_of(session));
  return at_edge([&] { return work(workspace_of(session)); });
}

}  // namespace bergy
