# Copies of Arrow, Parquet and DuckDB that load quickly: see tools/lean.py. The modules link the originals, and find
# these first when they are loaded.

find_package(Python3 REQUIRED COMPONENTS Interpreter)

get_target_property(arrow_name Arrow::arrow_shared IMPORTED_SONAME_RELEASE)
get_target_property(parquet_name Parquet::parquet_shared IMPORTED_SONAME_RELEASE)
cmake_path(GET DUCKDB_LIBRARY FILENAME duckdb_name)
set(lean_names ${arrow_name} ${parquet_name} ${duckdb_name})
list(TRANSFORM lean_names PREPEND ${PROJECT_BINARY_DIR}/lib/bergy/ OUTPUT_VARIABLE lean_files)

add_custom_command(OUTPUT ${lean_files}
  COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/lean.py ${PROJECT_BINARY_DIR}/lib/bergy ${lean_names}
  DEPENDS tools/lean.py tools/elf.py Arrow::arrow_shared Parquet::parquet_shared ${DUCKDB_LIBRARY} VERBATIM)
add_custom_target(lean_libraries DEPENDS ${lean_files})
add_dependencies(libbergy_rows lean_libraries)
