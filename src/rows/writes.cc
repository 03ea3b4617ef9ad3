#include "rows/writes.h"

#include "format/partition.h"
#include "format/summary_keys.h"
#include "rows/live_rows.h"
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

PreparedWrite prepared(const Table& table, Change change, const Destination& destination) {
  const int64_t replaced =
      change.remove_where ? live_rows(table, head_of(table, destination.target), *change.remove_where).value_or(0) : 0;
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
