// A catalog over a Metastore: it applies commits, writes the metadata files and swaps the pointer.
#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "base/compression.h"
#include "base/errors.h"
#include "base/text.h"
#include "catalog/layout.h"
#include "catalog/metastore.h"
#include "format/properties.h"
#include "storage/new_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

void check_name(std::string_view name, std::string_view what) {
  constexpr size_t kLongest = 255;
  if (name.empty() || name.size() > kLongest || !is_utf8(name) ||
      std::ranges::any_of(name, [](unsigned char c) { return c < 32; })) {
    fail(InvalidInput, "the name of a {} must be text of 1 to {} bytes, without control characters", what, kLongest);
  }
}

// A name as one folder, whatever it holds. Other engines read paths as URIs, in which more than / has a meaning.
std::string folder_name(std::string_view name) {
  std::string folder(first_code_points(name, 50));
  std::ranges::replace_if(
      folder, [](char c) { return std::string_view("/\\:?#%*").find(c) != std::string_view::npos; }, '_');
  if (folder.starts_with('.')) folder[0] = '_';
  return folder;
}

class MetastoreCatalog final : public Catalog, public std::enable_shared_from_this<MetastoreCatalog> {
 public:
  MetastoreCatalog(std::shared_ptr<Metastore> store, std::shared_ptr<Storage> storage, std::string warehouse,
                   std::shared_ptr<Runtime> runtime)
      : store_(std::move(store)),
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
    if (std::ranges::count(namespaces(), space) == 0) return std::nullopt;
    return store_->namespace_properties(space);
  }

  void create_namespace(const Namespace& space, const Properties& properties) override {
    if (space.empty()) fail(InvalidInput, "a namespace needs a name");
    for (const std::string& level : space) {
      check_name(level, "namespace");
      if (level.find('.') != std::string::npos)
        fail(InvalidInput, "a level of a namespace cannot hold a dot: {}", level);
    }
    if (namespace_properties(space)) fail(AlreadyExists, "the namespace {} already exists", to_string(space));
    store_->create_namespace(space, properties);
  }

  void drop_namespace(const Namespace& space) override {
    require_namespace(space);
    std::vector<std::string> contents = list(space, EntryType::Table);
    std::ranges::copy(list(space, EntryType::View), std::back_inserter(contents));
    for (const Namespace& other : namespaces()) {
      if (other.size() == space.size() + 1 && std::equal(space.begin(), space.end(), other.begin()))
        contents.push_back(other.back());
    }
    if (!contents.empty()) {
      throw Error(InvalidInput,
                  fmt::format("the namespace {} is not empty: it holds {}", to_string(space), contents[0]),
                  "drop what it holds first");
    }
    store_->drop_namespace(space);
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override { return store_->list(space, type); }

  std::optional<EntryType> type_of(const Name& name) override {
    const auto entry = store_->find(name);
    return entry ? std::optional(entry->type) : std::nullopt;
  }

  void rename(const Name& from, const Name& to) override {
    if (!store_->find(from)) fail(NotFound, "there is no table or view {}", to_string(from));
    require_free(to);
    if (!store_->rename(from, to))
      fail(Conflict, "cannot rename {} to {}: one of them has just changed", to_string(from), to_string(to));
  }

  void drop(const Name& name) override {
    if (!store_->erase(name)) fail(NotFound, "there is no table or view {}", to_string(name));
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
        if (error.kind != NotFound) throw;
        if (std::exchange(missing, location) != location) continue;
        throw Error(Corrupt, fmt::format("the metadata file of {} is missing: {}", to_string(name), location),
                    "restore it, or unregister the table and register an earlier metadata file");
      }
    }
  }

  Table stage(const Name& name) override {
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
    const std::vector<std::string> forgotten = extend_metadata_log(base, next);
    const std::string location = next_file(base.metadata_location, next.location, next.properties);
    try {
      if (!publish({base.name, base.metadata_location, {EntryType::Table, location}}, serialize(next)))
        return Stale{"another commit came first"};
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) throw;
      return OutcomeUnknown{error.message};
    }
    remove_old_metadata(forgotten);
    return Committed{
        table(base.name, location, remember(location, std::make_shared<const TableMetadata>(std::move(next))))};
  }

  Table register_table(const Name& name, const std::string& location) override {
    require_free(name);
    auto metadata = read_table_metadata(*storage_, location);
    if (!store_->insert(name, {EntryType::Table, location})) fail(AlreadyExists, "{} already exists", to_string(name));
    return table(name, location, std::move(metadata));
  }

  std::optional<Pointer> pointer(const Name& name) override {
    return Pointer{location_of(name, EntryType::Table), storage_};
  }

  bool repoint(const Name& name, const std::string& expected, const std::string& next) override {
    return store_->swap(name, expected, next);
  }

  View load_view(const Name& name) override {
    const std::string location = location_of(name, EntryType::View);
    const std::string bytes = storage_->read(location);
    return {name, location, parsing("the view's metadata file", location, [&] { return parse_view_metadata(bytes); })};
  }

  void put_view(const Name& name, const ViewVersion& version, const Properties& properties, bool replace) override {
    const Millis now = runtime_->clock->now();
    const View base = replace && type_of(name) == EntryType::View ? load_view(name) : View();
    const ViewMetadata next =
        base.metadata_location.empty()
            ? create_view_metadata(version, properties, runtime_->random->uuid(), fresh_location(name), now)
            : replace_view_version(base.metadata, version, properties, now);
    const std::string location = next_file(base.metadata_location, next.location, next.properties);
    if (!publish({name, base.metadata_location, {EntryType::View, location}}, next.json)) {
      throw Error(Conflict, fmt::format("someone else has just changed the view {}", to_string(name)),
                  "look at it, and try again");
    }
  }

 private:
  struct Swap {
    Name name;
    std::string expected;  // empty: the name is free
    Metastore::Entry next;
  };

  Table table(const Name& name, const std::string& location, std::shared_ptr<const TableMetadata> metadata) {
    return {name, location, std::move(metadata), storage_, runtime_, shared_from_this()};
  }

  std::string location_of(const Name& name, EntryType type) {
    const auto entry = store_->find(name);
    if (!entry || entry->type != type)
      fail(NotFound, "there is no {} {}", type == EntryType::Table ? "table" : "view", to_string(name));
    return entry->metadata_location;
  }

  Properties require_namespace(const Namespace& space) {
    if (auto properties = namespace_properties(space)) return *std::move(properties);
    throw Error(NotFound, fmt::format("there is no namespace {}", to_string(space)),
                fmt::format("create it with  CREATE NAMESPACE {}", to_string(space)));
  }

  // Returns the properties of the name's namespace.
  Properties require_free(const Name& name) {
    check_name(name.name, "table");
    if (store_->find(name)) fail(AlreadyExists, "{} already exists", to_string(name));
    return require_namespace(name.space);
  }

  // The table db.t and the namespace db.t would have the same folder.
  std::string namespace_folder(const Namespace& space) {
    std::string folder = join_path(warehouse_, folder_name(space.at(0)));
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
    bool taken = folder != name.name;  // another name may be changed into the same folder
    storage_->list(location, [&](const FileInfo&) { return !(taken = true); });
    return taken ? location + "-" + runtime_->random->uuid() : location;
  }

  std::string next_file(const std::string& previous, const std::string& location, const Properties& properties) const {
    const bool gzip = choice_property(properties, "write.metadata.compression-codec", {"none", "gzip"}) == "gzip";
    return join_path(metadata_folder(location, properties),
                     fmt::format("{:05}-{}{}.metadata.json", metadata_file_version(previous).value_or(-1) + 1,
                                 runtime_->random->uuid(), gzip ? ".gz" : ""));
  }

  // Returns the files that fell off the log and are to be deleted.
  static std::vector<std::string> extend_metadata_log(const Table& base, TableMetadata& next) {
    auto& log = next.metadata_log;
    if (!base.metadata_location.empty()) log.push_back({base.metadata->last_updated, base.metadata_location});
    const int64_t kept =
        std::max<int64_t>(1, integer_property(next.properties, "write.metadata.previous-versions-max").value_or(100));
    const auto first_kept = log.end() - std::min<int64_t>(kept, std::ssize(log));
    std::vector<std::string> forgotten;
    // The log of a registered table may name the metadata files of the table that it was made from.
    if (boolean_property(next.properties, "write.metadata.delete-after-commit.enabled").value_or(false) &&
        boolean_property(next.properties, "gc.enabled").value_or(true)) {
      std::transform(log.begin(), first_kept, std::back_inserter(forgotten),
                     [](const auto& entry) { return entry.file; });
    }
    log.erase(log.begin(), first_kept);
    return forgotten;
  }

  bool publish(const Swap& swap, std::string json) {
    const std::string& location = swap.next.metadata_location;
    NewFiles file(storage_);
    file.write(location, location.ends_with(".gz.metadata.json") ? compress(Codec::Gzip, json) : std::move(json));
    storage_->sync();
    const auto sent = file.release();
    try {
      if (swap.expected.empty() ? store_->insert(swap.name, swap.next)
                                : store_->swap(swap.name, swap.expected, location))
        return true;
      // A store that resends a request can be refused by its own first try.
      if (points_at(swap.name, location)) return true;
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
      if (!entry || entry->metadata_location == location || entry->type == EntryType::View)
        return entry && entry->metadata_location == location;
      return std::ranges::count(load(name).metadata->metadata_log, location, &MetadataLogEntry::file) > 0;
    } catch (const Error& error) {
      throw Error(CommitUnknown, error.message);
    }
  }

  void remove_old_metadata(const std::vector<std::string>& paths) const {
    if (paths.empty()) return;
    try {
      for (const auto& [path, reason] : storage_->remove(paths))
        warn_after_commit(fmt::format("cannot delete the old metadata file {}: {}", path, reason));
    } catch (const std::exception& error) {
      warn_after_commit(fmt::format("the commit is done, but old metadata files are left: {}", error.what()));
    }
  }

  // An error from here would say that the commit has not landed, and its files would be deleted.
  void warn_after_commit(const std::string& text) const {
    try {
      runtime_->warn(text);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nobody else to tell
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
