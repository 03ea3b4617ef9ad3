#include "sql/exec/conditions.h"

#include <numeric>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "format/clones.h"
#include "format/types.h"
#include "history/row_patch.h"
#include "lake/copy/contents.h"
#include "sql/duckdb/engine.h"
#include "sql/plan/planner.h"
#include "sql/plan/relation.h"

namespace bergy {
namespace {

// One batch, with each row's place as a hidden column.
class BatchRelation final : public Relation {
 public:
  BatchRelation(std::span<const Field> fields, Batch rows) : rows_(std::move(rows)) {
    columns.assign(fields.begin(), fields.end());
    hidden = {required_field(reserved::kPos, TableRelation::kPositionColumn, Kind::Long)};
  }

  // The engine holds on to its relations until the statement ends.
  void release() { rows_ = nullptr; }

  Splits scan(const std::vector<Field>& fields, const Expr& /*filter*/) override {
    std::vector<int64_t> places(rows_->num_rows());
    std::iota(places.begin(), places.end(), 0);
    arrow::ArrayVector arrays;
    for (const Field& field : fields)
      arrays.push_back(field.id == reserved::kPos ? int64_array(places) : column_of(columns, rows_, field.id));
    const Batch batch = arrow::RecordBatch::Make(to_arrow(fields), rows_->num_rows(), std::move(arrays));
    return {1, [batch](size_t) -> BatchReader {
              return [left = batch]() mutable { return std::exchange(left, nullptr); };
            }};
  }

 private:
  Batch rows_;
};

// Many files, with each row's file and position as hidden columns.
class PartsRelation final : public Relation {
 public:
  PartsRelation(const std::vector<Field>& fields, size_t count, OpenPart open) : count_(count), open_(std::move(open)) {
    columns = fields;
    hidden = {required_field(reserved::kFile, TableRelation::kTaskColumn, Kind::Long),
              required_field(reserved::kPos, TableRelation::kPositionColumn, Kind::Long)};
  }

  Splits scan(const std::vector<Field>& fields, const Expr& filter) override {
    std::vector<Field> stored;
    std::ranges::copy_if(fields, std::back_inserter(stored),
                         [](const Field& field) { return field.id < reserved::kFirst; });
    return {count_, [=, open = open_](size_t part) -> BatchReader {
              return [=, next = open(part, stored, filter)]() -> Batch {
                const auto [position, batch] = next();
                if (!batch) return nullptr;
                arrow::ArrayVector arrays;
                for (int column = 0; const Field& field : fields) {
                  arrays.push_back(field.id == reserved::kPos ? counting(position, batch->num_rows())
                                   : field.id == reserved::kFile
                                       ? repeat_value(field.type, static_cast<int64_t>(part), batch->num_rows())
                                       : batch->column(column++));
                }
                return arrow::RecordBatch::Make(to_arrow(fields), batch->num_rows(), std::move(arrays));
              };
            }};
  }

