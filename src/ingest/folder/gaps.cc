#include "ingest/folder/gaps.h"

#include <algorithm>
#include <unordered_set>

#include "format/properties.h"
#include "ingest/paths.h"
#include "scan/reach.h"
#include "scan/stream_positions.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

struct Reached {
  LedgerPosition position;
  std::string folder;  // of its side files
};

// The positions that the branch has had and that no later commit built on, since it was last filled afresh.
std::vector<Reached> furthest_positions(const Table& table, const std::string& branch) {
  std::unordered_set<SnapshotId> of_main;
  for (const auto& entry : table.metadata->snapshot_log) of_main.insert(entry.snapshot_id);
  std::vector<const Snapshot*> snapshots = all_snapshots(*table.metadata);
  std::ranges::stable_sort(snapshots, {},
                           [](const Snapshot* s) { return std::pair(s->sequence_number, s->timestamp); });
  std::vector<Reached> furthest;
  for (const Snapshot* snapshot : snapshots) {
    const auto text = string_property(snapshot->summary, kPositionsKey);
    if (!text) continue;
    const Json positions = Json::parse(*text);
    const Json* own = positions["streams"].find(kFilesStream);
    if (own == nullptr) continue;
    LedgerPosition position = LedgerPosition::parse(*own);
    // Main may have been given the commits of other branches.
    if (position.branch != branch && !(branch == kMainBranch && of_main.contains(snapshot->id))) continue;
    const bool is_commit = string_property(snapshot->summary, kStreamKey) == kFilesStream &&
                           string_property(snapshot->summary, "operation") != "replace";
    if (!furthest.empty() && furthest.back().position.afresh_at < position.afresh_at) furthest.clear();
    if (!furthest.empty() && furthest.back().position.commits < position.commits) {
      furthest.pop_back();
    } else if (!is_commit && !furthest.empty()) {
      continue;  // it repeats an earlier one
    }
    furthest.push_back({std::move(position), std::string(parent_of(snapshot->manifest_list))});
  }
  return furthest;
}

}  // namespace

std::vector<LedgerEntry> find_gaps(const Table& table, const std::string& branch, const LedgerPosition& position,
                                   const Ledger& ledger, Storage& storage) {
  std::unordered_map<FileId, LedgerEntry, FileId::Hash> owed;
  for (auto& [former, folder] : furthest_positions(table, branch)) {
    std::erase_if(former.side_files,
                  [&](const auto& file) { return std::ranges::count(position.side_files, file) > 0; });
    former.each_entry(*table.storage, folder, [&](const LedgerEntry& entry) {
      if (!entry.state.digest) owed.erase(entry.id);
      if (entry.state.digest && !ledger.find(entry.id) && !ledger.find_identity(entry.state.identity))
        owed[entry.id] = entry;
    });
  }
  std::set<std::string> folders;
  for (const auto& [id, entry] : owed) folders.emplace(parent_of(entry.pattern.substr(0, entry.pattern.find("=*/"))));
  for (const std::string& folder : folders) {
    for (const load::ListedFile& file : load::list_folder({folder, ""}, storage, *table.runtime, true).files) {
      if (file.size > 0) owed.erase(file_id(file.real));
    }
  }
  std::vector<LedgerEntry> gaps;
  gaps.reserve(owed.size());
  for (auto& [id, entry] : owed) gaps.push_back(std::move(entry));
  std::ranges::sort(gaps, {}, &LedgerEntry::pattern);
  return gaps;
}

}  // namespace bergy::stream
