# The shared libraries. Loading Arrow, DuckDB and the clouds' SDKs takes several times as long as a rollback, so the
# code that needs them lies in libraries of its own, which libbergy.so loads at the first call into them.

# The objects of `target` whose sources match, or do not match, the pattern.
function(bergy_objects result target mode pattern)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  set(names none)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} hits REGEX "${pattern}")
    if(hits)
      cmake_path(GET source STEM name)
      string(APPEND names "|${name}")
    endif()
  endforeach()
  set(${result} "$<FILTER:$<TARGET_OBJECTS:${target}>,${mode},/(${names})\\.cc\\.o$>" PARENT_SCOPE)
endfunction()

set(needs_arrow "^#include [<\"](arrow/|data/arrow\\.h)")
bergy_objects(sql_heavy bergy_sql INCLUDE "${needs_arrow}")
bergy_objects(sql_light bergy_sql EXCLUDE "${needs_arrow}")
# What a local table needs of remote/: it finds its catalog and its storage there.
set(local_parts "/(configuration|connect|settings|stores|url)\\.cc\\.o$")
set(remote_light "$<FILTER:$<TARGET_OBJECTS:bergy_remote>,INCLUDE,${local_parts}>")
set(remote_heavy "$<FILTER:$<TARGET_OBJECTS:bergy_remote>,EXCLUDE,${local_parts}>")

function(bergy_shared name)
  add_library(lib${name} SHARED ${ARGN})
  set_target_properties(lib${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINKER_LANGUAGE CXX)
  target_link_options(lib${name} PRIVATE LINKER:-z,defs LINKER:-Bsymbolic-functions)
endfunction()

bergy_shared(bergy $<TARGET_OBJECTS:bergy_core> ${sql_light} ${remote_light})
target_include_directories(libbergy INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_link_libraries(libbergy PUBLIC $<BUILD_INTERFACE:fmt::fmt> PRIVATE ${core_libraries} yaml-cpp::yaml-cpp)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_custom_target(bergy_libraries)

function(bergy_deferred name)
  bergy_shared(${name} ${ARGN})
  target_link_libraries(lib${name} PRIVATE libbergy ${core_libraries})
  set(script ${PROJECT_SOURCE_DIR}/tools/deferred_calls.py)
  set(stubs ${PROJECT_BINARY_DIR}/${name}_stubs)
  add_custom_command(OUTPUT ${stubs}.s
    COMMAND Python3::Interpreter ${script} ${CMAKE_NM} ${stubs}.s lib${name}.so "${ARGN}"
    DEPENDS ${script} ${ARGN} COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_command(OUTPUT ${stubs}.o COMMAND ${CMAKE_CXX_COMPILER} -c ${stubs}.s -o ${stubs}.o DEPENDS ${stubs}.s)
  target_sources(libbergy PRIVATE ${stubs}.o)
  add_dependencies(bergy_libraries lib${name})
endfunction()

bergy_deferred(bergy_rows $<TARGET_OBJECTS:bergy_data> $<TARGET_OBJECTS:bergy_duckdb> ${sql_heavy})
target_link_libraries(libbergy_rows PRIVATE ${DUCKDB_LIBRARY} ${data_libraries})
# The loader seeks each symbol in the libraries in this order, so those with the most symbols come first.
target_link_options(libbergy_rows PRIVATE ${DUCKDB_LIBRARY} $<TARGET_FILE:Arrow::arrow_shared> ${ORC_LIBRARY})

bergy_deferred(bergy_remote ${remote_heavy})
target_link_libraries(libbergy_remote PRIVATE ${remote_libraries})
