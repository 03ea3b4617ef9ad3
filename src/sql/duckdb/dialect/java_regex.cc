// Java's regular expressions. ICU matches in the same way, but gives some classes and anchors a wider meaning. So each
// pattern is written anew, and what is not known to mean the same is refused.
#include <unicode/regex.h>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "sql/duckdb/dialect/java.h"

namespace bergy::java {
namespace {

constexpr std::string_view kDot = R"([^\n\r\u0085\u2028\u2029])";
constexpr std::string_view kEnd = R"((?:\z|(?=\r\n\z)|(?=[\r\u0085\u2028\u2029]\z)|(?<!\r)(?=\n\z)))";
constexpr std::string_view kSpaces = R"(\t-\r\x20)";
constexpr auto kClasses = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"d", "0-9"},
    {"w", "a-zA-Z0-9_"},
    {"s", kSpaces},
    {"p{Alpha}", "a-zA-Z"},
    {"p{Digit}", "0-9"},
    {"p{Alnum}", "a-zA-Z0-9"},
    {"p{Upper}", "A-Z"},
    {"p{Lower}", "a-z"},
    {"p{Space}", kSpaces},
    {"p{Punct}", R"(\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e)"},
    {"p{ASCII}", R"(\x00-\x7f)"},
    {"p{Print}", R"(\x20-\x7e)"},
    {"p{Cntrl}", R"(\x00-\x1f\x7f)"},
    {"p{XDigit}", "0-9a-fA-F"},
    {"p{L}", R"(\p{L})"},
    {"p{Lu}", R"(\p{Lu})"},
    {"p{Ll}", R"(\p{Ll})"},
    {"p{N}", R"(\p{N})"},
    {"p{M}", R"(\p{M})"},
    {"p{P}", R"(\p{P})"},
    {"p{Z}", R"(\p{Z})"},
});

class Translation {
 public:
  explicit Translation(std::string_view pattern) : pattern_(pattern), rest_(pattern) {
    const bool both = take("(?is)") || take("(?si)");
    ignores_case = both || take("(?i)");
    dot_is_all_ = both || take("(?s)");
    text = ignores_case ? "(?is)" : "(?s)";
    while (!rest_.empty()) text += next();
  }

  std::string text;
  bool ignores_case = false;
  bool has_word_edge = false;

 private:
  [[noreturn]] void reject() const { refuse("the regular expression", pattern_); }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string take_through(char last, std::string_view allowed) {
    const size_t end = rest_.find_first_not_of(allowed, 1);
    if (end == std::string_view::npos || rest_[end] != last) reject();
    const std::string taken(rest_.substr(0, end + 1));
    rest_.remove_prefix(end + 1);
    return taken;
  }

  char32_t code_point() {
    if (rest_.empty()) reject();
    size_t size = 0;
    const char32_t c = next_code_point(rest_, size).value_or(0);
    rest_.remove_prefix(size);
    return c;
  }

