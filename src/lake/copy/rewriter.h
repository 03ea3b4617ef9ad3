// Writes a table's manifests and manifest lists anew, entry by entry. Snapshot ids, sequence numbers and row ids stay.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "bergy/catalog.h"
#include "format/manifest/manifest.h"
#include "storage/new_files.h"

namespace bergy {

// A new file that takes the place of an old one.
struct Successor {
  std::string path;  // as the metadata is to name it
  std::unique_ptr<OutputFile> output;
};
// Is called from several threads, and once for each `old`.
using CreateSuccessor = std::function<Successor(const std::string& old, FileKind)>;

// A new path in the table's own folders, with the same partition folders and extension.
std::string fresh_path(const Table& home, const std::string& old, FileKind kind);
CreateSuccessor successors_in(const Table& home, NewFiles& files);
// What stands for one of several files that come of one: "a.puffin" and 4 give "a-4.puffin".
std::string numbered_path(std::string path, int64_t number);

// Several versions of a table's metadata may share files, and each file is rewritten once for all of them.
class Rewriter {
 public:
  struct Rules {
    // Changes an entry, or returns false to leave it out. It is called from several threads.
    std::function<bool(ManifestEntry&)> edit;
    CreateSuccessor create;
    bool only_changed = false;  // a manifest or a list that would say the same stays
    bool as_first = false;      // each snapshot has added all its files itself, and its counts start from nothing
  };
  explicit Rewriter(Rules rules) : rules_(std::move(rules)) {}

  // Visits the entries of the manifests that are new to it, one at a time, and those of main's head first. The table
  // that it hands on lives as long as the rewriter.
  using Visitor = std::function<void(const Table&, const ManifestEntry&)>;
  void survey(const Table& version, const Visitor& visit = {});
  // The version must have been surveyed.
  TableMetadata rewrite(const Table& version);

  // The manifests and lists that have been rewritten.
  const std::vector<std::string>& superseded() const { return superseded_; }

 private:
  using Counts = std::map<std::string, int64_t>;
  struct Manifest {
    const Table* table;
    const Snapshot* snapshot;
    ManifestFile file;
    int64_t variant = 0;
    bool is_changed = false, is_empty = false;
    Counts totals{}, own{};  // by how much it changes the summaries: of all that list it, and of the one that added it
  };
  // Entries inherit their row ids from the list, and two lists may give a manifest different ones.
  using ManifestKey = std::pair<std::string, std::optional<int64_t>>;
  using SnapshotKey = std::pair<SnapshotId, std::string>;

  void survey(const Table& table, const std::vector<const Snapshot*>& snapshots, const Visitor& visit);
  void rewrite(Manifest& manifest);
  std::shared_ptr<const Snapshot> rewrite(const Table& table, const std::shared_ptr<const Snapshot>& snapshot);
  std::string write(const std::string& old, FileKind kind, const std::function<std::string(const std::string&)>& bytes);

  Rules rules_;
  std::mutex mutex_;
  std::deque<Table> tables_;
  std::map<ManifestKey, Manifest> manifests_;
  std::vector<Manifest*> waiting_;
  std::map<SnapshotKey, std::shared_ptr<const Snapshot>> snapshots_;  // null until it is rewritten
  std::vector<std::string> superseded_;
};

// Takes out the counts for each partition, whose keys hold the partitions' values.
std::shared_ptr<const Snapshot> without_partition_summaries(std::shared_ptr<const Snapshot> snapshot);

}  // namespace bergy
