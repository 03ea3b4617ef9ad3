#include "rows/evolving_writes.h"

#include "base/errors.h"
#include "bergy/util/text.h"
#include "commit/evolve.h"
#include "format/types.h"

namespace bergy {

Table with_edits(const Table& table, const std::vector<SchemaEdit>& edits) {
  Table evolved = table;
  if (!edits.empty()) evolved.metadata = commit(detached(table), evolve(edits)).metadata;
  return evolved;
}

PreparedWrite after_edits(const Table& table, const std::vector<SchemaEdit>& edits,
                          const std::function<PreparedWrite(const Table&)>& prepare) {
  PreparedWrite prepared = prepare(with_edits(table, edits));
  if (edits.empty()) return prepared;
  prepared.step = [edit_schema = evolve(edits), add_rows = prepared.step, before = table.metadata](const Table& state,
                                                                                                   Attempt& attempt) {
    // The files hold the ids that the new columns were to get.
    if (state.metadata->last_column_id != before->last_column_id ||
        state.metadata->schema().fields != before->schema().fields)
      fail(Conflict, "another commit changed the columns of {}", to_string(state.name));
    std::vector<Update> updates = edit_schema(state, attempt);
    std::ranges::move(add_rows(commit(detached(state), edit_schema), attempt), std::back_inserter(updates));
    return updates;
  };
  return prepared;
}

std::string describe(const SchemaEdit& edit) {
  if (const auto* widen = std::get_if<WidenColumn>(&edit))
    return fmt::format("widened {} to {}", join(widen->column, "."), to_string(widen->type));
  const auto& add = std::get<AddColumn>(edit);
  ColumnPath path = add.parent;
  path.push_back(add.field.name);
  return fmt::format("added {} {}", join(path, "."), to_string(add.field.type));
}

}  // namespace bergy
