// A catalog over a Metastore: it applies commits, writes the metadata files and swaps the pointer.
#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "base/errors.h"
#include "catalog/file_catalogs.h"
#include "catalog/layout.h"
#include "catalog/metastore.h"
#include "format/properties.h"
#include "storage/new_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

class MetastoreCatalog final : public Catalog, public std::enable_shared_from_this<MetastoreCatalog> {
 public:
  MetastoreCatalog(std::shared_ptr<Metastore> store, std::shared_ptr<Storage> storage, std::string warehouse,
                   std::shared_ptr<Runtime> runtime)
      : store_(std::move(store)),
        traits_(store_->traits()),
        storage_(std::move(storage)),
        warehouse_(std::move(warehouse)),
        runtime_(std::move(runtime)) {}

  std::vector<Namespace> namespaces() override {
    std::set<Namespace> all;
    for (Namespace space : store_->namespaces()) {
      for (; !space.empty(); space.pop_back()) all.insert(space);
    }
    return {all.begin(), all.end()};
  }

  std::optional<Properties> namespace_properties(const Namespace& space) override {
    return !space.empty() && can_hold(space) ? store_->namespace_properties(space) : std::nullopt;
  }

  void create_namespace(const Namespace& given, const Properties& properties) override {
    check_namespace(given);
    if (!can_hold(given))
      fail(Unsupported, "a namespace in {} has one level, unlike {}", traits_.product, to_string(given));
    Namespace space = given;
    for (std::string& level : space) level = store_->admit(level);
    if (namespace_properties(space) || !store_->create_namespace(space, properties))
      fail(AlreadyExists, "the namespace {} already exists", to_string(space));
  }

  void drop_namespace(const Namespace& space) override {
    require_namespace(space);
    for (const EntryType type : {EntryType::Table, EntryType::View}) {
      if (const auto names = list(space, type); !names.empty()) fail_not_empty(space, names[0]);
    }
    for (const Namespace& other : traits_.nested_namespaces ? namespaces() : std::vector<Namespace>()) {
      if (other.size() == space.size() + 1 && std::equal(space.begin(), space.end(), other.begin()))
        fail_not_empty(space, other.back());
    }
    store_->drop_namespace(space);
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    if (!can_hold(space) || (type == EntryType::View && !traits_.views)) return {};
    std::vector<std::string> names = store_->list(space, type);
    std::ranges::sort(names);
    return names;
  }

  std::optional<EntryType> type_of(const Name& name) override {
    const auto entry = find(name);
    return entry ? entry->type : std::nullopt;
  }

  void rename(const Name& from, const Name& given) override {
    if (!type_of(from)) fail(NotFound, "there is no table or view {}", to_string(from));
    const Name to = admit(given);
    require_free(to);
    if (!store_->rename(from, to))
      fail(Conflict, "cannot rename {} to {}: one of them has just changed", to_string(from), to_string(to));
  }

  void drop(const Name& name) override {
    if (!can_hold(name.space) || !store_->erase(name)) fail(NotFound, "there is no table or view {}", to_string(name));
  }

  Table load(const Name& name) override {
    // A metadata file may be deleted right after a rival replaces it, so a missing one is damage only if the pointer
    // still names it.
    for (std::string missing;;) {
      const std::string location = location_of(name, EntryType::Table);
      if (auto metadata = remembered(location)) return table(name, location, std::move(metadata));
      try {
        return table(name, location, remember(location, read_table_metadata(*storage_, location)));
      } catch (const Error& error) {
        constexpr const char* kHint = "restore it from a backup, or go back to an earlier one with repair_table";
        if (error.kind == Corrupt) throw Error(Corrupt, error.message, kHint);
        if (error.kind != NotFound) throw;
        if (std::exchange(missing, location) != location) continue;
        throw Error(Corrupt, fmt::format("the metadata file of {} is missing: {}", to_string(name), location), kHint);
      }
    }
  }

  Table stage(const Name& given) override {
    const Name name = admit(given);
    TableMetadata metadata = empty_metadata();
    metadata.location = fresh_location(name);
    return table(name, "", std::make_shared<const TableMetadata>(std::move(metadata)));
  }

