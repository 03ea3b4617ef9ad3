// Iceberg's types in DuckDB.
#include <duckdb/common/exception/conversion_exception.hpp>
#include <duckdb/common/types/decimal.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "format/types.h"
#include "format/values.h"
#include "format/variant.h"
#include "sql/duck.h"
#include "sql/engine.h"

namespace bergy {
namespace {

using duckdb::LogicalType;
using Id = duckdb::LogicalTypeId;

LogicalType aliased(LogicalType type, const char* name) {
  type.SetAlias(name);
  return type;
}

// The encoded bytes, so that a variant passes through a query unchanged; it turns into JSON where a function needs
// that.
LogicalType variant_type() { return aliased(LogicalType::BLOB, "ICEBERG_VARIANT"); }
// DuckDB has no zoned timestamp of nanoseconds. This one counts from the epoch in UTC.
LogicalType zoned_nanos_type() { return aliased(LogicalType::TIMESTAMP_NS, "TIMESTAMPTZ_NS"); }

// Our few casts go a value at a time.
using Convert = std::function<duckdb::Value(duckdb::ClientContext&, const duckdb::Value&, const LogicalType& target)>;

struct Conversion final : duckdb::BoundCastData {
  Conversion(Convert convert, Bridge& bridge) : convert(std::move(convert)), bridge(bridge) {}
  Convert convert;
  Bridge& bridge;
  duckdb::unique_ptr<BoundCastData> Copy() const override { return duckdb::make_uniq<Conversion>(*this); }
};

bool run_conversion(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                    duckdb::CastParameters& parameters) {
  auto& conversion = static_cast<Conversion&>(*parameters.cast_data);
  const bool constant = source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
  bool all_converted = true;
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (duckdb::idx_t i = 0; i < (constant ? 1 : count); ++i) {
    duckdb::Value converted(result.GetType());
    try {
      if (const duckdb::Value value = source.GetValue(i); !value.IsNull())
        converted = conversion.convert(*conversion.bridge.context, value, result.GetType());
    } catch (const Error& error) {
      if (!parameters.error_message) throw duckdb::ConversionException(error.message);
      *parameters.error_message = error.message;
      all_converted = false;
    }
    converted.Reinterpret(result.GetType());
    result.SetValue(i, converted);
  }
  if (constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  return all_converted;
}

duckdb::Value variant_of(duckdb::ClientContext& context, const duckdb::Value& value, const LogicalType& /*target*/) {
  const bool is_text = value.type().id() == Id::VARCHAR && !value.type().IsJSONType();
  const std::string text = duckdb::StringValue::Get(is_text ? value : value.CastAs(context, LogicalType::JSON()));
  return duckdb::Value::BLOB_RAW(variant_from_json(is_text ? Json(text) : Json::parse(text)));
}

duckdb::Value from_variant(duckdb::ClientContext& context, const duckdb::Value& value, const LogicalType& target) {
  duckdb::Value json(variant_to_json(duckdb::StringValue::Get(value)));
  if (target.id() == Id::VARCHAR) return json;
  json.Reinterpret(LogicalType::JSON());
  return json.CastAs(context, target);
}

duckdb::Value nanos(int64_t ticks) { return duckdb::Value::TIMESTAMPNS(duckdb::timestamp_ns_t(ticks)); }

int64_t nanos_from_micros(int64_t micros) {
  int64_t ticks = 0;
  if (__builtin_mul_overflow(micros, 1000, &ticks))
    fail(InvalidInput, "a timestamp of nanoseconds must lie between 1677 and 2262");
  return ticks;
}

void register_zoned_nanos(duckdb::ExtensionLoader& loader, const TimeZone& zone,
                          const std::function<void(LogicalType, LogicalType, Convert, int64_t)>& add) {
  const LogicalType type = zoned_nanos_type();
  const auto ticks = [](const duckdb::Value& value) { return value.GetValueUnsafe<int64_t>(); };
  loader.RegisterType(type.GetAlias(), type);
  add(
      type, LogicalType::TIMESTAMP_TZ,
      [=](auto&, const auto& v, const auto&) {
        return duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(floor_div<int64_t>(ticks(v), 1000)));
      },
      100);
  add(
      type, LogicalType::VARCHAR,
      [=, &zone](auto&, const auto& v, const auto&) {
        return duckdb::Value(zone.format(ticks(v), kNanosPerSecond, ' '));
      },
      -1);
  add(
      LogicalType::TIMESTAMP_TZ, type,
      [=](auto&, const auto& v, const auto&) { return nanos(nanos_from_micros(ticks(v))); }, 50);
  add(
      LogicalType::TIMESTAMP, type,
      [=, &zone](auto&, const auto& v, const auto&) {
        return nanos(zone.to_utc(nanos_from_micros(ticks(v)), kNanosPerSecond));
      },
      150);
  add(
      LogicalType::TIMESTAMP_NS, type,
      [=, &zone](auto&, const auto& v, const auto&) { return nanos(zone.to_utc(ticks(v), kNanosPerSecond)); }, 150);
  add(
      LogicalType::VARCHAR, type,
      [&zone](auto&, const duckdb::Value& v, const auto&) {
        const auto parsed = parse_timestamp(duckdb::StringValue::Get(v), kNanosPerSecond);
        if (!parsed) fail(InvalidInput, "'{}' is no timestamp between 1677 and 2262", duckdb::StringValue::Get(v));
        return nanos(parsed->zoned ? parsed->ticks : zone.to_utc(parsed->ticks, kNanosPerSecond));
      },
      -1);
}

duckdb::unique_ptr<duckdb::Expression> bind_assign(duckdb::FunctionBindExpressionInput& input) {
  const LogicalType target = input.children[1]->return_type;
  check_assignable(input.children[0]->return_type, target);
  return duckdb::BoundCastExpression::AddCastToType(input.context, std::move(input.children[0]), target);
}

}  // namespace

LogicalType to_duck(const Type& type) {
  duckdb::child_list_t<LogicalType> children;
  for (const Field& field : type.fields) children.emplace_back(field.name, to_duck(field.type));
  switch (type.kind) {
    case Kind::Unknown: return LogicalType::SQLNULL;
    case Kind::Boolean: return LogicalType::BOOLEAN;
    case Kind::Int: return LogicalType::INTEGER;
    case Kind::Long: return LogicalType::BIGINT;
    case Kind::Float: return LogicalType::FLOAT;
    case Kind::Double: return LogicalType::DOUBLE;
    case Kind::Decimal: return LogicalType::DECIMAL(type.precision, type.scale);
    case Kind::Date: return LogicalType::DATE;
    case Kind::Time: return LogicalType::TIME;
    case Kind::Timestamp: return LogicalType::TIMESTAMP;
    case Kind::TimestampTz: return LogicalType::TIMESTAMP_TZ;
    case Kind::TimestampNs: return LogicalType::TIMESTAMP_NS;
    case Kind::TimestampTzNs: return zoned_nanos_type();
    case Kind::String: return LogicalType::VARCHAR;
    case Kind::Uuid: return LogicalType::UUID;
    case Kind::Variant: return variant_type();
    case Kind::Struct: return LogicalType::STRUCT(std::move(children));
    case Kind::List: return LogicalType::LIST(children[0].second);
    case Kind::Map: return LogicalType::MAP(children[0].second, children[1].second);
    default: return LogicalType::BLOB;
  }
}

Type from_duck(const LogicalType& type) {
  switch (type.id()) {
    case Id::SQLNULL: return {Kind::Unknown};
    case Id::BOOLEAN: return {Kind::Boolean};
    case Id::TINYINT:
    case Id::SMALLINT:
    case Id::INTEGER:
    case Id::UTINYINT:
    case Id::USMALLINT: return {Kind::Int};
    case Id::BIGINT:
    case Id::UINTEGER: return {Kind::Long};
    case Id::UBIGINT: return decimal_type(20, 0);
    case Id::HUGEINT:
    case Id::UHUGEINT: return decimal_type(38, 0);
    case Id::FLOAT: return {Kind::Float};
    case Id::DOUBLE: return {Kind::Double};
    case Id::DECIMAL: return decimal_type(duckdb::DecimalType::GetWidth(type), duckdb::DecimalType::GetScale(type));
    case Id::DATE: return {Kind::Date};
    case Id::TIME: return {Kind::Time};
    case Id::TIMESTAMP_SEC:
    case Id::TIMESTAMP_MS:
    case Id::TIMESTAMP: return {Kind::Timestamp};
    case Id::TIMESTAMP_TZ: return {Kind::TimestampTz};
    case Id::TIMESTAMP_NS: return {type == zoned_nanos_type() ? Kind::TimestampTzNs : Kind::TimestampNs};
    case Id::UUID: return {Kind::Uuid};
    case Id::BLOB: return {type == variant_type() ? Kind::Variant : Kind::Binary};
    case Id::VARIANT: return {Kind::Variant};
    case Id::LIST: return list_type(0, from_duck(duckdb::ListType::GetChildType(type)));
    case Id::ARRAY: return list_type(0, from_duck(duckdb::ArrayType::GetChildType(type)));
    case Id::MAP:
      return map_type(0, from_duck(duckdb::MapType::KeyType(type)), 0, from_duck(duckdb::MapType::ValueType(type)));
    case Id::STRUCT: {
      Type record{Kind::Struct};
      for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) {
        record.fields.push_back(
            optional_field(0, name.empty() ? fmt::format("col{}", record.fields.size() + 1) : name, from_duck(child)));
      }
      return record;
    }
    default: return {Kind::String};
  }
}

