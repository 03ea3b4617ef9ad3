#include "rows/row_deletes.h"

#include <algorithm>
#include <ranges>

#include "base/parallel.h"
#include "columnar/arrow.h"
#include "format/partition.h"
#include "format/properties.h"
#include "format/puffin.h"
#include "format/types.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

// The targets must come in the order of their paths.
void write_positions(FileWriter& writer, const std::string& target, const Positions& positions) {
  constexpr int64_t kBatchRows = 16384;
  const auto& fields = position_delete_fields();
  const ArrayPtr paths = repeat_value(fields[0].type, target, std::min(kBatchRows, positions.size()));
  for (int64_t begin = 0, done = 0, size = positions.size(); done < size; done += kBatchRows) {
    const auto is_short = [&](int64_t end) { return positions.count_before(end) < done + kBatchRows; };
    const int64_t end = size - done <= kBatchRows
                            ? INT64_MAX
                            : *std::ranges::partition_point(std::views::iota(begin, INT64_MAX), is_short);
    const ArrayPtr part = int64_array(positions.between(std::exchange(begin, end), end));
    writer.write(arrow::RecordBatch::Make(to_arrow(fields), part->length(), {paths->Slice(0, part->length()), part}));
  }
}

// Records in `vector` its data file and its place in the Puffin file.
void add_vector(PuffinWriter& puffin, const std::string& target, const Positions& positions, ContentFile& vector) {
  const std::string blob = positions.to_deletion_vector();
  vector.referenced_data_file = target;
  vector.content_size = std::ssize(blob);
  vector.content_offset =
      puffin.add({"deletion-vector-v1",
                  -1,
                  -1,
                  {reserved::kPos},
                  {{"referenced-data-file", target}, {"cardinality", std::to_string(positions.size())}}},
                 blob);
}

// For data files of one partition, in the order of their paths.
ContentFile write_position_file(const Table& table, const std::vector<const FilePositions*>& group, NewFiles& files) {
  const ContentFile& first = group[0]->data;
  const auto& fields = position_delete_fields();
  const FileSettings settings = file_settings(*table.metadata, Content::PositionDeletes, fields);
  ContentFile file = new_content_file(table, Content::PositionDeletes, settings.format, first.spec_id, first.partition);
  const auto writer = create_file(files.create(file.path), settings);
  for (const FilePositions* deletes : group) {
    write_positions(*writer, deletes->data.path, deletes->positions);
    file.record_count += deletes->positions.size();
  }
  const WrittenFile written = writer->close();
  file.size = written.size;
  file.stats = MetricsConfig(*table.metadata, fields).to_stats(written.metrics);
  if (group.size() == 1) file.referenced_data_file = first.path;
  return file;
}

std::vector<ContentFile> write_vectors(const Table& table, std::span<const FilePositions> deletes, NewFiles& files) {
  constexpr int64_t kLargestPuffin = 64 << 20;
  std::vector<ContentFile> vectors;
  while (vectors.size() < deletes.size()) {
    const size_t first = vectors.size();
    const std::string path =
        new_content_file(table, Content::PositionDeletes, FileFormat::Puffin, deletes[0].data.spec_id, {}).path;
    PuffinWriter puffin;
    while (vectors.size() < deletes.size() && puffin.size() < kLargestPuffin) {
      const auto& [data, positions] = deletes[vectors.size()];
      ContentFile vector{Content::PositionDeletes, FileFormat::Puffin, path, data.spec_id,
                         data.partition,           positions.size()};
      add_vector(puffin, data.path, positions, vector);
      vectors.push_back(std::move(vector));
    }
    const std::string bytes = std::move(puffin).finish().bytes;
    files.write(path, bytes);
    for (ContentFile& vector : std::span(vectors).subspan(first)) vector.size = std::ssize(bytes);
  }
  return vectors;
}

}  // namespace

