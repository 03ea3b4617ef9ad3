#include "support/writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "catalog/layout.h"
#include "format/partition.h"
#include "format/puffin.h"
#include "format/types.h"
#include "format/values.h"
#include "storage/paths.h"

namespace bergy::tiny {
namespace {

constexpr std::array kMembers = {&Record::id, &Record::part, &Record::value};

Row partition_of(const Record& record, const PartitionSpec& spec) {
  Row tuple;
  for (const PartitionField& field : spec.fields)
    tuple.push_back(apply_transform(field.transform, {Kind::Long}, record.*kMembers.at(field.source_id - 1)));
  return tuple;
}

ColumnStats stats_of(const Records& records, int id) {
  const auto member = kMembers.at(id - 1);
  const auto [lowest, highest] = std::ranges::minmax(records, {}, member);
  return {.id = id,
          .values = std::ssize(records),
          .nulls = 0,
          .lower = to_bytes({Kind::Long}, lowest.*member),
          .upper = to_bytes({Kind::Long}, highest.*member)};
}

}  // namespace

Writer::Writer(Table base, Target target) : table(std::move(base)), target(std::move(target)), files(table.storage) {}

ContentFile Writer::store(ContentFile file, std::string_view bytes) {
  file.path = join_path(data_folder(*table.metadata), table.runtime->random->uuid());
  file.size = std::ssize(bytes);
  files.write(file.path, bytes);
  return file;
}

std::vector<Records> Writer::by_partition(const Records& records, int spec_id) const {
  std::map<std::string, Records> groups;
  for (const Record& record : records)
    groups[key_of(partition_of(record, table.metadata->spec(spec_id)))].push_back(record);
  std::vector<Records> result;
  result.reserve(groups.size());
  for (auto& [key, group] : groups) result.push_back(std::move(group));
  return result;
}

ContentFile Writer::data_file(const Records& records) {
  std::string text;
  for (const auto& [id, part, value] : records) text += fmt::format("{}\t{}\t{}\n", id, part, value);
  return store({.spec_id = table.metadata->default_spec_id,
                .partition = partition_of(records[0], table.metadata->spec()),
                .record_count = std::ssize(records),
                .stats = {stats_of(records, 1), stats_of(records, 2), stats_of(records, 3)}},
               text);
}

std::vector<ContentFile> Writer::data_files(const Records& records) {
  std::vector<ContentFile> written;
  for (const Records& group : by_partition(records, table.metadata->default_spec_id))
    written.push_back(data_file(group));
  return written;
}

ContentFile Writer::equality_deletes(const Records& keys, int spec_id) {
  std::string text;
  for (const Record& key : keys) text += fmt::format("{}\n", key.id);
  return store({.content = Content::EqualityDeletes,
                .spec_id = spec_id,
                .partition = partition_of(keys[0], table.metadata->spec(spec_id)),
                .record_count = std::ssize(keys),
                .stats = {stats_of(keys, 1)},
                .equality_ids = {1}},
               text);
}

// One file for each partition, so some point into one data file and some into several.
std::vector<ContentFile> Writer::position_deletes(const std::vector<Deleted>& deleted) {
  if (table.metadata->format_version >= 3) return vectors(deleted);
  std::map<std::string, std::map<std::string, const Deleted*>> groups;
  for (const Deleted& d : deleted) groups[partition_key(d.file.spec_id, d.file.partition)][d.file.path] = &d;
  std::vector<ContentFile> written;
  for (const auto& [key, group] : groups) {
    const ContentFile& first = group.begin()->second->file;
    ContentFile file{.content = Content::PositionDeletes, .spec_id = first.spec_id, .partition = first.partition};
    file.stats = {{.id = reserved::kDeleteFilePath, .lower = first.path, .upper = group.rbegin()->first}};
    std::string text;
    for (const auto& [path, d] : group) {
      for (const int64_t position : d->positions.between()) text += fmt::format("{}\t{}\n", path, position);
      file.record_count += d->positions.size();
    }
    written.push_back(store(std::move(file), text));
  }
  return written;
}

// All in one Puffin file.
std::vector<ContentFile> Writer::vectors(const std::vector<Deleted>& deleted) {
  std::vector<ContentFile> written;
  if (deleted.empty()) return written;
  PuffinWriter puffin;
  for (const auto& [file, positions] : deleted) {
    const std::string blob = positions.to_deletion_vector();
    written.push_back({.content = Content::PositionDeletes,
                       .format = FileFormat::Puffin,
                       .spec_id = file.spec_id,
                       .partition = file.partition,
                       .record_count = positions.size(),
                       .referenced_data_file = file.path,
                       .content_offset = puffin.add({.type = "deletion-vector-v1"}, blob),
                       .content_size = std::ssize(blob)});
  }
  const ContentFile stored = store({}, std::move(puffin).finish().bytes);
  for (ContentFile& file : written) {
    file.path = stored.path;
    file.size = stored.size;
  }
  return written;
}

Change Writer::append(const Records& records) {
  Change change;
  change.append(data_files(records));
  return change;
}

Change Writer::modify(const Dml& dml) {
  const Snapshot* head = head_of(table, target);
  const ScanPlan plan = plan_scan(table, {head, dml.where.expr(), kAllStats});
  const bool copying = dml.mode == Mode::CopyOnWrite;
  Change change{.read = plan.read};
  change.read->forbid = {.data_added = dml.isolation == Isolation::Serializable,
                         .deletes_added = !copying && dml.update};
  matched.clear();
  Records output;
  std::vector<Deleted> deleted;
  for (const FileTask& task : plan.tasks) {
    const OpenFile file = open_task(table, *head, task);
    if (std::ranges::none_of(file.live, dml.where, &std::pair<int64_t, Record>::second)) continue;
    Positions positions;
    for (const auto& [position, record] : file.live) {
      if (!dml.where(record)) {
        if (copying) output.push_back(record);
        continue;
      }
      matched.push_back(record);
      positions.add(position);
      if (dml.update) output.push_back(dml.update(record));
    }
    (copying ? change.remove : change.delete_targets).push_back(task.file);
    if (copying) continue;
    if (table.metadata->format_version >= 3) {  // a vector takes the place of the position deletes before it
      positions |= file.deleted;
      for (const DeleteFile& old : task.deletes) {
        if (old->file.target()) change.remove.push_back(old->file);
      }
    }
    deleted.push_back({task.file, std::move(positions)});
  }
  std::ranges::sort(matched);
  change.append(data_files(output));
  change.append(position_deletes(deleted));
  return change;
}

Change Writer::replace(Region region, const Records& records, Isolation isolation) {
  Change change = append(records);
  const Snapshot* head = head_of(table, target);
  change.read = {head ? std::optional(head->id) : std::nullopt,
                 region,
                 {.data_added = isolation == Isolation::Serializable, .deletes_added = true, .data_removed = true}};
  change.remove_where = std::move(region);
  return change;
}

Change Writer::overwrite(const Where& where, const Records& records, Isolation isolation) {
  return replace({where.expr()}, records, isolation);
}

Change Writer::replace_partitions(const Records& records, Isolation isolation) {
  const PartitionSpec& spec = table.metadata->spec();
  std::set<std::string> partitions;
  for (const Record& record : records) partitions.insert(partition_key(spec.id, partition_of(record, spec)));
  Change change = replace({.partitions = std::move(partitions)}, records, isolation);
  change.summary["replace-partitions"] = "true";
  return change;
}

Change Writer::upsert(const Records& records, std::optional<int> global_spec) {
  Change change;
  std::vector<Deleted> repeated;
  for (const Records& group : by_partition(records, table.metadata->default_spec_id)) {
    change.append({data_file(group)});
    Positions positions;
    for (auto at = group.begin(); at != group.end(); ++at) {
      if (std::ranges::count(at + 1, group.end(), at->id, &Record::id) > 0) positions.add(at - group.begin());
    }
    if (!positions.empty()) repeated.push_back({change.add.back().file, std::move(positions)});
  }
  change.append(position_deletes(repeated));
  const int spec_id = global_spec.value_or(table.metadata->default_spec_id);
  for (const Records& keys : by_partition(records, spec_id)) change.append({equality_deletes(keys, spec_id)});
  return change;
}

Change Writer::compact(const Where& where) {
  const Snapshot* head = head_of(table, target);
  if (!head) return {};
  const ScanPlan plan = plan_scan(table, {head, where.expr(), kAllStats});
  Change change{.read = plan.read, .preserves_rows = true};
  Records output;
  for (const FileTask& task : plan.tasks) {
    change.remove.push_back(task.file);
    for (const auto& [position, record] : open_task(table, *head, task).live) output.push_back(record);
  }
  for (ContentFile& file : data_files(output)) change.add.push_back({std::move(file), head->sequence_number});
  return change;
}

Table Writer::commit(Change change, ConflictCheck check) {
  return bergy::commit(table, write(std::move(change), target, std::move(check)), &files);
}

}  // namespace bergy::tiny
