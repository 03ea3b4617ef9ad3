#include "ingest/postgres/copy.h"

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"

namespace bergy::postgres {
namespace {

constexpr int64_t kRowsPerReport = 1'024;

// COPY writes only these escapes, and never a byte by its number.
std::string_view unescaped(std::string_view text, std::string& buffer) {
  constexpr std::string_view kLetters = "bfnrtv", kMeanings = "\b\f\n\r\t\v";
  buffer.clear();
  for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos; text.remove_prefix(at + 2)) {
    const size_t letter = kLetters.find(text.at(at + 1));
    buffer.append(text.substr(0, at)) += letter == std::string_view::npos ? text[at + 1] : kMeanings[letter];
  }
  return buffer += text;
}

// A tab follows each value, and a line feed the last.
void split_line(std::string_view line, Tuple& row, std::vector<std::string>& buffers) {
  for (size_t i = 0; i < row.size(); ++i) {
    const size_t end = line.find(i + 1 < row.size() ? '\t' : '\n');
    if (end == std::string_view::npos) fail(Corrupt, "PostgreSQL has sent a row with too few columns");
    const std::string_view text = line.substr(0, end);
    if (text.find('\\') == std::string_view::npos) {
      row[i] = {Cell::Text, text};
    } else {
      row[i] = text == "\\N" ? Cell() : Cell{Cell::Text, unescaped(text, buffers[i])};
    }
    line.remove_prefix(end + 1);
  }
}

}  // namespace

void copy_rows(Connection& connection, const SourceTable& source, Lsn lsn, Mirror& mirror,
               const std::function<void(int64_t)>& on_rows) {
  const auto names = transformed(source.columns, [](const Column& column) { return identifier(column.name); });
  connection.query(fmt::format("COPY (SELECT {} FROM {}) TO STDOUT", join(names, ", "), source.name.sql()),
                   "the first rows of " + source.name.shown());
  Tuple row(names.size());
  std::vector<std::string> buffers(names.size());
  int64_t count = 0, reported = 0;
  while (connection.is_copying()) {
    const auto line = connection.receive();
    if (line) {
      split_line(*line, row, buffers);
      // A transaction may commit at this very place, and its records count upwards.
      mirror.copy(row, {lsn, -++count});
    }
    if (line && count % kRowsPerReport != 0) continue;
    on_rows(count - reported);
    reported = count;
  }
  mirror.flush();
}

}  // namespace bergy::postgres
