// Copying a commit to another branch by its files, without reading them.
#pragma once

#include <span>

#include "commit/change.h"
#include "scan/stream_moves.h"

namespace bergy {

// A Change that repeats an append or a dynamic overwrite. Its summary names `picked` as the source.
Change copy_of(const Table& table, const Snapshot& picked);

// Like write(), for a change that repeats commits in which streams made these moves. It throws if one of them stands
// elsewhere on the target, which would then have some of their records twice, or lack some.
Step write_copy(Change change, std::vector<StreamMove> moves, const std::string& branch, ConflictCheck check);

// Throws if `head` already has a file that the copies add. Listing a file twice would double its rows.
void refuse_live_files(const Table& table, const Snapshot* head, std::span<const Change> copies);

}  // namespace bergy
