#include "lake/branch/names.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "commit/change.h"
#include "format/properties.h"

namespace bergy {

void check_branch_name(const std::string& branch) {
  constexpr size_t kLongest = 255;
  if (equal_ignoring_case(branch, kMainBranch))
    throw Error(InvalidInput, "main is what branches are published to", "name another branch");
  if (branch.empty() || branch.size() > kLongest || !is_utf8(branch) ||
      std::ranges::any_of(branch, [](unsigned char c) { return c < 32; }))
    fail(InvalidInput, "the name of a branch must be text of 1 to {} bytes, without control characters", kLongest);
}

std::string new_run_branch(const Runtime& runtime) {
  return fmt::format("run_{:010}_{:08x}", runtime.clock->now() / 1000, runtime.random->next() & 0xffff'ffffU);
}

std::optional<Millis> end_of_run(const std::string& branch) {
  const std::vector<std::string> parts = split(branch, '_');
  const bool fits = parts.size() == 3 && parts[0] == "run" && parts[1].size() == 10 && parts[2].size() == 8;
  const auto seconds = fits ? parse_integer(parts[1]) : std::nullopt;
  return seconds ? std::optional(*seconds * 1000 + kRunLifetime) : std::nullopt;
}

std::optional<std::string> awaited_branch(const TableMetadata& metadata) {
  const bool unborn = metadata.snapshot_log.size() == (is_placeholder(metadata.head()) ? 1 : 0) &&
                      (!metadata.head() || is_placeholder(metadata.head()));
  return unborn ? string_property(metadata.properties, kCreatedOnKey) : std::nullopt;
}

bool belongs_to(const TableMetadata& metadata, const std::string& branch) {
  return awaited_branch(metadata) == branch && std::ranges::all_of(metadata.refs, [&](const auto& ref) {
           return ref.first == branch || ref.first == kMainBranch;
         });
}

bool is_left_over(const TableMetadata& metadata, const std::string& branch) {
  const auto awaited = awaited_branch(metadata);
  return awaited && *awaited != branch && belongs_to(metadata, *awaited) && metadata.properties.contains(kRunFailedKey);
}

bool has_branch(const TableMetadata& metadata, const std::string& branch) {
  const auto ref = metadata.refs.find(branch);
  return ref != metadata.refs.end() && ref->second.type == RefType::Branch;
}

}  // namespace bergy
