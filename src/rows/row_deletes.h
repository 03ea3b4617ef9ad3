// Taking rows out of data files: by copying the rest, or by recording their positions.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "commit/change.h"
#include "files/file_writer.h"
#include "rows/table_reader.h"
#include "rows/table_writer.h"

namespace bergy {

struct FilePositions {
  ContentFile data;
  Positions positions;
};

// Writes position delete files, or in version 3 deletion vectors. A vector replaces earlier deletes, so it must be
// given every deleted position of its data file. `granularity` is the default for `write.delete.granularity`.
std::vector<ContentFile> write_position_deletes(const Table& table, std::span<const FilePositions> deletes,
                                                NewFiles& files, const std::string& granularity = "file");

// Row positions, by the index of their task.
using TaskPositions = std::map<size_t, Positions>;

// Copy-on-write: removes the files from the table, and sends the rows that stay to `writer`, as row_columns().
void copy_without(const Table& table, TableReader& reader, std::span<const FileTask> tasks,
                  const TaskPositions& deleted, TableWriter& writer, Change& change);

// Merge-on-read: adds delete files. In version 3 they replace the vectors and position deletes that the files had.
void mark_deleted(const Table& table, TableReader& reader, std::span<const FileTask> tasks,
                  const TaskPositions& deleted, NewFiles& files, Change& change,
                  const std::string& granularity = "file");

}  // namespace bergy