  // One character, which may be escaped.
  char32_t character() {
    if (!take("\\")) return code_point();
    const char32_t c = code_point();
    if (const size_t at = std::u32string_view(U"tnrfae").find(c); at != std::string_view::npos)
      return U"\t\n\r\f\a\x1b"[at];
    if (c != 'x' && c != 'u') return c < 0x80 && std::isalnum(static_cast<int>(c)) ? reject(), c : c;
    const std::string digits(rest_.substr(0, c == 'x' ? 2 : 4));
    if (digits.size() != (c == 'x' ? 2 : 4) || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
      reject();
    rest_.remove_prefix(digits.size());
    return std::stoi(digits, nullptr, 16);
  }

  std::string literal(char32_t c) const {
    // Java ignores the case of ASCII alone.
    if ((c >= 0xd800 && c < 0xe000) || (ignores_case && c >= 0x80 && c < 0x3000)) reject();
    return fmt::format("\\x{{{:x}}}", static_cast<uint32_t>(c));
  }

  std::optional<std::string> named_class() {
    for (const auto& [name, members] : kClasses) {
      const bool plain = take(fmt::format("\\{}", name));
      if (!plain && !take(fmt::format("\\{}{}", upper(name.substr(0, 1)), name.substr(1)))) continue;
      if (ignores_case && name.size() > 1) reject();
      return fmt::format("[{}{}]", plain ? "" : "^", members);
    }
    return std::nullopt;
  }

  std::string brackets() {
    std::string out = take("^") ? "[^" : "[";
    do {
      if (rest_.starts_with('[') || rest_.starts_with("&&")) reject();
      if (const auto named = named_class()) {
        out += *named;
        continue;
      }
      out += literal(character());
      if (rest_.starts_with("-[")) reject();
      if (!rest_.starts_with("-]") && take("-")) out += "-" + literal(character());
    } while (!take("]"));
    return out + "]";
  }

  std::string next() {
    if (const auto named = named_class()) return *named;
    if (take("[")) return brackets();
    if (take(".")) return std::string(dot_is_all_ ? "." : kDot);
    if (take("$") || take("\\Z")) return std::string(kEnd);
    if (rest_.starts_with('{')) return take_through('}', "0123456789,");
    if (take("\\Q")) {
      std::string out;
      while (!rest_.empty() && !take("\\E")) out += literal(code_point());
      return out;
    }
    has_word_edge = has_word_edge || rest_.starts_with("\\b") || rest_.starts_with("\\B");
    for (const char* same : {"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "\\A", "\\z", "\\b", "\\B"}) {
      if (take(same)) return same;
    }
    if (take("(?")) {
      if (!rest_.starts_with('<')) reject();
      return "(?" + take_through('>', "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    }
    for (const char* same : {"(", ")", "|", "*", "+", "?", "^"}) {
      if (take(same)) return same;
    }
    for (char group = '1'; group <= '9' && !ignores_case; ++group) {
      if (!take(std::string{'\\', group})) continue;
      if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0]))) reject();
      return {'\\', group};
    }
    return literal(character());
  }

  std::string_view pattern_;
  std::string_view rest_;
  bool dot_is_all_ = false;
};

class Regex {
 public:
  explicit Regex(std::string_view pattern)
      : pattern_(pattern),
        translation_(pattern_),
        matcher_(icu::UnicodeString::fromUTF8(translation_.text), 0, status_) {
    check();
  }

  Regex& in(std::string_view text) {
    for (size_t at = 0; (translation_.has_word_edge || translation_.ignores_case) && at < text.size();) {
      // The versions of Java differ on what a word is. ICU takes these few letters for those of ASCII in another case.
      const char32_t c = next_code_point(text, at).value_or(0);
      const bool folds = std::u32string_view(U"ßİŉſǰẖẗẘẙẚẞ\u212a").find(c) != std::string::npos || (c >> 4) == 0xfb0;
      if (translation_.has_word_edge ? c >= 0x80 : folds)
        refuse("for a text beyond ASCII, the regular expression", pattern_);
    }
    text_ = text;
    input_.adoptInstead(utext_openUTF8(input_.orphan(), text.data(), std::ssize(text), &status_));
    check();
    matcher_.reset(input_.getAlias());
    return *this;
  }

  bool find() {
    const bool found = matcher_.find(status_) != 0;
    check();
    return found;
  }

  // For those who want every match. After an empty one, Java would go on in the middle of a pair of surrogates.
  bool find_each() {
    if (!find()) return false;
    if (start() == end() && end() < text_.size() && static_cast<unsigned char>(text_[end()]) >= 0xf0)
      refuse("before an emoji or its like, the empty match of", pattern_);
    return true;
  }

  size_t start() { return matcher_.start(status_); }
  size_t end() { return matcher_.end(status_); }
  int groups() const { return matcher_.groupCount(); }

  std::optional<std::string_view> group(int number) {
    if (number < 0 || number > groups()) refuse(fmt::format("the group {} of", number), pattern_);
    const int32_t from = matcher_.start(number, status_);
    if (from < 0) return std::nullopt;
    return text_.substr(from, matcher_.end(number, status_) - from);
  }

 private:
  void check() const {
    if (U_FAILURE(status_)) refuse("the regular expression", pattern_);
  }

