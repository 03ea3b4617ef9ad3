// Where DuckDB meets the session's cache of decoded columns.
#pragma once

#include <duckdb.hpp>
#include <memory>

#include "files/cache/column_cache.h"

namespace bergy {

// memory.cc. Tells the cache how much memory DuckDB takes. Needs use_pacing_allocator().
void share_memory(duckdb::DBConfig& config, std::shared_ptr<ColumnCache> cache);

// scan/rereads.cc. Tells the cache which columns a query scans more than once.
void register_rereads(duckdb::ExtensionLoader& loader, ColumnCache& cache);

}  // namespace bergy
