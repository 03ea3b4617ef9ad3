#include "maintenance/gc/ownership.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "catalog/layout.h"
#include "format/clones.h"
#include "maintenance/gc/grace.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// Nullopt for the remains of a commit that failed.
std::optional<Table> read_beside(const Table& table, const std::string& path) try {
  return Table{table.name, path, read_table_metadata(*table.storage, path), table.storage, table.runtime};
} catch (const Error& error) {
  if (error.kind != Corrupt && error.kind != NotFound) throw;
  return std::nullopt;
}

}  // namespace

Ownership::Ownership(Table table, Purpose purpose, Neighbours& neighbours, Reach::Visitor on_kept)
    : table_(std::move(table)),
      purpose_(purpose),
      on_kept_(std::move(on_kept)),
      folders_(folders_of(*table_.metadata)),
      kept_(on_kept_ ? Reach::Apart : Reach::Together) {
  for (const std::string& folder : folders_) real_folders_.push_back(real_->of_folder(folder) + "/");
  require_allowed(table_);
  // An expiry deletes only files that the table itself has named, and runs often, so it does not look far.
  for (const Neighbour& other : neighbours.around(table_, purpose == Expiry ? Neighbours::Near : Neighbours::All)) {
    if (purpose == Dropped || other.name != table_.name) meet(other);
  }
  if (const auto elsewhere = neighbours.in_other_warehouse(table_)) {
    throw SharedFiles(refusal(fmt::format("it is also {}, which owns its files", *elsewhere)),
                      "drop one of the two without PURGE; that deletes no file");
  }
}

std::string Ownership::refusal(std::string_view why) const {
  constexpr std::array kActions = {"expire the snapshots of", "remove the orphan files of", "purge",
                                   "delete the files of"};
  return fmt::format("cannot {} {}: {}", kActions.at(purpose_), to_string(table_.name), why);
}

void Ownership::require_allowed(const Table& state) const {
  if (state.read_only) throw Error(*state.read_only);
  if (const auto why = state.catalog ? state.catalog->why_files_are_shared() : std::nullopt) {
    throw Error(Unsupported, refusal(*why),
                "leave the deletion of files to the catalog's own garbage collector, which sees all that needs them");
  }
  if (!may_delete_files(*state.metadata)) {
    throw Error(InvalidInput, refusal("gc.enabled is false, which means that its files may belong to another table"),
                "if no other table uses them, set the table property 'gc.enabled' to true");
  }
  const auto holds_its_file = [&](const std::string& own) {
    return (is_within(state.metadata_location, own) && !in_different_buckets(state.metadata_location, own)) ||
           is_same_local_file(parent_of(state.metadata_location), own);
  };
  if (std::ranges::none_of(folders_of(*state.metadata), holds_its_file)) {
    throw SharedFiles(
        refusal("it is a copy, whose metadata still names the original's folder, " + state.metadata->location),
        "delete files through the original, or drop this one without PURGE");
  }
}

void Ownership::meet(const Neighbour& other) {
  const TableMetadata& metadata = *table_.metadata;
  const std::string name = to_string(other.name);
  const bool same_uuid = !metadata.uuid.empty() && other.uuid == metadata.uuid;
  // Other engines give a new table the folder of a dropped one. Its metadata files there show what it needs.
  const bool successor = purpose_ == Dropped && !other.uuid.empty();
  if (same_uuid || (!successor && may_be_same_place(other.folders[0], metadata.location))) {
    throw SharedFiles(
        refusal(fmt::format("{} has the same {}, and may need its files", name, same_uuid ? "UUID" : "location")),
        "drop one of the two without PURGE; that deletes no file");
  }
  for (const std::string& folder : other.folders) {
    const auto is_it = [&](const std::string& own) { return may_be_same_place(own, folder); };
    const auto is_its_partition = [&](const std::string& own) {
      const auto parts = split(is_surely_within(own, folder) ? moved_path(own, folder, "") : "", '/');
      return parts.size() > 1 && std::all_of(parts.begin() + 1, parts.end(),
                                             [](const std::string& part) { return part.find('=') != part.npos; });
    };
    const auto holds_it = [&](const std::string& own) {
      return is_within(folder, own) && !in_different_buckets(folder, own);
    };
    if (std::ranges::none_of(folders_, is_it) && std::ranges::none_of(folders_, is_its_partition)) {
      if (std::ranges::any_of(folders_, holds_it)) note_foreign(folder);
    } else if (purpose_ == Orphans) {
      throw SharedFiles(refusal(fmt::format("{} also keeps files in {}", name, folder)),
                        "give each table a folder of its own");
    }
  }
}

void Ownership::note_foreign(std::string_view folder) {
  if (normal_path(folder) != normal_path(folders_[0])) foreign_.insert(normal_path(folder));
}

bool Ownership::is_foreign(std::string_view path) const {
  for (std::string folder = foreign_.empty() ? "" : normal_path(path); !folder.empty();
       folder.resize(folder.rfind('/'))) {
    if (foreign_.contains(folder)) return true;
  }
  return false;
}

