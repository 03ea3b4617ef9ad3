#include "ingest/upkeep/tiers.h"

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "format/partition.h"
#include "maintenance/rewrite/compaction.h"
#include "rows/row_deletes.h"
#include "scan/history.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"

namespace bergy::stream {
namespace {

constexpr int64_t kCommitsPerRound = 16;
constexpr int64_t kGrowth = 4;                // each merge puts a row into a file with so many times the rows
constexpr int64_t kLargestGroup = 128 << 20;  // bytes; one of them takes a second or two
constexpr int64_t kDeadShare = 5;             // a file is rewritten once a fifth of its rows are deleted
constexpr Millis kShortestRound = 2'000, kLongestRound = 30'000;

// How long the stream took for its commits since the last round. Nullopt if no round is due.
std::optional<Millis> time_since_round(const TableMetadata& metadata, const Snapshot* head) {
  std::vector<Millis> times;
  bool is_cut = false;  // expiry has taken the last round, and so the count
  for (const Snapshot* commit : ancestors(metadata, head)) {
    const bool is_round = is_stream_commit(*commit) && commit->operation() == "replace";
    is_cut = !is_round && commit->parent_id;
    if (is_round) break;
    if (is_stream_commit(*commit)) times.push_back(commit->timestamp);
  }
  if (times.empty()) return std::nullopt;
  // A round that finds nothing to do leaves no commit.
  if ((is_cut ? head->sequence_number : std::ssize(times)) % kCommitsPerRound != 0) return std::nullopt;
  return times[0] - times[std::min(std::ssize(times), kCommitsPerRound) - 1];
}

// As far as the manifests tell. Deletes that are shared by several files count once they have been folded.
int64_t dead_rows(const FileTask& task) {
  int64_t rows = 0;
  for (const DeleteFile& deletes : task.deletes) rows += deletes->file.target() ? deletes->file.record_count : 0;
  return rows;
}

int64_t weight_of(const FileTask& task) { return std::max<int64_t>(1, task.file.record_count - dead_rows(task)); }
bool is_worn(const FileTask& task) {
  return dead_rows(task) > 0 && dead_rows(task) * kDeadShare >= task.file.record_count;
}

// How many of the files, which ascend by weight, to merge: the most of which even the heaviest grows enough.
size_t tier_length(std::span<const FileTask> files, int64_t most_bytes) {
  size_t length = 0;
  int64_t rows = 0, bytes = 0;
  for (size_t i = 0; i < files.size() && (bytes += files[i].file.size) <= most_bytes; ++i) {
    rows += weight_of(files[i]);
    if (rows >= kGrowth * weight_of(files[i])) length = i + 1;
  }
  return length;
}

// The groups to rewrite among the files of one partition.
std::vector<std::vector<FileTask>> groups_among(std::vector<FileTask> files, int64_t most_bytes) {
  std::erase_if(files, [&](const FileTask& task) { return task.file.size > most_bytes / kGrowth && !is_worn(task); });
  std::ranges::stable_sort(files, {}, weight_of);
  std::vector<std::vector<FileTask>> groups;
  int64_t last_bytes = 0;
  const auto add = [&](FileTask& task) {
    last_bytes += task.file.size;
    groups.back().push_back(std::move(task));
  };
  const auto start_group = [&] {
    groups.emplace_back();
    last_bytes = 0;
  };
  std::span<FileTask> rest = files;
  for (size_t length = 0; (length = tier_length(rest, most_bytes)) > 0; rest = rest.subspan(length)) {
    start_group();
    std::ranges::for_each(rest.first(length), add);
  }
  for (FileTask& task : rest) {
    if (!is_worn(task)) continue;
    if (groups.empty() || last_bytes + task.file.size > most_bytes) start_group();
    add(task);
  }
  return groups;
}

// Those that rid the table of the most files for their bytes come first.
std::vector<RewriteTask> plan_tiers(const Snapshot& head, std::vector<FileTask> files,
                                    const CompactionOptions& options) {
  std::map<std::string, std::vector<FileTask>> partitions;
  for (FileTask& task : files) {
    if (task.file.spec_id == options.spec_id)
      partitions[partition_key(task.file.spec_id, task.file.partition)].push_back(std::move(task));
  }
  std::vector<RewriteTask> tasks;
  for (auto& [key, own] : partitions) {
    for (std::vector<FileTask>& group : groups_among(std::move(own), std::min(kLargestGroup, options.target_size))) {
      std::ranges::stable_sort(group, {}, &FileTask::sequence_number);  // rows stay in the order in which they came
      Row partition = group[0].file.partition;
      tasks.push_back({head.id, head.sequence_number, std::move(group), options.spec_id, std::move(partition),
                       options.order, Curve::None, options.target_size});
    }
  }
  std::ranges::stable_sort(tasks, {}, [](const RewriteTask& task) { return task.bytes() / std::ssize(task.inputs); });
  return tasks;
}

// Marks the step's snapshot as the stream's own, and has it merge the small manifests sooner than other commits do.
Step as_upkeep(Step step, std::string stream) {
  return [step = std::move(step), stream = std::move(stream)](Table table, Attempt& attempt) {
    auto eager = std::make_shared<TableMetadata>(*table.metadata);
    eager->properties.emplace("commit.manifest.min-count-to-merge", "8");
    table.metadata = eager;
    std::vector<Update> updates = step(table, attempt);
    for (Update& update : updates) {
      auto* added = std::get_if<AddSnapshot>(&update);
      if (!added) continue;
      auto marked = std::make_shared<Snapshot>(*added->snapshot);
      marked->summary[kStreamKey] = stream;
      added->snapshot = marked;
    }
    return updates;
  };
}

// No group is started after the deadline; the next round finds those again.
void merge_tiers(Table& table, const CompactionRequest& request, Millis deadline) {
  const Runtime& runtime = *table.runtime;
  CompactionOptions options = routine_compaction(*table.metadata);
  options.branch = request.branch;
  const Snapshot* head = table.metadata->head(request.branch);
  const std::vector<RewriteTask> tasks = plan_tiers(*head, plan_scan(table, {head}).tasks, options);
  if (tasks.empty()) return;
  NewFiles files(table.storage);
  std::vector<TaskResult> results(tasks.size());
  const auto sharers = static_cast<int>(std::min<int64_t>({runtime.threads, options.concurrency, std::ssize(tasks)}));
  parallel_for(sharers, tasks.size(), [&](size_t i) {
    if (i == 0 || (runtime.clock->now() < deadline && !runtime.finishing))
      results[i] = execute(table, tasks[i], files, sharers);
  });
  std::erase_if(results, [](const TaskResult& result) { return !result.task; });
  Finished finished;
  table = commit(table, as_upkeep(finish(results, options, finished), request.stream), &files);
  NewFiles unused(table.storage);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!finished.stale[i]) continue;
    for (const ContentFile& output : results[i].outputs) unused.adopt({output.path});
  }
}

