// Reading or rewinding to a time whose commits a stream has thinned.
#pragma once

#include <map>
#include <span>
#include <string>

#include "lake/timeline.h"

namespace bergy {

// A table's life since an earlier time than was asked for, and what to tell the user about that.
struct StandIn {
  Life life;
  Millis time = 0;
  std::string notice;
};

// `lives` are those since `time`. For each table whose state of that time is gone, by its place in `lives`, this gives
// the newest kept state before it. The tables of one stream go back together, to a moment that all of them have kept.
std::map<size_t, StandIn> stand_ins(const Scope& scope, Millis time, std::span<const Life> lives);

}  // namespace bergy
