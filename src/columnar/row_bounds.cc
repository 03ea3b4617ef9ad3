#include "columnar/row_bounds.h"

#include "columnar/arrow.h"
#include "format/types.h"
#include "format/values.h"

namespace bergy {
namespace {

bool is_less(int64_t a, int64_t b) { return a < b; }
bool is_less(const Value& a, const Value& b) { return compare(a, b) < 0; }
bool is_less(std::string_view a, std::string_view b) {
  const bool first_decides = !a.empty() && !b.empty() && a[0] != b[0];
  return first_decides ? static_cast<uint8_t>(a[0]) < static_cast<uint8_t>(b[0]) : a < b;
}

template <class Cell>
std::vector<int64_t> least_and_greatest(const arrow::Array& values, const Cell& cell) {
  const bool has_nulls = values.null_count() > 0;
  int64_t row = 0;
  while (row < values.length() && values.IsNull(row)) ++row;
  if (row == values.length()) return {};
  int64_t least = row, greatest = row;
  for (auto lower = cell(row), upper = lower; row < values.length(); ++row) {
    if (has_nulls && values.IsNull(row)) continue;
    const auto value = cell(row);
    if (is_less(value, lower)) std::tie(lower, least) = std::tie(value, row);
    if (is_less(upper, value)) std::tie(upper, greatest) = std::tie(value, row);
  }
  return {least, greatest};
}

// The rows of the least and the greatest value, or none if all are null.
std::vector<int64_t> extreme_rows(const Type& type, const arrow::Array& values) {
  const auto of_numbers = [&](const auto* numbers) {
    return least_and_greatest(values, [numbers](int64_t row) { return numbers[row]; });
  };
  if (type.kind == Kind::Int || type.kind == Kind::Date) return of_numbers(values.data()->GetValues<int32_t>(1));
  if (type.kind == Kind::Long || is_timestamp(type.kind)) return of_numbers(values.data()->GetValues<int64_t>(1));
  if (type.kind != Kind::String)
    return least_and_greatest(values, [&](int64_t row) { return value_at(type, values, row); });
  return least_and_greatest(values,
                            [&](int64_t row) { return static_cast<const arrow::BinaryArray&>(values).GetView(row); });
}

}  // namespace

RowBounds::RowBounds(std::vector<Field> fields, std::span<const int> ids) : fields_(std::move(fields)) {
  for (const int id : ids) columns_.push_back({*find_field(fields_, id)});
  for (const Field& field : fields_) {
    if (ids.empty() && is_ordered(field.type.kind)) columns_.push_back({field});
  }
}

void RowBounds::include(const Batch& rows) {
  const std::lock_guard lock(mutex_);
  for (Column& column : columns_) {
    const ArrayPtr values = column_of(fields_, rows, column.field.id);
    column.has_null = column.has_null || values->null_count() > 0;
    for (const int64_t row : extreme_rows(column.field.type, *values)) {
      const Value value = value_at(column.field.type, *values, row);
      if (column.lower.is_null() || compare(value, column.lower) < 0) column.lower = value;
      if (column.upper.is_null() || compare(value, column.upper) > 0) column.upper = value;
    }
  }
}

Expr RowBounds::expr() const {
  Expr all;
  for (const auto& [field, has_null, lower, upper] : columns_) {
    Expr within = has_null ? test(Expr::IsNull, field) : Expr{Expr::False};
    if (!lower.is_null())
      within =
          std::move(within) || (test(Expr::GreaterOrEqual, field, {lower}) && test(Expr::LessOrEqual, field, {upper}));
    all = std::move(all) && std::move(within);
  }
  return all;
}

}  // namespace bergy
