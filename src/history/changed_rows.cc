// Makes sources of the rows that files gained and lost.
#include <map>
#include <mutex>

#include "format/partition.h"
#include "history/past_fields.h"
#include "history/placed_rows.h"
#include "history/row_changes.h"

namespace bergy {
namespace {

// The files of one snapshot that differ.
struct Side {
  Side(const Table& table, SnapshotId id, std::vector<FileTask> files)
      : tasks(std::move(files)), reader(table, id, tasks) {}

  std::vector<FileTask> tasks;
  TableReader reader;
};

// The rows of a file that are live on one side, and on no other. It may be read in parts, and more than once.
class FileRows {
 public:
  // `other` is null unless both sides have the file.
  FileRows(std::shared_ptr<Side> side, std::shared_ptr<Side> other, size_t file, std::shared_ptr<const TaskRead> read)
      : side_(std::move(side)), other_(std::move(other)), file_(file), read_(std::move(read)) {}

  BatchReader open(ByteRange range) {
    TaskRead read = *read_;
    read.range = range;
    const FileTask& task = side_->tasks[file_];
    BatchReader next = other_ ? rows_by_position(side_->reader, task, std::move(read), wanted())
                              : side_->reader.read(task, std::move(read));
    return [side = side_, next = std::move(next)] { return next(); };
  }

 private:
  // Equality deletes take a pass over the file to find.
  const Positions& wanted() {
    const std::lock_guard lock(mutex_);
    if (!wanted_) {
      Positions dead = dead_rows(other_->reader, other_->tasks[file_]);
      dead -= side_->reader.deleted_positions(side_->tasks[file_]);
      wanted_ = std::move(dead);
    }
    return *wanted_;
  }

  std::shared_ptr<Side> side_, other_;
  size_t file_;
  std::shared_ptr<const TaskRead> read_;
  std::mutex mutex_;
  std::optional<Positions> wanted_;
};

std::vector<RowSource> sources_of(const Table& table, FileChanges files, const std::vector<Field>& fields,
                                  const Expr& filter, bool in_parts) {
  const auto before = std::make_shared<Side>(table, files.from, std::move(files.before));
  const auto after = std::make_shared<Side>(table, files.to, std::move(files.after));
  const auto read = std::make_shared<const TaskRead>(past_fields(*table.metadata, fields), filter);
  std::multimap<std::string, RowSource> by_partition;
  for (const auto& [sign, side, other] : {std::tuple(-1, before, after), std::tuple(1, after, before)}) {
    for (size_t i = 0; i < side->tasks.size(); ++i) {
      const bool shared = i < files.shared;
      if (shared && has_all_deletes_of(side->tasks[i], other->tasks[i])) continue;
      const auto rows = std::make_shared<FileRows>(side, shared ? other : nullptr, i, read);
      const ContentFile& file = side->tasks[i].file;
      const std::vector<ByteRange> ranges = in_parts ? split_ranges(file) : std::vector<ByteRange>(1);
      const bool is_whole = !shared && side->tasks[i].deletes.empty() && ranges.size() == 1;
      // A file that is added again, as by a cherry-pick, gives its rows new ids.
      const std::string whole = is_whole ? fmt::format("{} {}", file_key(file), file.first_row_id.value_or(-1)) : "";
      for (const ByteRange range : ranges) {
        by_partition.emplace(partition_key(file.spec_id, file.partition),
                             RowSource{sign, [rows, range] { return rows->open(range); }, whole,
                                       file.record_count / std::ssize(ranges), file_key(file)});
      }
    }
  }
  std::vector<RowSource> sources;
  sources.reserve(by_partition.size());
  for (auto& [partition, source] : by_partition) sources.push_back(std::move(source));
  return sources;
}

}  // namespace

std::vector<RowSource> changed_rows(const Table& table, FileChanges files, const std::vector<Field>& fields,
                                    const Expr& filter) {
  return sources_of(table, std::move(files), fields, filter, false);
}

std::vector<RowSource> changed_parts(const Table& table, FileChanges files, const std::vector<Field>& fields,
                                     const Expr& filter) {
  return sources_of(table, std::move(files), fields, filter, true);
}

}  // namespace bergy
