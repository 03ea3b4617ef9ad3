// What the caches of decoded columns hold, and when they let it go.
#include "files/cache/column_cache.h"

#include <gmock/gmock.h>

namespace bergy {
namespace {

bool keep(ColumnCache& cache, const std::string& name, int64_t bytes) {
  if (!cache.reserve(bytes, 0)) return false;
  cache.keep(name, nullptr, bytes);
  return true;
}

TEST(ColumnCache, SharesItsQuarterWithTheOtherSessions) {
  ColumnCache second(400);
  {
    ColumnCache first(400);
    EXPECT_TRUE(keep(first, "a", 70));
    EXPECT_FALSE(keep(second, "a", 70));
    EXPECT_TRUE(keep(second, "b", 30));
  }
  EXPECT_TRUE(keep(second, "a", 70));
}

TEST(ColumnCache, CountsAnInheritedChunkOnce) {
  ColumnCache heir(400);
  {
    ColumnCache first(400);
    keep(first, "a", 70);
    heir.inherit(first);
  }
  EXPECT_FALSE(keep(heir, "b", 31));
  EXPECT_TRUE(keep(heir, "b", 30));
}

TEST(ColumnCache, DropsWhatWasNotUsedSinceTheLastTime) {
  ColumnCache cache(400);
  keep(cache, "used", 1);
  keep(cache, "idle", 2);
  cache.drop_idle();
  EXPECT_EQ(cache.bytes(), 3);
  cache.find("used");
  cache.drop_idle();
  EXPECT_EQ(cache.bytes(), 1);
  cache.drop_idle();
  EXPECT_EQ(cache.bytes(), 0);
}

}  // namespace
}  // namespace bergy
