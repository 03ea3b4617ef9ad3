#include "maintenance/gc/orphans.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "commit/commit.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/ownership.h"
#include "scan/manifests.h"
#include "scan/side_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

std::string canonical(std::string_view spelling, const Properties& equals) {
  for (const auto& [aliases, meaning] : equals) {
    if (std::ranges::any_of(split(aliases, ','), [&](const std::string& alias) { return trim(alias) == spelling; }))
      return std::string(trim(meaning));
  }
  return std::string(spelling);
}

// A path's scheme and authority, each under one name for all its aliases.
using Prefix = std::pair<std::string, std::string>;
Prefix prefix_of(std::string_view path, const OrphanOptions& options) {
  static const Properties known = {{"s3a,s3n", "s3"}, {"gcs", "gs"}, {"abfs,wasb,wasbs", "abfss"}};
  const Uri uri = split_uri(path);
  return {canonical(canonical(uri.scheme, options.equal_schemes), known),
          canonical(uri.authority, options.equal_authorities)};
}

bool agree(const Prefix& a, const Prefix& b) {
  const auto same = [](const std::string& x, const std::string& y) { return x.empty() || y.empty() || x == y; };
  return same(a.first, b.first) && same(a.second, b.second);
}

// What the table refers to, under whatever spelling.
class Referenced {
 public:
  explicit Referenced(const OrphanOptions& options) : options_(options) {}

  void add(const ReachedFile& file) {
    names_.insert(hash(file_name_of(file.path)));
    by_path_.emplace(hash(normal_path(file.path)), &prefix(file.path));
  }

  enum class Verdict { Referenced, OtherPrefix, Namesake, Orphan };
  Verdict judge(const std::string& path, std::string& other_prefix) {
    const auto [first, last] = by_path_.equal_range(hash(normal_path(path)));
    if (first == last) return names_.contains(hash(file_name_of(path))) ? Verdict::Namesake : Verdict::Orphan;
    const Prefix& listed = prefix(path);
    if (std::any_of(first, last, [&](const auto& known) { return agree(listed, *known.second); }))
      return Verdict::Referenced;
    other_prefix = first->second->first + "://" + first->second->second;
    return Verdict::OtherPrefix;
  }

 private:
  static size_t hash(std::string_view text) { return std::hash<std::string_view>()(text); }

  const Prefix& prefix(std::string_view path) {
    const std::string_view spelling = path.substr(0, path.size() - split_uri(path).path.size());
    const auto known = prefixes_.find(spelling);
    return (known != prefixes_.end() ? known : prefixes_.emplace(spelling, prefix_of(path, options_)).first)->second;
  }

  const OrphanOptions& options_;
  std::map<std::string, Prefix, std::less<>> prefixes_;  // by their spelling
  std::unordered_set<size_t> names_;
  std::unordered_multimap<size_t, const Prefix*> by_path_;
};

class OrphanFinder {
 public:
  OrphanFinder(const Table& table, const OrphanOptions& options, Millis cutoff, Neighbours& neighbours)
      : table_(table),
        options_(options),
        cutoff_(cutoff),
        own_(folders_of(*table.metadata)),
        referenced_(options),
        ownership_(table, Ownership::Orphans, neighbours, std::bind_front(&Referenced::add, &referenced_)) {}

  std::deque<ReachedFile> run() {
    // The listing comes first: a file that is committed after it began is then still found in the metadata.
    list();
    for (Backoff backoff(table_);;) {
      try {
        return sift(table_.refreshed());
      } catch (const SnapshotExpired&) {
        if (!backoff.wait()) throw;
      }
    }
  }

 private:
  // The same path in another bucket or cluster is another place.
  bool lies_in(std::string_view path, std::string_view folder) const {
    return is_within(path, folder) && agree(prefix_of(path, options_), prefix_of(folder, options_));
  }

  // A given list may cover other stores too, and a bare path is on this machine.
  bool is_own(std::string_view path) const {
    const auto is_local = [&](std::string_view place) { return agree(prefix_of(place, options_), {"file", ""}); };
    return std::ranges::any_of(
        own_, [&](const std::string& own) { return lies_in(path, own) && is_local(path) == is_local(own); });
  }

  // Metadata outside the table's own folder for it marks a table or a view that this catalog may not know.
  void note_metadata(const std::string& path) {
    const std::string folder = normal_path(parent_of(path));
    if (folder == normal_path(own_[2])) return metadata_files_.push_back(path);
    ownership_.note_foreign(folder.ends_with("/metadata") ? parent_of(folder) : folder);
  }