  CommitOutcome commit(const Table& base, const Commit& commit) override {
    TableMetadata next;
    try {
      next = apply(*base.metadata, commit, runtime_->clock->now());
    } catch (const Error& error) {
      if (error.kind != Conflict) throw;
      return Stale{error.message};
    }
    std::vector<std::string> forgotten = extend_metadata_log(base, next);
    if (traits_.why_files_are_shared) {
      forgotten.clear();
      if (base.metadata_location.empty()) next.properties.emplace("gc.enabled", "false");  // tells other engines
    }
    const std::string location = next_file(base.metadata_location, next.location, next.properties);
    const auto metadata = std::make_shared<const TableMetadata>(std::move(next));
    try {
      if (!publish({base.name, base.metadata_location, location, metadata, nullptr, base.metadata->properties},
                   serialize(*metadata)))
        return Stale{"another commit came first"};
    } catch (const Error& error) {
      if (error.kind != CommitUnknown || dynamic_cast<const Unsettled*>(&error)) throw;
      return OutcomeUnknown{error.message};
    }
    Table result = table(base.name, location, remember(location, metadata));
    remove_old_metadata(result, forgotten);
    return Committed{std::move(result)};
  }

  Table register_table(const Name& given, const std::string& location) override {
    const Name name = admit(given);
    require_free(name);
    auto metadata = read_table_metadata(*storage_, location);
    if (!store_->swap({name, "", location, metadata})) fail(AlreadyExists, "{} already exists", to_string(name));
    return table(name, location, std::move(metadata));
  }

  std::optional<Pointer> pointer(const Name& name) override {
    return Pointer{location_of(name, EntryType::Table), storage_};
  }

  bool repoint(const Name& name, const std::string& expected, const std::string& next) override {
    if (!can_hold(name.space) || expected.empty()) return false;
    const auto metadata = read_table_metadata(*storage_, next);
    return store_->swap({name, expected, next, metadata, nullptr, metadata->properties});
  }

  std::optional<std::string> why_files_are_shared() override { return traits_.why_files_are_shared; }

  View load_view(const Name& name) override {
    const std::string location = location_of(name, EntryType::View);
    const std::string bytes = storage_->read(location);
    return {name, location, parsing("the view's metadata file", location, [&] { return parse_view_metadata(bytes); })};
  }

  void put_view(const Name& given, const ViewVersion& version, const Properties& properties, bool replace) override {
    if (!traits_.views) {
      throw Error(Unsupported, fmt::format("{} cannot hold Iceberg views", traits_.product),
                  "create a TEMPORARY view, or keep the view in another catalog");
    }
    const Name name = admit(given);
    const Millis now = runtime_->clock->now();
    const View base = replace && type_of(name) == EntryType::View ? load_view(name) : View();
    const ViewMetadata next =
        base.metadata_location.empty()
            ? create_view_metadata(version, properties, runtime_->random->uuid(), fresh_location(name), now)
            : replace_view_version(base.metadata, version, properties, now);
    const std::string location = next_file(base.metadata_location, next.location, next.properties);
    if (!publish({name, base.metadata_location, location, nullptr, std::make_shared<const ViewMetadata>(next),
                  base.metadata.properties},
                 next.json)) {
      throw Error(Conflict, fmt::format("someone else has just changed the view {}", to_string(name)),
                  "look at it, and try again");
    }
  }

 private:
  bool can_hold(const Namespace& space) const { return traits_.nested_namespaces || space.size() == 1; }

  std::optional<Metastore::Entry> find(const Name& name) {
    return can_hold(name.space) ? store_->find(name) : std::nullopt;
  }

  Name admit(const Name& name) const {
    check_name(name.name, "table");
    return {name.space, store_->admit(name.name)};
  }

  Table table(const Name& name, const std::string& location, std::shared_ptr<const TableMetadata> metadata) {
    return {name, location, std::move(metadata), storage_, runtime_, shared_from_this()};
  }

  std::string location_of(const Name& name, EntryType type) {
    const auto entry = find(name);
    if (entry && !entry->type)
      fail(NotFound, "{} is in {}, but it is no Iceberg table", to_string(name), traits_.product);
    if (!entry || entry->type != type)
      fail(NotFound, "there is no {} {}", type == EntryType::Table ? "table" : "view", to_string(name));
    return entry->metadata_location;
  }

  Properties require_namespace(const Namespace& space) {
    if (auto properties = namespace_properties(space)) return *std::move(properties);
    fail_no_namespace(space);
  }

