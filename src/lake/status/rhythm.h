// How often a table is usually written to, and when it is overdue.
#pragma once

#include <optional>
#include <vector>

#include "bergy/runtime.h"

namespace bergy {

struct Rhythm {
  Millis usual = 0;
  Millis overdue_after = 0;  // of silence
};

// `writes` ascend. Nullopt unless they span an hour, and four of their usual intervals.
std::optional<Rhythm> rhythm_of(const std::vector<Millis>& writes);

}  // namespace bergy
