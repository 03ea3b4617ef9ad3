#include "rows/deletes.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "base/errors.h"
#include "base/parallel.h"
#include "columnar/arrow.h"
#include "columnar/key_join.h"
#include "files/file_reader.h"
#include "format/partition.h"
#include "format/types.h"

namespace bergy {
namespace {

Positions read_vector(Storage& storage, const ContentFile& file) {
  const auto input = storage.open(file.path);
  return parsing("the Puffin file", file.path, [&] {
    const int64_t offset = file.content_offset.value_or(-1);
    const int64_t size = file.content_size.value_or(-1);
    if (offset < 0 || size < 0 || size > input->size() - offset)
      fail(Corrupt, "it ends before the deletion vector that the manifest places in it");
    std::string blob(size, '\0');
    input->read(offset, blob);
    return Positions::from_deletion_vector(blob);
  });
}

// A delete file that has lost rows would bring deleted rows back.
void read_all(Storage& storage, const ContentFile& file, ReadRequest request,
              const std::function<void(const Batch&)>& visit) {
  const ChunkReader next = read_file(storage, file.path, file.format, std::move(request));
  int64_t rows = 0;
  for (Chunk chunk = next(); chunk.batch; chunk = next()) {
    parsing("the delete file", file.path, [&] { visit(chunk.batch); });
    rows += chunk.batch->num_rows();
  }
  if (file.format == FileFormat::Avro && rows < file.record_count)
    fail(Corrupt, "the delete file {} holds {} of its {} rows", file.path, rows, file.record_count);
}

void merge_into(std::vector<Field>& fields, const Field& field) {
  const auto same = std::ranges::find(fields, field.id, &Field::id);
  if (same == fields.end()) return fields.push_back(field);
  for (const Field& child : field.type.fields) merge_into(same->type.fields, child);
}

// The column with this id and the structs above it, all optional, from the newest schema that has it.
Field key_column(const TableMetadata& metadata, int id) {
  FieldPath path = path_to(metadata.schema().fields, id);
  for (const Schema& schema : std::views::reverse(metadata.schemas)) {
    if (path.empty()) path = path_to(schema.fields, id);
  }
  if (!is_single_valued(path) || path.back()->type.is_nested())
    fail(Corrupt, "equality deletes name the field {}, which is no usable column of the table", id);
  Field column = *path.back();
  column.required = false;
  for (path.pop_back(); !path.empty(); path.pop_back()) {
    column = {path.back()->id, path.back()->name, struct_type({column}), false, {}, path.back()->initial_default};
  }
  return column;
}

// A key column that a delete file lacks must not be taken for null, or for its default.
std::vector<Field> all_required(std::vector<Field> fields) {
  for (Field& field : fields) {
    field = {field.id, field.name, field.type, true};
    field.type.fields = all_required(std::move(field.type.fields));
  }
  return fields;
}

void read_keys(const Table& table, const ContentFile& file, const std::vector<Field>& columns,
               const std::function<void(const Batch&)>& visit) {
  table.runtime->throw_if_interrupted();
  read_all(*table.storage, file, {all_required(columns), name_mapping_of(table.metadata->properties)}, visit);
}

// A statement may have any number of readers, so all their keys share one part of the memory limit.
class CountedKeys : public KeyTable {
 public:
  using KeyTable::KeyTable;
  CountedKeys(const CountedKeys&) = delete;
  CountedKeys& operator=(const CountedKeys&) = delete;
  ~CountedKeys() { held_ -= counted_; }

  bool fit(const Runtime& runtime) {
    return (held_ += bytes() - std::exchange(counted_, bytes())) <= runtime.memory_limit / 8;
  }

