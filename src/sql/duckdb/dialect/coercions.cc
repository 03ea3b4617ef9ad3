// Checks the casts that no rule has made: those that bring rows to one type, or to that of a column.
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_expression_get.hpp>

#include "base/errors.h"
#include "sql/duckdb/dialect/dialect.h"

namespace bergy {
namespace {

using duckdb::LogicalOperatorType;

void check_mixed_value(const duckdb::Expression& expr, Dialect dialect) {
  if (!is_implicit_cast(expr)) return;
  const duckdb::Expression& value = *expr.Cast<duckdb::BoundCastExpression>().child;
  const auto* constant = dynamic_cast<const duckdb::BoundConstantExpression*>(&value);
  if ((constant && constant->value.IsNull()) ||
      common_type(expr.return_type, value.return_type, dialect) == expr.return_type)
    return;
  refuse_value(fmt::format("mixing {} and {} in one column is not supported in {}'s dialect",
                           value.return_type.ToString(), expr.return_type.ToString(), title_of(dialect)),
               "cast them to one type");
}

}  // namespace

void check_coercions(const duckdb::LogicalOperator& plan, Dialect dialect) {
  if (const auto* values = dynamic_cast<const duckdb::LogicalExpressionGet*>(&plan)) {
    for (const auto& row : values->expressions) {
      for (const BoundExpr& cell : row) check_mixed_value(*cell, dialect);
    }
  }
  const bool mixes = plan.type == LogicalOperatorType::LOGICAL_UNION ||
                     plan.type == LogicalOperatorType::LOGICAL_EXCEPT ||
                     plan.type == LogicalOperatorType::LOGICAL_INTERSECT;
  for (const auto& child : plan.children) {
    for (size_t i = 0; mixes && i < child->expressions.size(); ++i) check_mixed_value(*child->expressions[i], dialect);
    check_coercions(*child, dialect);
  }
}

// Each engine has its own text for these.
void check_stored_type(const duckdb::LogicalType& from, const duckdb::LogicalType& to, Dialect dialect) {
  using Id = duckdb::LogicalTypeId;
  const bool is_plain = from.IsIntegral() || from.id() == Id::VARCHAR || from.id() == Id::SQLNULL ||
                        from.id() == Id::DATE || from.id() == Id::BOOLEAN;
  if (to.id() != Id::VARCHAR || is_plain) return;
  refuse_value(fmt::format("storing {} as text is not supported in {}'s dialect", from.ToString(), title_of(dialect)),
               "cast it first");
}

}  // namespace bergy