bool Ownership::covers(std::string_view path) const {
  const std::string real = real_->of_file(path);
  for (size_t i = 0; i < folders_.size(); ++i) {
    // A link inside the table's folder may lead out of it.
    if (is_surely_within(path, folders_[i]) && real.starts_with(real_folders_[i])) return !is_foreign(path);
  }
  return false;
}

void Ownership::keep(const Table& state) {
  kept_.add_table(state, on_kept_, Reach::Complete);
  add_held(kept_, state, on_kept_);
}

void Ownership::keep(const Table& state, std::span<const Snapshot* const> snapshots) {
  kept_.add(state, snapshots, on_kept_, Reach::Complete);
}

// One version after one of ours is a commit that is under way or has failed, or the first through another catalog.
// Several in a row were committed: elsewhere, or here before an earlier one was registered again.
void Ownership::keep_unknown_version(const Table& now, const Table& other, bool follows_ours) {
  const bool is_later = metadata_file_version(other.metadata_location) > metadata_file_version(now.metadata_location);
  if (follows_ours && (!is_later || other.metadata->last_updated < failed_before_)) return;
  if (is_later && (purpose_ >= Purge || (purpose_ == Orphans && !follows_ours))) {
    throw SharedFiles(
        refusal(fmt::format("the catalog is at {}, but the table has gone on to {}",
                            file_name_of(now.metadata_location), other.metadata_location)),
        "if another catalog commits to it, maintain it through that one; if the later versions were given up, "
        "delete their metadata files");
  }
  if (!follows_ours) {
    now.runtime->note(
        fmt::format("{} is a version of {} that its catalog does not know, so the files that it needs stay",
                    other.metadata_location, to_string(now.name)));
    return keep_all_of(other);
  }
  std::vector<const Snapshot*> snapshots = all_snapshots(*other.metadata);
  std::erase_if(snapshots, [&](const Snapshot* snapshot) { return now.metadata->snapshots.find(snapshot->id); });
  for (const auto& [name, ref] : other.metadata->refs) snapshots.push_back(other.metadata->head(name));
  kept_.add(other, snapshots, on_kept_, Reach::WhatIsLeft);
  if (kept_.add(other.metadata_location) && on_kept_) on_kept_({other.metadata_location, FileKind::Metadata});
}

void Ownership::keep_all_of(const Table& other) {
  kept_.add_table(other, on_kept_, Reach::WhatIsLeft);
  for (const Hold& hold : holds_of(*other.metadata)) add_what_is_left(kept_, other, hold, on_kept_);
}

void Ownership::keep_others(const Table& now, std::vector<std::string> metadata_files) {
  // Each file that is read accounts for the many in its log.
  std::set<std::string, std::less<>> seen;
  const auto see = [&](const Table& state) {
    seen.emplace(file_name_of(state.metadata_location));
    for (const MetadataLogEntry& entry : state.metadata->metadata_log) seen.emplace(file_name_of(entry.file));
  };
  see(now);
  const auto ours = seen;
  const auto& log = now.metadata->metadata_log;
  const auto oldest = metadata_file_version(log.empty() ? now.metadata_location : log.front().file);
  std::ranges::sort(metadata_files, std::greater(), metadata_file_version);
  for (const std::string& path : metadata_files) {
    const bool is_past = !oldest || metadata_file_version(path) <= oldest;  // as far as the log can tell
    if (seen.contains(file_name_of(path)) || (purpose_ == Expiry && is_past)) continue;
    const std::optional<Table> other = read_beside(now, path);
    if (!other) continue;
    see(*other);
    const auto& its_log = other->metadata->metadata_log;
    if (other->metadata->uuid != now.metadata->uuid) {
      if (purpose_ != Expiry) keep_all_of(*other);
    } else if (!is_past) {
      const bool is_next = metadata_file_version(path) == metadata_file_version(now.metadata_location).value_or(0) + 1;
      keep_unknown_version(now, *other, its_log.empty() ? is_next : ours.contains(file_name_of(its_log.back().file)));
    }
  }
}

void Ownership::keep_others() {
  std::vector<std::string> files;
  const std::string folder = normal_path(folders_[2]);
  try {
    table_.storage->list(folders_[2], [&](const FileInfo& file) {
      if ((is_metadata_file(file.path) || is_dropped_metadata_file(file.path)) &&
          normal_path(parent_of(file.path)) == folder)
        files.push_back(file.path);
      return true;
    });
  } catch (const Error& error) {
    if (error.kind != Denied && error.kind != Unsupported) throw;  // deleting what one has written needs no listing
  }
  const auto has_moved_on = [current = metadata_file_version(table_.metadata_location)](const std::string& path) {
    return metadata_file_version(path) > current;
  };
  const Table now = std::ranges::any_of(files, has_moved_on) ? table_.refreshed() : table_;
  keep_others(now, std::move(files));
}

}  // namespace bergy
