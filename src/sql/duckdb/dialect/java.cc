// Functions that do what Java's library does.
#include <duckdb/main/extension/extension_loader.hpp>

#include "sql/duckdb/dialect/dialect.h"

namespace bergy {

void register_java_functions(duckdb::ExtensionLoader& /*loader*/) {}

}  // namespace bergy
