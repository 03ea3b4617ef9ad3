#include "rows/writes.h"

#include "base/errors.h"
#include "format/partition.h"
#include "format/summary_keys.h"
#include "rows/table_reader.h"
#include "rows/table_writer.h"

namespace bergy {
namespace {

Change write_all(const Table& table, const BatchReader& rows, const Destination& destination, NewFiles& files) {
  TableWriter writer(table, files);
  while (const Batch batch = rows()) writer.write(batch);
  Change change{.summary = destination.summary};
  change.append(writer.finish());
  return change;
}

// Those that the overwrite takes as the table is now. Damaged files must not keep anyone from replacing them.
int64_t rows_replaced(const Table& table, const Region& region, const Target& target) try {
  const Snapshot* head = head_of(table, target);
  std::vector<FileTask> tasks = plan_scan(table, {head, region.filter}).tasks;
  std::erase_if(tasks, [&](const FileTask& task) {
    return region.partitions && !region.partitions->contains(partition_key(task.file.spec_id, task.file.partition));
  });
  TableReader reader(table, head ? head->id : 0, tasks);
  int64_t rows = 0;
  for (const FileTask& task : tasks) rows += reader.count_rows(task);
  return rows;
} catch (const Error& error) {
  if (error.kind != Corrupt && error.kind != NotFound && error.kind != Unsupported) throw;
  return 0;
}

PreparedWrite prepared(const Table& table, Change change, const Destination& destination) {
  const int64_t replaced = change.remove_where ? rows_replaced(table, *change.remove_where, destination.target) : 0;
  int64_t rows = 0;
  for (const NewFile& added : change.add) rows += added.file.record_count;
  if (change.empty()) return {};
  return {write(std::move(change), destination.target), rows, {rows, 0, replaced}};
}

}  // namespace

PreparedWrite append_rows(const Table& table, const BatchReader& rows, const Destination& destination,
                          NewFiles& files) {
  return prepared(table, write_all(table, rows, destination, files), destination);
}

PreparedWrite overwrite_rows(const Table& table, const BatchReader& rows, const Expr& filter,
                             const Destination& destination, NewFiles& files, const std::optional<ReadSet>& read) {
  Change change = write_all(table, rows, destination, files);
  change.remove_where = Region{filter};
  change.summary[kReplacesKey] = filter.op == Expr::True ? "table" : "partitions";
  change.read = read;
  return prepared(table, std::move(change), destination);
}

PreparedWrite overwrite_partitions(const Table& table, const BatchReader& rows, const Destination& destination,
                                   NewFiles& files, const std::optional<ReadSet>& read) {
  Change change = write_all(table, rows, destination, files);
  if (change.add.empty()) return {};
  Region region;
  if (!table.metadata->spec().is_unpartitioned()) {
    region.partitions.emplace();
    for (const NewFile& added : change.add)
      region.partitions->insert(partition_key(added.file.spec_id, added.file.partition));
  }
  change.read = read;
  if (read) change.read->region = region;
  change.remove_where = std::move(region);
  change.summary["replace-partitions"] = "true";
  return prepared(table, std::move(change), destination);
}

}  // namespace bergy
