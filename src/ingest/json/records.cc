#include "ingest/json/records.h"

#include "base/errors.h"
#include "bergy/util/text.h"
#include "ingest/encoding.h"
#include "ingest/input.h"
#include "ingest/messages.h"
#include "ingest/values/scanner.h"

namespace bergy::load {
namespace {

// Rows may be tiny and still have thousands of columns between them.
constexpr size_t kChunkRows = 4096;

bool ends_line(char c) { return c == '\n' || c == '\r'; }

std::optional<std::string> known_slip(char c) {
  if (c == '/' || c == '#') return "JSON has no comments";
  if (c == '\'') return "JSON strings take double quotes";
  if (c == '`') return "a Markdown code fence is not JSON";
  return std::nullopt;
}

// By its first two lines, of which one may be bad.
bool has_row_on_each_line(std::string_view text) {
  for (int lines = 0; lines < 2 && !text.empty();) {
    const std::string_view line = text.substr(0, next_line_start(text, 0));
    if (line.starts_with('[')) return false;
    if (line.starts_with('{') && strip(line).ends_with('}')) return true;
    lines += strip(line).empty() ? 0 : 1;
    text.remove_prefix(line.size());
  }
  return false;
}

}  // namespace

JsonChunker::JsonChunker(std::unique_ptr<ByteStream> text, std::string file, BadRecords* bad)
    : text_(std::move(text)), file_(std::move(file)) {
  if (bad != nullptr && text_->read(buffer_, kChunkSize) && has_row_on_each_line(buffer_)) bad_lines_ = bad;
}

void JsonChunker::refuse(int64_t line, const std::string& what) const {
  throw located({InvalidInput, what, "correct the file, or give --input-format if it is not JSON"}, file_, line);
}

void JsonChunker::check_size(size_t size, int64_t row_line) const {
  if (size > kMaxRecordSize) refuse(row_line, "the object is larger than " + format_size(kMaxRecordSize));
}

inline std::optional<char> JsonChunker::take() {
  if (at_ == buffer_.size()) {
    buffer_.clear();
    at_ = 0;
    if (!text_ || !text_->read(buffer_, kChunkSize)) return std::nullopt;
  }
  const char c = buffer_[at_++];
  if (c == '\r' || (c == '\n' && last_ != '\r')) ++line_;
  return last_ = c;
}

inline char JsonChunker::take_within(int64_t row_line) {
  const auto c = take();
  if (!c) refuse(row_line, "the object is never closed; the file may be cut short");
  return *c;
}

// Takes everything up to the opening brace of the next row, and that too.
bool JsonChunker::find_row() {
  while (const auto c = take()) {
    if (is_space(*c) || *c == ',' || *c == '\x1e') continue;
    has_content_ = true;
    if (*c == '{') return true;
    if (*c != (in_array_ ? ']' : '[')) {
      refuse(line_, known_slip(*c).value_or("each row must be a JSON object, but here is " +
                                            shown(std::string_view(buffer_).substr(at_ - 1, 20))));
    }
    in_array_ = !in_array_;
  }
  if (in_array_) refuse(line_, "the array of rows is never closed; the file may be cut short");
  if (!has_content_) throw Error(InvalidInput, file_ + " is empty", "write [] for no rows");
  return false;
}

void JsonChunker::copy_string(std::string& out, size_t row_start, int64_t row_line) {
  for (char c = 0; c != '"';) {
    size_t end = at_;
    while (end < buffer_.size() && buffer_[end] != '"' && buffer_[end] != '\\' && !ends_line(buffer_[end])) ++end;
    out.append(buffer_, at_, end - at_);
    at_ = end;
    check_size(out.size() - row_start, row_line);
    out += c = take_within(row_line);
    if (ends_line(c)) refuse(line_ - 1, "a string is not closed on its line");
    if (c == '\\') out += take_within(row_line);
  }
}

void JsonChunker::copy_row(std::string& out) {
  const size_t start = out.size();
  const int64_t row_line = line_;
  out += '{';
  for (int64_t depth = 1; depth > 0;) {
    const char c = take_within(row_line);
    if (is_space(c)) {
      // One space is kept where leaving it out would join two words.
      if (is_digit(out.back()) || is_letter(out.back()) || out.back() == '.' || out.back() == '-') out += ' ';
      continue;
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') {
      if (out.back() == ',') refuse(line_, "JSON allows no comma after the last item");
      --depth;
    }
    out += c;
    if (c == '"') {
      copy_string(out, start, row_line);
    } else if (c == 'N' || c == 'y') {
      for (const std::string_view word : {"NaN", "-Infinity", "Infinity"}) {
        if (out.ends_with(word)) out.insert(out.size() - word.size(), 1, '"') += '"';
      }
    } else if (c == '/' || c == '#' || c == '\'') {
      refuse(line_, *known_slip(c));
    }
    check_size(out.size() - start, row_line);
  }
}

void JsonChunker::add_row(JsonChunk& chunk) {
  const int64_t line = line_;
  rank_ = std::exchange(last_row_line_, line) == line ? rank_ + 1 : 0;
  copy_row(chunk.text);
  chunk.records.push_back({chunk.text.size(), line, in_array_, rank_});
}

// Each line is cut by itself, so that a row which is cut short does not swallow the next. False at the end.
bool JsonChunker::add_line(JsonChunk& chunk) {
  size_t end = 0;
  while ((end = next_line_start(buffer_, at_)) == std::string::npos) {
    buffer_.erase(0, std::exchange(at_, 0));
    check_size(buffer_.size(), line_);
    if (!text_->read(buffer_, std::max(kChunkSize, buffer_.size()))) break;
  }
  if (at_ == buffer_.size()) return false;
  const std::string_view text = std::string_view(buffer_).substr(at_, end - at_);
  at_ += text.size();
  JsonChunker line(nullptr, file_);
  line.buffer_ = strip(text);
  line.line_ = line_++;
  line.has_content_ = true;
  const size_t size = chunk.text.size();
  const size_t count = chunk.records.size();
  try {
    while (line.find_row()) line.add_row(chunk);
  } catch (const Error& error) {
    chunk.text.resize(size);
    chunk.records.resize(count);
    bad_lines_->add({file_, line_ - 1}, error, strip(text));
  }
  return true;
}

std::optional<JsonChunk> JsonChunker::next() {
  JsonChunk chunk;
  while (chunk.text.size() < kChunkSize && chunk.records.size() < kChunkRows &&
         (bad_lines_ != nullptr ? add_line(chunk) : find_row())) {
    if (bad_lines_ == nullptr) add_row(chunk);
  }
  return chunk.records.empty() ? std::nullopt : std::optional(std::move(chunk));
}

}  // namespace bergy::load
