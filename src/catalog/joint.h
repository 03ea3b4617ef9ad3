// Turns the parts of a joint commit into changes of a catalog's rows.
#pragma once

#include <vector>

#include "catalog/journal.h"

namespace bergy {

inline constexpr const char* kNeedsAtomicCatalog =
    "that needs SQLite, PostgreSQL, Nessie, or a REST catalog that has the route for transactions";

// The name that the entry has after the commit, unless it is dropped.
template <class Part>
const Name& name_after(const Part& part) {
  return part.naming.renamed_to ? *part.naming.renamed_to : part.base.name;
}

// The same moves, so that each name is freed before it is taken. A rename to a name that another rename frees becomes a
// drop and a creation.
std::vector<Move> in_working_order(const std::vector<Move>& moves);

// The renames and drops, in working order.
std::vector<Move> moves_of(const JointCommit& joint);

}  // namespace bergy
