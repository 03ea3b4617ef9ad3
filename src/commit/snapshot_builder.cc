#include "commit/snapshot_builder.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "catalog/author.h"
#include "format/partition.h"
#include "format/properties.h"
#include "format/summary_keys.h"
#include "scan/manifests.h"
#include "scan/stream_positions.h"

namespace bergy {

// The spec says "deleted" of data files and records, and "removed" of everything else.
std::string summary_key(std::string_view what, bool added) {
  return fmt::format("{}-{}",
                     added                                       ? "added"
                     : what == "data-files" || what == "records" ? "deleted"
                                                                 : "removed",
                     what);
}

void for_each_count(const ContentFile& file, const std::function<void(std::string_view, int64_t)>& add) {
  add("files-size", file.stored_size());
  add(file.content == Content::Data ? "data-files" : "delete-files", 1);
  if (file.content == Content::Data) return add("records", file.record_count);
  const bool by_position = file.content == Content::PositionDeletes;
  add(file.is_vector() ? "dvs" : by_position ? "position-delete-files" : "equality-delete-files", 1);
  add(by_position ? "position-deletes" : "equality-deletes", file.record_count);
}

SnapshotId SnapshotIdSlot::get(const Table& table) const {
  while (*id_ == 0 || table.metadata->snapshots.find(*id_))
    *id_ = static_cast<SnapshotId>(table.runtime->random->next() >> 1);
  return *id_;
}

SnapshotBuilder::SnapshotBuilder(const Table& table, Attempt& attempt, SnapshotId id, const Snapshot* parent)
    : table_(table),
      attempt_(attempt),
      parent_(parent),
      snapshot_{.id = id, .schema_id = table.metadata->current_schema_id},
      target_manifest_size_(
          integer_property(table.metadata->properties, "commit.manifest.target-size-bytes", 1).value_or(8 << 20)),
      partition_limit_(integer_property(table.metadata->properties, "write.summary.partition-limit").value_or(0)) {
  if (parent) snapshot_.parent_id = parent->id;
  if (table.metadata->format_version > 1) snapshot_.sequence_number = table.metadata->last_sequence_number + 1;
}

void SnapshotBuilder::Manifests::added(const NewFile& file) {
  ManifestEntry entry{EntryStatus::Added, builder_.snapshot_.id, file.sequence_number.value_or(kInherit), std::nullopt,
                      file.file};
  entry.file.first_row_id.reset();
  builder_.count(entry.file, true);
  add(entry);
}

void SnapshotBuilder::Manifests::existing(ManifestEntry entry) {
  entry.status = EntryStatus::Existing;
  add(entry);
}

void SnapshotBuilder::Manifests::deleted(ManifestEntry entry) {
  entry.status = EntryStatus::Deleted;
  entry.snapshot_id = builder_.snapshot_.id;
  builder_.count(entry.file, false);
  add(entry);
}

void SnapshotBuilder::Manifests::add(const ManifestEntry& entry) {
  if (!open_) open_.emplace(*builder_.table_.metadata, spec_id_, holds_deletes_);
  open_->add(entry);
  if (open_->size() >= builder_.target_manifest_size_) roll();
}

void SnapshotBuilder::Manifests::roll() {
  if (!open_) return;
  const Snapshot& snapshot = builder_.snapshot_;
  auto [bytes, file] = std::move(*open_).finish(new_metadata_path(builder_.table_, "", "-m0.avro"), snapshot.id,
                                                snapshot.sequence_number);
  open_.reset();
  builder_.attempt_.files.write(file.path, bytes);
  done_.push_back(std::move(file));
}

std::vector<ManifestFile> SnapshotBuilder::Manifests::finish() && {
  roll();
  return std::move(done_);
}

void SnapshotBuilder::count(const ContentFile& file, bool added) {
  const std::lock_guard lock(mutex_);
  changed_partitions_.insert(partition_key(file.spec_id, file.partition));
  Counts* of_partition = nullptr;
  if (changed_partitions_.size() <= partition_limit_ && !file.partition.empty()) {
    const PartitionSpec& spec = table_.metadata->spec(file.spec_id);
    of_partition = &by_partition_[partition_path(spec, partition_type(*table_.metadata, spec), file.partition)];
  }
  for_each_count(file, [&](std::string_view what, int64_t amount) {
    for (Counts* counts : {&counts_, of_partition}) {
      if (counts) (*counts)[summary_key(what, added)] += std::max<int64_t>(amount, 0);
    }
  });
}

Properties SnapshotBuilder::summarize(Properties summary) {
  for (const auto& [key, count] : counts_) summary[key] = std::to_string(count);
  summary["changed-partition-count"] = std::to_string(changed_partitions_.size());
  if (!by_partition_.empty() && changed_partitions_.size() <= partition_limit_) {
    summary["partition-summaries-included"] = "true";
    for (const auto& [path, counts] : by_partition_) {
      std::string& text = summary["partitions." + path.substr(0, path.size() - 1)];
      for (const auto& [key, count] : counts) text += fmt::format("{}{}={}", text.empty() ? "" : ",", key, count);
    }
  }
  for (const std::string what : kTotals) {
    // A total that the parent lacks cannot be known without reading every manifest, so it stays absent.
    const auto before = parent_ ? parent_->count("total-" + what) : 0;
    const Int128 total =
        Int128{before.value_or(0)} + counts_[summary_key(what, true)] - counts_[summary_key(what, false)];
    if (before && total >= 0) summary["total-" + what] = fmt::to_string(total);
  }
  // Other writers skip snapshots by this label when they validate, so it must say what really happened.
  const bool takes_rows =
      counts_["deleted-data-files"] + counts_["added-delete-files"] + counts_["removed-delete-files"] > 0;
  const bool only_takes = counts_["added-data-files"] == 0;
  summary.emplace("operation", summary.contains("replace-partitions") ? "overwrite"
                               : !takes_rows                          ? "append"
                               : only_takes                           ? "delete"
                                                                      : "overwrite");
  summary.insert({{"engine-name", "bergy"}, {"engine-version", std::string(version())}});
  if (const auto identity = own_identity()) summary.insert({{"user", identity->user}, {"host", identity->host}});
  if (!attempt_.label.empty()) summary[kLabelKey] = attempt_.label;
  if (auto positions = inherited_positions(*table_.metadata, parent_)) summary.emplace(kPositionsKey, *positions);
  return summary;
}

// Version 1 may leave the counts out, and later versions may not.
void SnapshotBuilder::fill_in_counts(ManifestFile& manifest) const {
  const std::array counts = {&manifest.existing_files, &manifest.added_files, &manifest.deleted_files,
                             &manifest.existing_rows,  &manifest.added_rows,  &manifest.deleted_rows};
  if (std::ranges::all_of(counts, [](const auto* count) { return count->has_value(); })) return;
  std::array<int64_t, 6> found{};
  read_manifest(table_, *parent_, manifest, kNoStats, [&](const ManifestEntry& entry) {
    found.at(static_cast<size_t>(entry.status)) += 1;
    found.at(static_cast<size_t>(entry.status) + 3) += entry.file.record_count;
  });
  for (size_t i = 0; i < counts.size(); ++i) *counts[i] = found[i];
}

std::vector<Update> SnapshotBuilder::finish(std::vector<ManifestFile> manifests, Properties summary,
                                            const Target& target) {
  const TableMetadata& metadata = *table_.metadata;
  std::ranges::stable_partition(manifests, std::logical_not(), &ManifestFile::holds_deletes);
  int64_t next_row_id = metadata.next_row_id;
  for (ManifestFile& manifest : manifests) {
    fill_in_counts(manifest);
    if (metadata.format_version < 3 || manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next_row_id;
    next_row_id += *manifest.added_rows + *manifest.existing_rows;
  }
  if (metadata.format_version >= 3) {
    snapshot_.first_row_id = metadata.next_row_id;
    snapshot_.added_rows = next_row_id - metadata.next_row_id;
  }
  snapshot_.timestamp =
      std::max({table_.runtime->clock->now(), metadata.last_updated + 1, parent_ ? parent_->timestamp + 1 : 0});
  if (!parent_ && !target.stage && target.branch != kMainBranch) summary[kBranchRootKey] = "true";
  snapshot_.summary = summarize(std::move(summary));
  snapshot_.manifest_list = new_metadata_path(table_, fmt::format("snap-{}-1-", snapshot_.id), ".avro");
  attempt_.files.write(snapshot_.manifest_list, encode_manifest_list(metadata, snapshot_, manifests));
  attempt_.own_snapshots.insert(snapshot_.id);

  std::vector<Update> updates = {AddSnapshot{std::make_shared<const Snapshot>(snapshot_)}};
  if (target.stage) return updates;
  const auto existing = metadata.refs.find(target.branch);
  SnapshotRef ref = existing == metadata.refs.end() ? SnapshotRef() : existing->second;
  ref.snapshot_id = snapshot_.id;
  updates.emplace_back(SetRef{target.branch, std::move(ref)});
  return updates;
}

}  // namespace bergy
