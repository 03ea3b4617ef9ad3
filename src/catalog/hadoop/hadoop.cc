#include "catalog/hadoop/hadoop.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "base/errors.h"
#include "catalog/copies.h"
#include "catalog/file_catalogs.h"
#include "catalog/hadoop/version_files.h"
#include "catalog/landing.h"
#include "catalog/layout.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// An object store has no empty folders.
constexpr const char* kNamespaceMarker = ".namespace";

bool is_folder_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && !name.starts_with('.') &&
         std::ranges::none_of(name, [](unsigned char c) { return c < 32 || c == '/'; });
}

// Other engines read paths as URIs.
void check_new_folder(const std::string& name) {
  if (!is_folder_name(name) || name.find_first_of("\\:?#%*") != std::string::npos)
    fail(InvalidInput, "{} cannot name a folder of a Hadoop catalog: it starts with a dot, or has one of /\\:?#%*",
         name);
}

Namespace child(Namespace space, const std::string& name) {
  space.push_back(name);
  return space;
}

[[noreturn]] void refuse(std::string_view what, std::string hint) {
  throw Error(Unsupported, fmt::format("a Hadoop catalog, which is only folders, cannot {}", what), std::move(hint));
}

// The half of the catalog that knows the namespaces and tables, as folders under the warehouse.
class FolderTree : public Catalog {
 public:
  FolderTree(std::shared_ptr<Storage> storage, std::string warehouse)
      : storage_(std::move(storage)), warehouse_(std::move(warehouse)) {}

  std::vector<Namespace> namespaces() override {
    std::vector<Namespace> all(1);
    for (size_t i = 0; i < all.size(); ++i) {
      for (const std::string& name : children(all[i])) {
        if (Namespace space = child(all[i], name); is_namespace(space)) all.push_back(std::move(space));
      }
    }
    std::ranges::sort(all);
    return {all.begin() + 1, all.end()};
  }

  std::optional<Properties> namespace_properties(const Namespace& space) override {
    return has_namespace(space) ? std::optional(Properties()) : std::nullopt;
  }

  void create_namespace(const Namespace& space, const Properties& properties) override {
    if (!properties.empty()) refuse("keep properties of a namespace", "leave them out");
    check_namespace(space);
    for (Name part; const std::string& level : space) {
      check_new_folder(level);
      part.name = level;
      if (has_table(part))
        fail(AlreadyExists, "{} is a table, and a namespace cannot share its folder", to_string(part));
      part.space.push_back(level);
    }
    if (has_namespace(space) || !storage_->publish(join_path(folder_of(space), kNamespaceMarker), ""))
      fail(AlreadyExists, "the namespace {} already exists", to_string(space));
  }

  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& /*remove*/) override {
    if (!has_namespace(space)) fail_no_namespace(space);
    if (!set.empty()) refuse("keep properties of a namespace", "leave them out");
  }

  // Refuses one whose folder holds any file.
  void drop_namespace(const Namespace& space) override {
    if (!has_namespace(space)) fail_no_namespace(space);
    for (const std::string& name : children(space)) {
      if (has_table({space, name}) || is_namespace(child(space, name))) fail_not_empty(space, name);
    }
    const std::string marker = join_path(folder_of(space), kNamespaceMarker);
    storage_->list(folder_of(space), [&](const FileInfo& file) {
      if (normal_path(file.path) != normal_path(marker)) fail_not_empty(space, file.path);
      return true;
    });
    remove(marker);
    remove_empty(folder_of(space));
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    if (type != EntryType::Table) return {};
    std::vector<std::string> names = children(space);
    std::erase_if(names, [&](const std::string& name) { return !has_table({space, name}); });
    return names;
  }

  std::optional<EntryType> type_of(const Name& name) override {
    return has_table(name) ? std::optional(EntryType::Table) : std::nullopt;
  }

 protected:
  // False for a name that would lead elsewhere, such as `..`.
  static bool can_exist(const Name& name) { return std::ranges::all_of(child(name.space, name.name), is_folder_name); }

  std::string folder_of(const Namespace& space) const {
    std::string folder = warehouse_;
    for (const std::string& level : space) folder = join_path(folder, level);
    return folder;
  }

  std::string folder_of(const Name& name) const { return folder_of(child(name.space, name.name)); }

  bool has_namespace(const Namespace& space) const {
    for (Namespace above; const std::string& level : space) {
      if (std::ranges::count(children(above), level) == 0) return false;
      above.push_back(level);
      if (!is_namespace(above)) return false;
    }
    return !space.empty();
  }

  bool has_table(const Name& name) const { return can_exist(name) && has_version_files(*storage_, folder_of(name)); }

  // Throws unless a new table can have this name.
  void require_free(const Name& name) const {
    check_name(name.name, "table");
    check_new_folder(name.name);
    if (has_table(name)) fail(AlreadyExists, "{} already exists", to_string(name));
    if (!has_namespace(name.space)) fail_no_namespace(name.space);
    if (has_namespace(child(name.space, name.name)))
      fail(AlreadyExists, "{} is a namespace, and a table cannot share its folder", to_string(name));
  }

  // Deletes the files that make the folder a table.
  // The newest goes last, so that the table never seems to be at an earlier version.
  void unmake_table(const Name& name) const {
    remove(version_hint_path(folder_of(name)));
    for (const auto& [version, file] : list_version_files(*storage_, folder_of(name))) remove(file.path);
  }

  std::shared_ptr<Storage> storage_;
  std::string warehouse_;

 private:
  std::vector<std::string> children(const Namespace& space) const {
    if (!std::ranges::all_of(space, is_folder_name)) return {};
    std::vector<std::string> names = storage_->folders(folder_of(space));
    std::erase_if(names, std::not_fn(is_folder_name));
    std::ranges::sort(names);
    return names;
  }

  // Of a folder that exists. One with a table's `data` or `metadata` is a table, or the start or the remains of one.
  bool is_namespace(const Namespace& space) const {
    const std::string folder = folder_of(space);
    if (has_version_files(*storage_, folder)) return false;
    if (space.size() == 1 || storage_->exists(join_path(folder, kNamespaceMarker))) return true;
    return std::ranges::none_of(children(space), [&](const std::string& name) {
      return (name == "data" || name == "metadata") && !has_table({space, name});
    });
  }

  void remove(const std::string& path) const {
    const auto failures = storage_->remove({&path, 1});
    if (!failures.empty()) fail(Unavailable, "cannot delete {}: {}", path, failures[0].reason);
  }

  void remove_empty(const std::string& folder) const {
    for (const std::string& name : storage_->folders(folder)) remove_empty(join_path(folder, name));
    remove(folder);
  }
};

