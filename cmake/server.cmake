# `bergy serve`. It is a deferred library, so that no other command pays for loading OpenSSL.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

file(GLOB server_sources CONFIGURE_DEPENDS src/server/*.cc)
add_library(bergy_server OBJECT ${server_sources})
target_include_directories(bergy_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(bergy_server PRIVATE bergy_core OpenSSL::SSL)
target_precompile_headers(bergy_server PRIVATE ${standard_headers})

bergy_deferred(bergy_server $<TARGET_OBJECTS:bergy_server>)
target_link_libraries(libbergy_server PRIVATE OpenSSL::SSL OpenSSL::Crypto)
include(cmake/page.cmake)