// Leaves each data file with at most one list of deleted positions, which is for it alone.
void fold_deletes(Table& table, const CompactionRequest& request) {
  const Snapshot* head = table.metadata->head(request.branch);
  if (!head || head->count("total-delete-files") == 0) return;
  std::vector<FileTask> tasks = plan_scan(table, {head}).tasks;
  for (FileTask& task : tasks)
    std::erase_if(task.deletes, [](const DeleteFile& own) { return own->file.content != Content::PositionDeletes; });
  std::erase_if(tasks, [](const FileTask& task) {
    return task.deletes.empty() || (task.deletes.size() == 1 && task.deletes[0]->file.target());
  });
  if (tasks.empty()) return;
  TableReader reader(table, head->id, tasks);
  std::vector<FilePositions> marks(tasks.size());
  parallel_for(*table.runtime, tasks.size(),
               [&](size_t i) { marks[i] = {tasks[i].file, reader.deleted_positions(tasks[i])}; });
  std::erase_if(marks, [](const FilePositions& mark) { return mark.positions.empty(); });
  NewFiles files(table.storage);
  Change change{.read = ReadSet{head->id}, .preserves_rows = true};
  change.append(write_position_deletes(table, marks, files));
  for (const FilePositions& mark : marks) change.delete_targets.push_back(mark.data);
  std::set<std::string> replaced;
  for (const FileTask& task : tasks) {
    for (const DeleteFile& deletes : task.deletes) {
      if (replaced.insert(deletes->file.identity()).second) change.remove.push_back(deletes->file);
    }
  }
  table = commit(table, as_upkeep(write(std::move(change), {request.branch}), request.stream), &files);
}

}  // namespace

void compact_if_due(Table& table, const CompactionRequest& request) {
  const auto taken = time_since_round(*table.metadata, table.metadata->head(request.branch));
  if (!taken) return;
  constexpr int kBacklogShare = 8;
  const Millis allowed = std::clamp(request.is_behind ? *taken / kBacklogShare : *taken, kShortestRound, kLongestRound);
  merge_tiers(table, request, table.runtime->clock->now() + allowed);
  fold_deletes(table, request);
}

}  // namespace bergy::stream
