// Reading all of a file, to hold it against what its manifest says.
#pragma once

#include "maintenance/check.h"

namespace bergy {

// Throws Corrupt if the file is damaged.
FileContents read_whole_file(const Table& table, const ContentFile& file);

}  // namespace bergy
