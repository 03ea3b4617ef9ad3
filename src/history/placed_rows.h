// Rows by their positions in a data file.
#pragma once

#include "rows/table_reader.h"

namespace bergy {

// The fields, and after them `_pos`.
std::vector<Field> with_position(std::vector<Field> fields);
// The values of a column of longs.
std::span<const int64_t> longs_in(const Batch& batch, size_t column);

// The rows of a file that deletes of any kind have taken.
Positions dead_rows(TableReader& reader, const FileTask& task);
// The live rows at these positions. Parts of the file that have none are not read. The range to read is the whole
// file, or one of its split_ranges().
BatchReader rows_by_position(TableReader& reader, const FileTask& task, TaskRead read, Positions wanted);

}  // namespace bergy
