// Each of a series of upserts deletes from the files of all those before it. Comparing each with its parent would read
// those files again and again, so a series is read as one: every file once, to learn which commit removed which row.
#include "history/commit_rows.h"

#include <arrow/builder.h>

#include <algorithm>
#include <deque>

#include "base/bytes.h"
#include "base/parallel.h"
#include "columnar/arrow.h"
#include "format/types.h"
#include "history/past_fields.h"
#include "history/placed_rows.h"
#include "scan/manifests.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

using Commits = std::span<const Snapshot* const>;

struct Removal {
  int64_t position;
  uint32_t commit;  // its place in the series

  auto operator<=>(const Removal&) const = default;
};

// How many removals a series may have.
int64_t capacity(const Runtime& runtime) { return runtime.memory_limit / 16 / static_cast<int64_t>(sizeof(Removal)); }

// Batches that wait to be read, on disk once they outgrow a part of the memory. Safe to use from several threads.
class Shelf {
 public:
  explicit Shelf(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  // Returns what gives the batch back.
  std::function<Batch()> put(const Batch& batch) {
    const std::lock_guard lock(mutex_);
    bytes_ += bytes_of(batch);
    if (bytes_ <= runtime_->memory_limit / 16) return [batch] { return batch; };
    if (!file_) file_.emplace(*runtime_->random);
    return [this, number = file_->add(batch)] {
      const std::lock_guard reading(mutex_);
      return file_->read(number);
    };
  }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::mutex mutex_;
  int64_t bytes_ = 0;
  std::optional<SpillFile> file_;
};

// Commits in a line that remove no data file and bring no row back.
class Series {
 public:
  Series(const Table& table, const Snapshot& base, Commits commits, const Expr& filter)
      : table_(table), base_(base), commits_(commits), filter_(filter) {}

  // Finds out when each row went. False if the commits are not what their summaries suggested.
  bool trace() {
    std::vector<std::optional<AddedDeletes>> added(commits_.size());
    parallel_for(*table_.runtime, added.size(), [&](size_t i) {
      added[i] = added_deletes(table_, i == 0 ? base_ : *commits_[i - 1], *commits_[i], filter_);
    });
    if (!std::ranges::all_of(added, &std::optional<AddedDeletes>::has_value)) return false;
    FileChanges changes = files_between(table_, &base_, commits_.back(), filter_);
    tasks_ = std::move(changes.after);
    files_.resize(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!places_.emplace(tasks_[i].file.path, i).second) return false;
      if (i >= changes.shared) files_[i].added_by = commit_at(tasks_[i].sequence_number);
    }
    Deletes before(table_, changes.before);
    reading_snapshot(table_, base_.id, [&] {
      parallel_requests(table_, changes.shared, [&](size_t i) {
        files_[i].unseen = files_[i].by_position = before.positions(changes.before[i]);
        files_[i].has_vector =
            std::ranges::any_of(changes.before[i].deletes, [](const DeleteFile& d) { return d->file.is_vector(); });
      });
    });
    for (uint32_t i = 0; i < added.size(); ++i) {
      if (!follow_positions(i, *added[i])) return false;
    }
    reading_snapshot(table_, commits_.back()->id, [&] {
      Deletes(table_, tasks_).find_deleted_by_key([&](size_t task, int64_t position, int64_t sequence_number) {
        if (sequence_number > base_.sequence_number) return remove(files_[task], position, commit_at(sequence_number));
        files_[task].unseen.add(position);
      });
    });
    return room_ >= 0;
  }

