// A job on a branch of its own, which is published if the job and its checks succeed: `bergy run` and Lake.run.
#pragma once

#include <optional>
#include <string>

#include "bergy/session.h"

namespace bergy {

struct BranchRun {
  std::string branch, catalog;
  Millis started = 0;
  Properties environment;  // the variables that put another process of bergy on the branch, in the same catalog
};

// Puts the session on a new branch of its current catalog. End the run with one of the next two.
BranchRun begin_run(Session& session);
// Publishes the branch if the checks hold, or in a dry run drops it then. If this throws, the branch stays for a week.
Result publish_run(Session& session, const BranchRun& run, const std::optional<std::string>& checks,
                   const Parameters& parameters = {}, bool dry_run = false);
// Leaves the branch for a week. It only warns of what goes wrong, since the job's failure matters more.
void abandon_run(Session& session, const BranchRun& run);

}  // namespace bergy
