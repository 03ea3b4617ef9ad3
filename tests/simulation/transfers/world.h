// One run of the simulation of transfers: sessions move amounts between tables while others read them. They take turns
// at every call of the catalog and the storage, and meet faults and crashes there. The seed decides everything.
#pragma once

#include "simulation/session/harness.h"

namespace bergy::lake::transfers {

// Ways to break the catalog, which the simulation must notice.
enum class Flaw { None, PartsLandOneByOne, ReadTablesAreLeftOut, NothingSeemsToChange };

struct Setting {
  bool freezes = true;  // if not, the catalog can do only what a REST catalog can
  Flaw flaw = Flaw::None;
};

inline constexpr const char *kBrokenTotal = "the total has changed", *kOverdrawn = "the pool is overdrawn",
                            *kMixedRead = "a reader saw a state that never was";

// Counts the times that the job has succeeded on that kind of catalog.
std::string counter_of(std::string_view job, bool freezes);

// Returns what went wrong, with the invariant and the job in its first line and then the events, or nullopt.
std::optional<std::string> simulate(uint64_t seed, Counters& counters, Setting setting);

}  // namespace bergy::lake::transfers
