// Creating, moving and dropping branches and tags.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "bergy/definition.h"
#include "bergy/history.h"
#include "commit/commit.h"

namespace bergy {

Step edit_ref(RefEdit edit);
Step drop_ref(std::string name, RefType type, bool if_exists);

// Throws Conflict unless the branch is where the guard expects it.
void require_expected(const Table& table, const std::string& branch, const Guard& guard);
// Throws Conflict if merging `source` into main would bring back a commit that was rolled back.
void refuse_rolled_back(const Table& table, const std::string& branch, const Snapshot& source, const Guard& guard);
// Commits the steps, which move the branch or leave it alone, under the guard.
BranchMove move_branch(const Table& table, const std::string& branch, const Guard& guard, std::vector<Step> steps,
                       NewFiles* files = nullptr);
inline BranchMove move_branch(const Table& table, const std::string& branch, const Guard& guard, const Step& step,
                              NewFiles* files = nullptr) {
  return move_branch(table, branch, guard, std::vector{step}, files);
}
// The update that points a branch at a snapshot and keeps its retention; none if it is there already.
std::vector<Update> point_branch(const Table& table, const std::string& branch, SnapshotId id);

// Fast-forwards the branch from the snapshot `from`, which may be null. Throws Conflict if it has moved.
Step advance_branch(std::string branch, const Snapshot* from, SnapshotId to);

// The one snapshot that was staged under this write-audit-publish id.
SnapshotId find_staged(const Table& table, const std::string& wap_id);

}  // namespace bergy
