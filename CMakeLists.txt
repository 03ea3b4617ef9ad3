cmake_minimum_required(VERSION 4.0)
project(bergy VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -fno-semantic-interposition)
add_link_options(LINKER:--as-needed)

include(cmake/folders.cmake)
include(cmake/core.cmake)

# The core alone is what `make aarch64` builds, since Arrow and DuckDB are not to be had there.
option(BERGY_CORE_ONLY "Build only libbergy.so and its tests" OFF)
if(NOT BERGY_CORE_ONLY)
  include(cmake/modules.cmake)
  include(cmake/command.cmake)
  include(cmake/python.cmake)
  include(cmake/install.cmake)
  add_executable(key_index EXCLUDE_FROM_ALL bench/key_index.cc)
  target_link_libraries(key_index PRIVATE libbergy libbergy_rows ${core_libraries} ${arrow_libraries})
endif()

add_executable(many_files EXCLUDE_FROM_ALL bench/many_files.cc)
target_link_libraries(many_files PRIVATE libbergy)

enable_testing()
add_subdirectory(tests)
