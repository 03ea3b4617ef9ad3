// Collects the whole numbers that a hash join is built on, for the scan on its other side. DuckDB's Bloom filters are
// slower to test, and it makes none for a join on several columns, for a small range of keys, or for most subqueries.
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/duckdb/scan/bound.h"

namespace bergy {
namespace {

using duckdb::JoinType;
using duckdb::LogicalComparisonJoin;
using duckdb::LogicalOperator;
using duckdb::PhysicalType;

struct Collecting {
  std::shared_ptr<KeyCollector> keys;
  bool null_matches;
};
using CollectingData = Holder<duckdb::FunctionData, Collecting>;

// A condition that is always true, and notes the values that it sees.
template <class T>
void note_keys(duckdb::DataChunk& args, duckdb::ExpressionState& state, duckdb::Vector& result) {
  const Collecting& collecting =
      static_cast<CollectingData&>(*state.expr.Cast<duckdb::BoundFunctionExpression>().bind_info).value;
  duckdb::UnifiedVectorFormat format;
  args.data[0].ToUnifiedFormat(args.size(), format);
  const T* values = duckdb::UnifiedVectorFormat::GetData<T>(format);
  std::array<int64_t, STANDARD_VECTOR_SIZE> keys;
  size_t count = 0;
  for (size_t row = 0; row < args.size(); ++row) {
    if (const auto at = format.sel->get_index(row); format.validity.RowIsValid(at)) keys[count++] = values[at];
  }
  if (count < args.size() && collecting.null_matches) collecting.keys->give_up();
  collecting.keys->add(std::span(keys).first(count));
  result.Reference(duckdb::Value::BOOLEAN(true));
}

BoundExpr noting(const duckdb::Expression& key, Collecting collecting) {
  const bool is_long = key.return_type.InternalType() == PhysicalType::INT64;
  duckdb::ScalarFunction function("note_join_key", {key.return_type}, duckdb::LogicalType::BOOLEAN,
                                  is_long ? note_keys<int64_t> : note_keys<int32_t>);
  function.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  function.SetVolatile();
  duckdb::vector<BoundExpr> arguments;
  arguments.push_back(key.Copy());
  return duckdb::make_uniq<duckdb::BoundFunctionExpression>(duckdb::LogicalType::BOOLEAN, function,
                                                            std::move(arguments),
                                                            duckdb::make_uniq<CollectingData>(std::move(collecting)));
}

bool is_among(JoinType type, std::initializer_list<JoinType> types) { return std::ranges::count(types, type) > 0; }

// The column whose numbers the expression gives unchanged.
std::optional<duckdb::ColumnBinding> column_behind(const duckdb::Expression& expr) {
  if (expr.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF)
    return expr.Cast<duckdb::BoundColumnRefExpression>().binding;
  if (expr.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return std::nullopt;
  const duckdb::Expression& given = *expr.Cast<duckdb::BoundCastExpression>().child;
  const bool widens =
      given.return_type == duckdb::LogicalType::INTEGER && expr.return_type == duckdb::LogicalType::BIGINT;
  return widens ? column_behind(given) : std::nullopt;
}

struct KeySource {
  BoundScan* scan = nullptr;
  const Field* field = nullptr;
};

// Goes down only where rows stream, so that the scan waits for the join's keys; and only where leaving a row out takes
// away nothing but rows with its key.
KeySource source_of(LogicalOperator& node, std::optional<duckdb::ColumnBinding> column) {
  if (!column) return {};
  if (BoundScan* scan = BoundScan::of(node)) {
    const auto& get = node.Cast<duckdb::LogicalGet>();
    if (column->table_index != get.table_index || !scan->table()) return {};
    const duckdb::idx_t id = get.GetColumnIds()[column->column_index].GetPrimaryIndex();
    return id < scan->relation->columns.size() ? KeySource{scan, scan->field(id)} : KeySource();
  }
  if (node.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION) {
    if (column->table_index != node.Cast<duckdb::LogicalProjection>().table_index) return {};
    return source_of(*node.children[0], column_behind(*node.expressions[column->column_index]));
  }
  const bool passes = node.type == duckdb::LogicalOperatorType::LOGICAL_FILTER ||
                      (is_hash_join(node) &&
                       is_among(node.Cast<LogicalComparisonJoin>().join_type,
                                {JoinType::INNER, JoinType::LEFT, JoinType::SEMI, JoinType::ANTI, JoinType::MARK}));
  return passes ? source_of(*node.children[0], column) : KeySource();
}

}  // namespace

bool is_hash_join(const LogicalOperator& node) {
  duckdb::idx_t ranges = 0;  // a join on two of those may gather both sides first
  return node.type == duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
         node.Cast<LogicalComparisonJoin>().HasEquality(ranges) && ranges < 2;
}

bool collect_join_keys(duckdb::ClientContext& context, LogicalOperator& node) {
  if (!is_hash_join(node)) return false;
  auto& join = node.Cast<LogicalComparisonJoin>();
  if (!is_among(join.join_type,
                {JoinType::INNER, JoinType::SEMI, JoinType::RIGHT, JoinType::RIGHT_SEMI, JoinType::RIGHT_ANTI}))
    return false;
  const size_t affordable = duckdb::DBConfig::GetConfig(context).options.maximum_memory / 1024;
  const duckdb::idx_t expected = join.children[1]->EstimateCardinality(context);
  auto filter = duckdb::make_uniq<duckdb::LogicalFilter>();
  for (const duckdb::JoinCondition& condition : join.conditions) {
    const bool null_matches = condition.comparison == duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
    const PhysicalType type = condition.right->return_type.InternalType();
    if (condition.comparison != duckdb::ExpressionType::COMPARE_EQUAL && !null_matches) continue;
    if ((type != PhysicalType::INT32 && type != PhysicalType::INT64) || !column_behind(*condition.right)) continue;
    const auto [scan, field] = source_of(*join.children[0], column_behind(*condition.left));
    if (!scan) continue;
    // With more keys, collecting them would cost about what it saves.
    const size_t worthwhile = std::max<int64_t>(1024, scan->relation->estimated_rows().value_or(INT64_MAX) / 5);
    const auto keys = std::make_shared<KeyCollector>(std::min(affordable, worthwhile));
    scan->join_keys.emplace_back(field->id, keys);
    filter->expressions.push_back(noting(*condition.right, {keys, null_matches}));
  }
  if (filter->expressions.empty()) return false;
  filter->SetEstimatedCardinality(expected);
  filter->children.push_back(std::move(join.children[1]));
  filter->ResolveOperatorTypes();
  join.children[1] = std::move(filter);
  return expected <= affordable;
}

}  // namespace bergy
