// Cutting delimited text into records and cells.
//
// This is written by hand because the libraries at hand misread people's files. Arrow's parser, without an error, lets
// an unclosed quote swallow the rows below it, drops the quotes of `"Heroes" live`, keeps those of `1, "Bo"`, and with
// an escape turns `C:\temp` into `C:temp`. DuckDB's refuses mixed line ends and lines of spaces. Both count rows and
// not lines. Guarding Arrow's parser against all this takes more code than this file, and twice the time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/source.h"

namespace bergy::load {

struct Cell {
  std::string_view text;
  bool quoted = false;
};

struct Dialect {
  char delimiter = ',';
  std::optional<char> quote;
  // Within quotes, it goes before a quote or itself. Where there are no quotes, also before a delimiter or a line end.
  std::optional<char> escape;
};

// Whole records.
struct CsvChunk {
  std::string text;
  int64_t line = 1;
};

// Lines end with LF, CRLF or CR. A quote is special only at the start of a cell, after any spaces.
class CsvRecords {
 public:
  // Removes the escapes from the chunk's text in place. `file` is for messages.
  CsvRecords(CsvChunk& chunk, const Dialect& dialect, std::string_view file);

  // False at the end. Throws InvalidInput for a misplaced quote.
  bool next();
  const std::vector<Cell>& cells() const { return cells_; }
  // On which the record starts.
  int64_t line() const { return line_; }
  // Where it lies in the chunk's text, with its line end.
  size_t offset() const { return start_ - text_; }
  size_t size() const { return at_ - start_; }
  bool spans_lines() const { return next_line_ > line_ + 1; }
  // Whether the record has nothing but delimiters and spaces.
  bool is_empty() const;

 private:
  Cell take_quoted();
  Cell take_escaped();
  char* after_spaces(char* at) const;
  bool ends_cell(char c) const { return c == dialect_.delimiter || c == '\n' || c == '\r'; }

  const char* text_;
  const char* start_ = nullptr;
  char* at_;
  char* end_;
  Dialect dialect_;
  std::string_view file_;
  int64_t line_ = 0;
  int64_t next_line_;
  std::vector<Cell> cells_;
};

// Cuts a file into chunks that can be read side by side.
class CsvChunker {
 public:
  // Leaves out the lines before `first_line`, whatever they hold.
  CsvChunker(std::unique_ptr<ByteStream> text, const Dialect& dialect, int64_t first_line, std::string file);

  std::optional<CsvChunk> next();
  double progress() const { return text_->progress(); }

 private:
  std::unique_ptr<ByteStream> text_;
  Dialect dialect_;
  std::string file_;
  std::string buffer_;
  int64_t line_ = 1;
};

}  // namespace bergy::load
