// From a file's bytes to lines of UTF-8. iconv converts, and nothing is guessed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bergy/error.h"
#include "ingest/source.h"

namespace bergy::load {

// The text in the encoding that its byte-order mark names, or else `encoding`, or else UTF-8. What cannot be converted
// comes out as bytes that are not UTF-8, so that check_text() can name the line.
std::unique_ptr<ByteStream> open_text(const Source& source, const std::optional<std::string>& encoding);
// Throws InvalidInput if there is none of that name.
void check_encoding(const std::string& encoding);

// Throws InvalidInput unless `text`, which starts on `line`, is UTF-8.
void check_text(std::string_view text, const Source& source, int64_t line, const std::optional<std::string>& encoding);
// The error that it throws.
Error not_text(const Source& source, int64_t line, const std::optional<std::string>& encoding);

// A line ends with LF, CRLF or CR.
int64_t count_line_ends(std::string_view text);
// Where the line after the one at `from` starts; npos if `text` does not hold all of its line end.
size_t next_line_start(std::string_view text, size_t from);

}  // namespace bergy::load
