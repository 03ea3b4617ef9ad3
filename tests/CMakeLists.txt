find_package(GTest REQUIRED)

bergy_prelude(test_prelude -O0 ${standard_headers} <gmock/gmock.h>)
target_link_libraries(test_prelude PRIVATE GTest::gmock_main)

# Tables of tiny rows, and seams that inject faults. The simulations spend their time here.
add_library(test_support STATIC support/records.cc support/seams.cc support/writer.cc simulation/fiber.cc)
target_include_directories(test_support PUBLIC .)
target_compile_options(test_support PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(test_support PUBLIC libbergy roaring::roaring)
target_precompile_headers(test_support REUSE_FROM plain_quick)

# A program of the tests in some folders or files. Optimising them would only slow the build.
function(bergy_test name libraries)
  list(TRANSFORM ARGN APPEND "/*.cc" REGEX "^[^.]*$")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name}_tests ${sources})
  target_compile_options(${name}_tests PRIVATE -O0 -fPIC)  # as the prelude is
  target_link_libraries(${name}_tests PRIVATE test_support ${libraries} GTest::gmock_main)
  target_precompile_headers(${name}_tests REUSE_FROM test_prelude)
  if(libraries MATCHES "libbergy_")
    add_dependencies(${name}_tests bergy_modules)
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

bergy_test(core SQLite3::SQLite3
  base format expr storage catalog scan commit maintenance fuzz/core_test.cc support/generators.cc support/table_fixture.cc)
bergy_test(simulation "" simulation/commit)
set_target_properties(simulation_tests PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(simulation_tests PRIVATE -O1)
if(BERGY_CORE_ONLY)
  return()
endif()

bergy_test(storage libbergy_remote storage/conformance)

# The remote module and the stores of the SDKs, with a script in place of the network. libbergy.so loads modules from the
# folder that it was found in, so a link to it lies beside this one.
set(scripted ${PROJECT_BINARY_DIR}/lib/scripted)
get_target_property(remote_objects libbergy_remote SOURCES)
list(FILTER remote_objects EXCLUDE REGEX remote_wire)
add_library(scripted_remote SHARED fuzz/scripted_server.cc ${remote_objects}
  $<TARGET_OBJECTS:storage_s3_objects> $<TARGET_OBJECTS:aws_sign_in> $<TARGET_OBJECTS:storage_azure_objects>)
set_target_properties(scripted_remote PROPERTIES OUTPUT_NAME bergy_remote LIBRARY_OUTPUT_DIRECTORY ${scripted})
target_include_directories(scripted_remote PRIVATE .)
target_link_libraries(scripted_remote PRIVATE libbergy ${core_libraries} ${remote_libraries} ${sdk_libraries})
target_link_options(scripted_remote PRIVATE LINKER:-z,defs)
file(MAKE_DIRECTORY ${scripted})
file(CREATE_LINK ../libbergy.so ${scripted}/libbergy.so SYMBOLIC)
bergy_test(remote scripted_remote net catalog/remote fuzz/remote_test.cc)
set_target_properties(remote_tests PROPERTIES INSTALL_RPATH ${scripted} BUILD_WITH_INSTALL_RPATH ON)

bergy_test(rows "libbergy_rows;${arrow_libraries};${ORC_LIBRARY}" columnar files cluster fuzz/load_test.cc)
bergy_test(history "libbergy_rows;${arrow_libraries}" history support/generators.cc)
bergy_test(maintenance "libbergy_rows;${arrow_libraries}" simulation/maintenance)
bergy_test(upkeep "libbergy_rows;${arrow_libraries}" ingest/upkeep)
bergy_test(ingest "libbergy_rows;${arrow_libraries}" ingest)
# These link only what a user's program does.
bergy_test(session "" api session simulation/history simulation/session simulation/transfers)
add_dependencies(session_tests bergy_modules)