  // After trace(): for each commit, its sources.
  std::vector<std::vector<RowSource>> sources(const std::vector<Field>& fields, const std::shared_ptr<Shelf>& shelf) {
    std::vector<std::vector<RowSource>> sources(commits_.size());
    for (FileTask& task : tasks_) task.deletes = {};
    auto parts = removed_rows(fields, *shelf);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].empty()) continue;
      sources[i].push_back({-1, [shelf, own = std::move(parts[i])]() -> BatchReader {
                              return [shelf, own, at = size_t{0}]() mutable {
                                return at < own.size() ? own[at++]() : nullptr;
                              };
                            }});
    }
    for (size_t i = 0; i < files_.size(); ++i) {
      if (!files_[i].added_by) continue;
      const auto file = std::make_shared<const std::pair<FileTask, Positions>>(tasks_[i], files_[i].unseen);
      const auto open = [file, fields, table = table_, id = commits_[*files_[i].added_by]->id]() -> BatchReader {
        const auto reader = std::make_shared<TableReader>(table, id, std::span(&file->first, 1));
        return [file, reader, next = reader->read(file->first, {.fields = fields, .skip = &file->second})] {
          return next();
        };
      };
      sources[*files_[i].added_by].push_back({1, open});
    }
    return sources;
  }

 private:
  struct File {
    std::optional<uint32_t> added_by;
    Positions unseen;       // rows that were gone before the series, or in the commit that added them
    Positions by_position;  // all that position deletes have removed so far
    bool has_vector = false;
    std::vector<Removal> removals;  // a row may be there several times
  };

  uint32_t commit_at(int64_t sequence_number) const {
    return std::ranges::lower_bound(commits_.first(commits_.size() - 1), sequence_number, {},
                                    &Snapshot::sequence_number) -
           commits_.begin();
  }

  void remove(File& file, int64_t position, uint32_t commit) {
    if (file.added_by == commit) {
      file.unseen.add(position);
    } else if (--room_ >= 0) {
      file.removals.push_back({position, commit});
    }
  }

  bool follow_positions(uint32_t commit, const AddedDeletes& added) {
    std::vector<PositionsByFile> contents(added.files.size());
    reading_snapshot(table_, commits_[commit]->id, [&] {
      parallel_requests(table_, contents.size(), [&](size_t i) {
        const ContentFile& file = added.files[i].file;
        if (file.content == Content::PositionDeletes) contents[i] = read_position_deletes(*table_.storage, file);
      });
    });
    std::map<size_t, Positions> deleted;
    for (size_t i = 0; i < contents.size(); ++i) {
      for (const auto& [path, positions] : contents[i]) {
        const auto place = places_.find(path);
        if (place == places_.end()) continue;
        const FileTask& task = tasks_[place->second];
        if (!applies_to(added.files[i], task.file, task.sequence_number, *table_.metadata)) continue;
        // A vector hides the other position deletes of its file.
        bool& has_vector = files_[place->second].has_vector;
        if (added.files[i].file.is_vector() ? deleted.contains(place->second) : has_vector) return false;
        has_vector = added.files[i].file.is_vector();
        deleted[place->second] |= positions;
      }
    }
    for (auto& [place, positions] : deleted) {
      File& file = files_[place];
      const int64_t all = positions.size();
      positions -= file.by_position;
      const bool repeats_all = all - positions.size() == file.by_position.size();
      if (!repeats_all && (file.has_vector || added.replacing.contains(tasks_[place].file.path))) return false;
      if (positions.size() > room_) return false;
      for (const int64_t position : positions.between()) remove(file, position, commit);
      file.by_position |= positions;
    }
    return std::ranges::all_of(added.replacing, [&](const std::string& path) {
      return !places_.contains(path) || deleted.contains(places_.at(path));
    });
  }

  // Those of one file, each with a key that begins with its commit.
  void read_removed(TableReader& reader, size_t place, std::vector<Field> fields,
                    const std::function<void(const Batch&)>& visit) {
    std::vector<Removal> removals = std::move(files_[place].removals);
    std::erase_if(removals, [&](const Removal& removal) { return files_[place].unseen.contains(removal.position); });
    if (removals.empty()) return;
    std::ranges::sort(removals);
    const int width = static_cast<int>(fields.size());
    fields = with_position(std::move(fields));
    const BatchReader next = reader.read(tasks_[place], {past_fields(*table_.metadata, std::move(fields))});
    for (auto at = removals.begin(); at != removals.end();) {
      const Batch batch = next();
      if (!batch) return;
      const int64_t first = batch->column_data(width)->GetValues<int64_t>(1)[0];
      std::vector<uint8_t> keep(batch->num_rows());
      arrow::BinaryBuilder keys;
      for (std::string key; at != removals.end() && at->position < first + batch->num_rows(); ++at, key.clear()) {
        if (std::exchange(keep[at->position - first], 1) != 0) continue;
        append_be32(key, at->commit);
        append_be32(key, place);
        append_be64(key, at->position);
        check(keys.Append(key));
      }
      visit(append_column(filter_rows(slice_columns(batch, 0, width), keep), check(keys.Finish())));
    }
  }

  std::vector<std::vector<std::function<Batch()>>> removed_rows(const std::vector<Field>& fields, Shelf& shelf) {
    Sorter sorter(table_.runtime, std::min<int64_t>(table_.runtime->memory_limit / 8, 1 << 30));
    std::mutex mutex;
    TableReader reader(table_, commits_.back()->id, tasks_);
    parallel_for(*table_.runtime, tasks_.size(), [&](size_t i) {
      read_removed(reader, i, fields, [&](const Batch& batch) {
        const std::lock_guard lock(mutex);
        sorter.add(batch);
      });
    });
    std::vector<std::vector<std::function<Batch()>>> parts(commits_.size());
    for (const BatchReader next = sorter.finish(); const Batch batch = next();) {
      const auto keys = std::static_pointer_cast<arrow::BinaryArray>(batch->columns().back());
      const auto commit_of = [&](int64_t row) { return load_be32(keys->GetView(row).data()); };
      for (int64_t begin = 0, end = 0; begin < batch->num_rows(); begin = end) {
        while (end < batch->num_rows() && commit_of(end) == commit_of(begin)) ++end;
        parts[commit_of(begin)].push_back(shelf.put(slice_columns(batch->Slice(begin, end - begin), 0, fields.size())));
      }
    }
    return parts;
  }

  const Table& table_;
  const Snapshot& base_;  // the parent of the first commit
  Commits commits_;
  const Expr& filter_;
  std::vector<FileTask> tasks_;  // the data files that gain or may lose rows
  std::vector<File> files_;      // the same
  std::unordered_map<std::string, size_t> places_;
  int64_t room_ = 2 * capacity(*table_.runtime);  // an equality delete may remove any number of rows
};

