// The variables that put a process on a branch of the lake.
#pragma once

#include <optional>
#include <string>

#include "sql/workspace/catalogs.h"

namespace bergy {

inline constexpr const char* kBranchVariable = "BERGY_BRANCH";
inline constexpr const char* kAllowVariable = "BERGY_ALLOW_MAIN_CHANGES";
// Set by `bergy run`, to identity_of() the one catalog that it will publish.
inline constexpr const char* kRunCatalogVariable = "BERGY_RUN_CATALOG";

std::optional<std::string> branch_of_process();
bool main_changes_of_process();
// The same for each process that reaches the catalog by the same settings. It gives none of them away.
std::string identity_of(const std::string& name, const CatalogSettings& settings);

}  // namespace bergy
