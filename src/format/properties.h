// Typed reads of table properties. A value of the wrong form is an InvalidInput that names the property.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "bergy/value.h"

namespace bergy {

std::optional<std::string> string_property(const Properties& properties, std::string_view key);
std::optional<int64_t> integer_property(const Properties& properties, std::string_view key, int64_t least = 0);
std::optional<bool> boolean_property(const Properties& properties, std::string_view key);
// One of `choices`, in lower case; the first of them if the property is not set.
std::string choice_property(const Properties& properties, std::string_view key,
                            std::initializer_list<std::string> choices);

// Refuses values that would make later reads or writes of the table fail.
void validate_properties(const Properties& properties);

}  // namespace bergy
