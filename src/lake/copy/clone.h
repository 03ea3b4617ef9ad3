// Clones of tables and namespaces, and making one independent.
#pragma once

#include "bergy/history.h"
#include "lake/copy/arrivals.h"

namespace bergy {

enum class CloneFiles { Share, Copy, Link };

struct CloneRequest {
  Scope source, target;
  Renaming renaming;
  Version version;  // of a namespace, only a time
  CloneFiles files = CloneFiles::Share;
  RedirectView redirect = nullptr;
  bool dry_run = false;
};
// Each clone has one snapshot, with the id that it has in the source.
std::vector<Arrived> clone(const CloneRequest& request);

// Copies or links what the clone shares into its own folder, for all its snapshots, and removes its pin. Returns how
// many files that is.
int64_t detach_clone(const Table& clone, bool link, bool dry_run);

// What is wrong with the way in which the table's source keeps its files, if it is a clone.
std::optional<std::string> why_unprotected(const Table& clone);

}  // namespace bergy
