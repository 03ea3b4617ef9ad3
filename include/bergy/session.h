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

namespace bergy {

// The rows of a statement. They stream, and can be read only until the session is used again.
struct Result {
  std::vector<Field> columns;
  std::function<std::vector<Row>()> next;  // some rows; none at the end
  bool is_text = false;                    // one column of lines, as from EXPLAIN
  bool pairs_updates = false;  // the last column is the type of change, and each UPDATE_AFTER follows its UPDATE_BEFORE
  bool ends_in_error = false;  // all rows come at once, and asking for more throws what they report
  std::string footnote;        // for people, after the rows

  static Result of(std::vector<Field> columns, std::vector<Row> rows);
  std::vector<Row> all() const;
};

struct SessionOptions {
  std::string warehouse = "warehouse";
  std::optional<std::string> catalog;  // "lake", unless the warehouse holds exactly one other
  std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>();
  std::optional<std::string> config;  // a file of named catalogs, with the keys of .pyiceberg.yaml
};

// A procedure's arguments by name. Times are microseconds since the epoch; text is converted to any type.
using Arguments = std::map<std::string, Value>;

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

  Result call(std::string_view procedure, const Arguments& arguments);
  Table table(std::string_view name);
  bool in_transaction() const;

  Workspace& workspace() { return *workspace_; }

 private:
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace bergy
