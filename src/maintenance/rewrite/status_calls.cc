#include "maintenance/rewrite/status_calls.h"

#include <atomic>

#include "base/parallel.h"
#include "columnar/conform.h"
#include "columnar/row_bounds.h"
#include "history/row_changes.h"
#include "maintenance/rewrite/compaction.h"
#include "maintenance/rewrite/deletes.h"
#include "rows/table_reader.h"

namespace bergy {
namespace {

int64_t count_live_rows(const Table& table, const Snapshot& snapshot) {
  const std::vector<FileTask> tasks = plan_scan(table, {&snapshot}).tasks;
  TableReader reader(table, snapshot.id, tasks);
  std::atomic<int64_t> count = 0;
  parallel_for(*table.runtime, tasks.size(), [&](size_t i) { count += reader.count_rows(tasks[i]); });
  return count;
}

Returns count_returned_rows(const Table& table, const Snapshot& before, const Snapshot& after, const Snapshot& later) {
  const Schema& schema = table.metadata->schema();
  const std::vector<int>& keys = schema.identifier_field_ids;
  const std::vector<Field> fields = keys.empty() ? schema.fields : only_fields(schema.fields, keys);
  RowTally tally(table.runtime, fields, {}, table.runtime->memory_limit / 4 / table.runtime->threads);
  RowBounds bounds(fields, keys);
  read_sources(*table.runtime, changed_rows(table, files_between(table, &before, &after), fields),
               [&](const Batch& rows, int sign) {
                 tally.add(rows, sign, 0);
                 if (sign < 0) bounds.include(rows);
               });
  read_sources(*table.runtime, changed_rows(table, files_between(table, &after, &later, bounds.expr()), fields),
               [&](const Batch& rows, int sign) { tally.add(rows, sign, 1); });
  Returns returns;
  for (Tallied some = tally.next(); some.rows; some = tally.next()) {
    for (size_t i = 0; i < some.ends.size(); ++i) {
      const auto group = some.group(i);
      if (group[0].side != 0 || group[0].count > 0) continue;
      returns.gone -= group[0].count;
      if (group.size() > 1) returns.back += std::clamp<int64_t>(group[1].count, 0, -group[0].count);
    }
  }
  return returns;
}

void plan_due_rewrites(const Table& table, MaintenancePlan& plan) {
  const TableMetadata& metadata = *table.metadata;
  const CompactionOptions options = routine_compaction(metadata);
  plan.target_size = options.target_size;
  plan.small_below = options.min_size;
  for (const RewriteTask& task : plan_compaction(table, options)) {
    plan.groups.push_back({std::ssize(task.inputs), task.bytes(),
                           task.partition ? partition_text(metadata, task.spec_id, *task.partition) : std::nullopt});
  }
  plan.rewritable_deletes = count_rewritable_deletes(table, delete_rewrite_options(metadata, {}));
}

}  // namespace

const StatusCalls kStatusCalls = {count_live_rows, count_returned_rows, plan_due_rewrites};

}  // namespace bergy
