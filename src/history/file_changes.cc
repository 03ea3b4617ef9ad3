#include "history/file_changes.h"

#include <algorithm>

#include "base/errors.h"
#include "expr/pruner.h"
#include "format/partition.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

template <class Item>
struct Sides {
  std::vector<Item> before, after;
};

// Takes the items that both sides have out of them, and returns those in matching order.
template <class Item, class Key>
Sides<Item> take_common(Sides<Item>& sides, const Key& key_of) {
  std::unordered_multimap<std::string, size_t> places;
  for (size_t i = 0; i < sides.before.size(); ++i) places.emplace(key_of(sides.before[i]), i);
  std::vector<bool> taken(sides.before.size());
  Sides<Item> common, rest;
  for (Item& item : sides.after) {
    const auto match = places.find(key_of(item));
    if (match == places.end()) {
      rest.after.push_back(std::move(item));
      continue;
    }
    taken[match->second] = true;
    common.before.push_back(std::move(sides.before[match->second]));
    common.after.push_back(std::move(item));
    places.erase(match);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    if (!taken[i]) rest.before.push_back(std::move(sides.before[i]));
  }
  sides = std::move(rest);
  return common;
}

class FileComparer {
 public:
  FileComparer(const Table& table, const Snapshot* from, const Snapshot* to, const Expr& filter)
      : table_(table), from_(from), to_(to), pruner_(filter, *table.metadata), stats_(pruner_.field_ids()) {}

  FileChanges run() {
    Sides<ManifestFile> own{manifests_of(from_), manifests_of(to_)};
    const std::vector<ManifestFile> common = take_common(own, manifest_key).after;

    Sides<ManifestEntry> deletes{delete_files(from_, own.before), delete_files(to_, own.after)};
    std::vector<ManifestEntry> kept = take_common(deletes, delete_key).after;
    const DeleteIndex dropped(*table_.metadata, deletes.before);
    const DeleteIndex added(*table_.metadata, deletes.after);
    for (const DeleteIndex* index : {&dropped, &added})
      stats_->insert(stats_->end(), index->key_ids().begin(), index->key_ids().end());

    const auto is_redeleted = [&](const ManifestEntry& entry) {
      return !dropped.deletes_for(entry.file, entry.sequence_number).empty() ||
             !added.deletes_for(entry.file, entry.sequence_number).empty();
    };
    Sides<ManifestEntry> data{data_files(from_, own.before, any), data_files(to_, own.after, any)};
    std::vector<ManifestEntry> unmoved = take_common(data, data_key).after;
    std::erase_if(unmoved, std::not_fn(is_redeleted));
    std::ranges::move(data_files(to_, within_reach(common, deletes), is_redeleted), std::back_inserter(unmoved));
    data.before.insert(data.before.end(), unmoved.begin(), unmoved.end());
    std::ranges::move(unmoved, std::back_inserter(data.after));

    std::ranges::move(delete_files(to_, not_older_than(common, data)), std::back_inserter(kept));
    return pair_up({tasks_of(std::move(data.before), std::move(deletes.before), kept),
                    tasks_of(std::move(data.after), std::move(deletes.after), kept)});
  }

  std::optional<AddedDeletes> additions() const {
    Sides<ManifestFile> own{manifests_of(from_), manifests_of(to_)};
    take_common(own, manifest_key);
    Sides<ManifestEntry> deletes{delete_files(from_, own.before), delete_files(to_, own.after)};
    take_common(deletes, delete_key);
    Sides<ManifestEntry> data{data_files(from_, own.before, any), data_files(to_, own.after, any)};
    take_common(data, data_key);
    const auto is_new = [&](const ManifestEntry& entry) { return entry.sequence_number == to_->sequence_number; };
    if (!data.before.empty() || !std::ranges::all_of(data.after, is_new) || !std::ranges::all_of(deletes.after, is_new))
      return std::nullopt;

    AddedDeletes added{std::move(deletes.after)};
    std::set<std::string_view> targets;
    for (const ManifestEntry& entry : added.files) {
      if (const auto target = entry.file.target()) targets.insert(*target);
    }
    for (const ManifestEntry& entry : deletes.before) {
      const auto target = entry.file.target();
      if (!target || !targets.contains(*target)) return std::nullopt;
      added.replacing.emplace(*target);
    }
    return added;
  }

 private:
  static bool any(const ManifestEntry& /*entry*/) { return true; }
  static std::string manifest_key(const ManifestFile& m) { return fmt::format("{} {}", m.sequence_number, m.path); }
  static std::string delete_key(const ManifestEntry& e) {
    return fmt::format("{} {}", e.sequence_number, e.file.identity());
  }
  static std::string data_key(const ManifestEntry& e) {
    return fmt::format("{} {}", e.sequence_number, file_key(e.file));
  }

  std::vector<ManifestFile> manifests_of(const Snapshot* snapshot) const {
    auto manifests = snapshot ? read_manifest_list(table_, *snapshot) : std::vector<ManifestFile>();
    std::erase_if(manifests, [&](const auto& m) { return !m.may_have_live_files() || !pruner_.might_match(m); });
    return manifests;
  }

  std::vector<ManifestEntry> read(const Snapshot* snapshot, std::span<const ManifestFile> listed, bool deletes,
                                  const EntryFilter& wanted) const {
    std::vector<ManifestFile> manifests(listed.begin(), listed.end());
    std::erase_if(manifests, [&](const ManifestFile& manifest) { return manifest.holds_deletes != deletes; });
    if (manifests.empty()) return {};  // as for a null snapshot
    return read_entries(reading_ahead(table_, manifests), *snapshot, manifests, deletes ? kAllStats : stats_,
                        [&](const ManifestEntry& entry) { return entry.is_live() && wanted(entry); });
  }

