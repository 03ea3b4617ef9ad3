// Rows on their way into the library and out of it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bergy/schema.h"

struct ArrowArrayStream;  // of Arrow's C stream interface

namespace bergy {

// Rows that are read once, a batch at a time. Copies share their position. A stream needs nothing else to stay alive.
// A write refuses a stream that was read from or written before: to try a write again, make a new stream.
class RowStream {
 public:
  // Takes the stream over.
  explicit RowStream(ArrowArrayStream* stream);
  // Each row has a value for each column. The columns' ids are ignored.
  RowStream(std::vector<Field> columns, const std::vector<Row>& rows);

  const std::vector<Field>& columns() const;
  // Some rows; none at the end.
  std::vector<Row> next();
  std::vector<Row> all();
  // Hands the rest over as Arrow batches, without copying them.
  void export_to(ArrowArrayStream* out);

  // Only the library can make or read a source.
  struct Source;
  explicit RowStream(std::shared_ptr<Source> source) : source_(std::move(source)) {}
  const std::shared_ptr<Source>& source() const { return source_; }

 private:
  std::shared_ptr<Source> source_;
};

// The rows of a statement. They stream, and can be read only until the session is used again.
// What a statement did to rows. One that an overwrite replaces counts as deleted.
struct RowsWritten {
  int64_t inserted = 0, updated = 0, deleted = 0;
};

struct Result {
  std::vector<Field> columns;
  std::function<std::vector<Row>()> next;  // some rows; none at the end
  bool is_text = false;                    // one column of lines, as from EXPLAIN
  bool pairs_updates = false;  // the last column is the type of change, and each UPDATE_AFTER follows its UPDATE_BEFORE
  bool ends_in_error = false;  // all rows come at once, and asking for more throws what they report
  std::string footnote;        // for people, after the rows
  std::optional<int64_t> changed_rows;  // by INSERT, DELETE, UPDATE or MERGE
  std::optional<RowsWritten> written;

  static Result of(std::vector<Field> columns, std::vector<Row> rows);
  std::vector<Row> all() const;
};

// A procedure's arguments by name. Times are microseconds since the epoch; text is converted to any type.
using Arguments = std::map<std::string, Value>;

// What a placeholder stands for: a value, or after FROM, JOIN or USING a table of rows.
struct Parameter {
  Type type;
  Value value;
  ArrowArrayStream* rows = nullptr;  // is taken over, unless its `release` is still set afterwards
  // Keeping the rows costs nothing, so a statement may read them twice, as after losing a race. Else only 64 MB are
  // kept.
  bool in_memory = false;
};
// `$name` by its name. `$1` and the first `?` are "1", and so on.
using Parameters = std::map<std::string, Parameter>;

}  // namespace bergy
