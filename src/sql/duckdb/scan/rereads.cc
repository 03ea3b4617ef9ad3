// Finds the columns that a query scans more than once, so that they are decoded only once.
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>

#include "format/clones.h"
#include "sql/duckdb/cache.h"
#include "sql/duckdb/scan/bound.h"

namespace bergy {
namespace {

void find_rereads(duckdb::LogicalOperator& node, std::set<ColumnCache::Column>& seen, ColumnCache& cache) {
  for (const auto& child : node.children) find_rereads(*child, seen, cache);
  const BoundScan* scan = BoundScan::of(node);
  if (!scan || !scan->table()) return;
  for (const duckdb::ColumnIndex& index : node.Cast<duckdb::LogicalGet>().GetColumnIds()) {
    const Field* field = scan->field(index.GetPrimaryIndex());
    if (!field) continue;
    const ColumnCache::Column column(table_id(*scan->table()->table.metadata), field->id);
    if (!seen.insert(column).second) cache.expect_reread(column);
  }
}

}  // namespace

void register_rereads(duckdb::ExtensionLoader& loader, ColumnCache& cache) {
  using Info = Holder<duckdb::OptimizerExtensionInfo, ColumnCache&>;
  duckdb::OptimizerExtension extension;
  extension.optimizer_info = duckdb::make_shared_ptr<Info>(cache);
  extension.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                   duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    std::set<ColumnCache::Column> seen;
    find_rereads(*plan, seen, static_cast<Info&>(*input.info).value);
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), extension);
}

}  // namespace bergy