ContentFile write_deletes_like(const TableMetadata& metadata, ContentFile file, const PositionsByFile& deletes,
                               std::unique_ptr<OutputFile> output) {
  file.record_count = 0;
  for (const auto& [target, positions] : deletes) file.record_count += positions.size();
  file.split_offsets.clear();
  file.stats.clear();
  if (file.referenced_data_file && !deletes.empty()) file.referenced_data_file = deletes.begin()->first;
  if (file.is_vector()) {
    PuffinWriter puffin;
    add_vector(puffin, deletes.begin()->first, deletes.begin()->second, file);
    const std::string bytes = std::move(puffin).finish().bytes;
    output->write(bytes);
    output->close();
    file.size = std::ssize(bytes);
    return file;
  }
  FileSettings settings = file_settings(metadata, file.content, position_delete_fields());
  settings.format = file.format;
  const auto writer = create_file(std::move(output), settings);
  for (const auto& [target, positions] : deletes) write_positions(*writer, target, positions);
  const WrittenFile written = writer->close();
  file.size = written.size;
  file.stats = MetricsConfig(metadata, settings.fields).to_stats(written.metrics);
  return file;
}

const DeleteCalls kDeleteCalls = {read_position_deletes, write_deletes_like};

std::vector<ContentFile> write_position_deletes(const Table& table, std::span<const FilePositions> deletes,
                                                NewFiles& files, const std::string& granularity) {
  // DuckDB 1.5.5 can apply the wrong one of the vectors in a Puffin file, so they share one only on request.
  const bool has_vectors = table.metadata->format_version >= 3;
  Properties properties = table.metadata->properties;
  properties.emplace("write.delete.granularity", has_vectors ? "file" : granularity);
  const bool by_partition =
      choice_property(properties, "write.delete.granularity", {"file", "partition"}) == "partition";
  if (has_vectors && by_partition) return write_vectors(table, deletes, files);
  std::vector<std::vector<const FilePositions*>> groups;
  std::map<std::string, size_t> places;
  for (const FilePositions& marks : deletes) {
    const std::string key = by_partition ? partition_key(marks.data.spec_id, marks.data.partition) : marks.data.path;
    const auto [place, is_new] = places.try_emplace(key, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(&marks);
  }
  std::vector<ContentFile> written(groups.size());
  parallel_requests(table, groups.size(), [&](size_t i) {
    std::ranges::sort(groups[i], {}, [](const FilePositions* marks) -> const std::string& { return marks->data.path; });
    written[i] =
        has_vectors ? write_vectors(table, {groups[i][0], 1}, files)[0] : write_position_file(table, groups[i], files);
  });
  return written;
}

void copy_without(const Table& table, TableReader& reader, std::span<const FileTask> tasks,
                  const TaskPositions& deleted, TableWriter& writer, Change& change) {
  std::vector<std::pair<const FileTask*, const Positions*>> touched;
  for (const auto& [place, positions] : deleted) {
    touched.emplace_back(&tasks[place], &positions);
    change.remove.push_back(tasks[place].file);
  }
  parallel_for(*table.runtime, touched.size(), [&](size_t i) {
    const BatchReader next =
        reader.read(*touched[i].first, {.fields = row_columns(*table.metadata), .skip = touched[i].second});
    while (const Batch batch = next()) writer.write(batch);
  });
}

void mark_deleted(const Table& table, TableReader& reader, std::span<const FileTask> tasks,
                  const TaskPositions& deleted, NewFiles& files, Change& change, const std::string& granularity) {
  std::vector<FilePositions> marks;
  for (const auto& [place, positions] : deleted) {
    const FileTask& task = tasks[place];
    marks.push_back({task.file, positions});
    change.delete_targets.push_back(task.file);
    if (table.metadata->format_version < 3) continue;
    marks.back().positions |= reader.deleted_positions(task);
    // A position delete file that also covers other data files stays; readers ignore it for a file with a vector.
    for (const DeleteFile& old : task.deletes) {
      if (old->file.target()) change.remove.push_back(old->file);
    }
  }
  change.append(write_position_deletes(table, marks, files, granularity));
}

}  // namespace bergy
