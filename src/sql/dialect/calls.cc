// Translates calls of functions, by the dialect's rules.
#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "sql/dialect/translator.h"

namespace bergy {
namespace {

bool uses_placeholder(const DialectRule& rule, std::string_view letters) {
  return std::ranges::any_of(letters, [&](char letter) { return rule.body.find({'$', letter}) != std::string::npos; });
}

bool fits_macro(const std::string& parameter, const std::string& sql, size_t lambda_parameters) {
  if (lambda_parameters > 0)
    return parameter == (lambda_parameters == 1 ? "lambda" : fmt::format("lambda{}", lambda_parameters));
  if (parameter[0] != '\'') return parameter == (sql == "*" ? "star" : "any");
  const bool is_text = sql[0] == '\'', is_word = sql.find_first_of("(\"") == std::string::npos;
  return (is_text || is_word) && matches_pattern(parameter, is_text ? sql.substr(1, sql.size() - 2) : sql);
}

}  // namespace

std::string Translator::call() {
  const size_t start = at_;
  const std::string function = lower(peek().text);
  at_ += 2;
  if (std::string sql = special_call(function); !sql.empty()) return expect(")"), sql;
  at_ = start + 2;
  const auto rules = function[0] == '_' ? std::span<const DialectRule>() : rules_named(dialect_, function);
  if (rules.empty()) {
    at_ = start;
    if (sees_generator()) refuse(function + "() inside an expression");
    refuse("the function " + function, suggest(function, function_names(dialect_)));
  }
  // In an aggregate, a name means the column and not the alias.
  const auto outer = uses_placeholder(rules[0], "WF") ? std::optional(std::exchange(aliases_, {})) : std::nullopt;
  Clauses clauses{.distinct = accept("DISTINCT") ? "DISTINCT" : (accept("ALL"), "")};
  std::vector<Argument> arguments;
  const bool takes_unit =
      is_spark() && peek().kind == Token::Word && peek(1).is(",") &&
      tokens_[start].is_any({"timestampadd", "timestampdiff", "dateadd", "datediff", "date_add", "date_diff"}) &&
      split_list(tokens_.subspan(at_, closing(tokens_, start + 1) - at_)).size() == 3;
  if (takes_unit) arguments.push_back({quote_text(lower(tokens_[at_++].text))});
  while (!peek().is(")") && (arguments.empty() || accept(","))) arguments.push_back(argument());
  if (accept("IGNORE NULLS")) clauses.nulls = "IGNORE NULLS";
  if (accept("ORDER BY")) clauses.order = "ORDER BY " + list(&Translator::sort_key);
  expect(")");
  clauses = clauses_after(std::move(clauses));
  if (outer) aliases_ = *outer;
  const size_t end = std::exchange(at_, start);  // which is where a refusal points
  std::string sql = apply(function, arguments, clauses);
  at_ = end;
  return sql;
}

// It may have read some tokens when it gives up.
std::string Translator::special_call(const std::string& function) {
  if (function == "cast" || function == "try_cast") {
    const std::string value = expression();
    expect("AS");
    return cast(function.c_str(), value);
  }
  // TRY() of DuckDB's would turn a refusal into a null, so only these two forms are known.
  if (function == "try" && !is_spark()) {
    const std::string sql = expression();
    for (const auto& [rule, tried] : {std::pair("cast", "try_cast"), {"/", "_try_divide"}}) {
      const std::string start = fmt::format("{}('trino', '{}'", kRuleFunction, rule);
      const bool is_alone = sql.starts_with(start) && sql.find(kRuleFunction, 1) == std::string::npos;
      if (is_alone) return fmt::format("{}('trino', '{}'{}", kRuleFunction, tried, sql.substr(start.size()));
    }
    refuse("try() of anything but one cast or one division", "use try_cast");
  }
  if (is_spark() && (function == "struct" || function == "named_struct")) return named_struct(function != "struct");
  const auto has_word = [&](std::initializer_list<std::string_view> words) {
    size_t i = at_;
    while (i < tokens_.size() && !tokens_[i].closes() && !tokens_[i].is_any(words)) i = closing(tokens_, i) + 1;
    return i < tokens_.size() && !tokens_[i].closes();
  };
  if (function == "extract" && peek(1).is("FROM")) {
    const std::string field = quote_text(lower(peek().text));
    at_ += 2;
    return apply(function, {{field}, {operation(0)}});
  }
  if (function == "trim" && (has_word({"FROM"}) || peek().is_any({"BOTH", "LEADING", "TRAILING"}))) {
    const char* rule = accept("LEADING")    ? "_trim_leading"
                       : accept("TRAILING") ? "_trim_trailing"
                                            : (accept("BOTH"), "_trim_both");
    const std::string first = peek().is("FROM") ? "" : operation(0);
    if (!accept("FROM")) return apply(rule, {{first}});
    return first.empty() ? apply(rule, {{operation(0)}}) : apply(rule, {{operation(0)}, {first}});
  }
  const bool has_keywords =
      function == "position"
          ? has_word({"IN"})
          : (function == "substring" || function == "substr" || function == "overlay") && has_word({"FROM"});
  if (!has_keywords) return "";
  std::vector<Argument> arguments;
  do arguments.push_back({operation(0)});
  while (accept("IN") || accept("PLACING") || accept("FROM") || accept("FOR"));
  return apply(function, arguments);
}

std::string Translator::named_struct(bool has_names) {
  std::vector<std::string> fields;
  do {
    if (has_names && peek().kind != Token::String) expected("the name of a field, in quotes");
    std::string field = has_names ? quote_name(tokens_[at_++].text) : "";
    if (has_names) expect(",");
    const std::string value = expression();
    if (!has_names)
      field = accept("AS")      ? name()
              : value[0] == '"' ? quote_name(tokens_[at_ - 1].text)
                                : fmt::format("col{}", fields.size() + 1);
    fields.push_back(field + " := " + value);
  } while (accept(","));
  return "struct_pack(" + join(fields, ", ") + ")";
}

Translator::Argument Translator::argument() {
  if (accept("*")) return {"*"};
  const size_t arrow = closing(tokens_, at_) - at_ + 1;
  if (!peek(arrow).is("-") || !peek(arrow + 1).is(">")) return {expression()};
  Argument lambda;
  const size_t outer = lambda_parameters_.size();
  for (; !accept_sign("->"); ++at_) {
    if (!peek().is_name()) continue;
    lambda.parameters.push_back(fmt::format("bergy_p{}", lambda_parameters_.size()));
    lambda_parameters_.push_back(lower(quote_name(peek().text)));
  }
  if (lambda.parameters.empty()) expected("a lambda with parameters");
  lambda.sql = expression();
  lambda_parameters_.resize(outer);
  return lambda;
}

Translator::Clauses Translator::clauses_after(Clauses clauses) {
  if (accept("WITHIN GROUP ( ORDER BY")) {
    clauses.order = "ORDER BY " + list(&Translator::sort_key);
    expect(")");
  }
  if (accept("FILTER ( WHERE")) {
    clauses.filter = expression();
    expect(")");
  }
  if (!accept("RESPECT NULLS") && accept("IGNORE NULLS")) clauses.nulls = "IGNORE NULLS";
  if (accept("OVER")) clauses.over = "OVER " + window();
  return clauses;
}

std::string Translator::apply(const std::string& rule, const std::vector<Argument>& arguments,
                              const Clauses& clauses) const {
  const auto fits = [&](const DialectRule& one) {
    const auto allows = [&](const std::string& clause, std::string_view letters) {
      return clause.empty() || (one.is_macro && uses_placeholder(one, letters));
    };
    bool all = one.takes(arguments.size()) && allows(clauses.distinct, "D") && allows(clauses.order, "O") &&
               allows(clauses.nulls, "I") && allows(clauses.filter, "WF") && allows(clauses.over, "WV");
    for (size_t i = 0; all && i < arguments.size(); ++i)
      all = fits_macro(one.is_macro ? one.parameter(i) : "any", arguments[i].sql, arguments[i].parameters.size());
    return all;
  };
  const auto rules = rules_named(dialect_, rule);
  const auto found = std::ranges::find_if(rules, fits);
  if (found == rules.end()) {
    const std::string shown = rule.substr(rule[0] == '_' ? 1 : 0);
    refuse(rules.empty() ? shown
                         : fmt::format("{} with {}, in that form,", shown, counted(std::ssize(arguments), "argument")));
  }
  std::string sql;
  if (!found->is_macro) {
    for (const Argument& one : arguments) sql += ", " + one.sql;
    return fmt::format("{}('{}', '{}'{})", kRuleFunction, name_of(dialect_), rule, sql);
  }
  sql = fill_in(found->body, arguments.size(), [&](char letter, size_t i) -> std::string {
    switch (letter) {
      case 'D': return clauses.distinct;
      case 'O': return clauses.order;
      case 'I': return clauses.nulls;
      case 'F': return clauses.filter.empty() ? "true" : clauses.filter;
      case 'V': return clauses.over;
      case 'W': return (clauses.filter.empty() ? "" : "FILTER (WHERE " + clauses.filter + ") ") + clauses.over;
      case 'x': return arguments.at(i).parameters.at(0);
      case 'y': return arguments.at(i).parameters.at(1);
      case 'b': return arguments.at(i).sql;
      default: break;
    }
    const auto& [body, parameters] = arguments.at(i);
    return parameters.empty() ? body : "lambda " + join(parameters, ", ") + ": " + body;
  });
  // A macro may repeat its arguments, and so double the text at each level.
  constexpr size_t kLongest = 4 << 20;
  if (sql.size() > kLongest) refuse(rule + " nested so deeply");
  return "(" + sql + ")";
}

}  // namespace bergy
