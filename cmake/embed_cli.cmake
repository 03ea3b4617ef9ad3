# Builds the demonstration and the completion scripts into the command: see src/cli/embedded.h.

file(GLOB embedded CONFIGURE_DEPENDS examples/*.sql src/cli/completion/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
set(cases "")
foreach(path IN LISTS embedded)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(CONFIGURE OUTPUT cli_embedded.cc @ONLY CONTENT [[
#include "cli/embedded.h"

std::string_view bergy::embedded_text(std::string_view name) {
@cases@  return {};
}
]])
target_sources(bergy PRIVATE ${PROJECT_BINARY_DIR}/cli_embedded.cc)