  // Returns the properties of the name's namespace.
  Properties require_free(const Name& name) {
    if (const auto entry = find(name))
      fail(AlreadyExists, "{} already exists{}", to_string(name), entry->type ? "" : ", and is no Iceberg table");
    return require_namespace(name.space);
  }

  // The table db.t and the namespace db.t would have the same folder.
  std::string namespace_folder(const Namespace& space) {
    if (warehouse_.empty()) {
      throw Error(InvalidInput, fmt::format("there is no folder for the tables of {}", to_string(space)),
                  "set the catalog's `warehouse`, or use a namespace that has a LOCATION");
    }
    std::string folder = join_path(warehouse_, folder_name(space.at(0)));
    if (!traits_.nested_namespaces) return folder + ".db";  // as Hive names the folder of a database
    for (const std::string& level : std::span(space).subspan(1)) {
      folder = join_path(folder, folder_name(level));
      while (holds_table(folder)) folder += ".db";
    }
    return folder;
  }

  bool holds_table(const std::string& folder) {
    const std::string metadata = metadata_folder(folder, {});
    bool found = false;
    storage_->list(metadata, [&](const FileInfo& file) {
      found = is_metadata_file(file.path) && normal_path(parent_of(file.path)) == normal_path(metadata);
      return !found;
    });
    return found;
  }

  std::string fresh_location(const Name& name) {
    const auto parent = string_property(require_free(name), "location");
    const std::string folder = folder_name(name.name);
    const std::string location = join_path(parent ? *parent : namespace_folder(name.space), folder);
    // Another name may be changed into the same folder, and so may this name on another branch of the catalog.
    bool taken = folder != name.name || traits_.why_files_are_shared;
    if (!taken) storage_->list(location, [&](const FileInfo&) { return !(taken = true); });
    return taken ? location + "-" + runtime_->random->uuid() : location;
  }

  std::string next_file(const std::string& previous, const std::string& location, const Properties& properties) const {
    return join_path(metadata_folder(location, properties),
                     fmt::format("{:05}-{}{}", metadata_file_version(previous).value_or(-1) + 1,
                                 runtime_->random->uuid(), metadata_suffix(properties)));
  }

  bool publish(const Metastore::Swap& swap, std::string json) {
    NewFiles file(storage_);
    file.write(swap.next, encode_metadata(swap.next, std::move(json)));
    storage_->sync();
    const auto sent = file.release();
    try {
      if (store_->swap(swap)) return true;
      // A store that resends a request can be refused by its own first try.
      if (points_at(swap.name, swap.next)) return true;
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) file.adopt(sent);
      throw;
    }
    file.adopt(sent);
    return false;
  }

  // Whether the entry names the file, or did before later commits.
  bool points_at(const Name& name, const std::string& location) {
    try {
      const auto entry = store_->find(name);
      if (!entry || entry->metadata_location == location || entry->type != EntryType::Table)
        return entry && entry->metadata_location == location;
      return std::ranges::count(load(name).metadata->metadata_log, location, &MetadataLogEntry::file) > 0;
    } catch (const Error& error) {
      throw Error(CommitUnknown, error.message);
    }
  }

  std::shared_ptr<const TableMetadata> remembered(const std::string& location) {
    const std::lock_guard lock(mutex_);
    return location == last_location_ ? last_metadata_ : nullptr;
  }

  std::shared_ptr<const TableMetadata> remember(const std::string& location,
                                                std::shared_ptr<const TableMetadata> metadata) {
    const std::lock_guard lock(mutex_);
    last_location_ = location;
    return last_metadata_ = std::move(metadata);
  }

  std::shared_ptr<Metastore> store_;
  Metastore::Traits traits_;
  std::shared_ptr<Storage> storage_;
  std::string warehouse_;
  std::shared_ptr<Runtime> runtime_;
  // Metadata files never change, so the last one need not be parsed again.
  std::mutex mutex_;
  std::string last_location_;
  std::shared_ptr<const TableMetadata> last_metadata_;
};

}  // namespace

std::shared_ptr<Catalog> metastore_catalog(std::shared_ptr<Metastore> metastore, std::shared_ptr<Storage> storage,
                                           std::string warehouse, std::shared_ptr<Runtime> runtime) {
  return std::make_shared<MetastoreCatalog>(std::move(metastore), std::move(storage), std::move(warehouse),
                                            std::move(runtime));
}

}  // namespace bergy
