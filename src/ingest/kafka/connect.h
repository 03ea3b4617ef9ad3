// The schemas that Kafka Connect's JSON converter puts beside its values, with Debezium's logical types.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bergy/schema.h"
#include "bergy/util/json.h"

namespace bergy::kafka {

// The type of a column that holds every value of the schema.
Type column_type(const Json& schema);

// The value as `load` reads it: dates and times in ISO 8601, decimals in digits, and bytes in hexadecimal. Throws
// InvalidInput if it has no exact form.
Json plain_value(const Json& schema, const Json& value);

// The schema of a struct's field. Throws InvalidInput if it has none of that name.
const Json& field_schema(const Json& schema, std::string_view name);

// Whether the text could be bytes as the converter writes them.
bool is_base64(std::string_view text);

}  // namespace bergy::kafka
