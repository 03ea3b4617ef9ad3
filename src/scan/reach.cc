#include "scan/reach.h"

#include <mutex>

#include "base/errors.h"
#include "base/parallel.h"
#include "scan/manifests.h"
#include "scan/overlap.h"
#include "scan/side_files.h"
#include "storage/paths.h"

namespace bergy {

uint64_t Reach::hash_of(std::string_view path) const {
  return spellings_ == Apart ? std::hash<std::string_view>()(path) : std::hash<std::string>()(real_->of_file(path));
}

bool Reach::add(std::string_view path) { return hashes_.insert(hash_of(path)).second; }
bool Reach::contains(std::string_view path) const { return hashes_.contains(hash_of(path)); }

void Reach::add(const Table& table, std::span<const Snapshot* const> snapshots, const Visitor& visit,
                Evidence evidence) {
  constexpr size_t kFilesPerLock = 4096;  // a merged manifest can hold hundreds of thousands
  std::mutex mutex;
  const auto unless_gone = [&](const std::string& path, const auto& read) {
    try {
      read();
    } catch (const Error& error) {
      const bool may_be_gone = error.kind == Corrupt || error.kind == NotFound;
      if (evidence != WhatIsLeft || !may_be_gone || table.storage->exists(path)) throw;
      const std::lock_guard lock(mutex);
      walked_.erase(path);  // so that a snapshot which must be whole finds it missing
    }
  };
  const auto take = [&](const std::string& path, FileKind kind, int64_t size) {
    if (add(path) && visit) visit({path, kind, size});
  };

  std::vector<const Snapshot*> fresh;
  std::unordered_set<SnapshotId> ids;
  for (const Snapshot* snapshot : snapshots) {
    ids.insert(snapshot->id);
    if (snapshot->manifest_list.empty() || walked_.insert(snapshot->manifest_list).second) fresh.push_back(snapshot);
  }
  std::vector<std::pair<ManifestFile, const Snapshot*>> manifests;
  parallel_requests(table, fresh.size(), [&](size_t i) {
    std::vector<ManifestFile> listed;
    unless_gone(fresh[i]->manifest_list, [&] { listed = read_manifest_list(table, *fresh[i], evidence == Complete); });
    const std::lock_guard lock(mutex);
    if (!fresh[i]->manifest_list.empty()) take(fresh[i]->manifest_list, FileKind::ManifestList, 0);
    for (ManifestFile& manifest : listed) {
      if (!walked_.insert(manifest.path).second) continue;
      take(manifest.path, FileKind::Manifest, manifest.length);
      manifests.emplace_back(std::move(manifest), fresh[i]);
    }
  });
  const Table ahead =
      reading_ahead(table, manifests, Expect::Read, [](const auto& listed) { return expected_manifest(listed.first); });
  parallel_for(*table.runtime, manifests.size(), [&](size_t i) {
    std::vector<std::pair<uint64_t, ReachedFile>> files;
    const auto flush = [&] {
      const std::lock_guard lock(mutex);
      for (auto& [hash, file] : files) {
        if (hashes_.insert(hash).second && visit) visit(std::move(file));
      }
      files.clear();
    };
    const EntryVisitor note = [&](const ManifestEntry& entry) {
      if (!entry.is_live()) return;
      const ContentFile& file = entry.file;
      files.emplace_back(
          hash_of(file.path),
          visit ? ReachedFile{file.path, static_cast<FileKind>(file.content), file.size} : ReachedFile());
      if (files.size() == kFilesPerLock) flush();
    };
    const ManifestFile& manifest = manifests[i].first;
    unless_gone(manifest.path, [&] { read_manifest(ahead, *manifests[i].second, manifest, kNoStats, note); });
    flush();
  });
  for (const auto* files : {&table.metadata->statistics, &table.metadata->partition_statistics}) {
    for (const StatisticsFile& file : *files) {
      if (ids.contains(file.snapshot_id)) take(file.path, FileKind::Statistics, file.size);
    }
  }
  for (const std::string& path : side_files_of(table, snapshots)) take(path, FileKind::Metadata, 0);
}

void Reach::add_table(const Table& table, const Visitor& visit, Evidence evidence) {
  add(table, all_snapshots(*table.metadata), visit, evidence);
  const auto take = [&](const std::string& path, FileKind kind) {
    if (add(path) && visit) visit({path, kind});
  };
  for (const auto* files : {&table.metadata->statistics, &table.metadata->partition_statistics}) {
    for (const StatisticsFile& file : *files) take(file.path, FileKind::Statistics);
  }
  for (const MetadataLogEntry& entry : table.metadata->metadata_log) take(entry.file, FileKind::Metadata);
  take(table.metadata_location, FileKind::Metadata);
  take(join_path(parent_of(table.metadata_location), "version-hint.text"), FileKind::Metadata);
}

std::vector<const Snapshot*> all_snapshots(const TableMetadata& metadata) {
  std::vector<const Snapshot*> all;
  all.reserve(metadata.snapshots.size());
  for (const auto& snapshot : metadata.snapshots) all.push_back(snapshot.get());
  return all;
}

}  // namespace bergy
