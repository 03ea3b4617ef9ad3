// The one retry loop through which every change reaches a catalog.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "bergy/undo.h"
#include "storage/new_files.h"

namespace bergy {

// One try at a commit. Its files are deleted if the catalog rejects it.
struct Attempt {
  NewFiles files;
  std::set<SnapshotId> own_snapshots;  // those that earlier steps of this commit added
  // If another writer has changed the schema since this commit's files were written: the old and the new one. Else
  // null.
  const Schema* written_schema = nullptr;
  const Schema* rival_schema = nullptr;
  bool column_returned = false;  // the new schema has a column that had been dropped
  std::string label;             // of the operation
};

// One part of a commit. On every attempt it is called with the latest table, to which the earlier steps have been
// applied, and returns the updates to make.
using Step = std::function<std::vector<Update>(const Table&, Attempt&)>;

// Commits the steps atomically, and returns the table with them in it. `files` are the new files that the steps refer
// to. If this throws anything but CommitUnknown, nothing was committed and `files` still holds them. For a detached
// table nothing is sent, and `files` also receives what the steps wrote.
Table commit(const Table& table, std::span<const Step> steps, NewFiles* files = nullptr);
inline Table commit(const Table& table, const Step& step, NewFiles* files = nullptr) {
  return commit(table, {&step, 1}, files);
}

// One table's part in a commit to several. If its steps give no update, the commit lands only on the state that they
// saw.
struct TableSteps {
  Table table;
  std::span<const Step> steps;
  NewFiles* files = nullptr;
  JointCommit::Naming naming{};
};

// The same for all of them and the views at once, as far as Catalog::atomicity() allows.
void commit(const Scope& catalog, std::span<const TableSteps> parts, const std::vector<JointCommit::OfView>& views);

// A copy of the table without its catalog. Commits to it change only the returned value.
Table detached(Table table);

// The same as rehearsal(), but the rows that are written are kept in memory, for a check to read.
Table readable_rehearsal(const Table& table);

// A path for a new file in the table's metadata folder.
std::string new_metadata_path(const Table& table, std::string_view prefix, std::string_view suffix);

// Waits between retries, as the `commit.retry.*` properties say. If they set no number of retries, only time limits
// them.
class Backoff {
 public:
  explicit Backoff(const Table& table) : Backoff(table.runtime, table.metadata->properties) {}
  Backoff(std::shared_ptr<Runtime> runtime, const Properties& properties);
  // Sleeps for a random time that grows with each call. False, at once, when the retries are used up.
  bool wait();

 private:
  std::shared_ptr<Runtime> runtime_;
  int64_t retries_left_;
  Millis delay_, longest_delay_, timeout_, start_;
};

}  // namespace bergy
