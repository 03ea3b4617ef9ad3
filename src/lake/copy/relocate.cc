#include "lake/copy/relocate.h"

#include <algorithm>

#include <ranges>
#include "base/errors.h"
#include "bergy/util/text.h"
#include "catalog/author.h"
#include "catalog/copies.h"
#include "catalog/file_catalogs.h"
#include "catalog/layout.h"
#include "format/properties.h"
#include "format/schema_json.h"
#include "lake/branch/records.h"
#include "lake/copy/mover.h"
#include "lake/copy/versions.h"
#include "lake/timeline.h"
#include "maintenance/gc/drop_records.h"
#include "storage/adapters.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// Reads each path from where its file is now.
class MovedStorage final : public ForwardingStorage {
 public:
  MovedStorage(std::shared_ptr<Storage> base, std::function<std::string(const std::string&)> moved)
      : ForwardingStorage(std::move(base)), moved_(std::move(moved)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override { return base_->open(moved_(path)); }
  std::unique_ptr<InputFile> open_sized(const std::string& path, int64_t size) override {
    return base_->open_sized(moved_(path), size);
  }
  std::string read(const std::string& path) override { return base_->read(moved_(path)); }

 private:
  std::function<std::string(const std::string&)> moved_;
};

class Adopter {
 public:
  Adopter(const Scope& scope, Catalog::Warehouse warehouse, bool dry_run)
      : scope_(scope), catalog_(*scope.catalog), warehouse_(std::move(warehouse)), dry_run_(dry_run) {}

  Adoption run(const std::optional<std::string>& from) && {
    find_entries();
    if (entries_.empty())
      throw Error(NotFound, "the catalog has no table", "choose another with --warehouse or --catalog");
    if (from) folders_[absolute_location(*from)] = warehouse_.folder;
    for (const Entry& entry : entries_) find_folders(entry);
    for (Entry& entry : entries_) adopt(entry);
    if (from && std::ranges::none_of(entries_, &Entry::is_adopted) && !result_.failure)
      fail(NotFound, "no table lies in {}", *from);
    if (dry_run_ || folders_.empty()) return std::move(result_);
    move_records();
    move_pointers();
    // A clone reads the position deletes of its source, so they go only when all tables have their own.
    if (!result_.failure) warehouse_.storage->remove(superseded_);
    return std::move(result_);
  }

 private:
  struct Entry {
    Move::Subject subject;
    Move::Side side;
    bool is_dropped = false;
    bool is_adopted = false;
  };

  void find_entries() {
    for (const Life& life : lives_since({scope_.catalog, scope_.runtime}, -1, Logs::None)) {
      if (life.subject != Move::OfNamespace && !life.now) entries_.push_back({life.subject, life.last(), true});
    }
    for (const Move& row : catalog_.journal() ? catalog_.journal()->rows() : std::vector<Move>()) {
      if (row.subject != Move::OfNamespace) entries_.push_back({row.subject, *row.after});
    }
    for (const Namespace& space : catalog_.journal() ? std::vector<Namespace>() : catalog_.namespaces()) {
      for (const std::string& leaf : catalog_.list(space, EntryType::Table))
        entries_.push_back({Move::OfTable, {{space, leaf}, catalog_.pointer({space, leaf})->metadata_location}});
    }
  }

  // The longest ending of the path that names a file in this warehouse tells where the warehouse was.
  void find_folders(const Entry& entry) try {
    const std::string& file = entry.side.value;
    if (moved(file) != file) return;
    if (entry.subject == Move::OfTable && is_surely_within(file, warehouse_.folder)) {
      const auto metadata = read_table_metadata(*warehouse_.storage, file);
      const std::string here = folder_around(file, *metadata);
      if (is_surely_within(here, metadata->location) || is_same_local_file(here, metadata->location)) return;
      const std::string inside = moved_path(here, warehouse_.folder, "");
      const std::string& there = metadata->location;
      if (!there.ends_with(inside)) folders_[there] = here;
      if (there.ends_with(inside)) folders_[there.substr(0, there.size() - inside.size())] = warehouse_.folder;
    }
    if (!catalog_.journal() || !is_local(file) || !is_local(warehouse_.folder) || is_within(file, warehouse_.folder))
      return;
    for (size_t end = file.find('/', file.size() - split_uri(file).path.size() + 1); end != std::string::npos;
         end = file.find('/', end + 1)) {
      const std::string copy = warehouse_.folder + file.substr(end);
      if (!warehouse_.storage->exists(copy) || is_same_local_file(copy, file)) continue;
      folders_[file.substr(0, end)] = warehouse_.folder;
      return;
    }
  } catch (const Error& error) {
    if (error.kind != NotFound && error.kind != Corrupt) throw;
  }