// Under another host it may be another cluster, whose files must be left alone.
bool is_same_folder(std::string_view a, std::string_view b) { return is_surely_within(a, b) && is_surely_within(b, a); }

class HadoopCatalog final : public FolderTree, public std::enable_shared_from_this<HadoopCatalog> {
 public:
  HadoopCatalog(std::shared_ptr<Storage> storage, std::string warehouse, std::shared_ptr<Runtime> runtime)
      : FolderTree(std::move(storage), std::move(warehouse)), runtime_(std::move(runtime)) {}

  void rename(const Name& /*from*/, const Name& /*to*/) override {
    refuse("rename a table", "copy it with  CREATE TABLE ... AS SELECT");
  }

  void drop(const Name& name) override {
    if (!type_of(name)) fail(NotFound, "there is no table or view {}", to_string(name));
    refuse("drop a table and keep its files", fmt::format("to delete them, run  DROP TABLE {} PURGE", to_string(name)));
  }

  std::optional<std::string> drop_loaded(const Table& table) override {
    require_at_home(table);
    TableMetadata last = *table.metadata;
    last.metadata_log.clear();  // the next table in this folder has files of those names
    std::string path = dropped_metadata_path(last);
    if (!is_current(table)) return std::nullopt;
    storage_->replace(path, serialize(last));
    storage_->sync();
    unmake_table(table.name);
    return path;
  }

  Table load_dropped(const Name& name, const std::string& location) override {
    Table dropped = table(name, location, read_table_metadata(*storage_, location));
    dropped.catalog = nullptr;
    return dropped;
  }

  std::optional<Warehouse> warehouse() override { return Warehouse{warehouse_, storage_}; }

  Table load(const Name& name) override {
    // As in a metastore, a rival may delete the file right after it has replaced it.
    for (std::string missing;;) {
      const FileInfo file = current(name).file;
      try {
        return table(name, file.path, read(file));
      } catch (const Error& error) {
        if (error.kind != NotFound) throw;
        if (std::exchange(missing, file.path) != file.path) continue;
        throw Error(Corrupt, fmt::format("the metadata file of {} is missing: {}", to_string(name), file.path),
                    "restore it, or write an earlier version into version-hint.text");
      }
    }
  }

  Table stage(const Name& name) override {
    require_free(name);
    TableMetadata metadata = empty_metadata();
    metadata.location = folder_of(name);
    return table(name, "", std::make_shared<const TableMetadata>(std::move(metadata)));
  }

  CommitOutcome commit(const Table& base, const Commit& commit) override {
    require_at_home(base);
    TableMetadata next;
    try {
      next = apply(*base.metadata, commit, runtime_->clock->now());
    } catch (const Error& error) {
      if (error.kind != Conflict) throw;
      return Stale{error.message};
    }
    const std::string folder = folder_of(base.name);
    if (!is_same_folder(next.location, folder) || next.properties.contains("write.metadata.path"))
      refuse("keep a table or its metadata anywhere but in " + folder, "leave out LOCATION and write.metadata.path");
    const std::vector<std::string> forgotten = extend_metadata_log(base, next);
    const int64_t version = metadata_file_version(base.metadata_location).value_or(0) + 1;
    // The base chooses the suffix, so that all who build on it contend for one name.
    const std::string path = version_file_path(folder, version, metadata_suffix(base.metadata->properties));
    const std::string bytes = encode_metadata(path, serialize(next));
    storage_->sync();
    if (!is_current(base)) return Stale{"another commit came first"};
    if (!storage_->publish(path, bytes)) return after_refusal(base, commit, "another commit came first");

    Table result = table(base.name, path, std::make_shared<const TableMetadata>(std::move(next)));
    if (const auto doubt = why_in_doubt(base)) return OutcomeUnknown{*doubt};
    if (write_hint(folder, version)) remove_old_metadata(result, forgotten);
    return Committed{std::move(result)};
  }

