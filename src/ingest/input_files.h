// Reading the files that people bring to `bergy load`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bergy/load.h"
#include "bergy/runtime.h"
#include "bergy/storage.h"
#include "columnar/batch.h"

namespace bergy {

namespace load {
class BadRecords;
}

struct InputContext {
  std::shared_ptr<Runtime> runtime;
  // Turns a wall-clock time in the session's zone into UTC; both in microseconds. Safe to call from several threads.
  std::function<int64_t(int64_t)> local_to_utc;
  // Is told the fraction that has been read.
  std::function<void(double)> progress;
  // For paths such as s3://bucket/file.
  std::shared_ptr<Storage> storage;
};

class InputFiles {
 public:
  virtual ~InputFiles() = default;

  // The columns of all the files and their folders, in the order of their first appearance, without ids. Names are
  // trimmed. A column that matches one of the table's, ignoring case, is that field itself, with its id; the types of
  // the others are inferred.
  virtual const std::vector<Field>& columns() const = 0;

  // The same, but the table's fields are widened as the input needs and the format version allows, and structs have new
  // fields at their ends.
  virtual std::vector<Field> evolved_columns(int format_version) const = 0;
  // Whether only folders give this one of columns().
  virtual bool is_from_folders(const std::string& column) const = 0;
  // A hash of the stored bytes of one of the files that are not empty.
  virtual uint64_t digest(size_t file) = 0;

  // Surveys the files again if these are not the table's columns that it had. No reader may be in use.
  virtual void match(const std::vector<Field>& table_columns) = 0;

  // All the rows, as `fields`: columns() in any order, and perhaps others. A field that a file lacks gets its write
  // default. A bad value throws InvalidInput with its file, line and column. May be called again, to start over.
  virtual BatchReader read(const std::vector<Field>& fields) = 0;
  // The same for an upsert, with the column of rows/upsert.h that says what each row lacks. Every row must have values
  // for the schema's identifier fields, even if they are optional.
  virtual BatchReader read_marked(Schema schema) = 0;
};

// A path is a file, a folder, a pattern, or "-" for standard input. `table_columns` is empty if the table is yet to be
// created.
std::unique_ptr<InputFiles> open_input_files(const std::vector<std::string>& paths,
                                             const std::vector<Field>& table_columns, const InputOptions& options,
                                             const InputContext& context);

// The same for files that a listing has found. Null if all are empty. Unless `bad` is null, the bad records of CSV and
// JSON files go there, and are left out.
std::unique_ptr<InputFiles> open_listed_files(const std::vector<std::string>& files,
                                              const std::vector<Field>& table_columns, const InputOptions& options,
                                              const InputContext& context, load::BadRecords* bad);

// Throws what reading any file with these options would.
void check_input_options(const InputOptions& options, const InputContext& context);

}  // namespace bergy
