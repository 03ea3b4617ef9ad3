// Finds the data files whose rows may differ between two snapshots. A manifest that both share is read only if a delete
// file that they do not share may apply to its files.
#pragma once

#include <vector>

#include "scan/plan.h"

namespace bergy {

struct FileChanges {
  SnapshotId from = 0, to = 0;          // only for messages
  std::vector<FileTask> before, after;  // each with the deletes of its own snapshot
  size_t shared = 0;                    // the first `shared` tasks of both are the same files, with different deletes

  bool only_adds() const { return before.empty(); }
};

// What tells a data file from others. The partition counts, since columns that a file lacks are read from it.
std::string file_key(const ContentFile& file);

// Whether a file has all the deletes on one side that it has on the other, so that none of its rows is live only there.
bool has_all_deletes_of(const FileTask& task, const FileTask& other);

// Null stands for a table without rows. Files in which no row can pass `filter` may be left out, on either side.
FileChanges files_between(const Table& table, const Snapshot* from, const Snapshot* to, const Expr& filter = {});

// What one commit did. Throws NotFound if that cannot be told, because its parent has expired.
FileChanges files_of_commit(const Table& table, const Snapshot& commit, const Expr& filter = {});

// The delete files that a commit added, for commits that remove no data file, such as upserts.
struct AddedDeletes {
  std::vector<ManifestEntry> files;
  std::set<std::string> replacing;  // the data files whose older position deletes these replace
};

// Reads only the manifests that differ. Nullopt if the commit removed any other file, or added one with an older
// sequence number. Partitions in which no row can pass `filter` may be left out.
std::optional<AddedDeletes> added_deletes(const Table& table, const Snapshot& parent, const Snapshot& commit,
                                          const Expr& filter);

}  // namespace bergy
