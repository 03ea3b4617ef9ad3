#include "data/deletes.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/errors.h"
#include "data/arrow.h"
#include "data/file_reader.h"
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

}  // namespace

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

Deletes::Deletes(Table table, std::span<const FileTask> tasks) : table_(std::move(table)) {
  std::unordered_set<const ManifestEntry*> seen;
  for (const FileTask& task : tasks) {
    for (const DeleteFile& entry : task.deletes) {
      if (!seen.insert(entry.get()).second) continue;
      if (entry->file.content == Content::EqualityDeletes) {
        equalities_[group_of(entry->file)].files.push_back(entry);
      } else if (!entry->file.target()) {
        shared_positions_[entry.get()];
      }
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
    if (!shared->second.loaded) shared->second.value = read_position_deletes(*table_.storage, entry->file);
    shared->second.loaded = true;
    take(shared->second.value);
  }
  return deleted;
}

void Deletes::load(Lazy<Equalities>& group) const {
  const std::vector<int>& ids = group.files[0]->file.equality_ids;
  Equalities equalities;
  for (const int id : ids) merge_into(equalities.columns, key_column(*table_.metadata, id));
  equalities.keys = std::make_unique<KeyTable>(equalities.columns, ids);
  ReadRequest request{equalities.columns, name_mapping_of(table_.metadata->properties)};
  // A key column that the delete file lacks must not be taken for null, or for its default.
  const auto require = [](const auto& self, std::vector<Field>& fields) -> void {
    for (Field& field : fields) {
      field = {field.id, field.name, field.type, true};
      self(self, field.type.fields);
    }
  };
  require(require, request.fields);
  for (const DeleteFile& entry : group.files) {
    table_.runtime->throw_if_interrupted();
    read_all(*table_.storage, entry->file, request, [&](const Batch& batch) {
      equalities.keys->update(batch,
                              [&](int64_t, int64_t& highest) { highest = std::max(highest, entry->sequence_number); });
    });
  }
  group.value = std::move(equalities);
  group.loaded = true;
}

std::vector<const Deletes::Equalities*> Deletes::equalities(const FileTask& task) {
  std::vector<const Equalities*> found;
  for (const DeleteFile& entry : task.deletes) {
    if (entry->file.content != Content::EqualityDeletes) continue;
    Lazy<Equalities>& group = equalities_.at(group_of(entry->file));
    const std::lock_guard lock(group.mutex);
    if (!group.loaded) load(group);
    if (std::ranges::count(found, &group.value) == 0) found.push_back(&group.value);
  }
  return found;
}

}  // namespace bergy
