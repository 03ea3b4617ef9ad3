// What every operation that deletes files has in common.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "maintenance/file_list.h"

namespace bergy {

// Throws unless the catalog and `gc.enabled` allow deleting the table's files. `action` completes "cannot ...".
void require_gc_enabled(const Table& table, std::string_view action);
// The same, and no other entry of its catalog may have its UUID or its location. Returns the other tables.
std::vector<Table> require_sole_ownership(const Table& table, std::string_view action);

struct Deletion {
  std::array<int64_t, 7> counts{};  // by FileKind
  int64_t bytes = 0;
  std::vector<RemoveFailure> failures;

  int64_t count(FileKind kind) const { return counts.at(static_cast<size_t>(kind)); }
  // Throws Unavailable, naming the files, if some could not be deleted.
  void throw_if_incomplete() const;
};

// In parallel batches. `concurrency` is the number of batches at once; 0 chooses.
Deletion delete_files(const Table& table, const FileList& files, int concurrency = 0);

// Drops the table from its catalog, then deletes every file that its metadata reaches.
Deletion purge_table(const Table& loaded);

}  // namespace bergy
