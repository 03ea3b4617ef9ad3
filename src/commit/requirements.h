// Making a commit safe for a REST server, which applies the updates to whatever it holds if the requirements are met.
#pragma once

#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// What must still be true of `base` for the updates to mean what they meant when they were made.
std::vector<Requirement> requirements_for(const TableMetadata& base, const std::vector<Update>& updates);

// Updates that lead from `base` to the same `result`, spelled so that any server takes them as we do: what is added
// bears its id, and what the table has already is chosen by its id.
std::vector<Update> portable_updates(const TableMetadata& base, const std::vector<Update>& updates,
                                     const TableMetadata& result);

// The states that the metadata log of `after` shows since `before`, as far as their files are left. No requirement can
// rule out a new ref or a changed property, so this is how a commit that minds those learns that it overtook one.
std::vector<Table> states_between(const Table& before, const Table& after);

}  // namespace bergy
