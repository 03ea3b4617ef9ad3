// Expiring snapshots: commit first, then delete what the committed metadata no longer reaches.
#pragma once

#include "commit/commit.h"
#include "maintenance/gc/deletion.h"
#include "maintenance/gc/expiry_plan.h"

namespace bergy {

class Neighbours;

// A run over many tables gives `neighbours`, so that the catalog is asked only once where its tables lie.
//
// Also deletes the files whose grace period has ended. Changes nothing if any manifest cannot be read.
Expiry expire_snapshots(const Table& table, const ExpireOptions& options, Neighbours* neighbours = nullptr);
// Expires nothing, and ends every grace period now.
Expiry free_held_files(const Table& table, const ExpireOptions& options, Neighbours* neighbours = nullptr);
// Expires nothing, and deletes the files whose grace period has ended.
Expiry free_ended_holds(const Table& table);

// The next two are for an expiry that has a plan of its own.

// Without `held_until`, the caller must delete the files. `thins` is as in remember_gaps().
std::vector<Update> expiry_updates(const Table& state, const ExpiryPlan& leaving, std::optional<Millis> held_until,
                                   Attempt& attempt, bool thins = false);
// Call it after the commit on `before`. A REST server drops a ref that was made meanwhile along with its snapshot. The
// files are then all that is left.
void require_no_ref_lost(const Table& before, const Expiry& done);

}  // namespace bergy
