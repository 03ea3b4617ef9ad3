#include "sql/dialect/view_text.h"

#include <algorithm>

#include "bergy/util/text.h"
#include "sql/duckdb/engine.h"

namespace bergy {
namespace {

const Token& at(Tokens tokens, size_t i) {
  static const Token none;
  return i < tokens.size() ? tokens[i] : none;
}

bool is_keyword(const Token& token) {
  return token.kind == Token::Word && (is_reserved_word(token.text) || token.is_any({"BETWEEN", "EXISTS", "VALUES"}));
}

// Whether the token is an alias, or the name of a common table expression.
bool defines_name(Tokens tokens, size_t i) {
  const Token& before = at(tokens, i - 1);
  if (!tokens[i].is_name() || is_keyword(tokens[i])) return false;
  const size_t after = at(tokens, i + 1).is("(") ? closing(tokens, i + 1) + 1 : i + 1;
  return before.is_any({"AS", ")", "END", "NULL", "TRUE", "FALSE"}) ||
         (before.kind != Token::Symbol && !is_keyword(before)) ||
         (at(tokens, after).is("AS") && at(tokens, after + 1).is("("));
}

// As in `AS q(a, b)`.
bool starts_alias_list(Tokens tokens, size_t i) {
  if (!at(tokens, i + 1).is("(") || tokens[i].is_any({"OVER", "FILTER"}) || !defines_name(tokens, i)) return false;
  return std::ranges::all_of(split_list(tokens.subspan(i + 2, closing(tokens, i + 1) - i - 2)),
                             [](Tokens item) { return item.size() == 1 && item[0].is_name(); });
}

// The place of the first token outside brackets that `ends`, or that closes a bracket which was open at `i`.
template <class Ends>
size_t end_of(Tokens tokens, size_t i, Ends ends) {
  while (i < tokens.size() && !tokens[i].closes() && !ends(tokens[i])) i = closing(tokens, i) + 1;
  return std::min(i, tokens.size());
}

// Whether the * at `i` brings no columns of a table: it stands in EXISTS, or only for those of one subquery.
bool is_harmless_star(Tokens tokens, size_t i) {
  if (at(tokens, i - 3).is("EXISTS")) return true;
  if (!at(tokens, i + 1).is("FROM") || !at(tokens, i + 2).is("(") ||
      !at(tokens, i + 3).is_any({"SELECT", "FROM", "WITH", "VALUES"}))
    return false;
  const size_t end = end_of(tokens, i + 2, [](const Token& token) { return token.is_any({",", "JOIN", "SELECT"}); });
  return !at(tokens, end).is_any({",", "JOIN"});
}

}  // namespace

bool has_star(Tokens tokens) {
  int selects = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is("*") && at(tokens, i - 1).is_any({"SELECT", "DISTINCT", "ALL", ",", "."}) &&
        !is_harmless_star(tokens, i))
      return true;
    if (tokens[i].is_any({"COLUMNS", "TABLE", "PIVOT", "UNPIVOT"})) return true;
    selects += tokens[i].is("SELECT") ? 1 : 0;
    const bool starts_clause = tokens[i].is("FROM") && !at(tokens, i - 1).is("DISTINCT") &&
                               !at(tokens, i - 3).is_any({"EXTRACT", "SUBSTRING", "TRIM"});
    if (starts_clause && --selects < 0) return true;  // DuckDB's FROM without SELECT
  }
  return false;
}

bool depends_on_column_order(Tokens tokens) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is_any({"UNION", "EXCEPT", "INTERSECT", "#"}) || starts_alias_list(tokens, i) ||
        (tokens[i].is("BY") && at(tokens, i + 1).kind == Token::Number))
      return has_star(tokens);
  }
  return false;
}

}  // namespace bergy
