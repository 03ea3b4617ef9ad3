#include "lake/erase/eraser.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "base/transformed.h"
#include "commit/commit.h"
#include "expr/pruner.h"
#include "format/partition.h"
#include "format/types.h"
#include "lake/erase/keys.h"
#include "rows/table_reader.h"
#include "rows/table_writer.h"

namespace bergy {
namespace {

std::string partition_of(const ContentFile& file) { return partition_key(file.spec_id, file.partition); }

// The length of a Puffin file's blobs, which lie between its magic number and its footer.
int64_t length_of_blobs(Storage& storage, const std::string& path) {
  constexpr int64_t kMagic = 4, kTrailer = 12;
  const auto input = storage.open(path);
  std::array<char, 4> length{};
  input->read(input->size() - kTrailer, length);
  return input->size() - kTrailer - load_le<int32_t>(length.data()) - 2 * kMagic;
}

ChunkReader if_readable_else(ChunkReader next, char* unreadable) {
  return [next = std::move(next), unreadable] {
    try {
      return next();
    } catch (const Error& error) {
      if (!unreadable || (error.kind != Corrupt && error.kind != NotFound && error.kind != Unsupported)) throw;
      return *unreadable = 1, Chunk();
    }
  };
}

}  // namespace

Eraser::Eraser(const Condition& condition, std::vector<Reading> readings, Matches& matches, CreateSuccessor create)
    : condition_(condition),
      readings_(std::move(readings)),
      matches_(matches),
      create_(std::move(create)),
      rewriter_({.edit = std::bind_front(&Eraser::edit, this), .create = create_, .only_changed = true}) {}

std::map<size_t, Positions> Eraser::find(const std::vector<const TracedFile*>& files,
                                         std::vector<char>* unreadable) const {
  std::map<size_t, Positions> found;
  for (const Reading& reading : files.empty() ? std::span<const Reading>() : readings_) {
    const auto open = [&](size_t part, const std::vector<Field>& fields, const Expr& filter) {
      const auto next = [&, part, fields, filter, reader = ChunkReader()]() mutable {
        const Table& table = *files[part]->table;
        const ContentFile& file = files[part]->file;
        if (!reader && readings_.size() > 1 &&
            !suits_file(reading, readings_, columns_of_file(table, file.path, file.format).fields))
          return Chunk();
        if (!reader) {
          reader =
              read_file(*table.storage, file.path, file.format,
                        {fields, name_mapping_of(table.metadata->properties),
                         unreadable ? std::map<int, Value>() : partition_constants(*table.metadata, file), filter});
        }
        return reader();
      };
      return if_readable_else(next, unreadable ? &(*unreadable)[part] : nullptr);
    };
    for (const auto& [part, positions] : condition_.search(reading.columns, files.size(), open))
      found[part] |= positions;
  }
  return found;
}

void Eraser::search(std::span<const Table> versions) {
  for (const Table& version : versions) {
    const auto pruners =
        transformed(readings_, [&](const Reading& reading) { return Pruner(reading.filter, *version.metadata); });
    rewriter_.survey(version, [&](const Table& table, const ManifestEntry& entry) {
      const ContentFile& file = entry.file;
      TracedFile& traced = files_[file.identity()];
      // A file has row ids only since the table's upgrade, and those that main gives it count.
      if (!traced.table || (entry.is_live() && (!traced.is_live || (file.first_row_id && !traced.file.first_row_id)))) {
        std::tie(traced.table, traced.file, traced.sequence_number) = std::tuple(&table, file, entry.sequence_number);
        if (file.content != Content::PositionDeletes) traced.file.stats = {};
      }
      traced.is_live = traced.is_live || entry.is_live();
      traced.has_bounds =
          traced.has_bounds || std::ranges::any_of(file.stats, [](const ColumnStats& s) { return s.lower || s.upper; });
      traced.may_match =
          traced.may_match || std::ranges::any_of(pruners, [&](const Pruner& p) { return p.might_match(file); });
    });
  }
  std::vector<TracedFile*> wanted;
  for (auto& [identity, traced] : files_) {
    if (traced.is_live && traced.may_match && traced.file.content != Content::PositionDeletes &&
        !std::exchange(traced.is_searched, true))
      wanted.push_back(&traced);
  }
  for (auto& [part, positions] : find({wanted.begin(), wanted.end()}))
    (wanted[part]->file.content == Content::Data ? matches_.rows[wanted[part]->file.path] : wanted[part]->rows) |=
        positions;
}

std::vector<bool> Eraser::search_loose(const Table& table, const std::vector<ContentFile>& files) const {
  const auto traced = transformed(files, [&](const ContentFile& file) { return TracedFile{&table, file}; });
  std::vector<char> suspect(files.size());
  for (const auto& [part, positions] : find(transformed(traced, [](const TracedFile& one) { return &one; }), &suspect))
    suspect[part] = 1;
  return {suspect.begin(), suspect.end()};
}

bool Eraser::has_columns(const std::vector<Field>& stored) const {
  return std::ranges::any_of(readings_, [&](const Reading& reading) {
    return std::ranges::all_of(reading.named, [&](int id) { return find_field(stored, id) != nullptr; });
  });
}

// The value of such a partition is in the entries and the paths of all its files.
bool Eraser::is_in_lost_partition(const TracedFile& traced) const {
  const TableMetadata& metadata = *traced.table->metadata;
  const std::string key = partition_of(traced.file);
  if (metadata.spec(traced.file.spec_id).is_unpartitioned() || surviving_.contains(key)) return false;
  return losing_.contains(key) || std::ranges::any_of(readings_, [&](const Reading& reading) {
           return !Pruner(complement(reading.filter), metadata).might_match_partition(traced.file);
         });
}

bool Eraser::names_erased_file(const TracedFile& deletes) const {
  const auto is_erased = [&](std::string_view path) { return matches_.rows.contains(std::string(path)); };
  if (const auto target = deletes.file.target()) return is_erased(*target);
  return losing_.contains(partition_of(deletes.file)) &&
         std::ranges::any_of(read_position_deletes(*deletes.table->storage, deletes.file),
                             [&](const auto& positions) { return is_erased(positions.first); });
}

// A Puffin file's footer names the data file of each vector, also of those that no snapshot has any more.
void Eraser::plan_vectors() {
  std::map<std::string, std::vector<TracedFile*>> puffins;
  for (auto& [identity, traced] : files_) {
    if (traced.file.is_vector() && traced.is_live) puffins[traced.file.path].push_back(&traced);
  }
  const bool loses_partition =
      std::ranges::any_of(losing_, [&](const std::string& key) { return !surviving_.contains(key); });
  for (const auto& [path, vectors] : puffins) {
    int64_t length = 0;
    for (const TracedFile* vector : vectors) length += vector->file.stored_size();
    if (std::ranges::none_of(vectors, &TracedFile::changes) &&
        (!loses_partition || length == length_of_blobs(*vectors[0]->table->storage, path)))
      continue;
    for (TracedFile* vector : vectors) vector->changes = true;
  }
}

Eraser::Plan Eraser::plan() {
  std::vector<TracedFile*> data, deletes, by_key;
  for (auto& [identity, traced] : files_) {
    const bool is_data = traced.file.content == Content::Data;
    const auto found = is_data ? matches_.rows.find(traced.file.path) : matches_.rows.end();
    const int64_t erased = found == matches_.rows.end() ? 0 : found->second.size();
    if (is_data && (traced.is_live ? erased > 0 : traced.may_match)) losing_.insert(partition_of(traced.file));
    if (is_data && traced.is_live && erased != traced.file.record_count) surviving_.insert(partition_of(traced.file));
    if (is_data && traced.is_live) data.push_back(&traced);
    if (std::exchange(traced.is_planned, true)) continue;
    traced.changes = erased > 0;
    if (!is_data || !traced.is_live) deletes.push_back(&traced);
  }
  for (TracedFile* traced : deletes) {
    const bool by_position = traced->file.content == Content::PositionDeletes;
    if (is_in_lost_partition(*traced)) {
      traced->changes = traced->is_written = true;
    } else if (!traced->is_live) {
      traced->changes = !by_position && traced->may_match && traced->has_bounds;
      traced->next = traced->file;
    } else {
      by_position ? void(traced->changes = names_erased_file(*traced)) : by_key.push_back(traced);
    }
  }
  plan_vectors();
  plan_equality_deletes(by_key, data, matches_);
  Plan plan;
  for (auto& [identity, traced] : files_) {
    if (traced.is_live && traced.file.content != Content::Data) {
      traced.changes = traced.changes || matches_.delete_files.contains(traced.file.path);
      if (traced.changes) matches_.delete_files.insert(traced.file.path);
    }
    if (!traced.changes) continue;
    ++(!traced.is_live ? plan.entries : traced.file.content == Content::Data ? plan.data_files : plan.delete_files);
    if (traced.is_live && traced.file.content == Content::Data) plan.rows += matches_.rows.at(traced.file.path).size();
  }
  return plan;
}

// The copy keeps the file's own columns and types, since each snapshot reads it with its own schema. Of equality
// deletes it keeps only the keys.
void Eraser::rewrite_rows(TracedFile& traced, const Positions& gone) const {
  const Table& table = *traced.table;
  ContentFile file = traced.file;
  std::vector<Field> fields = columns_of_file(table, file.path, file.format).fields;
  if (file.content == Content::EqualityDeletes)
    std::erase_if(fields, std::not_fn(std::bind_front(is_key_of, std::cref(file))));
  if (file.first_row_id && !find_field(fields, reserved::kRowId)) fields.push_back(lineage_fields()[0]);
  FileSettings settings = file_settings(*table.metadata, file.content, fields);
  settings.format = file.format;
  settings.buffer_limit = table.runtime->memory_limit / 4 / table.runtime->threads;
  const std::array tasks = {FileTask{file, traced.sequence_number}};
  TableReader reader(detached(table), 0, tasks);
  std::unique_ptr<FileWriter> writer;
  file.record_count = 0;
  for (const BatchReader next = reader.read(tasks[0], {.fields = fields, .skip = &gone}); const Batch batch = next();) {
    if (!writer) {
      auto [path, output] = create_(file.path, static_cast<FileKind>(file.content));
      file.path = path;
      writer = create_file(std::move(output), settings);
    }
    writer->write(batch);
    file.record_count += row_count(batch);
  }
  if (!writer) return;
  WrittenFile written = writer->close();
  file.size = written.size;
  file.split_offsets = std::move(written.split_offsets);
  file.stats = MetricsConfig(*table.metadata, fields).to_stats(written.metrics);
  traced.next = std::move(file);
}

void Eraser::rewrite_positions(TracedFile& traced) const {
  PositionsByFile moved;
  for (auto& [target, positions] : read_position_deletes(*traced.table->storage, traced.file)) {
    const auto data = files_.find(target);
    if (data == files_.end() || !data->second.is_live || !data->second.changes) {
      moved.emplace(target, std::move(positions));
    } else if (data->second.next) {
      const Positions& gone = matches_.rows.at(target);
      positions -= gone;
      for (const int64_t position : positions.between())
        moved[data->second.next->path].add(position - gone.count_before(position));
    }
  }
  if (moved.empty()) return;
  const ContentFile& file = traced.file;
  auto [path, output] =
      create_(file.is_vector() ? numbered_path(file.path, *file.content_offset) : file.path, FileKind::PositionDeletes);
  traced.next = write_deletes_like(*traced.table->metadata, file, moved, std::move(output));
  traced.next->path = path;
}

bool Eraser::edit(ManifestEntry& entry) const {
  const TracedFile& traced = files_.at(entry.file.identity());
  if (!traced.changes) return true;
  if (!traced.next) return false;
  const auto first_row_id = entry.file.first_row_id;
  entry.file = *traced.next;
  entry.file.first_row_id = first_row_id;
  return true;
}

TableMetadata Eraser::rewrite(const Table& version) {
  for (const bool of_positions : {false, true}) {
    std::vector<TracedFile*> due;
    for (auto& [identity, traced] : files_) {
      if (traced.changes && traced.is_live && (traced.file.content == Content::PositionDeletes) == of_positions &&
          !std::exchange(traced.is_written, true))
        due.push_back(&traced);
    }
    parallel_for(*version.runtime, due.size(), [&](size_t i) {
      TracedFile& traced = *due[i];
      if (of_positions) return rewrite_positions(traced);
      rewrite_rows(traced, traced.file.content == Content::Data ? matches_.rows.at(traced.file.path) : traced.rows);
    });
  }
  TableMetadata metadata = rewriter_.rewrite(version);
  // Sketches hold hashes of the values, and the statistics of partitions the values themselves.
  metadata.statistics.clear();
  metadata.partition_statistics.clear();
  return metadata;
}

void Eraser::add_cleared(std::set<std::string>& paths) const {
  for (const auto& [identity, traced] : files_) {
    if (!traced.is_live || traced.file.content != Content::Data) continue;
    if (!traced.changes || traced.next) paths.insert(traced.changes ? traced.next->path : traced.file.path);
  }
}

std::vector<std::string> Eraser::superseded() const {
  std::vector<std::string> paths = rewriter_.superseded();
  for (const auto& [identity, traced] : files_) {
    if (traced.changes && traced.is_live) paths.push_back(traced.file.path);
  }
  return paths;
}

}  // namespace bergy
