// Fixed-width numbers in byte strings, bytes as text, and checksums. Hexadecimal and MurmurHash3 are written here
// because each is a dozen lines, and none of the libraries that the core links offers them.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace bergy {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load_le(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void append_le(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline uint32_t load_be32(const char* bytes) { return __builtin_bswap32(load_le<uint32_t>(bytes)); }
inline void append_be32(std::string& out, uint32_t value) { append_le(out, __builtin_bswap32(value)); }
inline void append_be64(std::string& out, uint64_t value) { append_le(out, __builtin_bswap64(value)); }

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

// `bytes` holds 16 bytes, most significant first.
std::string format_uuid(std::string_view bytes);
std::optional<std::string> parse_uuid(std::string_view text);

// `before` is that of the bytes that came before these.
uint32_t crc32(std::string_view bytes, uint32_t before = 0);

// MurmurHash3, the 32-bit x86 variant, with seed 0.
int32_t murmur3_32(std::string_view bytes);

}  // namespace bergy
