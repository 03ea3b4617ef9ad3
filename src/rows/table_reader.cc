#include "rows/table_reader.h"

#include <algorithm>

#include "base/errors.h"
#include "columnar/arrow.h"
#include "columnar/sieve/gather.h"
#include "files/cache/cached_input.h"
#include "format/partition.h"
#include "format/types.h"
#include "scan/manifests.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

bool is_stored(const Field& field) {
  return field.id < reserved::kFirst || field.id == reserved::kRowId ||
         field.id == reserved::kLastUpdatedSequenceNumber;
}

// Counts from `first` by `step` wherever `stored` is null or absent.
ArrayPtr fill_in(const arrow::Array* stored, int64_t count, int64_t first, int64_t step) {
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = stored && stored->IsValid(i) ? stored->data()->GetValues<int64_t>(1)[i] : first + i * step;
  return int64_array(std::move(values));
}

std::vector<uint32_t> marked_rows(const std::vector<uint8_t>& marks) {
  std::vector<uint32_t> rows(marks.size());
  size_t count = 0;
  for (size_t row = 0; row < marks.size(); ++row) {
    rows[count] = row;
    count += marks[row];
  }
  rows.resize(count);
  return rows;
}

Table ready_to_read(Table table, std::span<const FileTask> tasks) {
  table.storage = wrap_beneath_cache(table.storage, [&](std::shared_ptr<Storage> files) {
    Table uncached = table;
    uncached.storage = std::move(files);
    return reading_ahead(uncached, tasks).storage;
  });
  return table;
}

class TaskCursor {
 public:
  TaskCursor(const Table& table, const FileTask& task, TaskRead request, Deletes& deletes,
             const std::optional<NameMapping>& mapping)
      : table_(table),
        task_(task),
        request_(std::move(request)),
        deleted_(deletes.positions(task)),
        equalities_(deletes.equalities(task)) {
    if (request_.skip) deleted_ |= *request_.skip;
    ReadRequest read{.mapping = mapping, .filter = request_.filter, .range = request_.range};
    std::ranges::copy_if(request_.fields, std::back_inserter(read.fields), is_stored);
    first_key_column_ = read.fields.size();
    for (const auto* group : equalities_.tables)
      read.fields.insert(read.fields.end(), group->columns.begin(), group->columns.end());
    read.constants = partition_constants(*table.metadata, task.file);
    read.dictionaries = request_.dictionaries &&
                        std::ranges::none_of(std::span(read.fields).subspan(first_key_column_), [](const Field& f) {
                          return f.type.kind == Kind::String || f.type.kind == Kind::Decimal;
                        });
    next_ = read_file(*table.storage, task.file.path, task.file.format, std::move(read));
  }

  Batch next() {
    for (Chunk chunk = next_(); chunk.batch; chunk = next_()) {
      table_.runtime->throw_if_interrupted();
      rows_read_ += chunk.batch->num_rows();
      Batch batch = assemble(chunk);
      if (!deleted_.empty() || !equalities_.tables.empty() || !equalities_.rows.empty() || request_.deleted_by_key)
        batch = gather_rows(batch, marked_rows(wanted_rows(chunk)));
      if (batch->num_rows() > 0) return batch;
    }
    // Avro has no footer, so a file that was cut between two blocks looks whole.
    if (task_.file.format == FileFormat::Avro && rows_read_ < task_.file.record_count) {
      fail(Corrupt, "the file {} is damaged: it holds {} of its {} rows", task_.file.path, rows_read_,
           task_.file.record_count);
    }
    return nullptr;
  }

 private:
  std::vector<uint8_t> wanted_rows(const Chunk& chunk) const {
    const int64_t count = chunk.batch->num_rows();
    std::vector<uint8_t> wanted(count, request_.deleted_by_key ? 0 : 1);
    size_t column = first_key_column_;
    for (const auto* group : equalities_.tables) {
      const Batch keys = slice_columns(chunk.batch, column, group->columns.size());
      column += group->columns.size();
      for (const auto& [row, deleted_at] : group->keys->matches(keys)) {
        if (deleted_at > task_.sequence_number) wanted[row] = request_.deleted_by_key ? 1 : 0;
      }
    }
    for (const int64_t position : equalities_.rows.between(chunk.position, chunk.position + count))
      wanted[position - chunk.position] = request_.deleted_by_key ? 1 : 0;
    for (const int64_t position : deleted_.between(chunk.position, chunk.position + count))
      wanted[position - chunk.position] = 0;
    return wanted;
  }