  // One folder may lie inside the other, and a path belongs to the inner one.
  std::string moved(const std::string& path) const {
    for (const auto& [from, to] : std::views::reverse(folders_)) {
      const bool is_there = is_surely_within(path, to) && is_surely_within(to, from);
      if (is_surely_within(path, from) && !is_there) return moved_path(path, from, to);
    }
    return path;
  }

  void adopt(Entry& entry) try {
    const std::string file = moved(entry.side.value);
    if (!is_surely_within(file, warehouse_.folder)) {
      if (entry.is_dropped) return;
      if (entry.subject == Move::OfTable && catalog_.load(entry.side.name).read_only)
        return say(entry, "left as it is: it lies outside the warehouse; to write to it, make a DEEP CLONE");
      if (!folders_.empty()) say(entry, "left as it is: it lies outside the warehouse");
      return;
    }
    if (entry.is_dropped && !warehouse_.storage->exists(file)) return;
    const bool has_changed = entry.subject == Move::OfView ? adopt_view(file) : adopt_table(entry, file);
    entry.is_adopted = true;
    if (has_changed || file != entry.side.value)
      say(entry, entry.is_dropped ? "adopt it; it stays dropped" : "adopt it");
  } catch (const Error& error) {
    if (error.kind == Interrupted) throw;
    say(entry, "left as it is: " + error.message);
    if (result_.failure || entry.is_dropped) return;
    result_.failure = Error(error.kind, fmt::format("cannot adopt {}: {}", to_string(entry.side.name), error.message),
                            error.kind == Conflict ? error.hint : "copy what is missing, and run it again");
  }

  void say(const Entry& entry, std::string action) {
    result_.steps.push_back({to_string(entry.side.name), std::move(action)});
  }

  ViewMetadata moved_view(const ViewMetadata& view) const {
    return parse_view_metadata(with_member(Json::parse(view.json), "location", moved(view.location)).dump());
  }

  bool adopt_view(const std::string& file) const {
    const ViewMetadata view = parse_view_metadata(warehouse_.storage->read(file));
    if (moved(view.location) == view.location) return false;
    if (!dry_run_) warehouse_.storage->replace(file, encode_metadata(file, moved_view(view).json));
    return true;
  }

  // Otherwise the copy would change and delete the files of the original.
  void require_own_folders(const Table& old) const {
    const auto folders = folders_of(*old.metadata);
    const auto has_original = [&] {
      return warehouse_.storage->exists(join_path(metadata_folder(old.metadata->location, old.metadata->properties),
                                                  file_name_of(old.metadata_location)));
    };
    for (const std::string& folder : folders) {
      if (moved(folder) == folder ? !has_original() : !is_same_local_file(moved(folder), folder)) continue;
      throw Error(Conflict, fmt::format("it shares the folder {} with the original", folder),
                  "give it files of its own with  CREATE TABLE ... DEEP CLONE");
    }
  }

