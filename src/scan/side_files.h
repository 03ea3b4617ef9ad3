// Side files hold what is too large for a stream's position. They are written once, lie beside the manifest list of
// each snapshot whose positions name them, and are kept, copied and deleted with those snapshots.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// The member of a position that lists them, as objects with a "name".
inline constexpr const char* kSideFilesMember = "side-files";
// Their names start so. The underscore hides them from the orphan removal of other engines.
inline constexpr std::string_view kSideFilePrefix = "_bergy-stream-";

// The paths of those that these snapshots need, each once.
std::vector<std::string> side_files_of(const Table& table, std::span<const Snapshot* const> snapshots);

}  // namespace bergy
