// A condition on rows, as it applies to all the files of a table's history, whatever columns the table had then.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <span>
#include "bergy/catalog.h"
#include "files/file_reader.h"
#include "format/positions.h"

namespace bergy {

// Opens one of several files, to read these fields. The filter is only a hint.
using OpenPart = std::function<ChunkReader(size_t part, const std::vector<Field>& fields, const Expr& filter)>;

// SQL is evaluated further up.
struct Condition {
  std::vector<std::string> words;                   // all the names in its text
  std::function<bool(const TableMetadata&)> reads;  // in a subquery
  // As much of it as can rule files out.
  std::function<Expr(const std::vector<Field>& columns)> filter;
  // The positions of the rows for which it is true, by their part.
  std::function<std::map<size_t, Positions>(const std::vector<Field>& columns, size_t parts, const OpenPart&)> search;
};

// One meaning of the condition's names. The first is today's, with the columns that have been renamed or dropped. There
// is one more for each earlier schema in which those names meant dropped columns.
struct Reading {
  std::vector<Field> columns;
  std::vector<int> named;        // the ids of those that the condition names
  std::map<int, int> stand_ins;  // from the id of a dropped field to that of the one which has taken its name
  Expr filter;
};
// `relative` is the table for which the condition was written. A copy of it may know a column only by an earlier name.
// Empty if the table has never had one of the columns.
std::vector<Reading> readings_of(const Condition& condition, const TableMetadata& metadata,
                                 const TableMetadata& relative);

// Whether the reading is among those that fit a file with these fields best.
bool suits_file(const Reading& reading, std::span<const Reading> all, std::span<const Field> stored);

// All that a file stores of the table's columns, past and present, each in the type that it was written with.
struct FileColumns {
  std::vector<Field> fields;
  bool has_ids = false;  // else no Iceberg writer has made it
};
FileColumns columns_of_file(const Table& table, const std::string& path, FileFormat format);

}  // namespace bergy
