// The tables that say what Spark's and Trino's functions are in DuckDB. docs/dialect-tables.md has their format.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scan/metadata_tables.h"

namespace bergy {

// "spark" or "trino", in any case.
std::optional<Dialect> dialect_named(std::string_view name);
std::string_view name_of(Dialect dialect);
std::string_view title_of(Dialect dialect);  // with a capital

// The function of DuckDB's that stands for a typed rule: bergy_rule(dialect, name, arguments...).
inline constexpr const char* kRuleFunction = "bergy_rule";

struct DialectRule {
  std::vector<std::string> parameters;
  bool is_variadic = false, is_macro = false;
  std::string condition, body;

  bool takes(size_t count) const { return is_variadic ? count + 1 >= parameters.size() : count == parameters.size(); }
  const std::string& parameter(size_t i) const { return parameters[std::min(i, parameters.size() - 1)]; }
};
// In the table's order. `name` is in lower case.
std::span<const DialectRule> rules_named(Dialect dialect, const std::string& name);
// Those that users can call.
std::vector<std::string> function_names(Dialect dialect);

// For a parameter in quotes.
bool matches_pattern(const std::string& parameter, const std::string& text);

// Gives what a placeholder stands for. Its letter is 0 for an argument itself.
using Placeholder = std::function<std::string(char letter, size_t argument)>;
std::string fill_in(std::string_view body, size_t arguments, const Placeholder& placeholder);

}  // namespace bergy
