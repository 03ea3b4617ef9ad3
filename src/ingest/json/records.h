// Cutting JSON text into its rows: objects that follow each other, on their own or within arrays. simdjson parses each
// row, but cannot find them: it needs an array whole in memory, counts no lines, and refuses Python's NaN.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/bad_records.h"
#include "ingest/source.h"

namespace bergy::load {

struct JsonChunk {
  struct Record {
    size_t end = 0;  // it starts where the one before it ends
    int64_t line = 0;
    bool in_array = false;
    int64_t rank = 0;  // among those that start on its line
  };
  std::string text;
  std::vector<Record> records;
};

// Checks only what it needs to find the rows, and the slips that a parser would not explain. The bare NaN and Infinity
// that Python writes become strings.
class JsonChunker {
 public:
  // With `bad`, a line that holds no whole rows goes there, if the file has a row on each line.
  JsonChunker(std::unique_ptr<ByteStream> text, std::string file, BadRecords* bad = nullptr);

  std::optional<JsonChunk> next();
  double progress() const { return text_->progress(); }

 private:
  void add_row(JsonChunk& chunk);
  bool add_line(JsonChunk& chunk);
  std::optional<char> take();
  char take_within(int64_t row_line);
  bool find_row();
  void copy_row(std::string& out);
  void copy_string(std::string& out, size_t row_start, int64_t row_line);
  void check_size(size_t size, int64_t row_line) const;
  [[noreturn]] void refuse(int64_t line, const std::string& what) const;

  std::unique_ptr<ByteStream> text_;  // null if all is in the buffer
  std::string file_;
  BadRecords* bad_lines_ = nullptr;
  std::string buffer_;
  size_t at_ = 0;
  int64_t line_ = 1;
  int64_t last_row_line_ = 0, rank_ = 0;
  char last_ = 0;
  bool in_array_ = false;
  bool has_content_ = false;
};

}  // namespace bergy::load
