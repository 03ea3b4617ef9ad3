#include "format/theta.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace bergy {
namespace {

constexpr size_t kNominalEntries = 4096;
constexpr uint64_t kSeed = 9001;

uint64_t finalize(uint64_t h) {
  h = (h ^ h >> 33) * 0xff51afd7ed558ccdULL;
  h = (h ^ h >> 33) * 0xc4ceb9fe1a85ec53ULL;
  return h ^ h >> 33;
}

// The first half of MurmurHash3's x64 128-bit variant.
uint64_t murmur3_128(std::string_view bytes, uint64_t seed) {
  constexpr uint64_t kC1 = 0x87c37b91114253d5ULL;
  constexpr uint64_t kC2 = 0x4cf5ad432745937fULL;
  const size_t length = bytes.size();
  uint64_t h1 = seed;
  uint64_t h2 = seed;
  for (; bytes.size() >= 16; bytes.remove_prefix(16)) {
    h1 = (std::rotl(h1 ^ std::rotl(load_le<uint64_t>(bytes.data()) * kC1, 31) * kC2, 27) + h2) * 5 + 0x52dce729;
    h2 = (std::rotl(h2 ^ std::rotl(load_le<uint64_t>(bytes.data() + 8) * kC2, 33) * kC1, 31) + h1) * 5 + 0x38495ab5;
  }
  std::array<uint64_t, 2> tail{};
  bytes.copy(reinterpret_cast<char*>(tail.data()), bytes.size());
  h1 ^= std::rotl(tail[0] * kC1, 31) * kC2 ^ length;
  h2 ^= std::rotl(tail[1] * kC2, 33) * kC1 ^ length;
  h1 += h2;
  return finalize(h1) + finalize(h1 + h2);
}

}  // namespace

void ThetaSketch::add(std::string_view bytes) {
  if (!bytes.empty()) insert(murmur3_128(bytes, kSeed) >> 1);
}

void ThetaSketch::insert(uint64_t hash) {
  if (hash == 0 || hash >= theta_ ||
      std::binary_search(hashes_.begin(), hashes_.begin() + static_cast<ptrdiff_t>(sorted_), hash))
    return;
  hashes_.push_back(hash);
  if (hashes_.size() >= 2 * sorted_ + 64) trim();
}

void ThetaSketch::merge(const ThetaSketch& other) {
  theta_ = std::min(theta_, other.theta_);
  for (const uint64_t hash : other.hashes_) insert(hash);
}

void ThetaSketch::trim() {
  std::ranges::sort(hashes_);
  hashes_.erase(std::unique(hashes_.begin(), std::ranges::lower_bound(hashes_, theta_)), hashes_.end());
  if (hashes_.size() > kNominalEntries) {
    theta_ = hashes_[kNominalEntries];
    hashes_.resize(kNominalEntries);
  }
  sorted_ = hashes_.size();
}

int64_t ThetaSketch::estimate() {
  trim();
  return static_cast<int64_t>(static_cast<double>(hashes_.size()) /
                              (static_cast<double>(theta_) / static_cast<double>(INT64_MAX)));
}

std::string ThetaSketch::serialize() {
  constexpr char kSerialVersion = 3;
  constexpr char kCompactFamily = 3;
  constexpr char kReadOnlyCompactOrdered = 2 | 8 | 16;
  constexpr char kEmpty = 4;
  trim();
  const bool estimating = theta_ != INT64_MAX;
  const bool empty = hashes_.empty() && !estimating;
  const char preamble_longs = empty ? 1 : estimating ? 3 : 2;
  std::string bytes = {preamble_longs,
                       kSerialVersion,
                       kCompactFamily,
                       0,
                       0,
                       static_cast<char>(kReadOnlyCompactOrdered | (empty ? kEmpty : 0))};
  std::string seed;
  append_le(seed, kSeed);
  append_le(bytes, static_cast<uint16_t>(murmur3_128(seed, 0)));
  if (empty) return bytes;
  append_le(bytes, static_cast<uint32_t>(hashes_.size()));
  append_le(bytes, 1.0F);  // the sampling probability
  if (estimating) append_le(bytes, theta_);
  for (const uint64_t hash : hashes_) append_le(bytes, hash);
  return bytes;
}

}  // namespace bergy
