// Deleting what an expiry has freed, so that the next one can finish if this one is cut short. While it deletes, a
// journal in the metadata folder lists the files.
#pragma once

#include "maintenance/deletion.h"

namespace bergy {

Deletion delete_with_journal(const Table& table, const FileList& files, int concurrency);

// Deletes the files of a journal that was left behind, unless the table needs them. Returns those that it cannot.
std::vector<RemoveFailure> finish_journal(const Table& table, int concurrency);

}  // namespace bergy
