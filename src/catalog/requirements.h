// Making a commit safe for a REST server, which applies the updates to whatever it holds if the requirements are met.
#pragma once

#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// What must still be true of `base` for the updates to mean what they meant when they were made.
std::vector<Requirement> requirements_for(const TableMetadata& base, const std::vector<Update>& updates);

// What must still be true of `base` for a read of any of its branches to hold.
std::vector<Requirement> requirements_of_reader(const TableMetadata& base);

// The same updates from `base` to `result`, with nothing left for a server to choose: each thing that is added has an
// explicit id, and each that the table has already is selected by its id.
std::vector<Update> portable_updates(const TableMetadata& base, const std::vector<Update>& updates,
                                     const TableMetadata& result);

// The table's states between `before` and `after`, from those metadata files that still exist. A REST requirement
// cannot say "no new ref" or "no changed property", so a commit that depends on that looks here afterwards.
std::vector<Table> states_between(const Table& before, const Table& after);

}  // namespace bergy
