// Bringing the changes of one branch to another, also when both have moved.
#pragma once

#include "history/row_patch.h"

namespace bergy {

struct MergeRequest {
  std::string branch = kMainBranch;
  std::vector<std::string> identifier_columns;  // the table's identifier fields if empty
  Guard guard;
  OnConflict on_conflict = OnConflict::Fail;
};

// Adds the changes of the commits that `source` has and the branch lacks. Throws RowConflict if both sides removed the
// same row, or changed rows with the same identifier.
Merged merge_branch(const Table& table, SnapshotId source, const MergeRequest& options = {});

}  // namespace bergy
