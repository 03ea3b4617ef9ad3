// The parser's tools, and the statements that are neither DDL nor DML.
#include "sql/syntax/parser.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"

namespace bergy {

const Token& Parser::peek(size_t ahead) const {
  static const Token end;
  return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : end;
}

bool Parser::sees(std::string_view words) const {
  for (size_t ahead = 0;; ++ahead) {
    const size_t space = words.find(' ');
    if (!peek(ahead).is(words.substr(0, space))) return false;
    if (space == std::string_view::npos) return true;
    words.remove_prefix(space + 1);
  }
}

bool Parser::accept(std::string_view words) {
  if (!sees(words)) return false;
  at_ += 1 + std::ranges::count(words, ' ');
  return true;
}

void Parser::expect(std::string_view words) {
  for (const std::string& word : split(words, ' ')) {
    if (!accept(word)) expected(word);
  }
}

void Parser::expect_end() {
  if (!at_end()) expected("the end of the statement");
}

void Parser::expected(std::string_view what) const {
  const std::string found =
      at_end() ? "the statement ends" : fmt::format("found {}", first_code_points(peek().raw, 40));
  throw SqlError(Error(InvalidInput, fmt::format("syntax error: expected {}, but {}", what, found)),
                 !at_end()         ? peek().offset
                 : tokens_.empty() ? kNowhere
                                   : tokens_.back().end);
}

void Parser::refuse(std::string_view what, std::string hint) const {
  throw SqlError(Error(Unsupported, fmt::format("{} is not supported", what), std::move(hint)),
                 tokens_[at_ == 0 ? 0 : at_ - 1].offset);
}

std::string Parser::name() {
  if (!peek().is_name()) expected("a name");
  return tokens_[at_++].text;
}

std::string Parser::text() {
  if (peek().kind != Token::String && peek().kind != Token::Quoted) expected("a string in quotes");
  return tokens_[at_++].text;
}

int64_t Parser::integer() {
  const std::string sign = accept("-") ? "-" : "";
  const auto value = peek().kind == Token::Number ? parse_integer(sign + peek().text) : std::nullopt;
  if (!value) expected("a whole number");
  ++at_;
  return *value;
}

DottedName Parser::dotted_name() {
  DottedName result{.offset = peek().offset};
  do {
    result.parts.push_back(name());
  } while (accept("."));
  return result;
}

Tokens Parser::until(std::initializer_list<std::string_view> stops, std::string_view what) {
  const size_t start = at_;
  for (int cases = 0; !at_end(); ++at_) {
    const bool qualified = at_ > 0 && tokens_[at_ - 1].is(".");
    if (peek().closes() || (cases == 0 && !qualified && peek().is_any(stops))) break;
    if (!qualified) cases += peek().is("CASE") ? 1 : peek().is("END") && cases > 0 ? -1 : 0;
    if (peek().opens()) {
      bracketed();
      --at_;
    }
  }
  if (at_ == start) expected(what);
  return tokens_.subspan(start, at_ - start);
}

Tokens Parser::bracketed() {
  if (!peek().opens()) expected("(");
  const size_t open = at_;
  at_ = closing(tokens_, open);
  if (at_end()) expected(tokens_[open].is("(") ? ")" : "a closing bracket");
  return tokens_.subspan(open + 1, at_++ - open - 1);
}

Statement Parser::statement() {
  if (sees_write()) return write();
  if (accept("TRUNCATE TABLE") || accept("TRUNCATE")) return Truncate{dotted_name()};
  if (accept("CREATE")) return create();
  if (accept("REPLACE TABLE")) return create_table(CreateMode::Replace);
  if (accept("DROP")) return drop();
  if (accept("UNDROP")) return undrop();
  if (accept("ALTER") || sees("COMMENT ON")) return alter();
  if (accept("CALL")) return call();
  if (peek().is_any({"REFRESH", "CACHE", "UNCACHE"}) || sees("CLEAR CACHE")) return refresh();
  if (accept("DECLARE")) refuse("DECLARE", "use  SET VARIABLE name = value  and  getvariable('name')");
  if (accept("EXPLAIN")) return explain();
  if (accept("SHOW")) return show();
  if (accept("DESCRIBE") || accept("DESC")) return describe();
  if (accept("SET")) return set(false);
  if (accept("RESET")) return set(true);
  if (accept("USE")) {
    if (peek().is_any({"NAMESPACE", "SCHEMA", "DATABASE", "CATALOG"}) && peek(1).is_name()) ++at_;
    return Use{dotted_name()};
  }
  if (accept("ANALYZE TABLE") || accept("ANALYZE")) {
    Execute analyze{dotted_name(), {{{"analyze"}}}};
    if (accept("WITH")) analyze.call.arguments = parenthesized(&Parser::argument);
    if (accept("COMPUTE STATISTICS")) accept("FOR ALL COLUMNS");
    return analyze;
  }
  if (accept("COPY INTO")) {
    Execute copy{dotted_name(), {{{"copy into"}}}};
    expect("FROM");
    if (sees("(")) expected("a folder in quotes");
    const Tokens source = until({"WITH"}, "a folder in quotes");
    if (source.size() > 1 && source[0].kind == Token::String && !source[1].is("||"))
      refuse("COPY INTO with " + source[1].raw, "give options as in  WITH (input_format => 'csv', delimiter => ';')");
    copy.call.arguments = {{"source", source}};
    if (accept("WITH")) std::ranges::move(parenthesized(&Parser::argument), std::back_inserter(copy.call.arguments));
    return copy;
  }
  if (peek().is_any({"BEGIN", "START", "COMMIT", "ROLLBACK"})) {
    const auto action = sees("COMMIT")     ? TransactionControl::Commit
                        : sees("ROLLBACK") ? TransactionControl::Rollback
                                           : TransactionControl::Begin;
    at_ += peek(1).is_any({"TRANSACTION", "WORK"}) ? 2 : 1;
    return TransactionControl{action};
  }
  if (!peek().is_any({"SELECT", "WITH", "FROM", "VALUES", "TABLE", "(", "SUMMARIZE", "PIVOT", "UNPIVOT", "COPY"})) {
    const std::vector<std::string> known = {"SELECT", "INSERT",   "DELETE", "UPDATE", "MERGE",
                                            "CREATE", "ALTER",    "DROP",   "UNDROP", "CALL",
                                            "SHOW",   "DESCRIBE", "USE",    "SET",    "EXPLAIN"};
    throw SqlError(
        Error(InvalidInput, fmt::format("syntax error: no statement begins with {}", first_code_points(peek().raw, 40)),
              suggest(peek().text, known)),
        peek().offset);
  }
  return query();
}

Query Parser::query() {
  at_ = tokens_.size();
  return {tokens_};
}

Refresh Parser::refresh() {
  if (accept("CLEAR CACHE")) return {};
  ++at_;
  if (!accept("LAZY TABLE")) accept("TABLE");
  const bool if_exists = accept("IF EXISTS");
  Refresh statement{dotted_name()};
  if (accept("OPTIONS")) properties();
  if (accept("AS") || accept("SELECT")) refuse("CACHE TABLE with a query", "use CREATE TEMPORARY VIEW");
  return if_exists ? Refresh() : statement;
}

Statement Parser::explain() {
  const bool runs = accept("ANALYZE");
  if (!sees_write() && !peek().is_any({"CREATE", "CALL", "COPY", "TRUNCATE", "DROP", "ALTER", "REPLACE"}))
    return query();
  // In other engines it makes the change, which those who type it seldom expect.
  if (runs)
    refuse("EXPLAIN ANALYZE of a statement that writes", "leave out ANALYZE, or run it between BEGIN and ROLLBACK");
  return ExplainWrite{tokens_.subspan(std::exchange(at_, tokens_.size()))};
}

Statement Parser::show() {
  if (accept("CATALOGS")) return Show{Show::Catalogs};
  if (accept("PROCEDURES")) return Show{Show::Procedures};
  if (accept("CREATE TABLE") || accept("CREATE VIEW")) return Show{Show::CreateStatement, dotted_name()};
  if (accept("COLUMNS FROM") || accept("COLUMNS IN")) return Show{Show::Columns, dotted_name()};
  if (accept("STATS FOR")) return Show{Show::Statistics, dotted_name()};
  if (accept("PARTITIONS")) {
    Show show{Show::Partitions, dotted_name()};
    if (accept("PARTITION")) show.partition = parenthesized(&Parser::assignment);
    return show;
  }
  if (accept("TBLPROPERTIES")) {
    Show show{Show::TableProperties, dotted_name()};
    if (accept("(")) {
      show.pattern = property_key();
      expect(")");
    }
    return show;
  }
  const bool dropped = accept("DROPPED");
  if (dropped && !peek().is_any({"TABLES", "VIEWS"})) expected("TABLES or VIEWS");
  if (!peek().is_any({"TABLES", "VIEWS", "NAMESPACES", "SCHEMAS", "DATABASES"})) {
    expected(
        "TABLES, VIEWS, NAMESPACES, CATALOGS, PROCEDURES, PARTITIONS, COLUMNS FROM, CREATE TABLE, STATS FOR or "
        "TBLPROPERTIES");
  }
  Show show{sees("TABLES") ? Show::Tables : sees("VIEWS") ? Show::Views : Show::Namespaces};
  if (dropped) show.what = sees("TABLES") ? Show::DroppedTables : Show::DroppedViews;
  ++at_;
  if (accept("IN") || accept("FROM")) show.name = dotted_name();
  if (accept("LIKE")) show.pattern = text();
  return show;
}

Statement Parser::describe() {
  if (peek().is_any({"SELECT", "WITH", "FROM", "("})) return query();
  const bool of_namespace = peek(1).is_name() && accept_namespace();
  while (peek().is_any({"TABLE", "EXTENDED", "FORMATTED"}) && peek(1).is_name()) ++at_;
  return Show{of_namespace ? Show::NamespaceProperties : Show::Columns, dotted_name()};
}

Statement Parser::set(bool reset) {
  if (at_end() && !reset) return Show{Show::Settings};
  if (peek().is("SESSION") && peek(1).is_name()) ++at_;
  if (accept("VARIABLE")) return query();
  Set set{.tokens = tokens_};
  if (accept("TIME ZONE")) {
    set.key = "timezone";
    if (reset || accept("LOCAL")) return set;
  } else {
    set.key = property_key();
    if (accept(":")) set.key += ":" + property_key();  // as in hivevar:day
    if (reset) return set;
    if (at_end()) return Show{Show::Settings, {}, set.key};
    if (!accept("TO")) expect("=");
  }
  const Tokens value = until({}, "a value");
  set.value = value.size() == 1 ? value[0].text : Sql(value).text();
  return set;
}

Call Parser::call() { return {dotted_name(), at_end() ? std::vector<Argument>() : parenthesized(&Parser::argument)}; }

Argument Parser::argument() {
  Argument argument;
  if (peek().is_name() && (peek(1).is_any({"=>", "="}) || (peek(1).is(":") && peek(2).is("=")))) {
    argument.name = name();
    at_ += sees(":") ? 2 : 1;
  }
  argument.value = until({","});
  return argument;
}

Statement parse_statement(Tokens tokens, const Evaluate& evaluate, bool is_trino) {
  Parser parser(tokens, evaluate, is_trino);
  Statement statement = parser.statement();
  parser.expect_end();
  return statement;
}

namespace {

template <class Parse>
auto parse_text(std::string_view text, Parse parse) {
  const std::vector<Token> tokens = tokenize(text);
  try {
    Parser parser(tokens);
    auto result = parse(parser);
    parser.expect_end();
    return result;
  } catch (const SqlError& error) {
    fail(error.kind, "{}, in: {}", error.message, text);
  }
}

}  // namespace

DottedName parse_name(std::string_view text) {
  // Where a name is given as text, it needs no quotes for hyphens or spaces.
  if (text.find_first_of("\"`") == std::string_view::npos) return {split(trim(text), '.')};
  return parse_text(text, [](Parser& parser) { return parser.dotted_name(); });
}

std::string quoted_name(const std::vector<std::string>& parts) { return join(transformed(parts, quote_name), "."); }

std::vector<PartitionTerm> parse_partitioning(std::string_view text) {
  return parse_text(text, [](Parser& parser) { return parser.list(&Parser::partition_term); });
}

std::vector<SortTerm> parse_sort_order(std::string_view text) {
  return parse_text(text, [](Parser& parser) { return parser.list(&Parser::sort_term); });
}

}  // namespace bergy