void check_assignable(const LogicalType& from, const LogicalType& to) {
  if (from.id() != to.id()) return;
  if (from.id() == Id::LIST || from.id() == Id::MAP)
    return check_assignable(duckdb::ListType::GetChildType(from), duckdb::ListType::GetChildType(to));
  if (from.id() != Id::STRUCT) return;
  const auto& given = duckdb::StructType::GetChildTypes(from);
  const auto& wanted = duckdb::StructType::GetChildTypes(to);
  for (size_t i = 0; i < given.size(); ++i) {
    const auto match = std::ranges::find_if(wanted, [&](const auto& child) {
      return given[i].first.empty() ? &child == wanted.data() + i : equal_ignoring_case(child.first, given[i].first);
    });
    if (match == wanted.end())
      throw duckdb::BinderException("cannot store " + from.ToString() + " as " + to.ToString() +
                                    ": a field would be lost");
    check_assignable(given[i].second, match->second);
  }
}

void register_types(duckdb::ExtensionLoader& loader, Bridge& bridge) {
  const auto add = [&](const LogicalType& from, const LogicalType& to, Convert convert, int64_t cost) {
    loader.RegisterCastFunction(
        from, to, duckdb::BoundCastInfo(run_conversion, duckdb::make_uniq<Conversion>(std::move(convert), bridge)),
        cost);
  };
  register_zoned_nanos(loader, bridge.zone, add);
  const LogicalType variant = variant_type();
  loader.RegisterType(variant.GetAlias(), variant);
  add(variant, LogicalType::JSON(), from_variant, 1);
  for (const LogicalType& other : std::initializer_list<LogicalType>{
           LogicalType::VARCHAR, LogicalType::BOOLEAN, LogicalType::INTEGER, LogicalType::BIGINT, LogicalType::DOUBLE,
           LogicalType(Id::DECIMAL), LogicalType::VARIANT(), LogicalType::LIST(LogicalType::ANY),
           LogicalType::STRUCT({{"any", LogicalType::ANY}}), LogicalType::MAP(LogicalType::ANY, LogicalType::ANY)}) {
    add(other, variant, variant_of, -1);
    add(variant, other, from_variant, -1);
  }
  add(LogicalType::JSON(), variant, variant_of, -1);

  duckdb::ScalarFunction assign("bergy_assign", {LogicalType::ANY, LogicalType::ANY}, LogicalType::ANY, nullptr);
  assign.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  assign.bind_expression = bind_assign;
  loader.RegisterFunction(assign);
}

