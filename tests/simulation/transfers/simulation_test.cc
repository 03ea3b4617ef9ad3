// BERGY_SEEDS chooses what is run: `1234` for one seed, or `0-99999` for a range.
#include <gmock/gmock.h>

#include "simulation/transfers/jobs.h"
#include "simulation/transfers/world.h"

namespace bergy::lake::transfers {
namespace {

constexpr int64_t kDefaultSeeds = 24;

std::optional<std::string> on_either_catalog(uint64_t seed, Counters& counters) {
  return simulate(seed, counters, {.freezes = seed % 2 == 0});
}

TEST(TransferSimulation, EveryCommitAndEveryReaderKeepsTheRules) {
  auto counters = run_seeds(on_either_catalog, kDefaultSeeds);
  if (!counters) return;

  for (const Job& job : jobs()) {
    EXPECT_GT((*counters)[counter_of(job.name, true)], 0) << job.name;
    EXPECT_EQ((*counters)[counter_of(job.name, false)] > 0, job.kind != Job::DropsATable) << job.name;
  }
  for (const char* event : {"a joint commit was stale", "conflict: transfer", "conflict: withdraw", "conflict: publish",
                            "conflict: rebuild", "conflict over a table that was only read", "read an earlier state",
                            "a query started again", "a reader outlived a commit", "conflict: read table by table",
                            "a reader went on to quiet tables", "published by fast-forward", "published by cherry-pick",
                            "published by rows", "a publication was checked again", "a check kept the pool"}) {
    EXPECT_GT((*counters)[event], 0) << event;
  }
  for (const char* fault : {"a call failed", "request lost", "reply lost", "request resent", "landed late",
                            "outcome unknown", "succeeded despite a fault", "died", "died after its commit"}) {
    EXPECT_GT((*counters)[fault], 0) << fault;
  }
}

bool breaks(const char* invariant, Setting setting) {
  Counters counters;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    if (simulate(seed, counters, setting).value_or("").starts_with(invariant)) return true;
  }
  return false;
}

TEST(TransferSimulation, NoticesEachFlawOfACatalog) {
  EXPECT_TRUE(breaks(kBrokenTotal, {.flaw = Flaw::PartsLandOneByOne}));
  EXPECT_TRUE(breaks(kOverdrawn, {.flaw = Flaw::ReadTablesAreLeftOut}));
  EXPECT_TRUE(breaks(kMixedRead, {.freezes = false, .flaw = Flaw::NothingSeemsToChange}));
}

TEST(TransferSimulation, ASeedRepeatsItself) {
  Counters once, again;
  EXPECT_EQ(on_either_catalog(1, once), on_either_catalog(1, again));
  EXPECT_EQ(once, again);
}

}  // namespace
}  // namespace bergy::lake::transfers
