// A branch of the lake for clients that know of no branches: a catalog in which it appears as main.
//
// A client cleans up by the metadata that it sees. So that keeps every snapshot and every metadata file, has the real
// main under another ref, and says that no file may be deleted. The file that it names says the same.
#pragma once

#include "lake/branch/guard.h"

namespace bergy::server {

inline constexpr const char* kRealMain = "real_main";

// Throws Unsupported if the catalog has no warehouse in which to keep the files that it names.
std::shared_ptr<Catalog> branch_as_main(const Scope& catalog, const OnBranch& branch);

}  // namespace bergy::server
