// From PostgreSQL's types, and its text for their values, to Iceberg's.
#pragma once

#include "bergy/schema.h"
#include "ingest/postgres/source_table.h"

namespace bergy::postgres {

// A string, which holds PostgreSQL's text, wherever no other type is exact.
Type lake_type(const Column& column);

// Whether PostgreSQL has values that the lake's type lacks, such as `infinity`.
bool may_lack_values(const Type& type);

// One type for all those whose values have the same text.
Oid spelled_like(Oid type);

// `type` is the column's lake_type(). Nullopt if that cannot hold the value.
std::optional<Value> read_value(const Column& column, const Type& type, std::string_view text);

}  // namespace bergy::postgres
