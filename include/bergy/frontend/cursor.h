// A statement's rows for a notebook: it can show the first ones, and read a small result again and again.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/error.h"
#include "bergy/rows.h"

namespace bergy {

// Does not depend on the session that ran the statement.
class Cursor {
 public:
  virtual ~Cursor() = default;

  std::vector<Field> columns;
  bool is_text = false;
  std::string footnote;
  std::optional<int64_t> changed_rows;
  std::optional<RowsWritten> written;
  std::optional<Error> failure;  // what the rows report, as those of check_table do
  int64_t rows_at_hand = 0;      // read ahead
  bool streams = false;          // there may be more than those, and so the rows can be read only once

  // Of the rows at hand. Uses up none.
  virtual std::vector<Row> first_rows(size_t count) const = 0;
  // The rows, and then `failure` is thrown if it is set. Rows that stream go to the first stream that reads one.
  virtual RowStream read() = 0;
};

class Session;

// Runs the script, and gives the rows of its last statement. If its placeholders and the parameters do not match,
// nothing runs.
std::shared_ptr<Cursor> open_cursor(Session& session, std::string_view script, const Parameters& parameters);
std::shared_ptr<Cursor> open_cursor(const Result& result);
std::shared_ptr<Cursor> open_cursor(const RowStream& rows);

// RowStream::export_to, with each read inside a call of `around`. That is destroyed after the rows.
using AroundRead = std::function<void(const std::function<void()>& read)>;
void export_rows(const RowStream& rows, ArrowArrayStream* out, AroundRead around);

}  // namespace bergy
