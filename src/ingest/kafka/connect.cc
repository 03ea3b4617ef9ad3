#include "ingest/kafka/connect.h"

#include <arrow/util/base64.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "bergy/util/time.h"
#include "columnar/arrow.h"
#include "format/values.h"
#include "ingest/messages.h"
#include "ingest/values/names.h"

namespace bergy::kafka {
namespace {

constexpr std::string_view kDecimalName = "org.apache.kafka.connect.data.Decimal";
constexpr std::string_view kVariableDecimalName = "io.debezium.data.VariableScaleDecimal";
constexpr int kMostDigits = 38;
constexpr int64_t kLargestScale = 1000;
// Debezium writes an infinite timestamp as a number near the end of a long, in whatever unit.
constexpr int64_t kInfinity = 9'223'372'036'825'200'000;

struct Meaning {
  Kind kind;
  int64_t per_second = 0;  // of a number that counts time
};

// By a schema's name, or else by its type. A name that is not here, such as that of an enum, adds nothing to the type.
const load::TextMap<Meaning> kMeanings = {
    {"boolean", {Kind::Boolean}},
    {"int8", {Kind::Int}},
    {"int16", {Kind::Int}},
    {"int32", {Kind::Int}},
    {"int64", {Kind::Long}},
    {"float", {Kind::Float}},
    {"double", {Kind::Double}},
    {"string", {Kind::String}},
    {"bytes", {Kind::Binary}},
    {"array", {Kind::List}},
    {"map", {Kind::Map}},
    {"struct", {Kind::Struct}},
    {std::string(kDecimalName), {Kind::Decimal}},
    {std::string(kVariableDecimalName), {Kind::Decimal}},
    {"org.apache.kafka.connect.data.Date", {Kind::Date}},
    {"org.apache.kafka.connect.data.Time", {Kind::Time, 1000}},
    {"org.apache.kafka.connect.data.Timestamp", {Kind::Timestamp, 1000}},
    {"io.debezium.data.Uuid", {Kind::Uuid}},
    {"io.debezium.time.Date", {Kind::Date}},
    {"io.debezium.time.Time", {Kind::Time, 1000}},
    {"io.debezium.time.MicroTime", {Kind::Time, kMicrosPerSecond}},
    {"io.debezium.time.NanoTime", {Kind::Time, kNanosPerSecond}},
    {"io.debezium.time.Timestamp", {Kind::Timestamp, 1000}},
    {"io.debezium.time.MicroTimestamp", {Kind::Timestamp, kMicrosPerSecond}},
    {"io.debezium.time.NanoTimestamp", {Kind::TimestampNs, kNanosPerSecond}},
    {"io.debezium.time.ZonedTimestamp", {Kind::TimestampTz}},
};

const Meaning& meaning_of(const Json& schema) {
  const Json* name = schema.find("name");
  auto found = name ? kMeanings.find(name->string()) : kMeanings.end();
  if (found == kMeanings.end()) found = kMeanings.find(schema["type"].string());
  if (found == kMeanings.end()) fail(InvalidInput, "its schema has the unknown type {}", schema["type"].dump());
  return found->second;
}

std::optional<int64_t> parameter(const Json& schema, std::string_view name) {
  const Json* parameters = schema.find("parameters");
  return parse_integer(parameters ? parameters->find_string(name).value_or("") : "");
}

// Text, if no decimal of Iceberg's would hold every value.
Type decimal_column(const Json& schema) {
  const int64_t scale = parameter(schema, "scale").value_or(-1);
  const int64_t precision = parameter(schema, "connect.decimal.precision").value_or(kMostDigits);
  if (scale < 0 || scale > precision || precision < 1 || precision > kMostDigits) return {Kind::String};
  return decimal_type(static_cast<int>(precision), static_cast<int>(scale));
}

std::string from_base64(const Json& value) {
  if (!is_base64(value.string())) fail(InvalidInput, "{} is not Base64", load::shown(value.string()));
  return check(arrow::util::base64_decode(value.string()));
}

Json plain_decimal(const Json& schema, const Json& value) {
  const bool varies = schema["name"].string() == kVariableDecimalName;
  if (!varies && !value.is<std::string>()) return value;  // the converter's decimal.format is NUMERIC
  const auto scale = varies ? value["scale"].integer() : parameter(schema, "scale");
  if (!scale || *scale > kLargestScale || *scale < -kLargestScale) fail(InvalidInput, "a decimal has no valid scale");
  const std::string bytes = from_base64(varies ? value["value"] : value);
  if (bytes.empty()) fail(InvalidInput, "a decimal has no digits");
  std::string digits = fmt::format("{}", decimal_from_bytes(bytes));
  if (*scale <= 0) return digits.append(-*scale, '0');
  const int64_t sign = digits.starts_with('-') ? 1 : 0;
  digits.insert(sign, std::max<int64_t>(*scale + 1 + sign - std::ssize(digits), 0), '0');
  return digits.insert(digits.size() - *scale, ".");
}

Json plain_map(const Json& schema, const Json& value) {
  Json::Object entries;
  const auto add = [&](const Json& key, const Json& item) {
    const Json plain = plain_value(schema["keys"], key);
    entries.emplace_back(plain.is<std::string>() ? plain.string() : plain.dump(), plain_value(schema["values"], item));
  };
  if (value.is<Json::Object>()) {
    for (const auto& [key, item] : value.object()) add(key, item);
    return entries;
  }
  for (const Json& pair : value.array()) {
    if (pair.array().size() != 2 || pair.array()[0].is_null()) fail(InvalidInput, "a map's entry is no key and value");
    add(pair.array()[0], pair.array()[1]);
  }
  return entries;
}

}  // namespace

bool is_base64(std::string_view text) {
  const std::string_view letters = text.substr(0, text.size() - (text.ends_with("==")  ? 2
                                                                 : text.ends_with('=') ? 1
                                                                                       : 0));
  return text.size() % 4 == 0 && std::ranges::all_of(letters, [](char c) {
           return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '+' || c == '/';
         });
}

const Json& field_schema(const Json& schema, std::string_view name) {
  for (const Json& field : schema["fields"].array()) {
    if (field["field"].string() == name) return field;
  }
  fail(InvalidInput, "its schema lacks the field {}", load::shown(name));
}

Type column_type(const Json& schema) {
  Type type{meaning_of(schema).kind};
  if (type.kind == Kind::Decimal) return decimal_column(schema);
  if (type.kind == Kind::List) return list_type(0, column_type(schema["items"]));
  if (type.kind == Kind::Map) return map_type(0, column_type(schema["keys"]), 0, column_type(schema["values"]));
  if (type.kind != Kind::Struct) return type;
  for (const Json& field : schema["fields"].array())
    type.fields.push_back({.name = field["field"].string(), .type = column_type(field)});
  return type;
}

Json plain_value(const Json& schema, const Json& value) {
  if (value.is_null()) return value;
  const auto [kind, per_second] = meaning_of(schema);
  switch (kind) {
    case Kind::Binary: return to_hex(from_base64(value));
    case Kind::Decimal: return plain_decimal(schema, value);
    case Kind::Date: return format_date(value.int32());
    case Kind::Time:
      if (value.integer() < 0 || value.integer() >= kSecondsPerDay * per_second)
        fail(InvalidInput, "the time {} is not within a day", value.integer());
      return format_time(value.integer(), per_second);
    case Kind::Timestamp:
    case Kind::TimestampNs:
      if (value.integer() >= kInfinity || value.integer() <= -kInfinity)
        fail(InvalidInput, "the timestamp is infinite, and Iceberg has no such value");
      return format_timestamp(value.integer(), per_second);
    case Kind::List:
      return json_array(value.array(), [&](const Json& item) { return plain_value(schema["items"], item); });
    case Kind::Map: return plain_map(schema, value);
    case Kind::Struct: {
      Json::Object members;
      for (const auto& [name, member] : value.object())
        members.emplace_back(name, plain_value(field_schema(schema, name), member));
      return members;
    }
    default: return value;
  }
}

}  // namespace bergy::kafka
