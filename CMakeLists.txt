cmake_minimum_required(VERSION 3.29)
project(bergy VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(roaring REQUIRED)
find_package(libdeflate REQUIRED)
find_package(Snappy REQUIRED)
find_package(zstd REQUIRED)
find_package(SQLite3 REQUIRED)

# A library made of whole folders of src/.
function(bergy_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
endfunction()

set(standard_headers <algorithm> <functional> <map> <memory> <mutex> <optional> <set> <span> <string>
    <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h>)

# Everything that needs no rows: neither Arrow nor DuckDB.
bergy_library(bergy_core base format expr storage catalog scan commit maintenance)
target_include_directories(bergy_core PUBLIC include src)
target_link_libraries(bergy_core
  PUBLIC fmt::fmt roaring::roaring Threads::Threads
  PRIVATE simdjson::simdjson libdeflate::libdeflate_shared Snappy::snappy zstd::libzstd_shared SQLite3::SQLite3)
target_precompile_headers(bergy_core PRIVATE ${standard_headers})
set_source_files_properties(src/base/runtime.cc PROPERTIES
  COMPILE_DEFINITIONS BERGY_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

enable_testing()
add_subdirectory(tests)
