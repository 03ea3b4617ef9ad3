#include "ingest/keyed/row_index.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/transformed.h"
#include "columnar/arrow.h"
#include "expr/pruner.h"
#include "format/types.h"
#include "rows/table_reader.h"

namespace bergy::stream {

// A file that is new to the index, or whose deletes differ from those that the index knows.
struct ChangedFile {
  IndexedFile* file;
  FileTask task;
  bool positions_differ = true, equalities_differ = true;
};

namespace {

// Whether the rows have the same values and ids. Columns that a file lacks are read from its partition.
bool reads_alike(const FileTask& a, const FileTask& b) {
  return a.sequence_number == b.sequence_number && a.file.first_row_id == b.file.first_row_id &&
         a.file.spec_id == b.file.spec_id && a.file.partition == b.file.partition;
}

std::set<std::string> delete_names(const FileTask& task, Content content) {
  std::set<std::string> names;
  for (const DeleteFile& entry : task.deletes) {
    if (entry->file.content == content) names.insert(entry->file.identity());
  }
  return names;
}

// The task with only those of its deletes that have to be read.
FileTask unread_deletes(const ChangedFile& changed) {
  FileTask task = changed.task;
  const auto& offered = changed.file->offered;
  std::erase_if(task.deletes, [&](const DeleteFile& entry) {
    if (entry->file.content == Content::EqualityDeletes) return !changed.equalities_differ;
    return !changed.positions_differ || (offered && offered->identity == entry->file.identity());
  });
  return task;
}

Positions deleted_by_equality(TableReader& reader, FileTask task) {
  std::erase_if(task.deletes, [](const DeleteFile& entry) { return entry->file.content != Content::EqualityDeletes; });
  Positions positions;
  if (task.deletes.empty()) return positions;
  const BatchReader next =
      reader.read(task, {.fields = {required_field(reserved::kPos, "_pos", Kind::Long)}, .deleted_by_key = true});
  while (const Batch batch = next()) {
    for (const int64_t position : std::span(batch->column_data(0)->GetValues<int64_t>(1), batch->num_rows()))
      positions.add(position);
  }
  return positions;
}

Positions all_dead(const IndexedFile& file) {
  Positions dead = file.deleted;
  dead |= file.by_equality;
  return dead;
}

void mark_dead(IndexedFile& file, const Positions& positions) {
  constexpr int64_t kStep = 1 << 20;
  for (int64_t begin = 0; begin < file.rows; begin += kStep) {
    for (const int64_t position : positions.between(begin, std::min(begin + kStep, file.rows)))
      file.dead[position] = true;
  }
  file.live_rows -= positions.count_before(file.rows);
}

// False if a row is live again, as after a rollback. Its entry may have been dropped.
bool take_deletes(TableReader& reader, ChangedFile& changed, const FileTask& unread) {
  IndexedFile& file = *changed.file;
  Positions before = all_dead(file);
  file.task = std::move(changed.task);
  if (changed.positions_differ) {
    file.deleted = reader.deleted_positions(unread);
    if (file.offered && delete_names(file.task, Content::PositionDeletes).contains(file.offered->identity))
      file.deleted |= file.offered->positions;
  }
  if (changed.equalities_differ) file.by_equality = deleted_by_equality(reader, unread);
  file.offered.reset();

  const Positions after = all_dead(file);
  Positions added = after;
  added -= before;
  mark_dead(file, added);
  before -= after;
  return before.empty();
}

}  // namespace

RowIndex::RowIndex(const Table& table, const std::vector<int>& key_ids, int sharers)
    : hasher_(table.metadata->schema().fields, key_ids, *table.runtime->random),
      entries_(table.runtime, sorting_budget(*table.runtime), table.runtime->memory_limit / 32 / sharers) {}

void RowIndex::follow(const Table& table, const Snapshot* head, const Expr& region) {
  is_whole_ = false;
  std::vector<ChangedFile> changed = list_files(table, head, region);
  const SnapshotId snapshot_id = head ? head->id : 0;

  const std::vector<FileTask> unread = transformed(changed, unread_deletes);
  TableReader deletes(table, snapshot_id, unread);
  std::vector<uint8_t> lacks_entries(changed.size());
  parallel_for(*table.runtime, changed.size(), [&](size_t i) {
    lacks_entries[i] = !take_deletes(deletes, changed[i], unread[i]) || changed[i].file->rows == 0;
  });

  std::vector<IndexedFile*> fresh;
  for (size_t i = 0; i < changed.size(); ++i) {
    if (lacks_entries[i] != 0) fresh.push_back(&renumber(*changed[i].file));
  }
  const auto tasks = transformed(fresh, [](const IndexedFile* file) { return file->all_rows(); });
  TableReader keys(table, snapshot_id, tasks);
  parallel_for(*table.runtime, fresh.size(),
               [&](size_t i) { read_keys(keys, tasks[i], *fresh[i], table.metadata->format_version >= 3); });

  int64_t live = 0;
  for (const auto& [number, file] : files_) live += file.live_rows;
  entries_.tidy(live, [this](std::vector<IndexEntry>& entries) { erase_dead(entries); });
  is_whole_ = true;
}

// Forgets the files that have left the table. Returns those that are new and in the region, or have other deletes.
std::vector<ChangedFile> RowIndex::list_files(const Table& table, const Snapshot* head, const Expr& region) {
  const Pruner pruner(region, *table.metadata);
  ScanPlan plan = plan_scan(table, {.snapshot = head, .stats = pruner.field_ids()});
  // A path that is listed twice is one file to position deletes. Its newer entry has the fewer deletes.
  std::unordered_map<std::string_view, const FileTask*> unknown;
  for (const FileTask& task : plan.tasks) unknown[task.file.path] = &task;

  std::erase_if(files_, [&](const auto& known) {
    const auto listed = unknown.find(known.second.task.file.path);
    return listed == unknown.end() || !reads_alike(*listed->second, known.second.task);
  });
  std::vector<ChangedFile> changed;
  for (auto& [number, file] : files_) {
    const FileTask& task = *unknown.extract(file.task.file.path).mapped();
    const auto differ = [&](Content kind) { return delete_names(task, kind) != delete_names(file.task, kind); };
    const bool positions = differ(Content::PositionDeletes);
    const bool equalities = differ(Content::EqualityDeletes);
    if (positions || equalities) changed.push_back({&file, task, positions, equalities});
  }
  for (const FileTask& task : plan.tasks) {
    const auto listed = unknown.find(task.file.path);
    if (listed == unknown.end() || listed->second != &task || !pruner.might_match(task.file)) continue;
    IndexedFile& file = files_[next_number_];
    file.number = next_number_++;
    changed.push_back({&file, task});
  }
  return changed;
}

// The entries under the old number then count as dead.
IndexedFile& RowIndex::renumber(IndexedFile& file) {
  auto node = files_.extract(file.number);
  node.key() = file.number = next_number_++;
  return files_.insert(std::move(node)).position->second;
}

void RowIndex::read_keys(TableReader& reader, const FileTask& task, IndexedFile& file, bool has_row_ids) {
  TaskRead request{.fields = hasher_.columns()};
  const int width = static_cast<int>(request.fields.size());
  if (has_row_ids) request.fields.push_back(lineage_fields()[0]);
  const Positions dead = all_dead(file);
  file.rows = 0;
  file.dead.clear();
  for (const BatchReader next = reader.read(task, request); const Batch batch = next();) {
    const std::vector<KeyHash> keys = hasher_.hashes(hasher_.columns(), batch);
    const int64_t first = std::exchange(file.rows, file.rows + batch->num_rows());
    if (file.rows > UINT32_MAX) {
      throw Error(Unsupported, fmt::format("cannot change rows of {}, which has over 4 billion", task.file.path),
                  "compact the table into smaller files");
    }
    file.dead.resize(file.rows);
    for (const int64_t position : dead.between(first, file.rows)) file.dead[position] = true;
    const auto* row_ids = has_row_ids ? static_cast<const arrow::Int64Array*>(batch->column(width).get()) : nullptr;
    const std::lock_guard lock(mutex_);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (file.dead[first + row]) continue;
      const int64_t row_id = row_ids && row_ids->IsValid(row) ? row_ids->Value(row) : kNoRowId;
      entries_.add({keys[row], file.number, static_cast<uint32_t>(first + row), row_id});
    }
  }
  file.live_rows = file.rows - dead.count_before(file.rows);
}

