#include "ingest/folder/watch.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/errors.h"
#include "base/linux.h"
#include "base/url_secrets.h"
#include "bergy/util/text.h"
#include "ingest/import/other_tables.h"
#include "ingest/source.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

constexpr Millis kDefaultSettle = 2'000;
constexpr Millis kWatchTick = 100;
constexpr int kPatience = 3;     // times the settle time
constexpr int kIdleFactor = 20;  // the time between two listings, over the time of one

// What downloads, editors and copying programs call a file or a folder until it is whole.
bool has_temporary_name(std::string_view path) {
  constexpr std::array kEndings = {".tmp",        ".temp",       ".part",      ".partial", ".filepart",
                                   ".crdownload", ".inprogress", "._copying_", "~"};
  return std::ranges::any_of(split(lower(path), '/'), [&](const std::string& name) {
    return name.starts_with("~$") ||
           std::ranges::any_of(kEndings, [&](const char* end) { return name.ends_with(end); });
  });
}

// An object appears whole, but a file on a disk or in HDFS grows.
Millis default_settle(const std::string& address) {
  return is_local(address) || lower(split_uri(address).scheme).ends_with("hdfs") ? kDefaultSettle : 0;
}

}  // namespace

FolderWatch::FolderWatch(const SourceRequest& request, Ledger& ledger)
    : request_(request),
      ledger_(ledger),
      runtime_(*request.context.runtime),
      settle_(request.settle.value_or(default_settle(request.address))) {}

void FolderWatch::warn_once(const std::string& text) {
  if (warnings_.insert(text).second) runtime_.warn(text);
}

// Tells a folder that is away from one that is mistyped.
void FolderWatch::check_empty_place(const load::Place& place) {
  const std::string shown = shown_path(request_.address);
  const bool is_known = place_ || ledger_.has_files_in(load::real_location(place.folder));
  std::error_code ignored;
  if (is_local(place.folder) && !std::filesystem::is_directory(place.folder + ".", ignored)) {
    if (is_known) fail(Unavailable, "the folder {} is away", shown_path(place.folder));
    throw Error(NotFound, "there is no folder " + shown_path(place.folder), "check the name, or create it first");
  }
  if (is_known) return;
  // A store has no empty folders, and a name without a wildcard is one of a file.
  const bool may_be_mistyped = !is_local(place.folder) || !place.pattern.empty();
  if (may_be_mistyped && request_.once) throw Error(NotFound, "no file matches " + shown, "check the name");
  warn_once(shown + " has no files yet");
}

std::vector<load::ListedFile> FolderWatch::list() {
  Storage& storage = *request_.context.storage;
  const load::Place place = place_ ? *place_ : load::place_of(request_.address, storage);
  load::Listed listed = load::list_folder(place, storage, runtime_);
  if (listed.warning) warn_once(*listed.warning);
  if (listed.files.empty()) check_empty_place(place);
  if (!place_) refuse_parts_of_tables(storage, {place.folder.empty() ? "." : place.folder});
  place_ = place;
  if (has_temporary_name(place.pattern)) return std::move(listed.files);  // then they are wanted
  std::erase_if(listed.files, [&](const load::ListedFile& file) {
    return has_temporary_name(std::string_view(file.path).substr(place.folder.size()));
  });
  return std::move(listed.files);
}

