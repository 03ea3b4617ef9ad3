#include "maintenance/rewrite/status_calls.h"

#include <atomic>

#include "base/parallel.h"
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

const StatusCalls kStatusCalls = {count_live_rows, plan_due_rewrites};

}  // namespace bergy