 private:
  size_t count_;
  OpenPart open_;
};

Sql rewritten_condition(Workspace& workspace, const std::string& condition, const Name& table) {
  const std::vector<Token> tokens = tokenize(condition);
  if (closing(tokenize("(" + Sql(tokens).text() + ")"), 0) != tokens.size() + 1)
    fail(InvalidInput, "the brackets of the condition do not match: {}", condition);
  DottedName known{table.space};
  known.parts.push_back(table.name);
  return Planner(workspace).rewrite(tokens, {known});
}

constexpr int64_t kMostRowsCounted = 10'000;

bool is_boolean(const Engine::Rows& rows) {
  return rows.columns.size() == 1 && rows.columns[0].type.kind == Kind::Boolean;
}

std::optional<std::string> failure_of_boolean(const Engine::Rows& result, const std::string& check,
                                              std::string_view table) {
  std::vector<Row> rows;
  for (Batch batch; is_boolean(result) && rows.size() < 2 && (batch = result.next());)
    std::ranges::move(rows_of(result.columns, batch), std::back_inserter(rows));
  if (!is_boolean(result) || rows.size() > 1) {
    throw Error(InvalidInput, "the check must return one boolean, and nothing was changed: " + check,
                fmt::format("for example  SELECT count(*) > 0 FROM {}", table));
  }
  if (rows.empty()) return "returned no row";
  if (rows[0][0] == Value(true)) return std::nullopt;
  return rows[0][0].is_null() ? "is null" : "is false";
}

std::optional<std::string> failure_of_rows(const Engine::Rows& rows) {
  RowSamples found;
  while (const Batch batch = rows.next()) {
    for (int64_t row = 0; row < row_count(batch); ++row) found.add(rows.columns, batch, row);
  }
  if (found.count() == 0) return std::nullopt;
  return fmt::format("found {}{}{}", found.count() > kMostRowsCounted ? "more than " : "",
                     counted(std::min(found.count(), kMostRowsCounted), "row"), found.lines());
}

}  // namespace

std::optional<std::string> failure_of_check(Workspace& workspace, const std::string& check, const Table& table,
                                            const Snapshot& candidate) {
  const std::vector<Token> tokens = tokenize(check);
  Planner planner(workspace);
  planner.define("candidate", table, {&candidate, &table.metadata->schema()});
  return failure_of_boolean(workspace.engine().query("FROM (" + planner.rewrite(tokens) + ") LIMIT 2"), check,
                            "candidate");
}

void require_checks(Workspace& workspace, const std::string& checks) {
  std::string failures;
  int count = 0;
  for (Tokenizer tokenizer(checks); const auto tokens = tokenizer.next_statement(); ++count) {
    const std::string check = Sql(*tokens).text();
    const Engine::Rows rows = workspace.engine().query("FROM (" + Planner(workspace).rewrite(*tokens) +
                                                       fmt::format(") LIMIT {}", kMostRowsCounted + 1));
    if (const auto failure = is_boolean(rows) ? failure_of_boolean(rows, check, "shop.orders") : failure_of_rows(rows))
      failures += fmt::format("\n{}\n  {}", check, *failure);
  }
  if (count == 0) fail(InvalidInput, "the check has no query");
  if (!failures.empty()) fail(CheckFailed, "nothing was published, since this does not hold:{}", failures);
}

std::vector<uint8_t> rows_matching(Workspace& workspace, const std::string& condition, const Name& table,
                                   std::span<const Field> fields, const Batch& rows) {
  const auto relation = std::make_shared<BatchRelation>(fields, rows);
  const Sql query = fmt::format("SELECT {} FROM {} AS {} WHERE (", quote_name(TableRelation::kPositionColumn),
                                workspace.engine().add(relation), quote_name(table.name)) +
                    rewritten_condition(workspace, condition, table) + ")";
  std::vector<uint8_t> matching(rows->num_rows());
  for (const BatchReader next = workspace.engine().query(query).next; const Batch batch = next();) {
    for (const int64_t row : std::span(batch->column_data(0)->GetValues<int64_t>(1), batch->num_rows()))
      matching[row] = 1;
  }
  relation->release();
  return matching;
}

Condition condition_on_files(Workspace& workspace, const std::string& condition, const Name& table) {
  Condition result;
  const std::vector<Token> tokens = tokenize(condition);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is_name()) result.words.push_back(tokens[i].text);
    if (tokens[i].is("random") && i + 1 < tokens.size() && tokens[i + 1].is("("))
      throw Error(InvalidInput, "a condition with random() would not erase the rows that its plan shows",
                  "put the keys in a table of their own first");
  }
  Planner planner(workspace);
  planner.rewrite(tokens, {{parts_of(table)}});
  result.reads = [ids = planner.tables_read](const TableMetadata& metadata) {
    return ids.contains("") || ids.contains(table_id(metadata));
  };
  result.filter = [=, &workspace](const std::vector<Field>& columns) {
    workspace.forget_tables();
    return workspace.engine().bind_filter(rewritten_condition(workspace, condition, table), columns, table.name);
  };
  result.search = [=, &workspace](const std::vector<Field>& columns, size_t parts, const OpenPart& open) {
    workspace.forget_tables();
    const Sql query = fmt::format("SELECT {}, {} FROM {} AS {} WHERE (", quote_name(TableRelation::kTaskColumn),
                                  quote_name(TableRelation::kPositionColumn),
                                  workspace.engine().add(std::make_shared<PartsRelation>(columns, parts, open)),
                                  quote_name(table.name)) +
                      rewritten_condition(workspace, condition, table) + ")";
    std::map<size_t, Positions> found;
    for (const BatchReader next = workspace.engine().query(query).next; const Batch batch = next();) {
      const auto cells = [&](int column) { return batch->column_data(column)->GetValues<int64_t>(1); };
      for (int64_t row = 0; row < batch->num_rows(); ++row) found[cells(0)[row]].add(cells(1)[row]);
    }
    return found;
  };
  return result;
}

}  // namespace bergy
