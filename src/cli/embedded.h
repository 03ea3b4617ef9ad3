// Files of the source tree that are built into the command, so that it needs none beside it.
#pragma once

#include <string_view>

namespace bergy {

// By its name without the folder. cmake/embed_cli.cmake lists them, and writes this function.
std::string_view embedded_text(std::string_view name);

}  // namespace bergy
