# The `bergy` command.

find_package(CLI11 REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

add_executable(bergy)
target_link_libraries(bergy PRIVATE libbergy CLI11::CLI11 ${EDIT_LIBRARY} ${UTF8PROC_LIBRARY})
add_dependencies(bergy bergy_modules)
bergy_folders(bergy plain cli)
# It only parses options, and is slow to compile.
set_source_files_properties(src/cli/main.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# Builds the demonstration and the completion scripts into the command: see src/cli/embedded.h.
bergy_embed(bergy cli/embedded.h embedded_text examples/*.sql src/cli/completion/*)
