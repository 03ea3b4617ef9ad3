#include "sql/syntax/tokens.h"

#include <algorithm>

#include <charconv>
#include "base/errors.h"
#include "bergy/frontend/commands.h"
#include "bergy/util/text.h"

namespace bergy {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return c == '_' || (c & 0x80) != 0 || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

struct Unterminated : SqlError {
  Unterminated(std::string_view what, size_t offset)
      : SqlError(Error(InvalidInput, fmt::format("syntax error: this {} is never closed", what)), offset) {}
};

}  // namespace

bool Token::is(std::string_view word) const {
  return (kind == Word || kind == Symbol) && equal_ignoring_case(text, word);
}

bool Token::is_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return is(word); });
}

Tokenizer::Tokenizer(std::string_view script, bool is_spark)
    : script_(script), at_(script.starts_with("\xef\xbb\xbf") ? 3 : 0), is_spark_(is_spark) {}

std::optional<std::vector<Token>> Tokenizer::next_statement() {
  std::vector<Token> tokens;
  for (int depth = 0;;) {
    const size_t before = at_;
    skip_space();
    if (at_ == script_.size()) break;
    const bool spaced = at_ != before;
    Token token = read_token();
    token.spaced = spaced;
    terminated_ = token.is(";");
    if (terminated_ && !tokens.empty()) break;
    depth = std::max(0, depth + (token.opens() ? 1 : token.closes() ? -1 : 0));
    if (depth > kMaxParenthesisDepth)
      throw SqlError(
          Error(InvalidInput, fmt::format("brackets are nested deeper than {} levels", kMaxParenthesisDepth)),
          token.offset);
    if (!terminated_) tokens.push_back(std::move(token));
  }
  if (tokens.size() > 1 && tokens[0].is_any({"SET", "RESET"}) &&
      std::ranges::any_of(Tokens(tokens).first(std::min<size_t>(3, tokens.size())),
                          [](const Token& token) { return equal_ignoring_case(token.text, "dialect"); }))
    is_spark_ = equal_ignoring_case(tokens.back().text, "spark");
  return tokens.empty() ? std::nullopt : std::optional(std::move(tokens));
}

void Tokenizer::skip_space() {
  while (at_ < script_.size()) {
    if (std::string_view(" \t\r\n\f").find(at()) != std::string_view::npos) {
      ++at_;
    } else if (at() == '\xc2' && at(1) == '\xa0') {  // a no-break space, as pasted from web pages
      at_ += 2;
    } else if (at() == '-' && at(1) == '-') {
      at_ = std::min(script_.find_first_of("\r\n", at_), script_.size());
    } else if (at() == '/' && at(1) == '*') {
      const size_t start = at_;
      int depth = 0;
      do {
        if (at_ >= script_.size()) throw Unterminated("comment", start);
        const int change = at() == '/' && at(1) == '*' ? 1 : at() == '*' && at(1) == '/' ? -1 : 0;
        depth += change;
        at_ += change == 0 ? 1 : 2;
      } while (depth > 0);
    } else {
      return;
    }
  }
}

void Tokenizer::read_quoted(Token& token, bool backslashes) {
  const char mark = script_[at_++];
  token.kind = mark == '\'' ? Token::String : Token::Quoted;
  for (; at() != mark || at(1) == mark; token.text += script_[at_++]) {
    if (at() == mark || (backslashes && at() == '\\')) ++at_;
    if (at_ >= script_.size()) throw Unterminated(mark == '\'' ? "string" : "quoted name", token.offset);
  }
  ++at_;
}

// After a backslash.
void Tokenizer::read_escape(std::string& text) {
  const auto take = [&](size_t skip, size_t count, int base) -> std::optional<char32_t> {
    const std::string_view digits = script_.substr(std::min(at_ + skip, script_.size()), count);
    uint32_t code = 0;
    if (digits.size() < count || std::from_chars(digits.begin(), digits.end(), code, base).ptr != digits.end())
      return {};
    at_ += skip + count;
    return code;
  };
  auto code = at() == 'u'                  ? take(1, 4, 16)
              : at() == 'U'                ? take(1, 8, 16)
              : at() == '0' || at() == '1' ? take(0, 3, 8)
                                           : std::nullopt;
  if (code >= 0xd800 && code < 0xdc00 && at() == '\\' && at(1) == 'u')
    code = 0x10000 + ((*code - 0xd800) << 10) + (take(2, 4, 16).value_or(0) & 0x3ff);
  if (code) return append_utf8(text, *code);
  constexpr std::string_view kLetters = "0bnrtZ", kMeanings("\0\b\n\r\t\x1a", 6);
  const char letter = at();
  if (letter == '%' || letter == '_') text += '\\';  // for LIKE
  text += kLetters.find(letter) == std::string_view::npos ? letter : kMeanings[kLetters.find(letter)];
  ++at_;
}

void Tokenizer::read_spark_string(Token& token, bool has_escapes) {
  const char mark = script_[at_++];
  token.kind = Token::String;
  while (at() != mark || (has_escapes && at(1) == mark)) {
    if (at_ >= script_.size()) throw Unterminated("string", token.offset);
    const char c = script_[at_++];
    if (c == mark) ++at_;
    c == '\\' && has_escapes ? read_escape(token.text) : token.text.push_back(c);
  }
  ++at_;
}

