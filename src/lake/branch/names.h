// What a branch of the lake is called, and how a table says that it was created on one.
#pragma once

#include <optional>
#include <string>

#include "bergy/catalog.h"
#include "bergy/util/time.h"

namespace bergy {

// Throws InvalidInput for main, and for what is not one short line of text.
void check_branch_name(const std::string& branch);

// The branch of a `bergy run` has the time of its start in its name, so that every writer can tell when it ends.
inline constexpr Millis kRunLifetime = 7 * kDay;
inline constexpr Retention kRunRetention = {.max_ref_age = kRunLifetime, .max_snapshot_age = kRunLifetime};
std::string new_run_branch(const Runtime& runtime);
// Nullopt for any other branch.
std::optional<Millis> end_of_run(const std::string& branch);

// A table has this property, with the branch's name, until it is published.
inline constexpr const char* kCreatedOnKey = "bergy.created-on-branch";
// And this one, once the run that created it has failed.
inline constexpr const char* kRunFailedKey = "bergy.run-failed";
// The branch on which it was created, if main has had no commit yet.
std::optional<std::string> awaited_branch(const TableMetadata& metadata);
// Whether it was created on the branch, and has no other ref. Then changing it takes nothing from anyone.
bool belongs_to(const TableMetadata& metadata, const std::string& branch);
// Whether it is the unpublished table of another run, which failed. Such a table gives way to a new one.
bool is_left_over(const TableMetadata& metadata, const std::string& branch);
bool has_branch(const TableMetadata& metadata, const std::string& branch);

}  // namespace bergy
