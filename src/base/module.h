// The modules: libraries beside libbergy.so that take longer to load than a rollback takes, and so are loaded at their
// first use. A module calls libbergy.so as any program does. Calls the other way go through its table of functions.
#pragma once

namespace bergy {

// Loads the module, and returns what its bergy_module() does. Throws Unavailable.
const void* load_module(const char* file);

// libbergy_rows.so, with Arrow and DuckDB. Each part of its table is declared in the folder that calls it.
struct RowsModule {
  const struct DeleteCalls& deletes;
  const struct UndoCalls& undo;
  const struct StatusCalls& status;
  const struct SqlCalls& sql;
  const struct ProcedureCalls& procedures;
  const struct ApiCalls& api;
};
const RowsModule& rows_module();

// libbergy_remote.so, with libcurl, libpq and the clouds' SDKs.
struct RemoteModule {
  const struct StoreCalls& stores;
  const struct CatalogCalls& catalogs;
};
const RemoteModule& remote_module();

}  // namespace bergy