  Batch assemble(const Chunk& chunk) const {
    arrow::ArrayVector columns;
    arrow::FieldVector schema;
    int next_stored = 0;
    for (const Field& field : request_.fields) {
      const ArrayPtr stored = is_stored(field) ? chunk.batch->column(next_stored++) : nullptr;
      columns.push_back(field.id < reserved::kFirst ? stored : metadata_column(field, stored.get(), chunk));
      schema.push_back(arrow::field(field.name, columns.back()->type(), !field.required));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(schema)), chunk.batch->num_rows(), std::move(columns));
  }

  ArrayPtr metadata_column(const Field& field, const arrow::Array* stored, const Chunk& chunk) const {
    const ContentFile& file = task_.file;
    const int64_t count = chunk.batch->num_rows();
    switch (field.id) {
      case reserved::kPos: return counting(chunk.position, count);
      case reserved::kFile: return repeat_value(field.type, file.path, count);
      case reserved::kSpecId: return repeat_value(field.type, file.spec_id, count);
      case reserved::kPartition:
        return repeat_value(field.type,
                            unify_partition(field.type, table_.metadata->spec(file.spec_id), file.partition), count);
      default:
        if (!file.first_row_id) return repeat_value(field.type, {}, count);
        return field.id == reserved::kRowId ? fill_in(stored, count, *file.first_row_id + chunk.position, 1)
                                            : fill_in(stored, count, task_.sequence_number, 0);
    }
  }

  const Table& table_;
  const FileTask& task_;
  TaskRead request_;
  Positions deleted_;
  Deletes::ByKey equalities_;
  size_t first_key_column_ = 0;
  ChunkReader next_;
  int64_t rows_read_ = 0;
};

}  // namespace

std::vector<Field> metadata_columns(const TableMetadata& metadata) {
  std::vector<Field> columns = {required_field(reserved::kFile, "_file", Kind::String),
                                required_field(reserved::kPos, "_pos", Kind::Long),
                                required_field(reserved::kSpecId, "_spec_id", Kind::Int)};
  if (Type partition = unified_partition_type(metadata); !partition.fields.empty())
    columns.push_back(optional_field(reserved::kPartition, "_partition", std::move(partition)));
  if (metadata.format_version >= 3) columns.insert(columns.end(), lineage_fields().begin(), lineage_fields().end());
  return columns;
}

std::vector<Field> row_columns(const TableMetadata& metadata) {
  std::vector<Field> columns = metadata.schema().fields;
  if (metadata.format_version >= 3) columns.insert(columns.end(), lineage_fields().begin(), lineage_fields().end());
  return columns;
}

TableReader::TableReader(const Table& table, SnapshotId snapshot_id, std::span<const FileTask> tasks)
    : table_(ready_to_read(table, tasks)),
      snapshot_id_(snapshot_id),
      mapping_(name_mapping_of(table.metadata->properties)),
      deletes_(table_, tasks) {}

BatchReader TableReader::read(const FileTask& task, TaskRead request) {
  std::shared_ptr<TaskCursor> cursor;
  reading_snapshot(table_, snapshot_id_, [&] {
    cursor = std::make_shared<TaskCursor>(table_, task, std::move(request), deletes_, mapping_);
  });
  return [this, cursor] {
    Batch batch;
    reading_snapshot(table_, snapshot_id_, [&] { batch = cursor->next(); });
    return batch;
  };
}

Positions TableReader::deleted_positions(const FileTask& task) {
  Positions positions;
  reading_snapshot(table_, snapshot_id_, [&] { positions = deletes_.positions(task); });
  return positions;
}

int64_t TableReader::count_rows(const FileTask& task) {
  if (task.deletes.empty() && task.file.record_count >= 0) return task.file.record_count;
  int64_t count = 0;
  for (const BatchReader next = read(task, {}); const Batch batch = next();) count += batch->num_rows();
  return count;
}

std::vector<ByteRange> split_ranges(const ContentFile& file) {
  constexpr int64_t kSmallest = 8 << 20;
  std::vector<ByteRange> ranges(1);
  if (file.format != FileFormat::Parquet) return ranges;
  // The ranges cover the whole file whatever the offsets are, and the reader goes by the footer.
  const auto cut = [&](int64_t offset) {
    if (offset < ranges.back().begin + kSmallest || offset >= file.size) return;
    ranges.back().end = offset;
    ranges.push_back({offset});
  };
  for (const int64_t offset : file.split_offsets) cut(offset);
  for (int64_t i = 1; file.split_offsets.empty() && i < std::min<int64_t>(1024, file.size >> 26); ++i) cut(i << 26);
  return ranges;
}

}  // namespace bergy
