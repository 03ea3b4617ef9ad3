// Finds out whether main and a branch have both overwritten the same place, so that a merge would add the results up.
#pragma once

#include <string>

#include "commit/commit.h"

namespace bergy {

// Changes nothing, and throws Conflict if they have.
Step refuse_if_both_replaced(std::string branch);

}  // namespace bergy
