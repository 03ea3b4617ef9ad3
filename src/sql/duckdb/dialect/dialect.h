// What DuckDB needs to run the translation of another engine's query.
#pragma once

#include "sql/dialect/rules.h"
#include "sql/duckdb/duck.h"

namespace bergy {

// numbers.cc
// The precision and the scale of an exact number's type, as the other engines count them.
std::pair<int, int> digits_of(const duckdb::LogicalType& type, Dialect dialect);
// Nullopt if the engine has none, or gets to it by a cast of text.
std::optional<duckdb::LogicalType> common_type(const duckdb::LogicalType& a, const duckdb::LogicalType& b,
                                               Dialect dialect);
void register_decimal_functions(duckdb::ExtensionLoader& loader);

// java.cc
void register_java_functions(duckdb::ExtensionLoader& loader);

}  // namespace bergy
