#include "ingest/encoding.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "ingest/messages.h"

namespace bergy::load {
namespace {

constexpr const char* kNameIt =
    "name the file's encoding with --encoding, such as windows-1252, cp932 (Japanese), cp949 (Korean), gb18030 "
    "(Chinese) or utf-16le";

// Removes the byte-order mark, and gives the encoding that it stands for.
std::optional<std::string> take_byte_order_mark(std::string& start) {
  using namespace std::string_view_literals;
  for (const auto& [mark, encoding] : {std::pair("\xef\xbb\xbf"sv, "UTF-8"), std::pair("\xff\xfe\0\0"sv, "UTF-32LE"),
                                       std::pair("\0\0\xfe\xff"sv, "UTF-32BE"), std::pair("\xff\xfe"sv, "UTF-16LE"),
                                       std::pair("\xfe\xff"sv, "UTF-16BE")}) {
    if (!start.starts_with(mark)) continue;
    start.erase(0, mark.size());
    return encoding;
  }
  return std::nullopt;
}

std::shared_ptr<void> converter_from(const std::string& encoding) {
  const iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error(InvalidInput, "the encoding " + shown(encoding) + " is unknown", kNameIt);
  return {converter, iconv_close};
}

class Text final : public ByteStream {
 public:
  Text(const Source& source, const std::optional<std::string>& given) : bytes_(source.stream()) {
    bytes_->read(waiting_, 4);
    const std::string encoding = take_byte_order_mark(waiting_).value_or(given.value_or("UTF-8"));
    if (encoding == "UTF-8") return;
    // iconv would take it to be big-endian, and turn a file from Windows into one long word without an error.
    if (!waiting_.empty() && (lower(encoding) == "utf-16" || lower(encoding) == "ucs-2")) {
      throw Error(InvalidInput, source.name() + " has no byte-order mark, so the order of its bytes is unknown",
                  "give  --encoding utf-16le,  as Windows writes it, or  --encoding utf-16be");
    }
    converter_ = converter_from(encoding);
  }

  bool read(std::string& out, size_t size) override {
    const size_t start = out.size();
    if (!converter_) bytes_->read(out += std::exchange(waiting_, {}), size);
    for (bool more = true; converter_ && more && out.size() == start;) {
      more = bytes_->read(waiting_, size);
      convert(out, !more);
    }
    return out.size() > start;
  }
  double progress() const override { return bytes_->progress(); }

 private:
  // An unfinished character stays waiting, unless these bytes are the last.
  void convert(std::string& out, bool last) {
    const auto step = [&](char** in, size_t* left) {
      std::array<char, 1 << 14> buffer;
      char* to = buffer.data();
      size_t room = buffer.size();
      const int error = iconv(converter_.get(), in, left, &to, &room) == static_cast<size_t>(-1) ? errno : 0;
      out.append(buffer.data(), to);
      return error;
    };
    char* in = waiting_.data();
    for (size_t left = waiting_.size(); left > 0;) {
      const int error = step(&in, &left);
      if (error == EINVAL && !last) break;
      if (error == 0 || error == E2BIG) continue;
      out += '\xff';  // which is never UTF-8
      ++in;
      --left;
    }
    waiting_.erase(0, in - waiting_.data());
    if (last) step(nullptr, nullptr);  // some encodings hold a letter back in case an accent follows
  }

  std::unique_ptr<ByteStream> bytes_;
  std::string waiting_;
  std::shared_ptr<void> converter_;  // null for UTF-8
};

}  // namespace

std::unique_ptr<ByteStream> open_text(const Source& source, const std::optional<std::string>& encoding) {
  return std::make_unique<Text>(source, encoding);
}

void check_encoding(const std::string& encoding) { converter_from(encoding); }

Error not_text(const Source& source, int64_t line, const std::optional<std::string>& encoding) {
  return located({InvalidInput, "the text is not " + encoding.value_or("UTF-8") + ", or is damaged", kNameIt},
                 source.name(), line);
}

void check_text(std::string_view text, const Source& source, int64_t line, const std::optional<std::string>& encoding) {
  if (is_utf8(text)) return;
  for (size_t next = 0; is_utf8(text.substr(0, next = next_line_start(text, 0))); ++line) text.remove_prefix(next);
  throw not_text(source, line, encoding);
}

size_t next_line_start(std::string_view text, size_t from) {
  const size_t end = text.find_first_of("\r\n", from);
  if (end == std::string_view::npos || text.substr(end) == "\r") return std::string_view::npos;
  return end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
}

int64_t count_line_ends(std::string_view text) {
  int64_t count = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++count;
  for (size_t at = 0; (at = text.find('\r', at)) != std::string_view::npos; ++at) {
    if (at + 1 == text.size() || text[at + 1] != '\n') ++count;
  }
  return count;
}

}  // namespace bergy::load
