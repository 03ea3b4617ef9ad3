// Reading the files that people bring to `bergy load`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bergy/runtime.h"
#include "bergy/storage.h"
#include "data/batch.h"

namespace bergy {

// How to read text files. What is not given is found out, or asked for where it is ambiguous.
struct InputOptions {
  std::optional<std::string> format;      // --input-format csv|tsv|json|jsonl|parquet
  std::optional<std::string> encoding;    // --encoding
  std::optional<std::string> delimiter;   // --delimiter
  std::optional<std::string> decimal;     // --decimal .|,
  std::optional<std::string> date_order;  // --date-order dmy|mdy|ymd
  std::optional<int> skip_rows;           // --skip-rows: lines above the header
  std::vector<std::string> null_values;   // --null
};

struct InputContext {
  std::shared_ptr<Runtime> runtime;
  // Turns a wall-clock time in the session's zone into UTC; both in microseconds. Safe to call from several threads.
  std::function<int64_t(int64_t)> local_to_utc;
  // Is told the fraction that has been read. May be empty.
  std::function<void(double)> progress;
  // For paths such as s3://bucket/file. Without it, they are refused.
  std::shared_ptr<Storage> storage;
};

class InputFiles {
 public:
  virtual ~InputFiles() = default;

  // The columns of all the files, in the order of their first appearance, without ids. Names are trimmed. A column that
  // matches one of the table's, ignoring case, is that field itself, with its id; the types of the others are inferred.
  virtual const std::vector<Field>& columns() const = 0;

  // All the rows, as `fields`: columns() in any order, and perhaps others. A field that a file lacks gets its write
  // default. A bad value throws InvalidInput with its file, line and column. May be called again, to start over.
  virtual BatchReader read(const std::vector<Field>& fields) = 0;
};

// "-" is standard input. `table_columns` is empty if the table is yet to be created.
std::unique_ptr<InputFiles> open_input_files(const std::vector<std::string>& paths,
                                             const std::vector<Field>& table_columns, const InputOptions& options,
                                             const InputContext& context);

}  // namespace bergy
