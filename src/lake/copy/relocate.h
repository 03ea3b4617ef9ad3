// Adopts a warehouse that was moved or copied: the paths in its metadata are changed to where the files are now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bergy/undo.h"

namespace bergy {

struct Adoption {
  std::vector<UndoStep> steps;
  std::optional<Error> failure;  // for the first table that had to be left as it was
};

// Nothing is written or deleted at the old place. `from` is needed only if the catalog did not move with the files. It
// can be run again after it was cut short.
Adoption relocate(const Scope& catalog, const std::optional<std::string>& from, bool dry_run);

}  // namespace bergy