  // A table can only come back to the folder that it was purged from, or that it has been copied into.
  Table register_table(const Name& name, const std::string& location) override {
    if (!is_surely_within(location, folder_of(name)))
      refuse("register a table", "read it with iceberg_scan(), or register it in another catalog");
    require_free(name);
    if (!storage_->publish(version_file_path(folder_of(name), 1), storage_->read(location)))
      fail(AlreadyExists, "{} already exists", to_string(name));
    write_hint(folder_of(name), 1);
    return load(name);
  }

  std::optional<Pointer> pointer(const Name& name) override { return Pointer{current(name).file.path, storage_}; }

  // The only way to point at a file is to publish a copy of it as the next version.
  bool repoint(const Name& name, const std::string& expected, const std::string& next) override {
    const VersionFile now = current(name);
    if (now.file.path != expected) return false;
    const std::string path = version_file_path(folder_of(name), now.version + 1);
    if (!storage_->publish(path, serialize(*read_table_metadata(*storage_, next)))) return false;
    write_hint(folder_of(name), now.version + 1);
    return true;
  }

  View load_view(const Name& name) override { fail(NotFound, "there is no view {}", to_string(name)); }

  void put_view(const Name& /*name*/, const ViewVersion& /*version*/, const Properties& /*properties*/,
                bool /*replace*/) override {
    refuse("hold Iceberg views", "create a TEMPORARY view, or keep the view in another catalog");
  }

 private:
  VersionFile current(const Name& name) const {
    auto found = can_exist(name) ? current_version_file(*storage_, folder_of(name)) : std::nullopt;
    if (!found) fail(NotFound, "there is no table {}", to_string(name));
    return *std::move(found);
  }

  // A table that was moved or copied here is read from here, but its metadata names the files of the original.
  Table table(const Name& name, const std::string& path, const std::shared_ptr<const TableMetadata>& metadata) {
    const std::string folder = folder_of(name);
    Table table{name, path, metadata, storage_, runtime_, shared_from_this()};
    return is_same_folder(metadata->location, folder) ? table : as_copy(table, metadata->location, folder);
  }

  static void require_at_home(const Table& table) {
    if (table.read_only) throw Error(*table.read_only);
  }

  std::shared_ptr<const TableMetadata> read(const FileInfo& file) {
    auto metadata = read_table_metadata(*storage_, file.path);
    const std::lock_guard lock(mutex_);
    last_read_ = {file.path, file.size, file.modified, metadata->uuid};
    return metadata;
  }

  // A free name for the next version is not enough: that version may have been deleted, or have another suffix, and the
  // folder may hold another table by now.
  bool is_current(const Table& base) override {
    const auto files = list_version_files(*storage_, folder_of(base.name));
    if (files.empty() || base.metadata_location.empty()) return files.empty() && base.metadata_location.empty();
    const auto& [version, file] = *files.rbegin();
    if (version != metadata_file_version(base.metadata_location)) return false;
    if (const std::lock_guard lock(mutex_);
        last_read_ == std::tie(file.path, file.size, file.modified, base.metadata->uuid))
      return true;
    try {
      return read(file)->uuid == base.metadata->uuid;
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;
      return false;
    }
  }

  // Rivals that delete old versions, oldest first, may have used our number and freed it again since we looked.
  std::optional<std::string> why_in_doubt(const Table& base) const {
    if (!deletes_old_metadata(base.metadata->properties)) return std::nullopt;
    try {
      if (storage_->exists(base.metadata_location)) return std::nullopt;
      return "the version that it was built on was deleted meanwhile";
    } catch (const Error& error) {
      return error.message;
    }
  }

  bool write_hint(const std::string& folder, int64_t version) const {
    try {
      storage_->replace(version_hint_path(folder), std::to_string(version));
      return true;
    } catch (const std::exception& error) {
      warn_after_commit(*runtime_, fmt::format("the commit is done, but version-hint.text lags: {}", error.what()));
      return false;
    }
  }

  std::shared_ptr<Runtime> runtime_;
  std::mutex mutex_;
  // A file's path, size and time, and its table's UUID.
  std::tuple<std::string, int64_t, Millis, std::string> last_read_;
};

}  // namespace

std::shared_ptr<Catalog> hadoop_catalog(std::shared_ptr<Storage> storage, std::string warehouse,
                                        std::shared_ptr<Runtime> runtime) {
  return std::make_shared<HadoopCatalog>(std::move(storage), std::move(warehouse), std::move(runtime));
}

}  // namespace bergy
