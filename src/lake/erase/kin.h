// Finds the tables that may hold a table's rows: itself, those that had its name, and all that were copied from them.
#pragma once

#include <string>
#include <vector>

#include "bergy/undo.h"

namespace bergy {

struct Relative {
  Table table;
  std::optional<Millis> dropped_at;
  bool is_copy = false;
};

// The table that was named comes first, and each copy after its source. Throws if a clone which shares their files is
// not among them. What cannot be looked at is added to `unreached`.
std::vector<Relative> kin_of(const Scope& table, std::vector<std::string>& unreached);

}  // namespace bergy
