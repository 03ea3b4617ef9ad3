# The modules, which libbergy.so loads at their first use: see src/base/module.h.

add_custom_target(bergy_modules)

function(bergy_module name)
  bergy_shared(${name})
  target_link_libraries(lib${name} PRIVATE libbergy ${core_libraries} ${ARGN})
  add_dependencies(bergy_modules lib${name})
endfunction()

# Rows and SQL.
find_package(Arrow REQUIRED)
find_package(Parquet REQUIRED)
find_library(ORC_LIBRARY orc REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
find_path(DUCKDB_INCLUDE_DIR duckdb.hpp REQUIRED)
find_library(ICU_COMMON_LIBRARY icuuc REQUIRED)
find_library(ICU_I18N_LIBRARY icui18n REQUIRED)
find_library(CRYPTO_LIBRARY crypto REQUIRED)
set(arrow_libraries Arrow::arrow_shared Parquet::parquet_shared)

bergy_module(bergy_rows ${DUCKDB_LIBRARY} ${arrow_libraries} ${ICONV_LIBRARY}
  ${ICU_COMMON_LIBRARY} ${ICU_I18N_LIBRARY} ${CRYPTO_LIBRARY})
# The loader seeks each symbol in the libraries in this order, so those with the most symbols come first.
target_link_options(libbergy_rows PRIVATE ${DUCKDB_LIBRARY} $<TARGET_FILE:Arrow::arrow_shared>)
include(cmake/lean.cmake)
set(arrow_headers ${standard_headers} <arrow/array.h> <arrow/builder.h> <arrow/record_batch.h>)
bergy_prelude(columns -O2 ${arrow_headers})
bergy_files(libbergy_rows rows_entry ${rows_files})
bergy_folders(libbergy_rows columns
  columnar files files/avro files/parquet rows history maintenance/rewrite ingest ingest/csv ingest/json ingest/values
  ingest/keyed)
bergy_folders(libbergy_rows columns columnar/sieve files/cache history/match)
bergy_folders(libbergy_rows plain_quick ingest/upkeep)
bergy_folders(libbergy_rows plain_quick lake/erase ingest/import ingest/folder ingest/stream sql/dialect sql/plan sql/exec cluster procedures/rows)
bergy_folders(libbergy_rows OFF sql/duckdb sql/duckdb/scan)
bergy_folders(libbergy_rows OFF sql/duckdb/exact)
bergy_folders(libbergy_rows OFF sql/duckdb/dialect)
target_compile_options(sql_duckdb_exact_objects PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(sql_duckdb_dialect_objects PRIVATE $<$<CONFIG:Release>:-O1>)
include(cmake/embed.cmake)
bergy_embed(libbergy_rows sql/dialect/tables.h dialect_table src/sql/dialect/tables/*.txt)
foreach(objects sql_duckdb_objects sql_duckdb_scan_objects sql_duckdb_exact_objects sql_duckdb_dialect_objects)
  target_include_directories(${objects} SYSTEM PRIVATE ${DUCKDB_INCLUDE_DIR})
  target_compile_definitions(${objects} PRIVATE NDEBUG)  # DuckDB's headers must be compiled as its library was
endforeach()
# Their loops over rows are worth vectorising.
foreach(objects columnar_objects columnar_sieve_objects files_cache_objects files_parquet_objects history_match_objects
    rows_objects sql_duckdb_objects)
  target_compile_options(${objects} PRIVATE $<$<CONFIG:Release>:-fvect-cost-model=dynamic -funswitch-loops>)
endforeach()

bergy_module(bergy_orc libbergy_rows ${arrow_libraries} ${ORC_LIBRARY})
bergy_folders(libbergy_orc columns files/orc)

# `bergy ingest kafka://...`.
find_library(RDKAFKA_LIBRARY rdkafka REQUIRED)
bergy_module(bergy_kafka libbergy_rows Arrow::arrow_shared ${RDKAFKA_LIBRARY})
bergy_folders(libbergy_kafka columns ingest/kafka)

# Catalogs and stores behind a network.
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(PQ_LIBRARY pq REQUIRED)
find_library(CRC32C_LIBRARY crc32c REQUIRED)
set(remote_libraries CURL::libcurl OpenSSL::SSL ${PQ_LIBRARY} ${CRC32C_LIBRARY})

bergy_module(bergy_remote ${remote_libraries})
bergy_files(libbergy_remote remote_entry ${remote_files})
# All that reaches a network. It is a unit of its own, so that tests can put a script in its place.
bergy_files(libbergy_remote remote_wire net/http_transfer.cc net/socket.cc storage/gcs/token.cc storage/remote/sdk_modules.cc)

# A module for each cloud's SDK, so that a command loads only those that it uses.
function(bergy_sdk_module name)
  foreach(library IN LISTS ARGN)
    find_library(${library}_LIBRARY ${library} REQUIRED)
    list(APPEND libraries ${${library}_LIBRARY})
  endforeach()
  bergy_module(${name} libbergy_remote ${libraries})
  set(sdk_libraries ${sdk_libraries} ${libraries} PARENT_SCOPE)
endfunction()
bergy_sdk_module(bergy_aws aws-cpp-sdk-s3 aws-cpp-sdk-identity-management aws-cpp-sdk-sts aws-cpp-sdk-core aws-crt-cpp aws-c-common)
bergy_files(libbergy_aws aws_entry storage/s3/module.cc)
bergy_files(libbergy_aws aws_sign_in net/aws_sdk.cc)
bergy_folders(libbergy_aws plain_quick storage/s3)
bergy_sdk_module(bergy_azure azure-storage-blobs azure-storage-common azure-identity azure-core)
bergy_files(libbergy_azure azure_entry storage/azure/module.cc storage/azure/token.cc)
bergy_folders(libbergy_azure plain_quick storage/azure)

bergy_folders(libbergy_remote plain_quick
  net storage/remote storage/gcs storage/hdfs catalog/rest catalog/postgres catalog/hive catalog/glue catalog/nessie)

# `bergy ingest postgres://`.
bergy_module(bergy_postgres libbergy_rows libbergy_remote ${PQ_LIBRARY})
bergy_folders(libbergy_postgres columns ingest/postgres)

# `bergy serve`.
bergy_module(bergy_server CURL::libcurl OpenSSL::SSL OpenSSL::Crypto)
bergy_folders(libbergy_server plain_quick serving server server/http server/rest server/page)
include(cmake/page.cmake)
