// Counting the rows that a write is about to replace.
#pragma once

#include "scan/plan.h"

namespace bergy {

// Of the files that may hold rows of the region, with their deletes applied. Nullopt if they are too damaged to tell,
// which must not keep anyone from replacing them.
std::optional<int64_t> live_rows(const Table& table, const Snapshot* snapshot, const Region& region = {{Expr::True}});

}  // namespace bergy