  std::string pattern_;
  Translation translation_;
  UErrorCode status_ = U_ZERO_ERROR;
  icu::LocalUTextPointer input_;
  icu::RegexMatcher matcher_;
  std::string_view text_;
};

void append_replacement(std::string& out, Regex& regex, std::string_view replacement) {
  const auto digit_at = [&](size_t at) {
    return at < replacement.size() && std::isdigit(static_cast<unsigned char>(replacement[at])) != 0;
  };
  for (size_t at = 0; at < replacement.size();) {
    const char c = replacement[at++];
    if (c == '$' ? !digit_at(at) : c == '\\' && at == replacement.size()) refuse("the replacement", replacement);
    if (c != '$') {
      out += c == '\\' ? replacement[at++] : c;
      continue;
    }
    int number = replacement[at++] - '0';
    while (digit_at(at) && number * 10 + (replacement[at] - '0') <= regex.groups())
      number = number * 10 + (replacement[at++] - '0');
    out += regex.group(number).value_or("");
  }
}

void replace_matches(const Row& row, Regex& regex) {
  std::string out;
  size_t done = 0;
  for (; regex.find_each(); done = regex.end()) {
    out += row.text(0).substr(done, regex.start() - done);
    append_replacement(out, regex, row.text(2));
  }
  row.give_text(out.append(row.text(0).substr(done)));
}

void give_texts(const Row& row, const std::vector<std::optional<std::string_view>>& texts) {
  const size_t first = duckdb::ListVector::GetListSize(row.result);
  duckdb::ListVector::Reserve(row.result, first + texts.size());
  Row item{row.arguments, duckdb::ListVector::GetEntry(row.result), first};
  for (const auto& text : texts) {
    text ? item.give_text(*text) : duckdb::FlatVector::SetNull(item.result, item.at, true);
    ++item.at;
  }
  duckdb::ListVector::SetListSize(row.result, item.at);
  row.give(duckdb::list_entry_t(first, texts.size()));
}

void extract_matches(const Row& row, Regex& regex) {
  std::vector<std::optional<std::string_view>> groups;
  while (regex.find_each()) groups.push_back(regex.group(row.get<int32_t>(2)));
  give_texts(row, groups);
}

void split_at_matches(const Row& row, Regex& regex) {
  const int32_t limit = row.get<int32_t>(2);
  std::vector<std::optional<std::string_view>> parts;
  size_t done = 0;
  while ((limit <= 0 || std::ssize(parts) + 1 < limit) && regex.find_each()) {
    if (regex.end() == 0) continue;
    parts.emplace_back(row.text(0).substr(done, regex.start() - done));
    done = regex.end();
  }
  parts.emplace_back(row.text(0).substr(done));
  give_texts(row, parts);
}

}  // namespace

void register_regex(duckdb::ExtensionLoader& loader) {
  using Sql = duckdb::LogicalType;
  const auto add = [&](const char* name, duckdb::vector<Sql> more, const Sql& result,
                       void (*work)(const Row&, Regex&)) {
    more.insert(more.begin(), 2, Sql::VARCHAR);
    loader.RegisterFunction(by_row(name, more, result, [work, regex = Last<Regex>()](const Row& row) mutable {
      work(row, regex.of(row.text(1)).in(row.text(0)));
    }));
  };
  add("bergy_java_find", {}, Sql::INTEGER, [](const Row& row, Regex& regex) {
    const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
    row.give<int32_t>(regex.find() ? std::ranges::count_if(row.text(0).substr(0, regex.start()), starts_character) + 1
                                   : 0);
  });
  add("bergy_java_extract", {Sql::INTEGER}, Sql::VARCHAR, [](const Row& row, Regex& regex) {
    if (const auto group = regex.find() ? regex.group(row.get<int32_t>(2)) : std::nullopt) row.give_text(*group);
  });
  add("bergy_java_extract_all", {Sql::INTEGER}, Sql::LIST(Sql::VARCHAR), extract_matches);
  add("bergy_java_replace", {Sql::VARCHAR}, Sql::VARCHAR, replace_matches);
  add("bergy_java_split", {Sql::INTEGER}, Sql::LIST(Sql::VARCHAR), split_at_matches);
}

}  // namespace bergy::java
