#include "files/parquet/zstd_pages.h"

#include <gmock/gmock.h>

#include <fmt/format.h>
#include "base/compression.h"
#include "bergy/runtime.h"

namespace bergy {
namespace {

// Level 1 does better on these than level 3.
std::string hashes(Random& random) {
  std::string page;
  while (page.size() < 100'000) page += fmt::format("order note {:x}", random.next());
  return page;
}

// And worse on these.
std::string words(Random& random) {
  std::string page;
  while (page.size() < 100'000) page += fmt::format("{:x} ", random.next() % 2000 * 0x9e3779b97f4a7c15 >> 44);
  return page;
}

size_t size_at(int level, const std::string& page) { return compress(Codec::Zstd, page, level).size(); }

TEST(ZstdPages, TakesALowerLevelOnlyWhileThatIsNoLarger) {
  const auto random = seeded_random(1);
  ZstdPages pages(3);
  pages.compress(hashes(*random));
  for (int i = 0; i < 5; ++i) {
    const std::string page = hashes(*random), stored = pages.compress(page);
    EXPECT_LT(stored.size(), size_at(3, page));
    EXPECT_EQ(Decompressor().run(Codec::Zstd, stored, page.size()), page);
  }
  for (int i = 0; i < 5; ++i) {
    const std::string page = words(*random);
    ASSERT_GT(size_at(1, page), size_at(3, page));
    EXPECT_LE(pages.compress(page).size(), size_at(3, page));
  }
}

TEST(ZstdPages, KeepsALevelThatIsLowAlready) {
  const auto random = seeded_random(2);
  ZstdPages pages(-5);
  for (int i = 0; i < 3; ++i) {
    const std::string page = words(*random);
    EXPECT_EQ(pages.compress(page), compress(Codec::Zstd, page, -5));
  }
}

}  // namespace
}  // namespace bergy
