#include "lake/copy/rewriter.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/transformed.h"
#include "catalog/layout.h"
#include "commit/snapshot_builder.h"
#include "scan/manifests.h"
#include "scan/overlap.h"
#include "scan/reach.h"
#include "storage/paths.h"

namespace bergy {
namespace {

size_t start_of_extension(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot != std::string::npos && dot > path.rfind('/') ? dot : path.size();
}

void count_entry(const ManifestEntry& entry, int sign, SnapshotId adder, auto& totals, auto& own) {
  for_each_count(entry.file, [&](std::string_view what, int64_t amount) {
    if (entry.is_live()) totals[fmt::format("total-{}", what)] += sign * amount;
    if (entry.status != EntryStatus::Existing && entry.snapshot_id == adder)
      own[summary_key(what, entry.is_live())] += sign * amount;
  });
}

bool is_of_partitions(const Properties::value_type& figure) {
  return figure.first.starts_with("partitions.") || figure.first == "partition-summaries-included";
}

}  // namespace

std::string fresh_path(const Table& home, const std::string& old, FileKind kind) {
  const std::string extension = old.substr(start_of_extension(old));
  if (kind >= FileKind::Manifest)
    return new_metadata_path(home, kind == FileKind::ManifestList ? "snap-" : "", extension);
  std::string rest = home.runtime->random->uuid() + (kind == FileKind::Data ? "" : "-deletes") + extension;
  const std::string data = data_folder(*home.metadata);
  for (std::string_view folder = parent_of(old); file_name_of(folder).find('=') != std::string::npos && folder != data;
       folder = parent_of(folder))
    rest = join_path(file_name_of(folder), rest);
  return join_path(data, rest);
}

CreateSuccessor successors_in(const Table& home, NewFiles& files) {
  return [home, &files](const std::string& old, FileKind kind) {
    const std::string path = fresh_path(home, old, kind);
    return Successor{path, files.create(path)};
  };
}

std::string numbered_path(std::string path, int64_t number) {
  return path.insert(start_of_extension(path), fmt::format("-{}", number));
}

std::shared_ptr<const Snapshot> without_partition_summaries(std::shared_ptr<const Snapshot> snapshot) {
  if (std::ranges::none_of(snapshot->summary, is_of_partitions)) return snapshot;
  auto copy = std::make_shared<Snapshot>(*snapshot);
  std::erase_if(copy->summary, is_of_partitions);
  return copy;
}

void Rewriter::survey(const Table& version, const Visitor& visit) {
  const Table& table = tables_.emplace_back(version);
  if (const Snapshot* head = table.metadata->head()) survey(table, {head}, visit);
  survey(table, all_snapshots(*table.metadata), visit);
}

void Rewriter::survey(const Table& table, const std::vector<const Snapshot*>& snapshots, const Visitor& visit) {
  std::vector<const Snapshot*> unseen;
  for (const Snapshot* snapshot : snapshots) {
    if (snapshots_.try_emplace({snapshot->id, snapshot->manifest_list}).second) unseen.push_back(snapshot);
  }
  const size_t first = waiting_.size();
  parallel_requests(table, unseen.size(), [&](size_t i) {
    const std::vector<ManifestFile> listed = read_manifest_list(table, *unseen[i]);
    const std::lock_guard lock(mutex_);
    for (const ManifestFile& file : listed) {
      if (manifests_.contains({file.path, file.first_row_id})) continue;
      const auto variants = std::distance(manifests_.lower_bound({file.path, std::nullopt}),
                                          manifests_.upper_bound({file.path, INT64_MAX}));
      const ManifestKey key(file.path, file.first_row_id);
      waiting_.push_back(&manifests_.emplace(key, Manifest{&table, unseen[i], file, variants}).first->second);
    }
  });
  parallel_requests(table, visit ? waiting_.size() - first : 0, [&](size_t i) {
    const Manifest& manifest = *waiting_[first + i];
    read_manifest(table, *manifest.snapshot, manifest.file, kAllStats, [&](const ManifestEntry& entry) {
      const std::lock_guard lock(mutex_);
      visit(table, entry);
    });
  });
}

std::string Rewriter::write(const std::string& old, FileKind kind,
                            const std::function<std::string(const std::string&)>& bytes) {
  const auto [path, output] = rules_.create(old, kind);
  output->write(bytes(path));
  output->close();
  return path;
}

void Rewriter::rewrite(Manifest& manifest) {
  const ManifestFile old = manifest.file;
  const SnapshotId adder = rules_.as_first ? manifest.snapshot->id : old.added_snapshot_id;
  // Only version 1 may lack the counts, and the list may have to be written in a later one.
  manifest.is_changed = !rules_.only_changed || (manifest.table->metadata->format_version > 1 && !old.added_rows);
  std::vector<ManifestEntry> entries;
  read_manifest(*manifest.table, *manifest.snapshot, old, kAllStats, [&](const ManifestEntry& entry) {
    ManifestEntry next = entry;
    if (rules_.as_first) std::tie(next.status, next.snapshot_id) = std::pair(EntryStatus::Added, adder);
    const bool stays = (entry.is_live() || !rules_.as_first) && rules_.edit(next);
    if (!stays || next != entry || rules_.as_first) {
      manifest.is_changed = true;
      if (!rules_.as_first) count_entry(entry, -1, adder, manifest.totals, manifest.own);
      if (stays) count_entry(next, 1, adder, manifest.totals, manifest.own);
    }
    if (stays) entries.push_back(std::move(next));
  });
  manifest.is_empty = entries.empty();
  if (!manifest.is_changed || manifest.is_empty) return;
  ManifestWriter writer(*manifest.table->metadata, old.spec_id, old.holds_deletes);
  for (const ManifestEntry& entry : entries) writer.add(entry);
  write(manifest.variant == 0 ? old.path : numbered_path(old.path, manifest.variant), FileKind::Manifest,
        [&](const std::string& path) {
          auto [bytes, file] = std::move(writer).finish(
              path, adder, rules_.as_first ? manifest.snapshot->sequence_number : old.sequence_number);
          manifest.file = std::move(file);
          manifest.file.first_row_id = old.first_row_id;
          return std::move(bytes);
        });
}

std::shared_ptr<const Snapshot> Rewriter::rewrite(const Table& table, const std::shared_ptr<const Snapshot>& snapshot) {
  bool is_changed = !rules_.only_changed;
  std::vector<ManifestFile> listed;
  Counts changes;
  for (const ManifestFile& old : read_manifest_list(table, *snapshot)) {
    const Manifest& manifest = manifests_.at({old.path, old.first_row_id});
    is_changed = is_changed || manifest.is_changed;
    if (!manifest.is_changed || !manifest.is_empty) listed.push_back(manifest.is_changed ? manifest.file : old);
    for (const auto& [key, count] : manifest.totals) changes[key] += count;
    if (old.added_snapshot_id != snapshot->id && !rules_.as_first) continue;
    for (const auto& [key, count] : manifest.own) changes[key] += count;
  }
  if (!is_changed || (snapshot->manifest_list.empty() && snapshot->manifests.empty())) return snapshot;
  auto next = std::make_shared<Snapshot>(*snapshot);
  for (const auto& [key, change] : changes) {
    const auto count = snapshot->count(key);
    if (count || (rules_.as_first && key.starts_with("added-")))
      next->summary[key] = std::to_string(std::max<int64_t>(0, count.value_or(0) + change));
  }
  if (rules_.only_changed) std::erase_if(next->summary, is_of_partitions);
  // The oldest tables of version 1 have no lists, and get one.
  const std::string old = next->manifests.empty()
                              ? next->manifest_list
                              : join_path(parent_of(next->manifests[0]), fmt::format("snap-{}.avro", next->id));
  next->manifests.clear();
  next->manifest_list = write(old, FileKind::ManifestList,
                              [&](const auto&) { return encode_manifest_list(*table.metadata, *next, listed); });
  return next;
}

TableMetadata Rewriter::rewrite(const Table& version) {
  const std::vector<Manifest*> waiting = std::exchange(waiting_, {});
  const auto old_paths = transformed(waiting, [](const Manifest* manifest) { return manifest->file.path; });
  parallel_requests(version, waiting.size(), [&](size_t i) { rewrite(*waiting[i]); });
  for (size_t i = 0; i < waiting.size(); ++i) {
    if (waiting[i]->is_changed) superseded_.push_back(old_paths[i]);
  }
  TableMetadata metadata = *version.metadata;
  const std::vector<std::shared_ptr<const Snapshot>> old(metadata.snapshots.begin(), metadata.snapshots.end());
  const auto next_of = [&](size_t i) -> auto& { return snapshots_.at({old[i]->id, old[i]->manifest_list}); };
  parallel_requests(version, old.size(), [&](size_t i) {
    if (next_of(i)) return;
    next_of(i) = rewrite(version, old[i]);
    const std::lock_guard lock(mutex_);
    if (next_of(i) != old[i] && !old[i]->manifest_list.empty()) superseded_.push_back(old[i]->manifest_list);
  });
  metadata.snapshots = {};
  for (size_t i = 0; i < old.size(); ++i) metadata.snapshots.add(next_of(i));
  return metadata;
}

}  // namespace bergy
