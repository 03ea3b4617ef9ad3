// The files of the folder `tables`, which the build embeds.
#pragma once

#include <string_view>

namespace bergy {

std::string_view dialect_table(std::string_view name);

}  // namespace bergy
