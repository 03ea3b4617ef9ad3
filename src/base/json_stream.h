// Parsing JSON of which one array is too long to be worth holding as a tree.
#pragma once

#include <functional>
#include <string_view>

#include "bergy/util/json.h"

namespace bergy {

// As Json::parse() for an object. But each element of the array under `key` goes to `visit`, and the array is left
// empty.
Json parse_json_streaming(std::string_view text, std::string_view key, const std::function<void(const Json&)>& visit);

}  // namespace bergy
