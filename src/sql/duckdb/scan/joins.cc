// Lets a join tell the scan beneath it which keys it can match: their range, a few of them, or a Bloom filter.
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "sql/duckdb/scan/bound.h"

namespace bergy {
namespace {

using duckdb::LogicalOperator;
using Node = duckdb::LogicalOperatorType;

// DuckDB gives a join's filters only to a scan that claims to apply all filters, so ours claim that once the others
// have been placed. Below a limit they do not: leaving rows out would change which ones it keeps.
void accept_filters(LogicalOperator& node, bool below_join) {
  const bool chooses =
      node.type == Node::LOGICAL_LIMIT || node.type == Node::LOGICAL_TOP_N || node.type == Node::LOGICAL_DISTINCT;
  if (below_join && chooses) return;
  if (BoundScan::of(node)) node.Cast<duckdb::LogicalGet>().function.filter_pushdown = true;
  for (const auto& child : node.children)
    accept_filters(*child, below_join || node.type == Node::LOGICAL_COMPARISON_JOIN);
}

// Whether rows flow from a scan up through this node within one pipeline.
bool streams(const LogicalOperator& node) {
  switch (node.type) {
    case Node::LOGICAL_GET: return true;
    case Node::LOGICAL_FILTER:
    case Node::LOGICAL_PROJECTION: return streams(*node.children[0]);
    default: return is_hash_join(node) && streams(*node.children[0]);
  }
}

// DuckDB asks for a Bloom filter if the keys have been through a WHERE. That misses the source of a MERGE. It is also
// unsafe: DuckDB 1.5.1 hands the filter out before it is filled, and only a scan in the join's own pipeline waits for
// that. Any other, such as one under a GROUP BY, would lose rows.
// Where we collect the keys ourselves, it needs none.
void choose_key_filters(duckdb::ClientContext& context, LogicalOperator& node) {
  for (const auto& child : node.children) choose_key_filters(context, *child);
  if (node.type != Node::LOGICAL_COMPARISON_JOIN) return;
  const bool collects = collect_join_keys(context, node);
  if (const auto& filters = node.Cast<duckdb::LogicalComparisonJoin>().filter_pushdown)
    filters->build_side_has_filter = !collects && streams(*node.children[0]);
}

// A recursive query runs its joins once for each round. A scan that does not wait for its join may start while the
// filters are still those of the round before.
void drop_stale_filters(LogicalOperator& node, bool repeats) {
  if (repeats && node.type == Node::LOGICAL_COMPARISON_JOIN && !streams(*node.children[0]))
    node.Cast<duckdb::LogicalComparisonJoin>().filter_pushdown = nullptr;
  for (const auto& child : node.children)
    drop_stale_filters(*child, repeats || node.type == Node::LOGICAL_RECURSIVE_CTE);
}

}  // namespace

void register_join_filters(duckdb::ExtensionLoader& loader) {
  duckdb::OptimizerExtension extension;
  extension.optimize_function = [](duckdb::OptimizerExtensionInput& input, duckdb::unique_ptr<LogicalOperator>& plan) {
    accept_filters(*plan, false);
    duckdb::JoinFilterPushdownOptimizer(input.optimizer).VisitOperator(*plan);
    drop_stale_filters(*plan, false);
    choose_key_filters(input.context, *plan);
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), extension);
}

}  // namespace bergy
