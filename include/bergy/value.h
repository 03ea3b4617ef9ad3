// A single value of any Iceberg type. The type is kept beside it, not in it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace bergy {

using Int128 = __int128;
using Properties = std::map<std::string, std::string, std::less<>>;

// Types that promote to each other share one representation, so a value outlives the widening of its column:
//
//   int64_t       int, long, and dates, times and timestamps in their own unit
//   double        float, double
//   Int128        decimal, unscaled
//   std::string   string, binary, fixed, uuid, geometry and geography (WKB), variant (metadata, then value)
//   List          a struct's fields, a list's elements, or a map's entries as lists of two
class Value {
 public:
  using List = std::vector<Value>;
  using Variant = std::variant<std::monostate, bool, int64_t, double, Int128, std::string, List>;

  Value() = default;
  Value(bool value) : value_(value) {}
  Value(int32_t value) : value_(int64_t{value}) {}
  Value(int64_t value) : value_(value) {}
  Value(double value) : value_(value) {}
  Value(Int128 value) : value_(value) {}
  Value(std::string value) : value_(std::move(value)) {}
  Value(std::string_view value) : value_(std::string(value)) {}
  Value(const char* value) : value_(std::string(value)) {}
  Value(List value) : value_(std::move(value)) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

  bool is_null() const { return value_.index() == 0; }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }

  bool boolean() const { return std::get<bool>(value_); }
  int64_t integer() const { return std::get<int64_t>(value_); }
  double real() const { return std::get<double>(value_); }
  Int128 unscaled() const { return std::get<Int128>(value_); }
  const std::string& bytes() const { return std::get<std::string>(value_); }
  const List& list() const { return std::get<List>(value_); }
  const Variant& variant() const { return value_; }

  // Identity, as partitions use it: null equals null, NaN equals NaN, and the two zeros differ.
  bool operator==(const Value& other) const;

 private:
  Variant value_;
};

using Row = std::vector<Value>;

}  // namespace bergy