  void list() {
    const std::string root = options_.location ? absolute_location(*options_.location) : own_[0];
    // The whole of the table's folder is listed, since the signs of another table or of newer commits may lie outside
    // `root`, and a listing that began at a link would follow it.
    const auto folder = std::ranges::find_if(own_, [&](const std::string& own) { return lies_in(root, own); });
    if (folder == own_.end()) {
      throw Error(InvalidInput,
                  fmt::format("cannot look for orphans in {}: it is outside the table's folder, {}", root, own_[0]),
                  "every file there would look like an orphan");
    }
    const Millis history_starts = table_.runtime->clock->now() - history_window(*table_.metadata);
    const auto see = [&](const FileInfo& file) {
      table_.runtime->throw_if_interrupted();
      const std::string_view name = file_name_of(file.path);
      if (is_metadata_file(name) || is_dropped_metadata_file(name)) note_metadata(file.path);
      if (is_metadata_file(name) && file.modified < history_starts &&
          normal_path(parent_of(file.path)) == normal_path(own_[2]))
        first_in_history_ = std::max(first_in_history_, metadata_file_version(name).value_or(0));
      const bool is_ours =
          name.starts_with(kSideFilePrefix) && normal_path(parent_of(file.path)) == normal_path(own_[2]);
      if (file.modified < cutoff_ && is_within(file.path, root) && (is_ours || !is_hidden(file.path, root)) &&
          !name.starts_with("catalog.db"))
        candidates_.push_back({file.path, FileKind::Data, file.size});
      return true;
    };
    if (options_.files) {
      for (const FileInfo& file : *options_.files) {
        if (is_within(file.path, *folder)) see(file);
      }
    } else {
      table_.storage->list(*folder, see);
    }
  }

  // As in Spark: checksums, markers and staging folders. A partition folder may begin with an underscore too.
  static bool is_hidden(std::string_view path, std::string_view root) {
    for (size_t at = std::min(root.size(), path.size()); (at = path.find('/', at)) != std::string_view::npos;) {
      const std::string_view part = path.substr(at + 1, path.find('/', at + 1) - at - 1);
      if ((part.starts_with('.') || part.starts_with('_')) && part.find('=') == std::string_view::npos) return true;
      ++at;
    }
    return false;
  }

  // A metadata file that has left the log is no orphan while the history can go back to it.
  bool is_history(const Table& table, const std::string& path) const {
    const auto& log = table.metadata->metadata_log;
    const auto version = is_metadata_file(path) ? metadata_file_version(path) : std::nullopt;
    return !options_.older_than && version && !log.empty() && *version < metadata_file_version(log[0].file) &&
           *version >= first_in_history_;
  }

  std::deque<ReachedFile> sift(const Table& table) {
    Ownership ownership = ownership_;  // a walk that fails leaves manifests marked as read
    ownership.require_allowed(table);
    ownership.keep(table);
    ownership.keep_others(table, metadata_files_);
    std::deque<ReachedFile> orphans;
    int64_t namesakes = 0;
    for (const ReachedFile& file : candidates_) {
      using enum Referenced::Verdict;
      std::string other_prefix;
      const auto verdict = referenced_.judge(file.path, other_prefix);
      if (verdict == Referenced || is_history(table, file.path) || ownership.is_foreign(file.path) ||
          (verdict == Orphan && !is_own(file.path)))
        continue;
      if (verdict == OtherPrefix && options_.on_mismatch == OrphanOptions::Refuse) {
        throw Error(InvalidInput,
                    fmt::format("cannot tell whether {} is an orphan: the table has the same path under {}", file.path,
                                other_prefix),
                    "if the two mean the same, say so with equal_schemes or equal_authorities; nothing was deleted");
      }
      namesakes += verdict == Namesake ? 1 : 0;
      if (verdict == Orphan || (verdict == OtherPrefix && options_.on_mismatch == OrphanOptions::Delete))
        orphans.push_back(file);
    }
    if (namesakes > 0)
      table.runtime->warn(fmt::format(
          "not taken for orphans: {} that {} has by name in another folder, which may be the same one through a link "
          "or a mount",
          counted(namesakes, "file"), to_string(table.name)));
    return orphans;
  }

  const Table& table_;
  const OrphanOptions& options_;
  Millis cutoff_;
  std::vector<std::string> own_;  // the location, the data folder and the metadata folder
  Referenced referenced_;
  Ownership ownership_;
  std::vector<std::string> metadata_files_;
  std::deque<ReachedFile> candidates_;
  int64_t first_in_history_ = 0;  // the version that the table had when its history starts
};

}  // namespace

Orphans remove_orphan_files(const Table& table, const OrphanOptions& options, Neighbours* neighbours) {
  if (!table.catalog)
    fail(InvalidInput,
         "cannot remove the orphan files of a table that is in no catalog: its metadata file may not be the newest");
  const Millis now = table.runtime->clock->now();
  const Millis cutoff = options.older_than.value_or(now - 3 * kDay);
  if (cutoff > now - kDay + kMinute && !options.allow_recent) {
    throw Error(
        InvalidInput,
        fmt::format(
            "the cutoff {} is less than a day ago, so the files of a write that is still running would be deleted",
            format_instant(cutoff)),
        "choose an earlier one; or, if nothing is writing to the table, pass allow_recent => true");
  }
  Neighbours own(table.catalog);
  std::deque<ReachedFile> files = OrphanFinder(table, options, cutoff, neighbours ? *neighbours : own).run();
  std::ranges::sort(files, {}, &ReachedFile::path);
  Orphans orphans;
  FileList doomed;
  for (ReachedFile& file : files) {
    doomed.push_back(file);
    orphans.paths.push_back(std::move(file.path));
  }
  orphans.deletion = delete_files(options.dry_run ? rehearsal(table) : table, doomed, options.concurrency);
  return orphans;
}

}  // namespace bergy
