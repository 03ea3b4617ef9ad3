// Replays the fuzz targets without libFuzzer.
#include <filesystem>

#include "bergy/storage.h"
#include "core/refusal.h"
#include "fuzz/targets.h"

namespace bergy::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<size_t> {
 protected:
  const Target& target = kTargets.at(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, FuzzTarget, testing::Range<size_t>(0, kTargets.size()),
                         [](const auto& info) { return std::string(kTargets.at(info.param).name); });

TEST_P(FuzzTarget, AcceptsItsSeeds) {
  for (const std::string& seed : target.seeds()) EXPECT_NO_THROW(target.run(seed)) << testing::PrintToString(seed);
}

TEST_P(FuzzTarget, OnlyOurErrorsEscapeTheCorpus) {
  int refused = 0;
  for (const auto& file : std::filesystem::directory_iterator(fmt::format("fuzz/corpus/{}", target.name))) {
    EXPECT_NO_THROW(refused += accepts(target, local_storage()->read(file.path())) ? 0 : 1) << file.path();
  }
  EXPECT_GT(refused, 0);
}

TEST_P(FuzzTarget, OnlyOurErrorsEscapeGarbledSeeds) {
  const Seeds seeds = target.seeds();
  int refused = 0;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Generator random(seed);
    std::string input = seeds[random.below(seeds.size())];
    const int at = random.below(input.size());
    input.replace(at, random.one_in(8) ? input.size() : 1, 1, static_cast<char>(random.below(256)));
    ASSERT_NO_THROW(refused += accepts(target, input) ? 0 : 1) << "seed " << seed;
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace bergy::fuzz
