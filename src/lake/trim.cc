#include "lake/trim.h"

#include <algorithm>

#include <ranges>
#include "base/errors.h"
#include "catalog/layout.h"
#include "commit/commit.h"
#include "format/clones.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/ownership.h"
#include "scan/thinning.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// The entries from before that time; none if trimming them would change nothing.
std::vector<JournalEntry> old_run(const Life& life, Millis cutoff) {
  const auto end = std::ranges::find_if(life.entries, [&](const JournalEntry& entry) { return entry.at >= cutoff; });
  const bool is_short = end - life.entries.begin() == 1 && (!life.is_known() || !life.then());
  return {life.entries.begin(), is_short ? life.entries.begin() : end};
}

// The table's earlier metadata files that left its log, and were replaced before that time. Oldest first, so that a run
// which is cut short leaves the chain of logs whole.
std::vector<std::string> superseded_files(const Table& table, Millis cutoff) {
  std::vector<std::string> files;
  const auto is_left = [&](const MetadataLogEntry& entry) { return table.storage->exists(entry.file); };
  for (auto newer = table.metadata; !newer->metadata_log.empty();) {
    const MetadataLogEntry& oldest = newer->metadata_log[0];
    if (metadata_file_version(oldest.file).value_or(0) == 0 || !is_left(oldest)) break;
    const auto version = read_table_metadata(*table.storage, oldest.file);
    if (version->uuid != table.metadata->uuid || version->last_updated >= newer->last_updated) break;
    const auto& log = version->metadata_log;
    const auto first_left =
        log.empty() || is_left(log[0]) ? log.begin() : std::ranges::partition_point(log, std::not_fn(is_left));
    Millis replaced = version->last_updated;
    for (const auto& [at, file] : std::views::reverse(std::span(first_left, log.end()))) {
      if (std::exchange(replaced, at) < cutoff) files.push_back(file);
    }
    newer = version;
  }
  std::ranges::reverse(files);
  return files;
}

// The same for a table that a stream has thinned, whose logs mostly name files that are gone.
std::vector<std::string> superseded_among_listed(const Table& table, Millis cutoff) {
  const auto& log = table.metadata->metadata_log;
  const auto first_logged = log.empty() ? std::nullopt : metadata_file_version(log[0].file);
  const std::string folder(parent_of(table.metadata_location));
  std::vector<std::string> listed, files;
  table.storage->list(folder, [&](const FileInfo& file) {
    if (is_metadata_file(file.path) && normal_path(parent_of(file.path)) == normal_path(folder) &&
        metadata_file_version(file.path) < first_logged)
      listed.push_back(file.path);
    return true;
  });
  std::ranges::sort(listed, {}, metadata_file_version);
  for (const std::string& path : listed) try {
      const auto version = read_table_metadata(*table.storage, path);
      if (version->uuid != table.metadata->uuid) continue;
      if (version->last_updated >= cutoff) break;
      files.push_back(path);
    } catch (const Error& error) {
      if (error.kind != NotFound && error.kind != Corrupt) throw;
    }
  if (!files.empty()) files.pop_back();  // it was the table's state at the cutoff
  return files;
}

}  // namespace

HistoryTrimmer::HistoryTrimmer(Scope scope, bool dry_run)
    : scope_(std::move(scope)), dry_run_(dry_run), now_(scope_.runtime->clock->now()) {
  try {
    lives_ = lives_since({scope_.catalog, scope_.runtime, scope_.catalog->journal() ? Namespace() : scope_.name}, -1,
                         Logs::None);
  } catch (const Error& error) {
    if (error.kind != Denied) throw;
    may_trim_ = false;  // what the journal needs is not known
  }
  for (size_t i = 0; i < lives_.size(); ++i) {
    if (lives_[i].subject != Move::OfTable) continue;
    if (lives_[i].now) tables_[lives_[i].now->name] = i;
    needed_.emplace(file_name_of(lives_[i].last().value));
    for (const JournalEntry& entry : lives_[i].entries) {
      if (entry.before && entry.trim != JournalEntry::Edge) needed_.emplace(file_name_of(entry.before->value));
    }
  }
}

int64_t HistoryTrimmer::remove(const std::vector<std::vector<JournalEntry>>& runs,
                               const std::vector<JournalEntry>& gone) {
  auto count = std::ssize(gone);
  for (const auto& run : runs)
    count += std::ranges::count_if(run, [](const auto& e) { return e.trim != JournalEntry::Edge; });
  if (count > 0 && !dry_run_) scope_.catalog->journal()->trim(runs, gone);
  return count;
}

HistoryTrimmer::Trimmed HistoryTrimmer::trim(const Table& table, Neighbours& neighbours) {
  Trimmed trimmed;
  if (!may_trim_ || table.read_only) return trimmed;
  const Millis cutoff = now_ - history_window(*table.metadata);
  if (const auto place = tables_.find(table.name); place != tables_.end()) {
    const std::vector<JournalEntry> run = old_run(lives_[place->second], cutoff);
    trimmed.entries = remove({run}, {});
    for (const JournalEntry& entry : run) {
      if (entry.before && entry.trim != JournalEntry::Edge)
        needed_.erase(needed_.find(std::string(file_name_of(entry.before->value))));
    }
  }
  // Where tables are only folders, a writer that is behind would take the name of a deleted file for the next version.
  if (file_name_of(table.metadata_location).starts_with('v') || table.catalog->why_files_are_shared() ||
      !may_delete_files(*table.metadata))
    return trimmed;
  const std::vector<std::string> paths = table.metadata->properties.contains(kThinnedProperty)
                                             ? superseded_among_listed(table, cutoff)
                                             : superseded_files(table, cutoff);
  if (paths.empty()) return trimmed;
  const Ownership ownership(table, Ownership::Expiry, neighbours);
  FileList files;
  for (const std::string& path : paths) {
    if (is_metadata_file(path) && !needed_.contains(std::string(file_name_of(path))) && ownership.covers(path))
      files.push_back({path, FileKind::Metadata});
  }
  trimmed.deletion = delete_files(dry_run_ ? rehearsal(table) : table, files, 1);
  return trimmed;
}

bool HistoryTrimmer::are_files_gone(const Life& life) const try {
  const auto& [name, file] = life.last();
  if (life.subject == Move::OfView) scope_.catalog->load_view_from(name, file);
  if (life.subject == Move::OfTable) scope_.catalog->load_dropped(name, file);
  return false;
} catch (const Error& error) {
  if (error.kind == Unavailable || error.kind == Interrupted) throw;
  return error.kind == NotFound;
}

// A drop is remembered for as long as there is something to bring back.
int64_t HistoryTrimmer::trim_the_rest() {
  const Millis cutoff = now_ - history_window({});
  std::vector<std::vector<JournalEntry>> runs;
  std::vector<JournalEntry> gone;
  for (const Life& life : lives_) {
    if ((life.now && life.subject == Move::OfTable) || life.entries.empty() || life.entries.back().sequence == 0)
      continue;
    if (!is_in_scope(scope_, life.subject, life.last().name)) continue;
    if (!life.now && life.entries.back().at < cutoff && are_files_gone(life)) {
      gone.insert(gone.end(), life.entries.begin(), life.entries.end());
    } else if (life.subject != Move::OfTable || life.entries.back().at < cutoff) {
      runs.push_back(old_run(life, cutoff));
    }
  }
  return remove(runs, gone);
}

}  // namespace bergy
