// The other engines' rules for mixing types, and their exact arithmetic of decimals.
#include <arrow/util/basic_decimal.h>

#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>

#include "sql/duckdb/dialect/dialect.h"

namespace bergy {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using Wide = arrow::BasicDecimal256;

constexpr int kMostDigits = 38;

Wide widened(duckdb::hugeint_t value) { return Wide(arrow::BasicDecimal128(value.upper, value.lower)); }

[[noreturn]] void overflow() { throw duckdb::OutOfRangeException("the decimal result has more than 38 digits"); }

Wide times_power_of_ten(const Wide& value, int exponent) {
  constexpr int kWideDigits = 76;
  if (exponent <= 0 || value == 0) return value;
  if (exponent >= kWideDigits || !value.FitsInPrecision(kWideDigits - exponent)) overflow();
  return value.IncreaseScaleBy(exponent);
}

// `shift` is how many more digits after the point the result has than the dividend.
Wide rounded_quotient(const Wide& dividend, const Wide& divisor, int shift) {
  const Wide by = times_power_of_ten(divisor, -shift);
  Wide quotient, rest;
  times_power_of_ten(dividend, shift).Divide(by, &quotient, &rest);
  if (Wide::Abs(rest) * 2 >= Wide::Abs(by)) quotient += dividend.IsNegative() == by.IsNegative() ? 1 : -1;
  return quotient;
}

duckdb::hugeint_t exact_result(char sign, Wide a, int scale_a, Wide b, int scale_b, int scale) {
  if ((sign == '/' || sign == '%') && b == 0) throw duckdb::InvalidInputException("division by zero");
  Wide result;
  if (sign == '*' || sign == '/') {
    result = sign == '*' ? rounded_quotient(a * b, 1, scale - scale_a - scale_b)
                         : rounded_quotient(a, b, scale - scale_a + scale_b);
  } else {
    a = times_power_of_ten(a, scale_b - scale_a);
    b = times_power_of_ten(b, scale_a - scale_b);
    Wide quotient;
    sign == '%' ? void(a.Divide(b, &quotient, &result)) : void(result = sign == '+' ? a + b : a + -b);
    result = rounded_quotient(result, 1, scale - std::max(scale_a, scale_b));
  }
  if (!result.FitsInPrecision(kMostDigits)) overflow();
  const auto words = result.little_endian_array();
  return {static_cast<int64_t>(words[1]), words[0]};
}

int constant_digits(duckdb::ClientContext& context, const duckdb::Expression& expr) {
  const int digits = duckdb::ExpressionExecutor::EvaluateScalar(context, expr).GetValue<int>();
  if (digits < 0 || digits > kMostDigits) throw duckdb::BinderException("a decimal has at most 38 digits");
  return digits;
}

duckdb::unique_ptr<duckdb::FunctionData> bind_exact(duckdb::ClientContext& context, duckdb::ScalarFunction& function,
                                                    duckdb::vector<BoundExpr>& arguments) {
  for (const size_t i : {1, 2})
    function.arguments[i] =
        LogicalType::DECIMAL(kMostDigits, digits_of(arguments[i]->return_type, Dialect::Spark).second);
  function.return_type = LogicalType::DECIMAL(kMostDigits, constant_digits(context, *arguments[3]));
  return nullptr;
}

void run_exact(duckdb::DataChunk& args, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  using duckdb::hugeint_t;
  const char sign = args.GetValue(0, 0).ToString().at(0);
  const auto scale = [](const duckdb::Vector& vector) -> int {
    return duckdb::DecimalType::GetScale(vector.GetType());
  };
  const int scale_a = scale(args.data[1]), scale_b = scale(args.data[2]), wanted = scale(result);
  duckdb::BinaryExecutor::Execute<hugeint_t, hugeint_t, hugeint_t>(
      args.data[1], args.data[2], result, args.size(),
      [&](hugeint_t a, hugeint_t b) { return exact_result(sign, widened(a), scale_a, widened(b), scale_b, wanted); });
}

BoundExpr as_decimal(duckdb::FunctionBindExpressionInput& input) {
  auto& [context, data, arguments] = input;
  const auto type =
      LogicalType::DECIMAL(constant_digits(context, *arguments[1]), constant_digits(context, *arguments[2]));
  return duckdb::BoundCastExpression::AddCastToType(context, std::move(arguments[0]), type);
}

LogicalType common_number(const LogicalType& a, const LogicalType& b, Dialect dialect) {
  if (a.IsFloating() || b.IsFloating()) {
    const bool has_double = a == LogicalType::DOUBLE || b == LogicalType::DOUBLE;
    return has_double || dialect == Dialect::Spark ? LogicalType::DOUBLE : LogicalType::FLOAT;
  }
  const auto [precision_a, scale_a] = digits_of(a, dialect);
  const auto [precision_b, scale_b] = digits_of(b, dialect);
  if (a.IsIntegral() && b.IsIntegral()) return precision_a > precision_b ? a : b;
  const int whole = std::max(precision_a - scale_a, precision_b - scale_b), scale = std::max(scale_a, scale_b);
  // Beyond 38 digits, Spark gives up those of the fraction.
  return LogicalType::DECIMAL(std::min(kMostDigits, whole + scale),
                              dialect == Dialect::Spark ? std::min(scale, kMostDigits - whole) : scale);
}

// DuckDB casts a struct by the names of its fields, and the others by their places.
std::optional<LogicalType> common_struct(const LogicalType& a, const LogicalType& b, Dialect dialect) {
  using duckdb::StructType;
  const bool a_is_bare = StructType::IsUnnamed(a);
  auto fields = StructType::GetChildTypes(a_is_bare ? b : a);
  const LogicalType& other = a_is_bare ? a : b;
  if (fields.size() != StructType::GetChildCount(other)) return std::nullopt;
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto type = common_type(fields[i].second, StructType::GetChildType(other, i), dialect);
    if (!type || (!StructType::IsUnnamed(other) &&
                  !duckdb::StringUtil::CIEquals(fields[i].first, StructType::GetChildName(other, i))))
      return std::nullopt;
    fields[i].second = *type;
  }
  return LogicalType::STRUCT(fields);
}

}  // namespace

