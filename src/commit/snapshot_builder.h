// Assembles one new snapshot: its manifests, its manifest list and its summary.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <array>
#include "commit/change.h"

namespace bergy {

// What a file counts for in a summary, such as "records"; the key under which a commit adds or removes that; and what
// has a total too.
void for_each_count(const ContentFile& file, const std::function<void(std::string_view, int64_t)>& add);
std::string summary_key(std::string_view what, bool added);
inline constexpr std::array kTotals = {"records",      "files-size",       "data-files",
                                       "delete-files", "position-deletes", "equality-deletes"};

// The same snapshot id for every attempt of a step.
class SnapshotIdSlot {
 public:
  SnapshotId get(const Table& table) const;

 private:
  std::shared_ptr<SnapshotId> id_ = std::make_shared<SnapshotId>(0);
};

class SnapshotBuilder {
 public:
  SnapshotBuilder(const Table& table, Attempt& attempt, SnapshotId id, const Snapshot* parent);

  // Writes entries of one spec and kind of content into manifests of about the table's target size.
  class Manifests {
   public:
    Manifests(SnapshotBuilder& builder, int spec_id, bool holds_deletes)
        : builder_(builder), spec_id_(spec_id), holds_deletes_(holds_deletes) {}
    void added(const NewFile& file);
    void existing(ManifestEntry entry);
    void deleted(ManifestEntry entry);
    // Ends the open manifest, if there is one, so that the next entry starts another.
    void roll();
    std::vector<ManifestFile> finish() &&;

   private:
    void add(const ManifestEntry& entry);

    SnapshotBuilder& builder_;
    int spec_id_;
    bool holds_deletes_;
    std::optional<ManifestWriter> open_;
    std::vector<ManifestFile> done_;
  };

  int64_t target_manifest_size() const { return target_manifest_size_; }

  // For a snapshot that has no parent and reuses the manifests of `old`: copies the schema and the totals of `old`.
  void stand_for(const Snapshot& old) {
    snapshot_.schema_id = old.schema_id;
    parent_ = &old;
  }

  // Writes the manifest list. Without an "operation" in `summary`, it is derived from what was added and deleted.
  std::vector<Update> finish(std::vector<ManifestFile> manifests, Properties summary, const Target& target);

 private:
  void count(const ContentFile& file, bool added);
  void fill_in_counts(ManifestFile& manifest) const;
  Properties summarize(Properties summary);

  const Table& table_;
  Attempt& attempt_;
  const Snapshot* parent_;  // or the snapshot that this one stands for
  Snapshot snapshot_;
  int64_t target_manifest_size_;
  std::mutex mutex_;  // for the counts: manifests are written in parallel
  using Counts = std::map<std::string, int64_t>;
  Counts counts_;
  std::set<std::string> changed_partitions_;
  size_t partition_limit_;                      // up to how many partitions get counts of their own
  std::map<std::string, Counts> by_partition_;  // by path
};

}  // namespace bergy
