#include "lake/branch/replacements.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "format/partition.h"
#include "format/properties.h"
#include "scan/lineage.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

using CommitIds = std::unordered_set<SnapshotId>;

// Other engines do not say that they overwrite a table, but some empty it first.
bool replaces_table(const Snapshot* commit) {
  return string_property(commit->summary, kReplacesKey) == "table" ||
         (commit->count("total-data-files") == 0 && commit->count("deleted-data-files") > 0 &&
          commit->operation() != "replace");
}

std::vector<const Snapshot*> overwrites_in(const TableMetadata& metadata, const CommitIds& side,
                                           const CommitIds& other) {
  std::vector<const Snapshot*> found;
  for (const auto& commit : metadata.snapshots) {
    if (side.contains(commit->id) && !other.contains(commit->id) &&
        (replaces_table(commit.get()) || commit->summary.contains(kReplacesKey) ||
         commit->summary.contains("replace-partitions")))
      found.push_back(commit.get());
  }
  return found;
}

std::map<std::string, ContentFile> partitions_changed(const Table& table, const std::vector<const Snapshot*>& commits) {
  std::map<std::string, ContentFile> found;
  for (const Snapshot* commit : commits) {
    for (const ManifestEntry& entry : read_changes(table, *commit, kNoStats))
      found.emplace(partition_key(entry.file.spec_id, entry.file.partition), entry.file);
  }
  return found;
}

std::optional<std::string> replaced_by_both(const Table& table, const std::string& branch) {
  const TableMetadata& metadata = *table.metadata;
  const CommitIds of_main = merged_into(metadata, metadata.head());
  const CommitIds of_branch = merged_into(metadata, metadata.head(branch));
  const auto ours = overwrites_in(metadata, of_main, of_branch), theirs = overwrites_in(metadata, of_branch, of_main);
  if (ours.empty() || theirs.empty()) return std::nullopt;
  if (std::ranges::any_of(ours, replaces_table) || std::ranges::any_of(theirs, replaces_table)) return "its rows";
  const auto on_main = partitions_changed(table, ours);
  for (const auto& [key, file] : partitions_changed(table, theirs)) {
    if (!on_main.contains(key)) continue;
    return file.partition.empty() ? "its rows"
                                  : "the partition " + describe_partition(metadata, file.spec_id, file.partition);
  }
  return std::nullopt;
}

}  // namespace

Step refuse_if_both_replaced(std::string branch) {
  return [branch = std::move(branch)](const Table& table, Attempt&) {
    if (const auto place = replaced_by_both(table, branch)) {
      throw Error(Conflict, fmt::format("both main and {} have replaced {}", branch, *place),
                  "nothing was changed; run the job again on a new branch");
    }
    return std::vector<Update>();
  };
}

}  // namespace bergy
