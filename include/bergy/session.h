// Running SQL and procedures on a warehouse.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/catalog.h"

struct ArrowArrayStream;  // of Arrow's C stream interface

namespace bergy {

// The rows of a statement. They stream, and can be read only until the session is used again.
struct Result {
  std::vector<Field> columns;
  std::function<std::vector<Row>()> next;  // some rows; none at the end
  bool is_text = false;                    // one column of lines, as from EXPLAIN
  bool pairs_updates = false;  // the last column is the type of change, and each UPDATE_AFTER follows its UPDATE_BEFORE
  bool ends_in_error = false;  // all rows come at once, and asking for more throws what they report
  std::string footnote;        // for people, after the rows
  std::optional<int64_t> changed_rows;  // by INSERT, DELETE, UPDATE or MERGE

  static Result of(std::vector<Field> columns, std::vector<Row> rows);
  std::vector<Row> all() const;
};

struct SessionOptions {
  std::string warehouse = "warehouse";
  std::optional<std::string> catalog;  // "lake", unless the warehouse holds exactly one other
  std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>();
  std::optional<std::string> config;  // a file of named catalogs, with the keys of .pyiceberg.yaml
  Properties properties;              // the same keys for the default catalog, which override those of any file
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

class Workspace;

// For one thread at a time. Destroying it rolls an open transaction back.
class Session {
 public:
  explicit Session(const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  struct Listener {
    std::function<void(std::string_view)> on_statement;  // its text with the comments before it, before it runs
    std::function<void(const Result&)> on_result;        // for each statement that gives rows
  };
  // Stops at the first error, whose message names the line.
  void execute(std::string_view script, const Listener& listener = {});
  // The rows of the script's last result.
  std::vector<Row> query(std::string_view script);
  // The rows of the script's last statement. Values are bound, and never become SQL text.
  std::vector<Row> query_with(std::string_view script, const Parameters& parameters);
  // The same as Arrow batches. They stream, also while the session does other work and after it has ended.
  void stream(std::string_view script, const Parameters& parameters, ArrowArrayStream* out);

  Result call(std::string_view procedure, const Arguments& arguments);
  // The parameters are for the arguments that hold SQL: `where`, and then `check`.
  Result call_with(std::string_view procedure, const Arguments& arguments, const Parameters& parameters);
  Table table(std::string_view name);
  bool in_transaction() const;

  Workspace& workspace() { return *workspace_; }

 private:
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace bergy