bool RowIndex::is_live(const IndexEntry& entry) const {
  const auto file = files_.find(entry.file);
  return file != files_.end() && !file->second.dead[entry.position];
}

// No branch depends on an entry's bit, so the processor waits for many of them at once.
void RowIndex::erase_dead(std::vector<IndexEntry>& entries) const {
  const auto live = transformed(entries, [this](const IndexEntry& entry) -> uint8_t { return is_live(entry); });
  size_t kept = 0;
  for (size_t i = 0; i < entries.size(); kept += live[i++]) entries[kept] = entries[i];
  entries.resize(kept);
}

RowIndex::Finder::Finder(RowIndex& index) : index_(index) {
  for (const Run<IndexEntry>& run : index.entries_.runs()) cursors_.emplace_back(run);
}

void RowIndex::Finder::seek(const KeyHash& key) {
  key_ = key;
  current_ = 0;
}

std::optional<IndexEntry> RowIndex::Finder::next() {
  for (; current_ < cursors_.size(); ++current_) {
    RunCursor<IndexEntry>& cursor = cursors_[current_];
    cursor.skip_to(key_.high);
    for (const IndexEntry* entry = cursor.peek(); entry && entry->key <= key_; entry = cursor.peek()) {
      cursor.advance();
      if (entry->key == key_ && index_.is_live(*entry)) return *entry;
    }
  }
  return std::nullopt;
}

}  // namespace bergy::stream
