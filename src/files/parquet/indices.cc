#include "files/parquet/indices.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"

namespace bergy {
namespace {

constexpr int kWidestIndex = 32;
constexpr size_t kOverread = 8;  // an index is taken from a load of this many bytes

// A group is eight indices in `Width` bytes. With the width a constant, each takes a load, a shift and a mask.
template <size_t Width>
void unpack_groups(const uint8_t* in, size_t groups, uint32_t* out) {
  for (; groups > 0; --groups, in += Width) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const auto word = load_le<uint64_t>(reinterpret_cast<const char*>(in) + i * Width / 8);
      *out++ = word >> i * Width % 8 & ((uint64_t{1} << Width) - 1);
    }
  }
}

constexpr auto kUnpackers = []<size_t... Width>(std::index_sequence<Width...>) {
  return std::array{unpack_groups<Width>...};
}(std::make_index_sequence<kWidestIndex + 1>());

[[noreturn]] void bad_indices() { fail(Corrupt, "a page holds fewer values than it says"); }

}  // namespace

void PageIndices::load(std::span<const uint8_t> bytes, uint32_t entries) {
  width_ = bytes.empty() ? 0 : bytes[0];  // a page of nulls may have no bytes
  if (width_ > kWidestIndex) fail(Corrupt, "a page's indices have {} bits", width_);
  bytes_ = bytes.subspan(bytes.empty() ? 0 : 1);
  entries_ = entries;
  left_ = 0;
  ready_ = {};
}

std::span<const uint32_t> PageIndices::next(int64_t most) {
  if (ready_.empty()) refill();
  const auto indices = ready_.first(std::min<size_t>(most, ready_.size()));
  ready_ = ready_.subspan(indices.size());
  uint32_t outside = 0;
  for (const uint32_t index : indices) outside |= index >= entries_ ? 1 : 0;
  if (outside != 0) fail(Corrupt, "a value is not in its column's dictionary");
  return indices;
}

void PageIndices::start_run() {
  int64_t header = 0;
  for (int shift = 0, more = 1; more != 0; shift += 7, bytes_ = bytes_.subspan(1)) {
    if (bytes_.empty() || shift > 28) bad_indices();
    header |= int64_t{bytes_[0] & 0x7f} << shift;
    more = bytes_[0] & 0x80;
  }
  is_packed_ = (header & 1) != 0;
  left_ = is_packed_ ? header / 2 * 8 : header / 2;
  // Some writers end the last group where its values do.
  if (is_packed_ && width_ > 0) left_ = std::min<int64_t>(left_, std::ssize(bytes_) * 8 / width_);
  const size_t size = is_packed_ ? 0 : (width_ + 7) / 8;
  if (left_ == 0 || size > bytes_.size()) bad_indices();
  repeated_ = 0;
  for (size_t i = 0; i < size; ++i) repeated_ |= uint32_t{bytes_[i]} << 8 * i;
  bytes_ = bytes_.subspan(size);
}

void PageIndices::refill() {
  if (left_ == 0) start_run();
  const size_t count = std::min<size_t>(left_, buffer_.size());
  left_ -= static_cast<int64_t>(count);
  ready_ = std::span(buffer_).first(count);
  if (!is_packed_) {
    std::fill_n(buffer_.begin(), count, repeated_);
    return;
  }
  const size_t groups = (count + 7) / 8, size = std::min(groups * width_, bytes_.size());
  if (groups * width_ + kOverread <= bytes_.size()) {
    kUnpackers[width_](bytes_.data(), groups, buffer_.data());
  } else {
    std::array<uint8_t, sizeof buffer_ + kOverread> padded{};
    std::ranges::copy(bytes_.first(size), padded.begin());
    kUnpackers[width_](padded.data(), groups, buffer_.data());
  }
  bytes_ = bytes_.subspan(size);
}

}  // namespace bergy
