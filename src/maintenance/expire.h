// Expiring snapshots: commit first, then delete what the committed metadata no longer reaches.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bergy/catalog.h"
#include "maintenance/deletion.h"

namespace bergy {

struct ExpireOptions {
  // A branch's own retention overrides these two, and they override the table's properties.
  std::optional<Millis> older_than;
  std::optional<int> retain_last;
  int at_least = 1;  // snapshots that each branch keeps, whatever any setting says
  // How long the files of the expired snapshots stay. By default the table says, and else they go at once.
  std::optional<Millis> grace_period;
  std::vector<SnapshotId> snapshot_ids;  // go whatever their age
  bool clean_metadata = false;           // also drop the schemas and specs that nothing uses any more
  int concurrency = 0;
  bool dry_run = false;
};

struct ExpiryPlan {
  std::vector<std::string> refs;
  std::set<SnapshotId> snapshots;
};

// The table's own settings, or Java's defaults.
Millis max_snapshot_age(const TableMetadata& metadata);
int64_t min_snapshots_to_keep(const TableMetadata& metadata);

// Java's retention rules. Pure.
ExpiryPlan plan_expiry(const TableMetadata& metadata, const ExpireOptions& options, Millis now);

struct Expiry {
  Table table;  // after the commit
  ExpiryPlan plan;
  std::optional<Millis> held_until;  // if the files of those snapshots wait out a grace period
  Deletion deletion;
};

// Changes nothing if any manifest cannot be read.
Expiry expire_snapshots(const Table& table, const ExpireOptions& options);

}  // namespace bergy
