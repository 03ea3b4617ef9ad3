#include "rows/live_rows.h"

#include "base/errors.h"
#include "format/partition.h"
#include "rows/table_reader.h"

namespace bergy {

std::optional<int64_t> live_rows(const Table& table, const Snapshot* snapshot, const Region& region) try {
  if (!snapshot) return 0;
  std::vector<FileTask> tasks = plan_scan(table, {snapshot, region.filter}).tasks;
  std::erase_if(tasks, [&](const FileTask& task) {
    return region.partitions && !region.partitions->contains(partition_key(task.file.spec_id, task.file.partition));
  });
  TableReader reader(table, snapshot->id, tasks);
  int64_t rows = 0;
  for (const FileTask& task : tasks) rows += reader.count_rows(task);
  return rows;
} catch (const Error& error) {
  if (error.kind != Corrupt && error.kind != NotFound && error.kind != Unsupported) throw;
  return std::nullopt;
}

}  // namespace bergy
