// Finds out whether a commit has landed (taken effect), when the catalog's answer is missing or ambiguous.
#pragma once

#include <string>

#include "bergy/catalog.h"

namespace bergy {

enum class Landing {
  Landed,
  NotLanded,  // certainly not yet, though a delayed request may still arrive
  Unknown,    // the history that would tell is gone
};

// `now` is the table as loaded after the commit on `base` was sent. `file` is the commit's new metadata file, if the
// client wrote it. Does not throw.
Landing landing_of(const Table& base, const Commit& commit, const Table& now, const std::string& file = {});

// The true outcome of a commit that the catalog refused. A proxy may have sent the request twice, so that the first
// copy landed and only the second was refused. Does not throw.
CommitOutcome after_refusal(const Table& base, const Commit& commit, std::string reason, const std::string& file = {});

// The same for commits to several tables. A server that has applied only some makes the outcome unknown.
CommitOutcome after_refusal(const JointCommit& joint, std::string reason);

// The last snapshot that the commit adds; null if there is none.
const Snapshot* added_snapshot(const Commit& commit);

}  // namespace bergy
