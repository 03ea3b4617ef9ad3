// Reading all the rows of a table.
#pragma once

#include "ingest/postgres/mirror.h"

namespace bergy::postgres {

// The connection is in a transaction that sees the database as it was at `lsn`. `on_rows` is told now and then how
// many more have been read.
void copy_rows(Connection& connection, const SourceTable& source, Lsn lsn, Mirror& mirror,
               const std::function<void(int64_t)>& on_rows);

}  // namespace bergy::postgres
