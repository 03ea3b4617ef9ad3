#include "load/csv_records.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "load/encoding.h"
#include "load/input.h"
#include "load/messages.h"
#include "load/scanner.h"

namespace bergy::load {
namespace {

constexpr size_t npos = std::string_view::npos;
// More than there may be columns, since a spreadsheet can pad its rows to 16,384 cells.
constexpr size_t kMaxCells = 2 * kMaxColumns;

bool opens_cell(std::string_view text, size_t quote, char delimiter) {
  while (quote > 0 && text[quote - 1] == ' ' && delimiter != ' ') --quote;
  return quote == 0 || text[quote - 1] == delimiter || text[quote - 1] == '\n' || text[quote - 1] == '\r';
}

size_t closing_quote(std::string_view text, size_t opening) {
  size_t at = text.find('"', opening + 1);
  while (at != npos && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

// The size of the records that `text` holds whole.
size_t whole_records(std::string_view text, char delimiter) {
  // An LF may be yet to come.
  if (text.ends_with('\r')) text.remove_suffix(1);
  std::vector<std::pair<size_t, size_t>> quoted;
  for (size_t at = 0; (at = text.find('"', at)) != npos; ++at) {
    if (!opens_cell(text, at, delimiter)) continue;
    quoted.emplace_back(at, std::min(closing_quote(text, at), text.size()));
    at = quoted.back().second;
  }
  for (size_t end = text.size(); end > 0; --end) {
    if (!quoted.empty() && end - 1 <= quoted.back().second) {
      end = quoted.back().first + 1;
      quoted.pop_back();
    } else if (text[end - 1] == '\n' || text[end - 1] == '\r') {
      return end;
    }
  }
  return 0;
}

}  // namespace

size_t next_line_start(std::string_view text, size_t from) {
  const size_t end = text.find_first_of("\r\n", from);
  if (end == npos || text.substr(end) == "\r") return npos;
  return end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
}

CsvRecords::CsvRecords(CsvChunk& chunk, char delimiter, std::string_view file)
    : delimiter_(delimiter), file_(file), next_line_(chunk.line) {
  // With a line end last, no loop below needs to look out for the end of the text.
  if (!chunk.text.empty() && !chunk.text.ends_with('\n')) chunk.text += '\n';
  at_ = chunk.text.data();
  end_ = at_ + chunk.text.size();
}

char* CsvRecords::after_spaces(char* at) const {
  while (*at == ' ' && delimiter_ != ' ') ++at;
  return at;
}

bool CsvRecords::next() {
  if (at_ == end_) return false;
  cells_.clear();
  line_ = next_line_;
  do {
    if (cells_.size() == kMaxCells) throw located(too_many_columns(), file_, line_);
    if (char* first = after_spaces(at_); *first == '"') {
      at_ = first + 1;
      cells_.push_back(take_quoted());
    } else {
      while (!ends_cell(*first)) ++first;
      cells_.push_back({{at_, first}});
      at_ = first;
    }
  } while (*at_++ == delimiter_);
  if (at_[-1] == '\r' && *at_ == '\n') ++at_;
  ++next_line_;
  return true;
}

Cell CsvRecords::take_quoted() {
  char* const start = at_;
  char* out = at_;
  const int64_t opened = next_line_;
  for (; at_ != end_ && (*at_ != '"' || at_[1] == '"'); *out++ = *at_++) {
    if (*at_ == '"') ++at_;
    if (*at_ == '\n' || (*at_ == '\r' && at_[1] != '\n')) ++next_line_;
  }
  if (at_ != end_) at_ = after_spaces(at_ + 1);
  if (at_ != end_ && ends_cell(*at_)) return {{start, out}, true};
  throw located({InvalidInput, at_ == end_ ? "a quote is never closed" : "text follows the quote that closes a cell",
                 R"(write a quote within a quoted cell twice, as in "5"" disk", or give --delimiter or --skip-rows)"},
                file_, opened);
}

bool CsvRecords::is_empty() const {
  return std::ranges::all_of(cells_, [](const Cell& cell) { return !cell.quoted && strip(cell.text).empty(); });
}

CsvChunker::CsvChunker(std::unique_ptr<ByteStream> text, char delimiter, int64_t first_line, std::string file)
    : text_(std::move(text)), delimiter_(delimiter), file_(std::move(file)) {
  for (size_t at = 0; line_ < first_line;) {
    if (const size_t next = next_line_start(buffer_, at); next != npos) {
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
    size = whole_records(buffer_, delimiter_);
    if (size == 0 && buffer_.size() > kMaxRecordSize) {
      throw located({InvalidInput, "the row is longer than " + format_size(kMaxRecordSize),
                     "look for a quote that is never closed"},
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
