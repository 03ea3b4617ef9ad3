#include "maintenance/orphans.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "catalog/layout.h"
#include "commit/commit.h"
#include "maintenance/grace.h"
#include "scan/manifests.h"
#include "storage/paths.h"

namespace bergy {
namespace {

constexpr std::string_view kAction = "remove the orphan files of";

std::vector<std::string> folders_of(const TableMetadata& metadata) {
  return {metadata.location, data_folder(metadata), metadata_folder(metadata.location, metadata.properties)};
}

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

  void add(const Table& table) {
    const Reach::Visitor note = [&](const ReachedFile& file) {
      names_.insert(hash(file_name_of(file.path)));
      by_path_.emplace(hash(normal_path(file.path)), &prefix(file.path));
    };
    reach_.add_table(table, note);
    add_held(reach_, table, note);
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
  Reach reach_{Reach::Apart};
  std::map<std::string, Prefix, std::less<>> prefixes_;  // by their spelling
  std::unordered_set<size_t> names_;
  std::unordered_multimap<size_t, const Prefix*> by_path_;
};

class OrphanFinder {
 public:
  OrphanFinder(const Table& table, const OrphanOptions& options, Millis cutoff)
      : table_(table), options_(options), cutoff_(cutoff), own_(folders_of(*table.metadata)) {}

  std::deque<ReachedFile> run() {
    for (const Table& other : require_sole_ownership(table_, kAction)) {
      for (const std::string& folder : folders_of(*other.metadata)) note_foreign(folder, to_string(other.name));
    }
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

  void note_foreign(const std::string& folder, const std::string& owner) {
    if (std::ranges::any_of(own_, [&](const std::string& own) { return may_be_same_place(own, folder); })) {
      fail(InvalidInput, "cannot {} {}: {} also keeps files in {}", kAction, to_string(table_.name), owner, folder);
    }
    if (std::ranges::any_of(
            own_, [&](const std::string& own) { return is_within(folder, own) && !in_different_buckets(folder, own); }))
      foreign_.insert(normal_path(folder));
  }

  // Metadata outside the table's own folder for it marks a table or a view that this catalog may not know.
  void note_metadata(const std::string& path) {
    const std::string folder = normal_path(parent_of(path));
    if (folder == normal_path(own_[2])) return metadata_files_.push_back(path);
    foreign_.emplace(folder.ends_with("/metadata") ? parent_of(folder) : folder);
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
    const auto see = [&](const FileInfo& file) {
      table_.runtime->throw_if_interrupted();
      const std::string_view name = file_name_of(file.path);
      if (is_metadata_file(name)) note_metadata(file.path);
      if (file.modified < cutoff_ && is_within(file.path, root) && !is_hidden(file.path, root) &&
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
    foreign_.erase(normal_path(own_[0]));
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

  bool is_foreign(const std::string& path) const {
    for (std::string folder = foreign_.empty() ? "" : normal_path(path); !folder.empty();
         folder.resize(folder.rfind('/'))) {
      if (foreign_.contains(folder)) return true;
    }
    return false;
  }

  // A higher version than the catalog's is a commit that crashed, or one made through another catalog.
  void add_newer_metadata(const Table& table, Referenced& referenced) const {
    const auto current = metadata_file_version(table.metadata_location);
    for (const std::string& path : metadata_files_) {
      const auto version = metadata_file_version(path);
      if (!current || version <= current) continue;
      Table newer = detached(table);
      try {
        newer.metadata = read_table_metadata(*table.storage, newer.metadata_location = path);
        if (newer.metadata->uuid == table.metadata->uuid && version == *current + 1) referenced.add(newer);
      } catch (const Error& error) {
        if (error.kind != Corrupt && error.kind != NotFound) throw;
        continue;  // the remains of a failed commit
      }
      if (newer.metadata->uuid != table.metadata->uuid || version == *current + 1) continue;
      throw Error(InvalidInput,
                  fmt::format("cannot {} {}: the catalog is at {}, but the table has gone on to {}", kAction,
                              to_string(table.name), file_name_of(table.metadata_location), file_name_of(path)),
                  "if another catalog commits to it, maintain it through that one; if those versions were given up, "
                  "delete their metadata files");
    }
  }

  std::deque<ReachedFile> sift(const Table& table) const {
    require_gc_enabled(table, kAction);
    if (!lies_in(table.metadata_location, table.metadata->location) && !lies_in(table.metadata_location, own_[2])) {
      fail(InvalidInput, "cannot {} {}: it is a copy, whose metadata still names the original's folder, {}", kAction,
           to_string(table.name), table.metadata->location);
    }
    Referenced referenced(options_);
    referenced.add(table);
    add_newer_metadata(table, referenced);
    std::deque<ReachedFile> orphans;
    int64_t namesakes = 0;
    for (const ReachedFile& file : candidates_) {
      using enum Referenced::Verdict;
      std::string other_prefix;
      const auto verdict = referenced.judge(file.path, other_prefix);
      if (verdict == Referenced || is_foreign(file.path) || (verdict == Orphan && !is_own(file.path))) continue;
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
          "kept {} that the table has by name in another folder, which may be the same one through a link or a mount",
          counted(namesakes, "file")));
    return orphans;
  }

  const Table& table_;
  const OrphanOptions& options_;
  Millis cutoff_;
  std::vector<std::string> own_;  // the location, the data folder and the metadata folder
  std::set<std::string> foreign_;
  std::vector<std::string> metadata_files_;
  std::deque<ReachedFile> candidates_;
};

}  // namespace

Orphans remove_orphan_files(const Table& table, const OrphanOptions& options) {
  if (!table.catalog)
    fail(InvalidInput, "cannot {} a table that is in no catalog: its metadata file may not be the newest", kAction);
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
  std::deque<ReachedFile> files = OrphanFinder(table, options, cutoff).run();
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
