// The erasure of a table, and of its copies, in every moment of a backup.
#pragma once

#include <set>

#include "lake/erase/erase.h"

namespace bergy {

// Of the tables there that have that name or one of the ids, or that were copied from those. With `confirm` it rewrites
// them, and then deletes every file that no moment needs.
std::vector<Erased> erase_in_backup(const EraseRequest& request, const BackupPlace& place, std::set<std::string> ids,
                                    const TableMetadata& named, bool confirm);

}  // namespace bergy
