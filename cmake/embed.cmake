# Defines `function`, which `header` declares: given the name of one of the text files, it returns the file's text.
function(bergy_embed target header function)
  file(GLOB embedded CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
  set(cases "")
  foreach(path IN LISTS embedded)
    cmake_path(GET path FILENAME name)
    file(READ ${path} text)
    string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
  endforeach()
  file(CONFIGURE OUTPUT ${function}.cc @ONLY CONTENT [[
#include "@header@"

std::string_view bergy::@function@(std::string_view name) {
@cases@  return {};
}
]])
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/${function}.cc)
endfunction()