  // A metadata file is replaced at one stroke, and the current one last. So the table reads the same all the while.
  bool adopt_table(const Entry& entry, const std::string& file) {
    const auto move = std::bind_front(&Adopter::moved, this);
    const Table old{entry.side.name, file, read_table_metadata(*warehouse_.storage, file),
                    std::make_shared<MovedStorage>(warehouse_.storage, move), scope_.runtime};
    if (moved(old.metadata->location) == old.metadata->location) return false;
    require_own_folders(old);
    if (dry_run_) return true;
    const auto with_paths_moved = [&](TableMetadata metadata) { return move_paths(metadata, move), metadata; };
    Table home{old.name, file, std::make_shared<const TableMetadata>(with_paths_moved(*old.metadata)),
               warehouse_.storage, scope_.runtime};
    NewFiles files(home.storage);
    Mover mover({[&](const std::string& path, FileKind) { return moved(path); }, [](const auto&, const auto&) {},
                 successors_in(home, files)});
    const Versions versions(old, entry.is_dropped);
    for (const Table& version : versions.all) mover.survey(version);
    Snapshots snapshots;
    const TableMetadata rewritten =
        versions.rewrite([&](const Table& version) { return with_paths_moved(mover.move(version)); }, files, snapshots);
    home.storage->sync();
    files.release();
    // Another entry, such as a dropped one, may mean another version of this table. That has its own turn.
    std::set<std::string> of_entries;
    for (const Entry& other : entries_) {
      if (parent_of(moved(other.side.value)) == parent_of(file)) of_entries.emplace(file_name_of(other.side.value));
    }
    update_other_versions(home, snapshots, [&](TableMetadata& version) { move_paths(version, move); }, of_entries);
    replace_metadata(*home.storage, file, rewritten);
    std::vector<std::string> replaced = mover.superseded();
    for (const Hold& hold : versions.holds) replaced.push_back(hold.path);
    for (const std::string& path : replaced) {
      if (is_surely_within(moved(path), home.metadata->location)) superseded_.push_back(moved(path));
    }
    return true;
  }

  void move_records() {
    for (DropRecord& record : drop_records(catalog_, {})) {
      const auto is_its = [&](const Entry& entry) {
        return entry.is_adopted && entry.side.value == record.metadata_location;
      };
      if (moved(record.metadata_location) == record.metadata_location || std::ranges::none_of(entries_, is_its))
        continue;
      record.metadata_location = moved(record.metadata_location);
      remove_record(catalog_, record);
      put_record(catalog_, record);
    }
    for (HeldView& held : held_views(catalog_, std::nullopt)) {
      if (moved(held.view.metadata.location) == held.view.metadata.location) continue;
      held.view.metadata = moved_view(held.view.metadata);
      if (!held.base_location.empty()) held.base_location = moved(held.base_location);
      hold_view(catalog_, *scope_.runtime, held);
    }
    remove_shown_metadata(catalog_, std::nullopt);
    for (const Namespace& space : catalog_.namespaces()) {
      const auto folder = string_property(catalog_.namespace_properties(space).value_or(Properties()), "location");
      if (folder && moved(*folder) != *folder) catalog_.update_namespace(space, {{"location", moved(*folder)}}, {});
    }
  }

  void move_pointers() {
    Rearrangement changes;
    std::set<std::string_view> folders;
    for (const Entry& entry : entries_) {
      const auto& [name, file] = entry.side;
      if (entry.is_adopted) folders.insert(parent_of(file));
      if (entry.is_adopted && !entry.is_dropped && moved(file) != file)
        changes.moves.push_back({entry.subject, entry.side, {{name, moved(file)}}});
    }
    const auto move_journal = [&] {
      if (!journal_start(catalog_)) return;
      catalog_.journal()->relocate(
          [&](const std::string& file) { return folders.contains(parent_of(file)) ? moved(file) : file; });
    };
    // The journal comes first, since only the pointers tell a second run what is left to do.
    move_journal();
    const auto repoint = [&](const Move& move) {
      return catalog_.repoint(move.name(), move.before->value, move.after->value);
    };
    if (!(catalog_.journal() ? catalog_.rearrange(changes) : std::ranges::all_of(changes.moves, repoint)))
      throw Error(Conflict, "someone else has just changed the catalog", "stop its writers, and run it again");
    move_journal();
  }

  const Scope& scope_;
  Catalog& catalog_;
  Catalog::Warehouse warehouse_;
  bool dry_run_;
  std::vector<Entry> entries_;
  std::map<std::string, std::string> folders_;  // from each old one to its new place
  std::vector<std::string> superseded_;
  Adoption result_;
};

}  // namespace

Adoption relocate(const Scope& catalog, const std::optional<std::string>& from, bool dry_run) {
  const auto warehouse = catalog.catalog->warehouse();
  if (!warehouse || catalog.catalog->why_files_are_shared()) {
    throw Error(Unsupported, "this catalog does not let a client say where its tables are",
                "use rewrite_table_path and register_table, or back it up and restore it");
  }
  catalog.catalog->author().declare("relocate", {});
  return Adopter(catalog, *warehouse, dry_run).run(from);
}

}  // namespace bergy