std::string sql_type(const Type& type) { return to_duck(type).ToString(); }

Sql sql_literal(const Type& type, const Value& value) {
  if (value.is_null()) return "CAST(NULL AS " + sql_type(type) + ")";
  if (type.kind == Kind::Binary || type.kind == Kind::Fixed) return "unhex('" + to_text(type, value) + "')";
  if (!type.is_nested()) return "CAST(" + quote_text(to_text(type, value)) + " AS " + sql_type(type) + ")";
  std::vector<std::string> parts;
  for (const Value& item : value.list()) {
    const Type& part = type.fields[type.kind == Kind::Struct ? parts.size() : 0].type;
    parts.push_back(type.kind != Kind::Map ? sql_literal(part, item).text()
                                           : sql_literal(part, item.list()[0]).text() + ": " +
                                                 sql_literal(type.fields[1].type, item.list()[1]).text());
  }
  const std::string inside = join(parts, ", ");
  return "CAST(" +
         (type.kind == Kind::Struct ? "row(" + inside + ")"
          : type.kind == Kind::List ? "[" + inside + "]"
                                    : "MAP {" + inside + "}") +
         " AS " + sql_type(type) + ")";
}

Sql sql_assign(const Sql& value, const Type& type) {
  if (type.is_nested()) return "bergy_assign((" + value + ("), CAST(NULL AS " + sql_type(type) + "))");
  return "CAST((" + value + (") AS " + sql_type(type) + ")");
}

}  // namespace bergy