// By their summaries: how many commits, from the first on, make a series. It ends with one that deletes.
size_t series_length(const Table& table, Commits commits) {
  const Snapshot* parent = commits[0]->parent_id ? table.metadata->snapshots.find(*commits[0]->parent_id) : nullptr;
  size_t length = 0, deleting = 0;
  Int128 removals = 0;
  for (size_t i = 0; parent && i < commits.size(); parent = commits[i++]) {
    const Snapshot& commit = *commits[i];
    const auto count = [&](const char* name) { return Int128{commit.count(name).value_or(0)}; };
    removals += count("added-equality-deletes") + count("added-position-deletes") - count("removed-position-deletes");
    if (commit.parent_id != parent->id || commit.sequence_number <= parent->sequence_number ||
        count("deleted-data-files") > 0 || count("removed-equality-deletes") > 0 || removals > capacity(*table.runtime))
      break;
    if (count("added-delete-files") > 0) {
      length = i + 1;
      ++deleting;
    }
    if (deleting == 0) break;
  }
  return deleting > 1 ? length : 0;
}

class Reader {
 public:
  Reader(const Table& table, std::vector<const Snapshot*> commits, std::vector<Field> fields, Expr filter)
      : table_(table),
        commits_(std::move(commits)),
        fields_(std::move(fields)),
        filter_(std::move(filter)),
        shelf_(std::make_shared<Shelf>(table.runtime)),
        series_of_(commits_.size()) {
    for (size_t i = 0; i < commits_.size();) {
      const size_t length = series_length(table, Commits(commits_).subspan(i));
      if (length > 0) std::ranges::fill(std::span(series_of_).subspan(i, length), &series_.emplace_back(i, length));
      i += std::max<size_t>(length, 1);
    }
  }

  std::vector<RowSource> sources(size_t commit) {
    if (Lazy* lazy = series_of_[commit]) {
      const std::lock_guard lock(mutex_);
      if (!lazy->sources) {
        const Commits commits = Commits(commits_).subspan(lazy->first, lazy->length);
        Series series(table_, *table_.metadata->snapshots.find(*commits[0]->parent_id), commits, filter_);
        lazy->sources = series.trace() ? series.sources(fields_, shelf_) : std::vector<std::vector<RowSource>>();
      }
      if (!lazy->sources->empty()) return (*lazy->sources)[commit - lazy->first];
    }
    return changed_rows(table_, files_of_commit(table_, *commits_[commit], filter_), fields_, filter_);
  }

 private:
  struct Lazy {
    size_t first, length;
    std::optional<std::vector<std::vector<RowSource>>> sources;  // empty if it proved to be no series
  };

  Table table_;
  std::vector<const Snapshot*> commits_;
  std::vector<Field> fields_;
  Expr filter_;
  std::shared_ptr<Shelf> shelf_;
  std::mutex mutex_;  // one series at a time has the memory
  std::deque<Lazy> series_;
  std::vector<Lazy*> series_of_;
};

}  // namespace

CommitRows rows_of_commits(const Table& table, std::vector<const Snapshot*> commits, std::vector<Field> fields,
                           Expr filter) {
  return std::bind_front(&Reader::sources,
                         std::make_shared<Reader>(table, std::move(commits), std::move(fields), std::move(filter)));
}

}  // namespace bergy