 private:
  static inline std::atomic<int64_t> held_ = 0;
  int64_t counted_ = 0;
};

// Null if they do not fit.
std::shared_ptr<const KeyTable> hash_keys(const Table& table, std::span<const DeleteFile> files,
                                          const std::vector<Field>& columns) {
  auto keys = std::make_shared<CountedKeys>(columns, files[0]->file.equality_ids);
  for (const DeleteFile& entry : files) {
    read_keys(table, entry->file, columns, [&](const Batch& batch) {
      if (!keys) return;
      keys->update(batch, [&](int64_t, int64_t& highest) { highest = std::max(highest, entry->sequence_number); });
      if (!keys->fit(*table.runtime)) keys = nullptr;
    });
    if (!keys) break;
  }
  return keys;
}

// Rows from `first` on, of a task or of a delete file, for a join in which the newest come first. A delete comes after
// the rows of its own sequence number, which it spares.
Batch ranked(int64_t count, int64_t sequence_number, std::optional<size_t> task = {}, int64_t first = 0) {
  static const auto kShape = arrow::schema(arrow::FieldVector(3, arrow::field("", arrow::int64())));
  const auto all = [&](int64_t value) { return int64_array(std::vector(count, value)); };
  return arrow::RecordBatch::Make(kShape, count,
                                  {all(task ? static_cast<int64_t>(*task) : -1), counting(first, count),
                                   all(-2 * sequence_number - (task ? 1 : 0))});
}

}  // namespace

std::vector<Field> key_columns(const TableMetadata& metadata, const std::vector<int>& ids) {
  std::vector<Field> columns;
  for (const int id : ids) merge_into(columns, key_column(metadata, id));
  return columns;
}

PositionsByFile read_position_deletes(Storage& storage, const ContentFile& file) {
  PositionsByFile all;
  if (file.is_vector()) {
    all.emplace(file.referenced_data_file.value_or(""), read_vector(storage, file));
    return all;
  }
  ReadRequest request{position_delete_fields(), NameMapping(), {}};
  request.dictionaries = true;
  update_name_mapping(*request.mapping, request.fields);
  read_all(storage, file, std::move(request), [&](const Batch& batch) {
    if (batch->column(0)->null_count() + batch->column(1)->null_count() > 0)
      fail(Corrupt, "a path or a position is null");
    const ArrayPtr column = batch->column(0);
    const auto* encoded = dynamic_cast<const arrow::DictionaryArray*>(column.get());
    const auto& paths = static_cast<const arrow::StringArray&>(encoded ? *encoded->dictionary() : *column);
    const auto* positions = batch->column_data(1)->GetValues<int64_t>(1);
    auto current = all.end();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const std::string_view path = paths.GetView(encoded ? encoded->GetValueIndex(row) : row);
      if (current == all.end() || current->first != path) current = all.try_emplace(std::string(path)).first;
      if (positions[row] >= 0) current->second.add(positions[row]);
    }
  });
  return all;
}

std::map<int, Value> partition_constants(const TableMetadata& metadata, const ContentFile& file) {
  std::map<int, Value> constants;
  const PartitionSpec& spec = metadata.spec(file.spec_id);
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    if (spec.fields[i].transform.kind == Transform::Identity) constants[spec.fields[i].source_id] = file.partition[i];
  }
  return constants;
}

Deletes::Deletes(Table table, std::span<const FileTask> tasks) : table_(std::move(table)), tasks_(tasks) {
  std::unordered_map<const ManifestEntry*, Group*> seen;
  for (size_t i = 0; i < tasks.size(); ++i) {
    for (const DeleteFile& entry : tasks[i].deletes) {
      if (entry->file.content != Content::EqualityDeletes) {
        if (!entry->file.target()) shared_positions_[entry.get()];
        continue;
      }
      Group*& group = seen[entry.get()];
      if (!group) (group = &equalities_[group_of(entry->file)])->files.push_back(entry);
      if (group->tasks.empty() || group->tasks.back() != i) group->tasks.push_back(i);
    }
  }
}

std::string Deletes::group_of(const ContentFile& file) const {
  std::string key =
      table_.metadata->spec(file.spec_id).is_unpartitioned() ? "" : partition_key(file.spec_id, file.partition);
  for (const int id : std::set(file.equality_ids.begin(), file.equality_ids.end()))
    key.insert(0, fmt::format("{},", id));
  return fmt::format("{}:{}", file.equality_ids.size(), key);
}

