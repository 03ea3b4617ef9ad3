find_package(GTest REQUIRED)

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

bergy_test(core bergy_core -O0)
bergy_test(simulation bergy_core -O1)
