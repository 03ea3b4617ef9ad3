// What a plan knows of one scan of a relation.
#pragma once

#include <duckdb/planner/operator/logical_get.hpp>

#include "columnar/sieve/key_set.h"
#include "sql/duckdb/duck.h"
#include "sql/plan/relation.h"

namespace bergy {

// Clear of the ids that DuckDB gives its own virtual columns.
inline constexpr duckdb::idx_t kFirstHidden = (duckdb::idx_t{1} << 63) + 1000;

struct BoundScan final : duckdb::TableFunctionData {
  BoundScan(Bridge& bridge, std::shared_ptr<Relation> relation) : bridge(bridge), relation(std::move(relation)) {}

  // Null if the operator is something else.
  static BoundScan* of(duckdb::LogicalOperator& node) {
    auto* get = node.type == duckdb::LogicalOperatorType::LOGICAL_GET ? &node.Cast<duckdb::LogicalGet>() : nullptr;
    return get && get->function.name == kScanName ? &get->bind_data->Cast<BoundScan>() : nullptr;
  }

  duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<BoundScan>(*this); }
  bool SupportStatementCache() const override { return false; }

  // Null for the column that DuckDB asks for when it needs none.
  const Field* field(duckdb::idx_t id) const {
    if (id < relation->columns.size()) return &relation->columns[id];
    return id - kFirstHidden < relation->hidden.size() ? &relation->hidden[id - kFirstHidden] : nullptr;
  }
  // Null unless the relation is an Iceberg table.
  TableRelation* table() const { return dynamic_cast<TableRelation*>(relation.get()); }

  Bridge& bridge;
  std::shared_ptr<Relation> relation;
  Expr filter;
  std::vector<std::string> pushed;  // the optimiser offers each filter several times
  // The keys that joins further on can match, each with the id of its field. They are complete when the first row is
  // asked for.
  std::vector<std::pair<int, std::shared_ptr<KeyCollector>>> join_keys;
};

// join_keys.cc. Makes a hash join collect its keys for the scans that flow into it. False if it collects none, or may
// have too many.
bool collect_join_keys(duckdb::ClientContext& context, duckdb::LogicalOperator& join);
// Whether the operator is a join that builds a hash table of its right side, and then streams its left.
bool is_hash_join(const duckdb::LogicalOperator& node);

}  // namespace bergy
