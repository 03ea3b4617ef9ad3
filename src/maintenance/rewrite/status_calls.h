// What `status` and `maintain` need of libbergy_rows.so to see what is due.
#pragma once

#include "base/module.h"
#include "bergy/frontend/inspect.h"

namespace bergy {

// Rows that went in one step, and how many of them a later state has again.
struct Returns {
  int64_t gone = 0, back = 0;
};

struct StatusCalls {
  // The rows of a snapshot, by reading its deletes.
  int64_t (*count_rows)(const Table&, const Snapshot&);
  // Goes by the identifier fields, or else by all columns.
  Returns (*count_returns)(const Table&, const Snapshot& before, const Snapshot& after, const Snapshot& later);
  // Fills in the sizes, the groups and the rewritable deletes.
  void (*plan_rewrites)(const Table&, MaintenancePlan&);
};
extern const StatusCalls kStatusCalls;

inline const StatusCalls& status_calls() { return rows_module().status; }

}  // namespace bergy