std::pair<int, int> digits_of(const LogicalType& type, Dialect dialect) {
  switch (type.id()) {
    case LogicalTypeId::DECIMAL: return {duckdb::DecimalType::GetWidth(type), duckdb::DecimalType::GetScale(type)};
    case LogicalTypeId::SQLNULL: return {1, 0};
    case LogicalTypeId::TINYINT: return {3, 0};
    case LogicalTypeId::SMALLINT: return {5, 0};
    case LogicalTypeId::INTEGER: return {10, 0};
    case LogicalTypeId::BIGINT: return {dialect == Dialect::Spark ? 20 : 19, 0};
    default: return {kMostDigits, 0};
  }
}

std::optional<LogicalType> common_type(const LogicalType& a, const LogicalType& b, Dialect dialect) {
  if (a == b || b.id() == LogicalTypeId::SQLNULL) return a;
  if (a.id() == LogicalTypeId::SQLNULL) return b;
  if (a.IsNumeric() && b.IsNumeric()) return common_number(a, b, dialect);
  constexpr std::array kTimes = {LogicalTypeId::DATE, LogicalTypeId::TIMESTAMP, LogicalTypeId::TIMESTAMP_TZ};
  const auto *time_a = std::ranges::find(kTimes, a.id()), *time_b = std::ranges::find(kTimes, b.id());
  if (time_a != kTimes.end() && time_b != kTimes.end()) return time_a > time_b ? a : b;
  if (a.id() != b.id()) return std::nullopt;
  if (a.id() == LogicalTypeId::STRUCT) return common_struct(a, b, dialect);
  if (a.id() != LogicalTypeId::LIST && a.id() != LogicalTypeId::MAP) return std::nullopt;
  const auto element = common_type(duckdb::ListType::GetChildType(a), duckdb::ListType::GetChildType(b), dialect);
  if (!element) return std::nullopt;
  return a.id() == LogicalTypeId::LIST ? LogicalType::LIST(*element) : LogicalType::MAP(*element);
}

void register_decimal_functions(duckdb::ExtensionLoader& loader) {
  const LogicalType any = LogicalType::ANY;
  duckdb::ScalarFunction exact("bergy_exact", {LogicalType::VARCHAR, any, any, any}, any, run_exact, bind_exact);
  duckdb::ScalarFunction decimal("bergy_decimal", {any, any, any}, any, nullptr);
  exact.null_handling = decimal.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;  // to keep the type
  exact.SetFallible();
  decimal.bind_expression = as_decimal;
  loader.RegisterFunction(exact);
  loader.RegisterFunction(decimal);
}

}  // namespace bergy
