// Judging and landing the commits of many clients.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "bergy/frontend/serving.h"

namespace bergy::server {

// client_commit.cc, which does no I/O.
bool creates(const Commit& commit);
// The commit with what a client may leave out of one that creates a table.
Commit completed_creation(const Commit& commit, const std::string& uuid);

// Throws Conflict, in the protocol's words.
void check_requirements(const TableMetadata& base, const Commit& commit);
// As apply(), but it also refuses what would leave metadata that cannot be loaded, or committed to again.
TableMetadata apply_checked(const TableMetadata& base, const Commit& commit, Millis now);
// Throws Conflict for a write that was planned before an erasure.
void refuse_stale_write(const Table& base, const Commit& commit);

// The properties and refs that the commit sets or removes. Nullopt if it does more than that and add snapshots.
std::optional<std::set<std::string>> footprint_of(const Commit& commit);

// Commits to one table take turns, so that none writes and syncs a file only to lose the swap to another of ours. Those
// that are waiting and touch different things land as one. The catalog's swap alone is what makes this safe, so other
// processes may commit too.
//
// Safe to use from several threads. A commit that throws anything but CommitUnknown has not landed.
class Committer {
 public:
  Committer(Catalog& catalog, Runtime& runtime) : catalog_(catalog), runtime_(runtime) {}

  // Gives the table with the commit in it.
  Table commit(const Name& name, const Commit& commit);
  // All or none. Gives the first table.
  Table commit_together(const std::map<Name, Commit>& commits);

 private:
  struct Job;
  struct Queue;

  std::shared_ptr<Queue> queue_of(const Name& name);
  JointCommit::OfTable prepare(const Name& name, const Commit& commit);
  void land(const Name& name, const std::vector<Job*>& jobs);

  Catalog& catalog_;
  Runtime& runtime_;
  std::mutex mutex_;
  std::map<Name, std::weak_ptr<Queue>> queues_;
};

}  // namespace bergy::server