bool Tokenizer::read_dollar_quoted(Token& token) {
  size_t length = 1;
  while (starts_word(at(length))) ++length;
  if (at(length++) != '$') return false;
  const size_t end = script_.find(script_.substr(at_, length), at_ + length);
  if (end == std::string_view::npos) throw Unterminated("string", at_);
  token.kind = Token::String;
  token.text = script_.substr(at_ + length, end - at_ - length);
  at_ = end + length;
  return true;
}

void Tokenizer::read_number() {
  while (is_digit(at()) || (at() == '_' && is_digit(at(1)))) ++at_;
  if (at() == '.') {
    for (++at_; is_digit(at());) ++at_;
  }
  const size_t sign = at(1) == '+' || at(1) == '-' ? 1 : 0;
  if ((at() | 32) != 'e' || !is_digit(at(1 + sign))) return;
  for (at_ += 1 + sign; is_digit(at());) ++at_;
}

Token Tokenizer::read_token() {
  Token token{.offset = at_};
  const char first = at();
  const char prefix =
      at(1) == '\'' && ((first | 32) == 'e' || (first | 32) == 'x') ? static_cast<char>(first | 32) : '\0';
  const size_t raw_mark = (first | 32) == 'r' ? 1 : 0;
  if (is_spark_ && (at(raw_mark) == '\'' || at(raw_mark) == '"')) {
    at_ += raw_mark;
    read_spark_string(token, raw_mark == 0);
  } else if (prefix != '\0' || first == '\'' || first == '"' || first == '`') {
    at_ += prefix != '\0' ? 1 : 0;
    read_quoted(token, prefix == 'e');
  } else if (starts_word(first)) {
    token.kind = Token::Word;
    while ((starts_word(at()) || is_digit(at()) || at() == '$') && (at() != '\xc2' || at(1) != '\xa0')) ++at_;
  } else if (is_digit(first) || (first == '.' && is_digit(at(1)))) {
    token.kind = Token::Number;
    read_number();
  } else if (first != '$' || !read_dollar_quoted(token)) {
    at_ += first == '=' && at(1) == '>' ? 2 : 1;
  }
  token.end = at_;
  token.raw = script_.substr(token.offset, at_ - token.offset);
  if (prefix != '\0' || token.kind == Token::Quoted || token.kind == Token::String) token.written = token.raw;
  if (is_spark_ && token.kind == Token::String) token.raw = quote_text(token.text);
  if (!is_utf8(token.raw) || token.raw.find('\0') != std::string::npos) {
    throw SqlError(Error(InvalidInput, "the SQL is not UTF-8 text", "save the script as UTF-8"), token.offset);
  }
  if (token.kind == Token::Quoted) token.raw = quote_name(token.text);
  if (prefix == 'x') token.raw = "unhex(" + quote_text(token.text) + ")";  // DuckDB would read X'00' as the text "x00"
  if (prefix != '\0') token.kind = Token::Symbol;                          // only DuckDB knows their values
  if (token.kind != Token::Quoted && token.kind != Token::String) token.text = token.raw;
  return token;
}

std::vector<Token> tokenize(std::string_view text, bool is_spark) {
  try {
    Tokenizer tokenizer(text, is_spark);
    auto tokens = tokenizer.next_statement().value_or(std::vector<Token>());
    if (tokenizer.next_statement()) fail(InvalidInput, "expected one statement or expression, found several: {}", text);
    for (Token& token : tokens) token.offset = token.end = kNowhere;
    return tokens;
  } catch (const SqlError& error) {
    fail(error.kind, "{}: {}", error.message, text);
  }
}

std::string as_written(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.spaced && !text.empty()) text += ' ';
    text += token.written.empty() ? token.raw : token.written;
  }
  return text;
}

bool is_complete(std::string_view script) {
  try {
    Tokenizer tokenizer(script);
    while (tokenizer.next_statement()) {
    }
    return tokenizer.terminated();
  } catch (const Unterminated&) {
    return false;
  } catch (const SqlError&) {
    return true;
  }
}

size_t closing(Tokens tokens, size_t open) {
  for (int depth = 0; open < tokens.size(); ++open) {
    depth += tokens[open].opens() ? 1 : tokens[open].closes() ? -1 : 0;
    if (depth == 0) return open;
  }
  return tokens.size();
}

std::vector<Tokens> split_list(Tokens tokens) {
  std::vector<Tokens> items;
  size_t start = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].opens()) {
      i = closing(tokens, i);
    } else if (tokens[i].is(",")) {
      items.push_back(tokens.subspan(start, i - start));
      start = i + 1;
    }
  }
  if (start < tokens.size()) items.push_back(tokens.subspan(start));
  return items;
}

Sql::Sql(Tokens tokens) {
  for (const Token& token : tokens) *this += token;
}

size_t Sql::origin(size_t position) const {
  const auto after = std::ranges::upper_bound(marks_, position, {}, &std::pair<size_t, size_t>::first);
  return after == marks_.begin() ? kNowhere : (after - 1)->second;
}

Sql& Sql::operator+=(const Sql& other) {
  for (const auto& [position, offset] : other.marks_) marks_.emplace_back(text_.size() + position, offset);
  text_ += other.text_;
  return *this;
}

Sql& Sql::operator+=(const Token& token) {
  if (token.spaced && !text_.empty()) text_ += ' ';
  marks_.emplace_back(text_.size(), token.offset);
  text_ += token.raw;
  return *this;
}

std::string quote_name(std::string_view name) { return quote(name, '"'); }
std::string quote_text(std::string_view text) { return quote(text, '\''); }

}  // namespace bergy