Positions Deletes::positions(const FileTask& task) {
  Positions deleted;
  const auto take = [&](const PositionsByFile& all) {
    if (const auto own = all.find(task.file.path); own != all.end()) deleted |= own->second;
  };
  for (const DeleteFile& entry : task.deletes) {
    if (entry->file.content != Content::PositionDeletes) continue;
    const auto shared = shared_positions_.find(entry.get());
    if (shared == shared_positions_.end()) {
      take(read_position_deletes(*table_.storage, entry->file));
      continue;
    }
    const std::lock_guard lock(shared->second.mutex);
    if (!shared->second.value) shared->second.value = read_position_deletes(*table_.storage, entry->file);
    take(*shared->second.value);
  }
  return deleted;
}

void Deletes::join(const Group& group, const Found& found) const {
  const std::vector<int>& ids = group.files[0]->file.equality_ids;
  const std::vector<Field> columns = key_columns(*table_.metadata, ids);
  KeyJoin join(table_.runtime, columns, ids, table_.runtime->memory_limit / 4);
  for (const DeleteFile& entry : group.files) {
    read_keys(table_, entry->file, columns,
              [&](const Batch& keys) { join.add(keys, ranked(keys->num_rows(), entry->sequence_number)); });
  }
  const auto mapping = name_mapping_of(table_.metadata->properties);
  parallel_for(*table_.runtime, group.tasks.size(), [&](size_t i) {
    const FileTask& task = tasks_[group.tasks[i]];
    const ChunkReader next = read_file(*table_.storage, task.file.path, task.file.format,
                                       {columns, mapping, partition_constants(*table_.metadata, task.file)});
    for (Chunk chunk = next(); chunk.batch; chunk = next()) {
      table_.runtime->throw_if_interrupted();
      join.probe(chunk.batch, ranked(chunk.batch->num_rows(), task.sequence_number, group.tasks[i], chunk.position));
    }
  });
  std::optional<int64_t> deleted_at;
  for (KeyJoin::Joined joined = join.next(); joined.rows; joined = join.next()) {
    const auto column = [&](int place) { return joined.rows->column_data(place)->GetValues<int64_t>(1); };
    const int64_t *tasks = column(0), *positions = column(1), *ranks = column(2);
    for (size_t row = 0; row < joined.starts.size(); ++row) {
      if (joined.starts[row] != 0) deleted_at.reset();
      if (tasks[row] < 0) {
        deleted_at = ranks[row] / -2;
      } else if (deleted_at) {
        found(tasks[row], positions[row], *deleted_at);
      }
    }
  }
}

void Deletes::find_deleted_by_key(const Found& found) const {
  for (const auto& [name, group] : equalities_) join(group, found);
}

void Deletes::load(Group& group) const {
  group.table.columns = key_columns(*table_.metadata, group.files[0]->file.equality_ids);
  group.table.keys = hash_keys(table_, group.files, group.table.columns);
  if (!group.table.keys) {
    static std::mutex one_at_a_time;  // since each takes its full share of the memory
    const std::lock_guard lock(one_at_a_time);
    std::map<size_t, Positions> rows;
    join(group, [&](size_t task, int64_t position, int64_t) { rows[task].add(position); });
    for (auto& [task, positions] : rows)
      group.rows[{tasks_[task].file.path, tasks_[task].sequence_number}] = std::move(positions);
  }
  group.loaded = true;
}

Deletes::ByKey Deletes::equalities(const FileTask& task) {
  ByKey found;
  std::set<const Group*> seen;
  for (const DeleteFile& entry : task.deletes) {
    if (entry->file.content != Content::EqualityDeletes) continue;
    Group& group = equalities_.at(group_of(entry->file));
    if (!seen.insert(&group).second) continue;
    const std::lock_guard lock(group.mutex);
    if (!group.loaded) load(group);
    if (group.table.keys) found.tables.push_back(&group.table);
    if (const auto own = group.rows.find({task.file.path, task.sequence_number}); own != group.rows.end())
      found.rows |= own->second;
  }
  return found;
}

}  // namespace bergy
