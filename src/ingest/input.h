// One input file, whatever its format. Each is read twice: once to learn its columns, and once for its rows.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "columnar/batch.h"
#include "ingest/bad_records.h"
#include "ingest/source.h"
#include "ingest/values/convert.h"
#include "ingest/values/shape.h"

namespace bergy::load {

constexpr size_t kChunkSize = 1 << 20;
constexpr size_t kMaxRecordSize = 128'000'000;

// The options, checked.
struct Settings {
  std::shared_ptr<Runtime> runtime;
  LocalToUtc local_to_utc;
  std::vector<Field> table;
  FieldIndex table_index{table};
  std::optional<std::string> format;
  std::optional<std::string> encoding;
  std::optional<char> delimiter;
  std::optional<int> skip_rows;
  std::optional<int> skip_footer;
  bool has_header = true;
  std::optional<char> quote = '"';
  bool quote_given = false;
  std::optional<char> escape;
  bool evolve_schema = false;
  Conventions conventions;
  std::vector<std::string> ignored_folders;  // folded
  std::vector<std::string> null_values;
  BadRecords* bad_records = nullptr;  // if null, a bad record ends the reading

  const Field* declared(std::string_view name) const {
    const auto place = table_index.find(name);
    return place ? &table[*place] : nullptr;
  }
};

// Stands in for a BatchBuilder while a record is tried out, since a builder cannot take back half a row.
struct NoBatch {
  void append(size_t /*column*/, const Value& /*value*/) const {}
  void append_string(size_t /*column*/, std::string_view /*text*/) const {}
};

// Is told how much of the file has been read, from 0 to 1.
using Progress = std::function<void(double)>;

class Input {
 public:
  virtual ~Input() = default;
  // A shape whose members are the columns.
  virtual Shape survey(const Progress& progress) = 0;
  // After survey(). The fields and this object outlive the reader.
  virtual BatchReader read(const std::vector<Field>& fields, Progress progress) = 0;
};

// The source and the settings outlive the result. A file without a header need not have the columns `from_folders`.
std::unique_ptr<Input> csv_input(const Source& source, const Settings& settings, std::optional<char> likely_delimiter,
                                 const std::vector<std::string>& from_folders);
// With `lines`, each object is known to be a row.
std::unique_ptr<Input> json_input(const Source& source, const Settings& settings, bool lines);
std::unique_ptr<Input> parquet_input(Source& source, const Settings& settings);

}  // namespace bergy::load
