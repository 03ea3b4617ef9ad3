// SQL as tokens, and SQL text that remembers where its parts came from.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bergy/error.h"

namespace bergy {

// An error at a place in the script.
struct SqlError : Error {
  SqlError(Error error, size_t offset) : Error(std::move(error)), offset(offset) {}
  size_t offset;
};

constexpr size_t kNowhere = std::string_view::npos;
constexpr int kMaxParenthesisDepth = 500;

struct Token {
  enum Kind { Word, Quoted, String, Number, Symbol };

  Kind kind = Symbol;
  std::string text;          // without quotes
  std::string raw;           // as DuckDB spells it
  size_t offset = kNowhere;  // in the script
  size_t end = kNowhere;
  bool spaced = false;  // white space or a comment precedes it
  std::string written;  // as it was in the script, if that is not `raw`

  // A keyword, ignoring case, or a symbol.
  bool is(std::string_view word) const;
  bool is_any(std::initializer_list<std::string_view> words) const;
  bool is_name() const { return kind == Word || kind == Quoted; }
  bool opens() const { return is_any({"(", "[", "{"}); }
  bool closes() const { return is_any({")", "]", "}"}); }
};
using Tokens = std::span<const Token>;

// Reads a script one statement at a time, so that a fault late in it does not stop the statements before.
class Tokenizer {
 public:
  // Spark has other strings. A SET of the dialect in the script holds for the statements after it.
  explicit Tokenizer(std::string_view script, bool is_spark = false);
  // The tokens up to the next semicolon; nullopt at the end. Throws SqlError.
  std::optional<std::vector<Token>> next_statement();
  // Whether the last statement ended in a semicolon.
  bool terminated() const { return terminated_; }
  // Where the text after the last statement and its semicolon starts.
  size_t position() const { return at_; }

 private:
  void skip_space();
  Token read_token();
  void read_quoted(Token& token, bool backslashes);
  void read_spark_string(Token& token, bool has_escapes);
  void read_escape(std::string& text);
  bool read_dollar_quoted(Token& token);
  void read_number();
  char at(size_t ahead = 0) const { return at_ + ahead < script_.size() ? script_[at_ + ahead] : '\0'; }

  std::string_view script_;
  size_t at_ = 0;
  bool terminated_ = true;
  bool is_spark_;
};

// One statement or expression that is not part of the script, such as a view's. Its tokens have no offsets.
std::vector<Token> tokenize(std::string_view text, bool is_spark = false);
// Without comments.
std::string as_written(Tokens tokens);

// The place of the bracket that closes the one at `open`, or the size if none does.
size_t closing(Tokens tokens, size_t open);
// Splits at the commas outside brackets.
std::vector<Tokens> split_list(Tokens tokens);

class Sql {
 public:
  Sql() = default;
  Sql(std::string text) : text_(std::move(text)) {}
  Sql(const char* text) : text_(text) {}
  explicit Sql(Tokens tokens);

  const std::string& text() const { return text_; }
  // Where in the script the character at `position` came from.
  size_t origin(size_t position) const;

  Sql& operator+=(const Sql& other);
  Sql& operator+=(const Token& token);
  friend Sql operator+(Sql a, const Sql& b) { return std::move(a += b); }

 private:
  std::string text_;
  std::vector<std::pair<size_t, size_t>> marks_;  // a position in text_, and its offset in the script
};

std::string quote_name(std::string_view name);
std::string quote_text(std::string_view text);

}  // namespace bergy
