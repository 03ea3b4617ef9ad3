#include "scan/delete_index.h"

#include <algorithm>

#include "base/errors.h"
#include "expr/pruner.h"
#include "format/partition.h"
#include "format/types.h"
#include "format/values.h"

namespace bergy {
namespace {

bool below(const Value& a, const Value& b) { return !a.is_null() && !b.is_null() && compare(a, b) < 0; }

// For a data file, the range of the path column of position deletes is its own path.
Range range_of(const ContentFile& file, int id, const TableMetadata& metadata) {
  if (id == reserved::kDeleteFilePath && file.content == Content::Data) return Range::of(file.path);
  const Field* column = id == reserved::kDeleteFilePath ? position_delete_fields().data() : find_column(metadata, id);
  if (!column || !is_ordered(column->type.kind)) return {};
  Range range = Range::of(column->type, file.stats_of(id), file.record_count);
  range.may_be_nan = range.may_be_nan && is_floating(column->type.kind);
  range.may_be_null = range.may_be_null && id != reserved::kDeleteFilePath;
  return range;
}

bool may_share_a_value(const ContentFile& deletes, const ContentFile& data, int id, const TableMetadata& metadata) {
  const Range a = range_of(deletes, id, metadata);
  const Range b = range_of(data, id, metadata);
  return (a.may_be_null && b.may_be_null) || (a.may_be_nan && b.may_be_nan) ||
         (a.may_be_other && b.may_be_other && !below(a.upper, b.lower) && !below(b.upper, a.lower));
}

}  // namespace

bool is_global(const ContentFile& file, const TableMetadata& metadata) {
  return file.content == Content::EqualityDeletes && metadata.spec(file.spec_id).is_unpartitioned();
}

bool applies_to(const ManifestEntry& deletes, const ContentFile& data, int64_t data_sequence_number,
                const TableMetadata& metadata) {
  const ContentFile& file = deletes.file;
  const bool by_position = file.content == Content::PositionDeletes;
  if (by_position ? deletes.sequence_number < data_sequence_number : deletes.sequence_number <= data_sequence_number)
    return false;
  if (const auto target = file.target()) return *target == data.path;
  if (!is_global(file, metadata) && (file.spec_id != data.spec_id || file.partition != data.partition)) return false;
  if (by_position) return may_share_a_value(file, data, reserved::kDeleteFilePath, metadata);
  return std::ranges::all_of(file.equality_ids, [&](int id) { return may_share_a_value(file, data, id, metadata); });
}

void DeleteIndex::Intervals::add(DeleteFile file, const Value& lower, const Value& upper) {
  if (lower.is_null() || upper.is_null()) return unbounded_.push_back(std::move(file));
  bounded_.push_back({lower, upper, upper, std::move(file)});
}

void DeleteIndex::Intervals::seal() {
  std::ranges::sort(bounded_, below, &Item::lower);
  for (size_t i = 1; i < bounded_.size(); ++i)
    bounded_[i].reach = std::max(bounded_[i].upper, bounded_[i - 1].reach, below);
}

void DeleteIndex::Intervals::find(const Value& lower, const Value& upper, std::vector<DeleteFile>& out) const {
  out.insert(out.end(), unbounded_.begin(), unbounded_.end());
  auto item = std::ranges::upper_bound(bounded_, upper, below, &Item::lower);
  while (item != bounded_.begin() && !below(std::prev(item)->reach, lower)) {
    --item;
    if (!below(item->upper, lower)) out.push_back(item->file);
  }
}

DeleteIndex::DeleteIndex(const TableMetadata& metadata, std::vector<ManifestEntry> deletes)
    : metadata_(metadata), size_(deletes.size()) {
  for (ManifestEntry& entry : deletes) {
    const auto shared = std::make_shared<const ManifestEntry>(std::move(entry));
    const ContentFile& file = shared->file;
    const bool by_position = file.content == Content::PositionDeletes;
    if (file.is_vector() &&
        (!by_position || !file.referenced_data_file || !file.content_offset || !file.content_size)) {
      fail(Corrupt, "the entry of a deletion vector in {} does not say where it is, or what it belongs to", file.path);
    }
    if (!by_position && file.equality_ids.empty())
      fail(Corrupt, "the entry of the equality delete file {} names no key columns", file.path);
    if (const auto target = file.target()) {
      by_target_[*target].push_back(shared);
      continue;
    }
    for (const int id : file.equality_ids) {
      if (std::ranges::count(key_ids_, id) == 0) key_ids_.push_back(id);
    }
    const int id = by_position ? reserved::kDeleteFilePath : file.equality_ids[0];
    Range range = range_of(file, id, metadata);
    if (range.may_be_null || range.may_be_nan) range = {};
    (is_global(file, metadata) ? global_ : by_partition_[partition_key(file.spec_id, file.partition)])[id].add(
        shared, range.lower, range.upper);
  }
  for (auto& [id, intervals] : global_) intervals.seal();
  for (auto& [key, group] : by_partition_) {
    for (auto& [id, intervals] : group) intervals.seal();
  }
}

void DeleteIndex::find_in(const Group& group, const ContentFile& data, std::vector<DeleteFile>& out) const {
  for (const auto& [id, intervals] : group) {
    const Range range = range_of(data, id, metadata_);
    intervals.find(range.lower, range.upper, out);
  }
}

std::vector<DeleteFile> DeleteIndex::deletes_for(const ContentFile& data, int64_t sequence_number) const {
  std::vector<DeleteFile> found;
  if (empty()) return found;
  if (const auto own = by_target_.find(data.path); own != by_target_.end()) found = own->second;
  if (const auto group = by_partition_.find(partition_key(data.spec_id, data.partition)); group != by_partition_.end())
    find_in(group->second, data, found);
  find_in(global_, data, found);
  std::erase_if(found,
                [&](const DeleteFile& deletes) { return !applies_to(*deletes, data, sequence_number, metadata_); });

  const auto vectors =
      std::ranges::count_if(found, [](const DeleteFile& deletes) { return deletes->file.is_vector(); });
  if (vectors > 1) fail(Corrupt, "the data file {} has {} deletion vectors, and may have only one", data.path, vectors);
  if (vectors == 1)
    std::erase_if(
        found, [](const DeleteFile& d) { return d->file.content == Content::PositionDeletes && !d->file.is_vector(); });
  return found;
}

}  // namespace bergy