  std::vector<ManifestEntry> delete_files(const Snapshot* snapshot, std::span<const ManifestFile> manifests) const {
    return read(snapshot, manifests, true, [&](const auto& e) { return pruner_.might_match_partition(e.file); });
  }

  std::vector<ManifestEntry> data_files(const Snapshot* snapshot, std::span<const ManifestFile> manifests,
                                        const EntryFilter& wanted) const {
    return read(snapshot, manifests, false, [&](const auto& e) { return pruner_.might_match(e.file) && wanted(e); });
  }

  // The manifests that may list a file to which one of the deletes applies.
  std::vector<ManifestFile> within_reach(std::vector<ManifestFile> manifests,
                                         const Sides<ManifestEntry>& deletes) const {
    std::vector<ContentFile> files;
    for (const auto* side : {&deletes.before, &deletes.after}) {
      for (const ManifestEntry& entry : *side) {
        if (is_global(entry.file, *table_.metadata) || table_.metadata->specs.size() > 1) return manifests;
        files.push_back(entry.file);
      }
    }
    const Pruner partitions(files, *table_.metadata);
    std::erase_if(manifests, [&](const ManifestFile& m) { return files.empty() || !partitions.might_match(m); });
    return manifests;
  }

  // No delete applies to data with a higher sequence number, so an append needs no delete manifest.
  static std::vector<ManifestFile> not_older_than(std::vector<ManifestFile> manifests,
                                                  const Sides<ManifestEntry>& data) {
    int64_t oldest = INT64_MAX;
    for (const auto* side : {&data.before, &data.after}) {
      for (const ManifestEntry& entry : *side) oldest = std::min(oldest, entry.sequence_number);
    }
    std::erase_if(manifests, [&](const ManifestFile& manifest) { return manifest.sequence_number < oldest; });
    return manifests;
  }

  std::vector<FileTask> tasks_of(std::vector<ManifestEntry> data, std::vector<ManifestEntry> deletes,
                                 const std::vector<ManifestEntry>& more_deletes) const {
    deletes.insert(deletes.end(), more_deletes.begin(), more_deletes.end());
    const DeleteIndex index(*table_.metadata, std::move(deletes));
    std::vector<FileTask> tasks;
    tasks.reserve(data.size());
    for (ManifestEntry& entry : data) {
      auto applying = index.deletes_for(entry.file, entry.sequence_number);
      tasks.push_back({std::move(entry.file), entry.sequence_number, std::move(applying)});
    }
    return tasks;
  }

  FileChanges pair_up(Sides<FileTask> tasks) const {
    Sides<FileTask> both = take_common(tasks, [](const FileTask& task) { return file_key(task.file); });
    FileChanges changes{from_ ? from_->id : 0, to_ ? to_->id : 0};
    for (size_t i = 0; i < both.before.size(); ++i) {
      if (has_all_deletes_of(both.before[i], both.after[i]) && has_all_deletes_of(both.after[i], both.before[i]))
        continue;
      changes.before.push_back(std::move(both.before[i]));
      changes.after.push_back(std::move(both.after[i]));
    }
    changes.shared = changes.before.size();
    std::ranges::move(tasks.before, std::back_inserter(changes.before));
    std::ranges::move(tasks.after, std::back_inserter(changes.after));
    return changes;
  }

  const Table& table_;
  const Snapshot *from_, *to_;
  Pruner pruner_;
  StatsSelection stats_;
};

}  // namespace

std::string file_key(const ContentFile& file) { return partition_key(file.spec_id, file.partition) + file.path; }

bool has_all_deletes_of(const FileTask& task, const FileTask& other) {
  std::set<std::string> own;
  for (const DeleteFile& entry : task.deletes) own.insert(entry->file.identity());
  return std::ranges::all_of(other.deletes, [&](const auto& entry) { return own.contains(entry->file.identity()); });
}

FileChanges files_between(const Table& table, const Snapshot* from, const Snapshot* to, const Expr& filter) {
  return from == to ? FileChanges() : FileComparer(table, from, to, filter).run();
}

std::optional<AddedDeletes> added_deletes(const Table& table, const Snapshot& parent, const Snapshot& commit,
                                          const Expr& filter) {
  return FileComparer(table, &parent, &commit, filter).additions();
}

FileChanges files_of_commit(const Table& table, const Snapshot& commit, const Expr& filter) {
  const Snapshot* parent = commit.parent_id ? table.metadata->snapshots.find(*commit.parent_id) : nullptr;
  if (parent || !commit.parent_id) return files_between(table, parent, &commit, filter);
  FileChanges changes{.to = commit.id};
  bool exact = commit.operation() == "append";
  for (ManifestEntry& entry : read_changes(table, commit, kNoStats)) {
    exact = exact && entry.is_live() && entry.file.content == Content::Data;
    changes.after.push_back({std::move(entry.file), entry.sequence_number});
  }
  if (exact) return changes;
  throw Error(NotFound,
              fmt::format("cannot tell what this commit to {} changed, since its parent has expired\n  {}",
                          to_string(table.name), describe(commit)),
              fmt::format("the changes after it are known: start from snapshot {}", commit.id));
}

}  // namespace bergy
