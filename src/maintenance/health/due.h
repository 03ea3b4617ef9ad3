// What `maintain` finds due, and how it says so. `status` and the page show the same.
#pragma once

#include <map>

#include "bergy/frontend/inspect.h"

namespace bergy {

inline const ExpireOptions kRoutineExpiry = {.at_least = 2};

// By the id of their spec, where there are enough of them to merge.
std::map<int, int64_t> small_manifests(const Table& table);

DueStep compaction_due(int64_t files);
DueStep deletes_due(int64_t files);
DueStep manifests_due(int64_t manifests);
// Nullopt if nothing is.
std::optional<DueStep> expiry_due(const TableMetadata& metadata, const ExpiryPlan& plan, Millis now);

// With `by_summary`, a table whose summary shows too few files for anything to be due is not opened.
MaintenancePlan due_maintenance(const Table& table, bool by_summary = false);

}  // namespace bergy
