// A Change describes any write to a table's files. find_conflict() checks it against what others committed meanwhile.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "commit/commit.h"
#include "scan/plan.h"

namespace bergy {

struct NewFile {
  ContentFile file;
  std::optional<int64_t> sequence_number;  // of its data, if that is older than the commit
};

struct Change {
  std::vector<NewFile> add;
  std::vector<ContentFile> remove;
  std::optional<Region> remove_where;       // whole files only; they are looked up again on each attempt
  std::vector<ContentFile> delete_targets;  // the data files that the added position deletes point into
  std::optional<ReadSet> read;              // nullopt if the write depends on no existing rows
  bool preserves_rows = false;              // the snapshot's operation is "replace"
  Properties summary;

  void append(std::vector<ContentFile> files);
  bool empty() const { return add.empty() && remove.empty() && !remove_where; }
};

// What happened to a branch since a change read it.
struct History {
  struct Event {
    const Snapshot* snapshot;
    ManifestEntry entry;  // added or deleted
  };

  const TableMetadata* metadata = nullptr;
  const Snapshot* head = nullptr;
  bool connected = true;                 // the head descends from the snapshot read, with no gap between them
  std::vector<Event> events;             // newest first
  std::unordered_set<std::string> gone;  // the change's `remove` and `delete_targets` that are no longer live
  std::vector<ManifestEntry> vectors;    // the head's deletion vectors for files that the change gives one too
};

// Snapshots in `own` are part of the same commit as the change, so they cannot conflict with it.
History read_history(const Table& table, const Snapshot* head, const Change& change,
                     const std::set<SnapshotId>& own = {});

enum class Rule { Lineage, StillLive, NewlyDeleted, SecondVector, DataAdded, DeletesAdded, DataRemoved };
inline constexpr std::array kRules = {Rule::Lineage,   Rule::StillLive,    Rule::NewlyDeleted, Rule::SecondVector,
                                      Rule::DataAdded, Rule::DeletesAdded, Rule::DataRemoved};

struct Violation {
  Rule rule;
  std::string what;                 // names the file or partition at issue
  const Snapshot* rival = nullptr;  // if it is known
};

// Neither reads storage. find_conflict() checks every rule.
std::optional<Violation> check_rule(Rule rule, const Change& change, const History& history);
std::optional<Violation> find_conflict(const Change& change, const History& history);

struct Target {
  std::string branch = kMainBranch;
  bool create_branch = false;  // if it is missing, start it from main
  bool stage = false;          // add the snapshot, but leave the branch where it is
};

using ConflictCheck = std::function<std::optional<Violation>(const Change&, const History&)>;

// Adds one snapshot, with the same id on every attempt. Throws Conflict if the work has to be redone.
Step write(Change change, Target target = {}, ConflictCheck check = find_conflict);
// The same, but `change` is called with the branch's head on each attempt. If it gives nullopt, nothing is added.
Step write(std::function<std::optional<Change>(const Table&, const Snapshot* head, Attempt&)> change,
           Target target = {}, ConflictCheck check = find_conflict);

// Adds nothing, and throws Conflict if others have changed what was read of the target.
Step verify(ReadSet read, Target target = {}, ConflictCheck check = find_conflict);

// The snapshot that a write to the target starts from; null if there is none.
const Snapshot* head_of(const Table& table, const Target& target);

// Runs `work`, which reads the target and commits. After a conflict it runs it again on the new head, unless the
// snapshot that it read has been rolled back.
Table rerun_on_conflict(const Table& table, const Target& target, const std::function<Table(const Table&)>& work);

// For a main that has no snapshot: see kPlaceholderKey.
std::vector<Update> add_placeholder(const Table& table, Attempt& attempt);
bool is_placeholder(const Snapshot* snapshot);

}  // namespace bergy