void FolderWatch::look() {
  const Millis start = runtime_.clock->now();
  std::vector<load::ListedFile> files = list();
  std::unordered_map<FileId, std::string, FileId::Hash> taken;  // a file may have several names
  std::erase_if(files, [&](const load::ListedFile& file) {
    const FileId id = file_id(file.real);
    const FileState* known = ledger_.find(id);
    if (!known) return file.size == 0 && request_.layout.key.empty();  // it may yet be given rows
    const bool is_same = known->stamp == FileStamp{file.size, file.modified};
    if (is_same && !known->digest) taken.emplace(id, file.path);
    return is_same;
  });
  const Millis listed = runtime_.clock->now();
  next_look_ = listed + kIdleFactor * (listed - start);
  load::sort_by_name(files);

  ready.clear();
  const WaitingFiles before = std::exchange(waiting_, {});
  for (load::ListedFile& listed_file : files) {
    NewFile file{
        std::move(listed_file.path),
        {file_id(listed_file.real), {{listed_file.size, listed_file.modified}}, without_values(listed_file.real)}};
    file.entry.state.identity = identity_of(listed_file.real);
    const FileState* renamed = ledger_.find_identity(file.entry.state.identity);
    if (const FileState* known = ledger_.find(file.entry.id); known && known->digest) {
      if (!reported_.contains(file.path) && !is_done_with(file, *known)) report_change(file);
    } else if (renamed && is_done_with(file, *renamed)) {
      continue;
    } else if (listed_file.size == 0) {
      has_settled(file, before);  // its writer may have the rows in a buffer, so it holds back later upserts
    } else if (const auto [first, is_new] = taken.try_emplace(file.entry.id, file.path); !is_new) {
      warn_once(fmt::format("left out {}, which is a link to {} or is named as a compressed copy of it",
                            shown_path(file.path), shown_path(first->second)));
    } else if (has_settled(file, before)) {
      ready.push_back(std::move(file));
    }
  }
}

void FolderWatch::look_if_due() {
  if (runtime_.clock->now() >= next_look_) look();
}

// A time in the future counts from when it was first seen.
bool FolderWatch::has_settled(const NewFile& file, const WaitingFiles& before) {
  const Millis now = runtime_.clock->now();
  const FileStamp& stamp = file.entry.state.stamp;
  const auto earlier = before.find(file.entry.id);
  const bool is_same = earlier != before.end() && earlier->second.stamp == stamp;
  const Millis since = is_same ? earlier->second.since : std::min(stamp.modified, now);
  const bool is_whole =
      settle_ == 0 || (now - since >= settle_ && !(is_local(file.path) && is_open_for_writing(file.path)));
  // Upserts must not overtake each other.
  if (is_whole && (request_.layout.key.empty() || waiting_.empty())) return true;
  waiting_[file.entry.id] = {file.path, stamp, since};
  return false;
}

// False if its bytes are not those that were loaded.
bool FolderWatch::is_done_with(NewFile& file, const FileState& loaded) try {
  if (loaded.stamp.size != file.entry.state.stamp.size) return false;
  load::Copies copies;
  const uint64_t digest = load::Source(file.path, request_.context.runtime, *request_.context.storage, copies).digest();
  if (digest != loaded.digest) return false;
  file.entry.state.digest = digest;
  ledger_.add(file.entry);
  touched.push_back(file.entry);
  return true;
} catch (const Error& error) {
  if (error.kind != NotFound && error.kind != InvalidInput) throw;
  return true;  // it has gone or changed again, which the next look shows
}

void FolderWatch::report_change(const NewFile& file) {
  reported_.insert(file.path);
  runtime_.warn(fmt::format("{} has changed since it was loaded, and is not loaded again; give new rows a new file",
                            shown_path(file.path)));
}

void FolderWatch::wait_for_writers() {
  Clock& clock = *runtime_.clock;
  if (!patience_ends_) patience_ends_ = clock.now() + kPatience * settle_;
  WaitingFiles awaited = waiting_;
  while (!awaited.empty() && clock.now() < *patience_ends_) {
    Millis all_settled = clock.now() + kWatchTick;
    for (const auto& [id, file] : awaited) all_settled = std::max(all_settled, waiting_.at(id).since + settle_);
    while (clock.now() < std::min(all_settled, *patience_ends_)) {
      runtime_.throw_if_interrupted();
      if (runtime_.finishing) return;
      clock.sleep(kWatchTick / 4);
    }
    look();
    std::erase_if(awaited, [&](const auto& file) { return !waiting_.contains(file.first); });
  }
  if (awaited.empty()) return;
  const auto first = std::ranges::min_element(awaited, {}, [](const auto& file) { return file.second.path; });
  warn_once(fmt::format("{} is still being written; {} left for the next run", shown_path(first->second.path),
                        awaited.size() == 1 ? "it is" : counted(std::ssize(awaited), "file") + " are"));
}

void FolderWatch::put_back() {
  settle_ = std::max(settle_, kDefaultSettle);
  if (!std::exchange(has_put_back_, true)) patience_ends_.reset();  // only once, so that one run ends
  next_look_ = 0;
  ready.clear();
}

}  // namespace bergy::stream
