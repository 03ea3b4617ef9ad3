// Runs `erase`.
#include "lake/erase/erase.h"

#include "base/errors.h"
#include "bergy/util/text.h"
#include "procedures/rows/runs.h"
#include "sql/exec/conditions.h"

namespace bergy {

std::vector<Row> run_erase(Invocation& call) {
  EraseRequest request{off_branch(call.scope())};
  const Namespace& name = request.table.name;
  if (name.size() < 2) call.table();  // which says what is wrong with the name
  request.condition =
      condition_on_files(call.workspace, *call.text("where"), {{name.begin(), name.end() - 1}, name.back()});
  request.backups =
      transformed(call.texts("backup"), [&](const std::string& folder) { return call.backup_place(folder); });
  request.confirm = call.flag("confirm") && !call.dry_run();
  request.give_up_history = call.flag("give_up_history");
  call.workspace.operation.is_final = true;
  std::vector<Row> rows;
  bool has_found = false;
  for (const auto& [table, place, plan, current_rows, orphans, unreached] : erase(request)) {
    has_found = has_found || !plan.empty() || orphans > 0;
    rows.push_back({table, place, place.starts_with("backup ") ? Value() : Value(current_rows), plan.rows,
                    plan.data_files, plan.delete_files, orphans, unreached.empty() ? Value() : join(unreached, "; ")});
    for (const std::string& what : unreached)
      call.workspace.runtime->warn(fmt::format("not reached, for {}: {}", table, what));
  }
  call.workspace.runtime->note(
      !has_found ? "no file that was searched holds such a row"
      : request.confirm
          ? "erased; a second search finds no such row. Other engines must load these tables again"
          : "nothing is changed yet; to erase these rows for good, which cannot be undone, add --confirm");
  if (request.backups.empty()) call.workspace.runtime->note("no backup was searched; name each with --backup");
  return rows;
}

}  // namespace bergy
