#include "ingest/postgres/values.h"

#include <algorithm>

#include "base/bytes.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"

namespace bergy::postgres {
namespace {

// These are the same in every server.
enum BuiltIn : Oid {
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kFloat4 = 700,
  kFloat8 = 701,
  kMoney = 790,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kNumeric = 1700,
  kUuid = 2950,
};

constexpr int kMostDigits = 38;
constexpr int kMoneyDigits = 19;

// After an offset of 4, the modifier has the precision in its upper half, and the scale in 11 bits with a sign.
Type numeric_type(int modifier) {
  if (modifier < 0) return {Kind::String};
  const int precision = (modifier - 4) >> 16;
  const int scale = (((modifier - 4) & 0x7ff) ^ 1024) - 1024;
  const int digits = scale < 0 ? precision - scale : std::max(precision, scale);
  return digits > kMostDigits ? Type{Kind::String} : decimal_type(digits, std::max(scale, 0));
}

Type element_type(const Column& column) {
  switch (column.type) {
    case kBool: return {Kind::Boolean};
    case kInt2:
    case kInt4: return {Kind::Int};
    case kInt8:
    case kOid: return {Kind::Long};
    case kFloat4: return {Kind::Float};
    case kFloat8: return {Kind::Double};
    case kNumeric: return numeric_type(column.modifier);
    case kMoney: return decimal_type(kMoneyDigits, column.money_scale);
    case kDate: return {Kind::Date};
    case kTime: return {Kind::Time};
    case kTimestamp: return {Kind::Timestamp};
    case kTimestampTz: return {Kind::TimestampTz};
    case kUuid: return {Kind::Uuid};
    case kBytea: return {Kind::Binary};
    default: return {Kind::String};
  }
}

// "-$1,234.56" holds the count of the currency's smallest unit.
Value read_money(std::string_view text) {
  Int128 units = 0;
  for (const char c : text) {
    if (c >= '0' && c <= '9') units = units * 10 + (c - '0');
  }
  return text.starts_with('-') ? -units : units;
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// "2025-03-15 09:30:00.25+00 BC", or its date alone. The year may have up to seven digits, and 1 BC is the year 0.
std::optional<Value> read_moment(Kind kind, std::string_view text) {
  const bool is_bc = remove_suffix(text, " BC");
  remove_suffix(text, "+00");
  const size_t dash = text.find('-', 1);
  if (dash == std::string_view::npos || text.size() < dash + 6) return std::nullopt;
  const auto year = parse_integer(text.substr(0, dash));
  const auto month = parse_integer(text.substr(dash + 1, 2));
  const auto day = parse_integer(text.substr(dash + 4, 2));
  if (!year || !month || !day) return std::nullopt;
  const int64_t days = days_from_civil({is_bc ? 1 - *year : *year, static_cast<int>(*month), static_cast<int>(*day)});
  if (kind == Kind::Date) return days;
  const auto time = parse_time(trim(text.substr(dash + 6)), kMicrosPerSecond);
  const Int128 micros = Int128{days} * kSecondsPerDay * kMicrosPerSecond + time.value_or(0);
  if (!time || micros > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(micros);
}

std::optional<Value> read_element(const Column& column, const Type& type, std::string_view text) {
  switch (column.type) {
    case kBool: return text == "t";
    case kMoney: return read_money(text);
    case kDate:
    case kTimestamp:
    case kTimestampTz: return read_moment(type.kind, text);
    case kBytea: return from_text(type, text.substr(2));  // after \x
    default: return from_text(type, text);
  }
}

// {1,NULL,"a \"b\""}. A list has no room for more dimensions, or for the "[0:2]=" of an array that does not start at 1.
std::optional<Value> read_array(const Column& column, const Type& type, std::string_view text) {
  if (!text.starts_with('{') || text.starts_with("{{")) return std::nullopt;
  Value::List elements;
  std::string element;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const bool is_quoted = text[at] == '"';
    const std::string_view ends = is_quoted ? "\"" : ",}";
    element.clear();
    for (at += is_quoted ? 1 : 0; ends.find(text.at(at)) == std::string_view::npos; ++at)
      element += text.at(text[at] == '\\' ? ++at : at);
    at += is_quoted ? 1 : 0;
    auto value = !is_quoted && element == "NULL" ? std::optional(Value()) : read_element(column, type, element);
    if (!value) return std::nullopt;
    elements.push_back(*std::move(value));
  }
  return Value(std::move(elements));
}

}  // namespace

Type lake_type(const Column& column) {
  if (column.dimensions > 1) return {Kind::String};
  return column.dimensions == 1 ? list_type(0, element_type(column)) : element_type(column);
}

bool may_lack_values(const Type& type) {
  return type.kind == Kind::List || type.kind == Kind::Decimal || type.kind == Kind::Date || type.kind == Kind::Time ||
         is_timestamp(type.kind);
}

Oid spelled_like(Oid type) { return type == kVarchar ? Oid{kText} : type; }

std::optional<Value> read_value(const Column& column, const Type& type, std::string_view text) {
  return type.kind == Kind::List ? read_array(column, type.fields[0].type, text) : read_element(column, type, text);
}

}  // namespace bergy::postgres
