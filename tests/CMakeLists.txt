find_package(GTest REQUIRED)

# Tables of tiny rows, and seams that inject faults.
add_library(test_support STATIC support/records.cc support/seams.cc support/writer.cc)
target_include_directories(test_support PUBLIC .)
target_compile_options(test_support PRIVATE -O1)
target_link_libraries(test_support PUBLIC bergy_core)

# One binary for each folder. Optimising test code would only slow the build.
function(bergy_test folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE .)
  target_compile_options(${folder}_tests PRIVATE ${ARGN})
  target_link_libraries(${folder}_tests PRIVATE ${library} GTest::gmock_main)
  target_precompile_headers(${folder}_tests PRIVATE ${standard_headers} <gmock/gmock.h>)
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

bergy_test(core test_support -O0)
target_sources(core_tests PRIVATE support/table_fixture.cc)
target_link_libraries(core_tests PRIVATE SQLite3::SQLite3)
bergy_test(simulation test_support -O1)
