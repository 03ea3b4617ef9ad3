#include "ingest/csv/records.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "ingest/encoding.h"
#include "ingest/input.h"
#include "ingest/messages.h"
#include "ingest/values/scanner.h"

namespace bergy::load {
namespace {

// More than there may be columns, since a spreadsheet can pad its rows to 16,384 cells.
constexpr size_t kMaxCells = 2 * kMaxColumns;

bool opens_cell(std::string_view text, size_t quote, char delimiter) {
  while (quote > 0 && text[quote - 1] == ' ' && delimiter != ' ') --quote;
  return quote == 0 || text[quote - 1] == delimiter || text[quote - 1] == '\n' || text[quote - 1] == '\r';
}

// Whether the character at `at` makes the next one plain text, within quotes.
bool escapes_next(const char* at, const Dialect& dialect) {
  return (*at == dialect.quote && at[1] == *at) || (*at == dialect.escape && (at[1] == *at || at[1] == dialect.quote));
}

// The size of the text if there is none.
size_t closing_quote(std::string_view text, size_t opening, const Dialect& dialect) {
  for (size_t at = opening + 1; at < text.size(); ++at) {
    if (at + 1 < text.size() && escapes_next(&text[at], dialect)) {
      ++at;
    } else if (text[at] == dialect.quote) {
      return at;
    }
  }
  return text.size();
}

bool is_escaped_line_end(std::string_view text, size_t at, const Dialect& dialect) {
  if (dialect.quote || !dialect.escape) return false;
  if (at > 0 && text.substr(at - 1, 2) == "\r\n") --at;
  return (at - (text.substr(0, at).find_last_not_of(*dialect.escape) + 1)) % 2 == 1;
}

// The size of the records that `text` holds whole.
size_t whole_records(std::string_view text, const Dialect& dialect) {
  // An LF may be yet to come.
  if (text.ends_with('\r')) text.remove_suffix(1);
  std::vector<std::pair<size_t, size_t>> quoted;
  for (size_t at = 0; dialect.quote && (at = text.find(*dialect.quote, at)) != std::string_view::npos; ++at) {
    if (!opens_cell(text, at, dialect.delimiter)) continue;
    quoted.emplace_back(at, closing_quote(text, at, dialect));
    at = quoted.back().second;
  }
  for (size_t end = text.size(); end > 0; --end) {
    if (!quoted.empty() && end - 1 <= quoted.back().second) {
      end = quoted.back().first + 1;
      quoted.pop_back();
    } else if ((text[end - 1] == '\n' || text[end - 1] == '\r') && !is_escaped_line_end(text, end - 1, dialect)) {
      return end;
    }
  }
  return 0;
}

}  // namespace

CsvRecords::CsvRecords(CsvChunk& chunk, const Dialect& dialect, std::string_view file)
    : dialect_(dialect), file_(file), next_line_(chunk.line) {
  // With a line end last, no loop below needs to look out for the end of the text.
  if (!chunk.text.empty() && !chunk.text.ends_with('\n')) chunk.text += '\n';
  text_ = at_ = chunk.text.data();
  end_ = at_ + chunk.text.size();
}

char* CsvRecords::after_spaces(char* at) const {
  while (*at == ' ' && dialect_.delimiter != ' ') ++at;
  return at;
}

bool CsvRecords::next() {
  if (at_ == end_) return false;
  cells_.clear();
  start_ = at_;
  line_ = next_line_;
  do {
    if (cells_.size() == kMaxCells) throw located(too_many_columns(), file_, line_);
    if (char* first = after_spaces(at_); *first == dialect_.quote) {
      at_ = first + 1;
      cells_.push_back(take_quoted());
    } else if (dialect_.escape && !dialect_.quote) {
      cells_.push_back(take_escaped());
    } else {
      while (!ends_cell(*first)) ++first;
      cells_.push_back({{at_, first}});
      at_ = first;
    }
  } while (*at_++ == dialect_.delimiter);
  if (at_[-1] == '\r' && *at_ == '\n') ++at_;
  ++next_line_;
  return true;
}

Cell CsvRecords::take_quoted() {
  char* const start = at_;
  char* out = at_;
  const int64_t opened = next_line_;
  for (; at_ != end_; *out++ = *at_++) {
    if (escapes_next(at_, dialect_)) {
      ++at_;
    } else if (*at_ == dialect_.quote) {
      break;
    }
    if (*at_ == '\n' || (*at_ == '\r' && at_[1] != '\n')) ++next_line_;
  }
  if (at_ != end_) at_ = after_spaces(at_ + 1);
  if (at_ != end_ && ends_cell(*at_)) return {{start, out}, true};
  throw located(
      {InvalidInput, at_ == end_ ? "a quote is never closed" : "text follows the quote that closes a cell",
       R"(if quotes within a cell are written \", give  --escape '\';  if cells are never quoted, give  --quote none;  )"
       R"(else write such a quote twice, as in "5"" disk", or give --delimiter, --skip-rows or --skip-footer)"},
      file_, opened);
}

Cell CsvRecords::take_escaped() {
  char* const start = at_;
  char* out = at_;
  for (; !ends_cell(*at_); *out++ = *at_++) {
    if (*at_ != dialect_.escape || (at_[1] != *at_ && !ends_cell(at_[1]))) continue;
    const bool crlf = at_[1] == '\r' && at_[2] == '\n';
    if (at_ + (crlf ? 3 : 2) == end_) continue;  // the last line end ends the record
    ++at_;
    if (crlf) *out++ = *at_++;
    if (*at_ == '\n' || *at_ == '\r') ++next_line_;
  }
  return {{start, out}};
}

bool CsvRecords::is_empty() const {
  return std::ranges::all_of(cells_, [](const Cell& cell) { return !cell.quoted && strip(cell.text).empty(); });
}

CsvChunker::CsvChunker(std::unique_ptr<ByteStream> text, const Dialect& dialect, int64_t first_line, std::string file)
    : text_(std::move(text)), dialect_(dialect), file_(std::move(file)) {
  for (size_t at = 0; line_ < first_line;) {
    if (const size_t next = next_line_start(buffer_, at); next != std::string_view::npos) {
      at = next;
      if (++line_ == first_line) buffer_.erase(0, at);
    } else {
      buffer_ = buffer_.ends_with('\r') && at < buffer_.size() ? "\r" : "";
      at = 0;
      if (!text_->read(buffer_, kChunkSize)) break;
    }
  }
}

std::optional<CsvChunk> CsvChunker::next() {
  size_t size = 0;
  // Doubling what is read keeps the search within a long record linear.
  while (size == 0 && text_->read(buffer_, std::max(kChunkSize, buffer_.size()))) {
    size = whole_records(buffer_, dialect_);
    if (size == 0 && buffer_.size() > kMaxRecordSize) {
      throw located({InvalidInput, "the row is longer than " + format_size(kMaxRecordSize),
                     "look for a quote that is never closed, or give --quote or --escape"},
                    file_, line_);
    }
  }
  if (buffer_.empty()) return std::nullopt;
  CsvChunk chunk{std::exchange(buffer_, size == 0 ? "" : buffer_.substr(size)), line_};
  if (size > 0) chunk.text.resize(size);
  line_ += count_line_ends(chunk.text);
  return chunk;
}

}  // namespace bergy::load
