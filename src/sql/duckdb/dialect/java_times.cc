// Java's time zones and date patterns, and the text that Spark casts to dates and timestamps.
#include <chrono>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "sql/duckdb/dialect/java.h"

namespace bergy::java {
namespace {

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
constexpr std::array<std::string_view, 12> kMonths = {"January",   "February", "March",    "April",
                                                      "May",       "June",     "July",     "August",
                                                      "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                       "Thursday", "Friday", "Saturday"};

// Leaves room for an offset, and keeps out DuckDB's infinities.
int64_t in_range(int64_t time) {
  if (time > INT64_MAX - 3 * kDay || time < INT64_MIN + 3 * kDay) refuse("the timestamp", std::to_string(time));
  return time;
}

// Reads a text from the left. A step that finds nothing makes it bad for good.
struct Reader {
  std::string_view rest;
  bool good = true;

  bool take(std::string_view word) {
    if (!equal_ignoring_case(rest.substr(0, word.size()), word)) return false;
    rest.remove_prefix(word.size());
    return true;
  }
  size_t digits() const { return std::min(rest.find_first_not_of("0123456789"), rest.size()); }
  int64_t number(size_t least, size_t most) {
    const size_t count = std::min(digits(), most);
    good = good && count >= least;
    int64_t value = 0;
    for (const char c : rest.substr(0, count)) value = value * 10 + (c - '0');
    rest.remove_prefix(count);
    return value;
  }
  int64_t fraction(size_t least, size_t most) {
    const size_t count = std::min(digits(), most);
    good = good && count >= least;
    std::string micros(rest.substr(0, count));
    micros.resize(6, '0');
    rest.remove_prefix(count);
    return std::stoi(micros);
  }
};

struct Fields {
  int64_t year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, micros = 0;

  std::optional<int64_t> local() const {
    if (month > 12 || day > 31 || hour > 23 || minute > 59 || second > 59) return std::nullopt;
    const auto date = std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
    if (!date.ok()) return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count() * kDay + hour * kHour + minute * kMinute +
           second * kSecond + micros;
  }
};

// A run of one letter, or else text that stands for itself.
struct Piece {
  char letter;
  size_t count;
  std::string text;
};

struct DatePattern {
  std::string text;
  std::vector<Piece> pieces;

  explicit DatePattern(std::string_view pattern) : text(pattern) {
    bool quoted = false;
    for (size_t at = 0; at < pattern.size();) {
      const char c = pattern[at];
      size_t count = 1;
      if (pattern.substr(at).starts_with("''")) {
        if (pattern.substr(at).starts_with("'''") && !quoted) reject();
        pieces.push_back({0, 0, "'"});
        count = 2;
      } else if (c == '\'') {
        quoted = !quoted;
      } else if (!quoted && std::isalpha(static_cast<unsigned char>(c))) {
        count = std::min(pattern.find_first_not_of(c, at), pattern.size()) - at;
        pieces.push_back({c, count, ""});
      } else {
        if (!quoted && std::string_view("[]{}#").find(c) != std::string_view::npos) reject();
        pieces.push_back({0, 0, {c}});
      }
      at += count;
    }
    if (quoted) reject();
  }
  [[noreturn]] void reject() const { refuse("the date pattern", text); }
};

// In the forms of one, two and three X.
std::string offset_text(int64_t offset, size_t form) {
  const int64_t minutes = std::abs(offset) / kMinute;
  const std::string hours = fmt::format("{}{:02}", offset < 0 ? '-' : '+', minutes / 60);
  return form == 1 && minutes % 60 == 0 ? hours : fmt::format("{}{}{:02}", hours, form == 3 ? ":" : "", minutes % 60);
}

std::string formatted(int64_t instant, const Zone& zone, const DatePattern& pattern) {
  using namespace std::chrono;
  const int64_t offset = zone.offset_at(instant);
  const int64_t number = floor_div(instant + offset, kDay);
  if (number < -719'162 || number > 2'932'896) refuse("a year outside 1 to 9999 in the date pattern", pattern.text);
  const int64_t time = instant + offset - number * kDay;
  const int64_t hour = time / kHour;
  const sys_days today{days(number)};
  const year_month_day date(today);
  const unsigned month = static_cast<unsigned>(date.month());
  std::string out;
  for (const Piece& piece : pattern.pieces) {
    const size_t count = piece.count;
    const auto put = [&](size_t most, std::string_view text) { count > most ? pattern.reject() : void(out += text); };
    const auto pad = [&](size_t most, int64_t value) { put(most, fmt::format("{:0{}}", value, count)); };
    const auto name = [&](std::string_view full) { put(4, count == 4 ? full : full.substr(0, 3)); };
    switch (piece.letter) {
      case 0: out += piece.text; break;
      case 'G': put(3, "AD"); break;
      case 'y': pad(6, static_cast<int>(date.year()) % (count == 2 ? 100 : 10'000)); break;
      case 'Q':
      case 'q':
        count == 3 && piece.letter == 'Q' ? put(3, fmt::format("Q{}", (month + 2) / 3)) : pad(2, (month + 2) / 3);
        break;
      case 'L': pad(2, month); break;
      case 'M': count > 2 ? name(kMonths.at(month - 1)) : pad(2, month); break;
      case 'D': pad(3, (today - sys_days(date.year() / 1 / 1)).count() + 1); break;
      case 'd': pad(2, static_cast<unsigned>(date.day())); break;
      case 'E': name(kWeekdays.at(weekday(today).c_encoding())); break;
      case 'a': put(1, hour < 12 ? "AM" : "PM"); break;
      case 'H': pad(2, hour); break;
      case 'k': pad(2, hour == 0 ? 24 : hour); break;
      case 'K': pad(2, hour % 12); break;
      case 'h': pad(2, (hour + 11) % 12 + 1); break;
      case 'm': pad(2, time / kMinute % 60); break;
      case 's': pad(2, time / kSecond % 60); break;
      case 'S': put(9, fmt::format("{:06}000", time % kSecond).substr(0, count)); break;
      case 'X': put(3, offset == 0 ? "Z" : offset_text(offset, count)); break;
      case 'x': put(3, offset_text(offset, count)); break;
      case 'Z': put(3, offset_text(offset, 2)); break;
      case 'z': put(zone.name() == "UTC" ? 3 : 0, "UTC"); break;
      default: pattern.reject();
    }
  }
  return out;
}

struct ParsingPattern : DatePattern {
  explicit ParsingPattern(std::string_view pattern) : DatePattern(pattern) {
    std::string seen;
    bool after_year = false;  // in a run of numbers that starts with one
    for (size_t i = 0; i < pieces.size(); ++i) {
      const auto& [letter, count, literal] = pieces[i];
      const bool next_is_number = i + 1 < pieces.size() && is_number(pieces[i + 1]);
      const bool varies = letter == 'S' || (count == 1 && is_number(pieces[i]));
      // Java shares the digits of such a run in ways of its own.
      if (varies && (next_is_number || after_year)) reject();
      after_year = next_is_number && (after_year || letter == 'y');
      if (letter == 'y' && count == 4 && i > 0 && is_number(pieces[i - 1]) && next_is_number) reject();
      if (letter == 0 ? std::isdigit(static_cast<unsigned char>(literal[0])) != 0
                      : count > longest(letter) || seen.find(letter) != std::string::npos)
        reject();
      if (letter == 'y' && count == 3) reject();
      seen += letter;
    }
    const auto has = [&](char letter) { return seen.find(letter) != std::string::npos; };
    if (has('h') ? has('H') : has('a')) reject();
    if (has('X') && has('Z')) reject();
  }
  static bool is_number(const Piece& piece) {
    return piece.letter == 'M' ? piece.count < 3 : std::string_view("ydHhmsS").find(piece.letter) != std::string::npos;
  }
  static size_t longest(char letter) {
    constexpr std::string_view kLetters = "yMdHhmsSaXZ";
    constexpr std::array<size_t, 11> kCounts = {4, 4, 2, 2, 2, 2, 2, 9, 1, 3, 3};
    const size_t at = kLetters.find(letter);
    return at == std::string_view::npos ? 0 : kCounts.at(at);
  }
};

int64_t read_offset(Reader& reader, size_t form) {
  const bool west = reader.take("-");
  if (!west && !reader.take("+")) reader.good = false;
  const int64_t hours = reader.number(2, 2);
  if (form == 3 && !reader.take(":")) reader.good = false;
  const int64_t minutes = form == 1 && reader.digits() < 2 ? 0 : reader.number(2, 2);
  if (minutes > 59 || hours * 60 + minutes > 18 * 60) reader.good = false;
  return (hours * kHour + minutes * kMinute) * (west ? -1 : 1);
}

std::optional<int64_t> parsed(std::string_view text, const ParsingPattern& pattern, const Zone& zone) {
  Reader reader{text};
  Fields fields;
  std::optional<int64_t> offset;
  bool afternoon = false;
  for (const auto& [letter, count, literal] : pattern.pieces) {
    const auto number = [&, count = count] {
      if (count == 1 && reader.digits() > 4) refuse("the time", text);
      return reader.number(count, count == 1 ? 4 : count);
    };
    switch (letter) {
      case 'y':
        if (reader.rest.starts_with('+') || reader.rest.starts_with('-')) refuse("the year of", text);
        fields.year = number() + (count == 2 ? 2000 : 0);
        break;
      case 'M':
        fields.month = count < 3 ? number() : 1;
        while (count >= 3 && fields.month <= 12 &&
               !reader.take(kMonths.at(fields.month - 1).substr(0, count == 3 ? 3 : 9)))
          ++fields.month;
        break;
      case 'd': fields.day = number(); break;
      case 'H': fields.hour = number(); break;
      case 'h':
        fields.hour = number();
        if (fields.hour < 1 || fields.hour > 12) return std::nullopt;
        fields.hour %= 12;
        break;
      case 'm': fields.minute = number(); break;
      case 's': fields.second = number(); break;
      case 'S': fields.micros = reader.fraction(1, count); break;
      case 'a':
        afternoon = reader.take("PM");
        if (!afternoon && !reader.take("AM")) return std::nullopt;
        break;
      case 'X': offset = reader.take("Z") ? 0 : read_offset(reader, count); break;
      case 'Z': offset = read_offset(reader, 2); break;
      default:
        if (!reader.take(literal)) return std::nullopt;
    }
    if (!reader.good) return std::nullopt;
  }
  if (afternoon) fields.hour += 12;
  const auto local = reader.rest.empty() ? fields.local() : std::nullopt;
  if (!local) return std::nullopt;
  return offset ? *local - *offset : zone.instant_of(*local);
}

std::string_view without_blanks(std::string_view text) {
  const auto is_blank = [](unsigned char c) { return c <= ' ' || c == 0x7f; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Reads yyyy[-m[-d]]. Only after a day may something follow, which starts with a space or a T.
Fields read_date(Reader& reader) {
  const std::string_view text = reader.rest;
  const bool has_sign = reader.take("+") || reader.take("-");
  const size_t digits = reader.digits();
  const bool may_be_year = digits >= 4 && digits <= 7 && (digits == reader.rest.size() || reader.rest[digits] == '-');
  const std::string word = lower(text.substr(0, 3));
  // Spark takes some words, such as 'today', for dates where they are constants.
  if ((may_be_year && (has_sign || digits > 4)) ||
      (is_one_of(word, {"epo", "now", "tod", "tom", "yes"}) && text != "yes"))
    refuse("the date", text);
  Fields fields;
  fields.year = reader.number(4, 4);
  if (reader.take("-")) {
    fields.month = reader.number(1, 2);
    if (reader.take("-")) {
      fields.day = reader.number(1, 2);
      if (reader.rest.starts_with(' ') || reader.rest.starts_with('T')) return fields;
    }
  }
  reader.good = reader.good && reader.rest.empty();
  return fields;
}

void cast_date(const Row& row) {
  Reader reader{without_blanks(row.text(0))};
  const auto local = read_date(reader).local();
  if (reader.good && local) row.give(static_cast<int32_t>(*local / kDay));
}

// Gives the time on the clock, and leaves the zone, if any, in the reader.
std::optional<int64_t> read_timestamp(Reader& reader) {
  const std::string_view text = reader.rest;
  if (text.substr(0, 3).find(':') != std::string_view::npos ||
      (text.starts_with('T') && Reader{text.substr(1)}.digits() > 0))
    refuse("the time without a date", text);
  Fields fields = read_date(reader);
  if (reader.good && !reader.rest.empty()) {
    reader.rest.remove_prefix(1);
    fields.hour = reader.number(1, 2);
    if (reader.take(":")) fields.minute = reader.number(1, 2);
    if (reader.take(":")) {
      fields.second = reader.number(1, 2);
      if (reader.digits() > 0) return std::nullopt;
      if (reader.take(".")) fields.micros = reader.fraction(0, text.size());
    } else if (!reader.rest.empty()) {
      return std::nullopt;
    }
  }
  return reader.good ? fields.local() : std::nullopt;
}

}  // namespace

Zone::Zone(std::string_view name) : name_(name) {
  if (is_one_of(name, {"UTC", "Etc/UTC", "GMT", "Z"})) return;
  Reader reader{name.starts_with("UTC") || name.starts_with("GMT") ? name.substr(3) : name};
  const bool west = reader.take("-");
  if (west || reader.take("+")) {
    const bool packed = reader.digits() == 4;
    const int64_t hours = reader.number(1, 2);
    const int64_t minutes = packed || reader.take(":") ? reader.number(2, 2) : 0;
    fixed_ = (hours * kHour + minutes * kMinute) * (west ? -1 : 1);
    if (!reader.good || !reader.rest.empty() || minutes > 59 || std::abs(fixed_) > 18 * kHour)
      refuse("the time zone", name);
    return;
  }
  rules_.reset(icu::TimeZone::createTimeZone(icu::UnicodeString::fromUTF8(name)));
  // Java and ICU do not agree on every short name.
  const bool agreed =
      name.find('/') != std::string_view::npos || is_one_of(name, {"PST", "CST", "JST", "IST", "Japan"});
  if (!agreed || *rules_ == icu::TimeZone::getUnknown()) refuse("the time zone", name);
}

int64_t Zone::offset_at(int64_t instant) const {
  in_range(instant);
  if (!rules_) return fixed_;
  int32_t standard = 0;
  int32_t summer = 0;
  UErrorCode status = U_ZERO_ERROR;
  rules_->getOffset(static_cast<double>(floor_div(instant, int64_t{1000})), false, standard, summer, status);
  if (U_FAILURE(status)) refuse("the time zone", name_);
  return int64_t{standard + summer} * 1000;
}

int64_t Zone::instant_of(int64_t local) const {
  const int64_t before = offset_at(in_range(local) - kDay);
  if (offset_at(local - before) == before) return local - before;
  const int64_t after = offset_at(local + kDay);
  return local - (offset_at(local - after) == after ? after : before);
}

std::string format_time(int64_t instant, const Zone& zone, std::string_view pattern) {
  return formatted(instant, zone, DatePattern(pattern));
}

void register_times(duckdb::ExtensionLoader& loader) {
  using Sql = duckdb::LogicalType;
  loader.RegisterFunction(by_row("bergy_java_instant", {Sql::TIMESTAMP, Sql::VARCHAR}, Sql::TIMESTAMP_TZ,
                                 [zone = Last<Zone>()](const Row& row) mutable {
                                   row.give(zone.of(row.text(1)).instant_of(row.get<int64_t>(0)));
                                 }));
  loader.RegisterFunction(by_row("bergy_java_local", {Sql::TIMESTAMP_TZ, Sql::VARCHAR}, Sql::TIMESTAMP,
                                 [zone = Last<Zone>()](const Row& row) mutable {
                                   row.give(row.get<int64_t>(0) + zone.of(row.text(1)).offset_at(row.get<int64_t>(0)));
                                 }));
  loader.RegisterFunction(by_row("bergy_java_format", {Sql::TIMESTAMP_TZ, Sql::VARCHAR, Sql::VARCHAR}, Sql::VARCHAR,
                                 [pattern = Last<DatePattern>(), zone = Last<Zone>()](const Row& row) mutable {
                                   row.give_text(
                                       formatted(row.get<int64_t>(0), zone.of(row.text(2)), pattern.of(row.text(1))));
                                 }));
  loader.RegisterFunction(by_row("bergy_java_parse", {Sql::VARCHAR, Sql::VARCHAR, Sql::VARCHAR}, Sql::TIMESTAMP_TZ,
                                 [pattern = Last<ParsingPattern>(), zone = Last<Zone>()](const Row& row) mutable {
                                   if (const auto instant =
                                           parsed(row.text(0), pattern.of(row.text(1)), zone.of(row.text(2))))
                                     row.give(*instant);
                                 }));
  loader.RegisterFunction(by_row("bergy_spark_date", {Sql::VARCHAR}, Sql::DATE, cast_date));
  loader.RegisterFunction(
      by_row("bergy_spark_instant", {Sql::VARCHAR, Sql::VARCHAR}, Sql::TIMESTAMP_TZ,
             [zone = Last<Zone>()](const Row& row) mutable {
               Reader reader{without_blanks(row.text(0))};
               if (const auto local = read_timestamp(reader))
                 row.give(zone.of(reader.rest.empty() ? row.text(1) : trim(reader.rest)).instant_of(*local));
             }));
  loader.RegisterFunction(
      by_row("bergy_spark_local", {Sql::VARCHAR}, Sql::TIMESTAMP, [zone = Last<Zone>()](const Row& row) mutable {
        Reader reader{without_blanks(row.text(0))};
        const auto local = read_timestamp(reader);
        if (local && !reader.rest.empty()) zone.of(trim(reader.rest));  // must be one, but is ignored
        if (local) row.give(*local);
      }));
}

}  // namespace bergy::java
