// A catalog over a Metastore: it applies commits, writes the metadata files and swaps the pointer.
#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/errors.h"
#include "catalog/copies.h"
#include "catalog/file_catalogs.h"
#include "catalog/joint.h"
#include "catalog/landing.h"
#include "catalog/layout.h"
#include "catalog/metastore.h"
#include "catalog/recent.h"
#include "format/clones.h"
#include "format/metadata_writer.h"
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
        runtime_(std::move(runtime)),
        home_(*store_, warehouse_) {
    store_->write_as(Catalog::author(), runtime_);
  }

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

  std::optional<std::string> default_folder(const Namespace& space) override {
    return warehouse_.empty() ? std::nullopt : std::optional(namespace_folder(space));
  }

  void create_namespace(const Namespace& given, const Properties& properties) override {
    check_namespace(given);
    if (!can_hold(given))
      fail(Unsupported, "a namespace in {} has one level, unlike {}", traits_.product, to_string(given));
    Namespace space = given;
    for (std::string& level : space) level = store_->admit(level);
    home_.settle();
    if (namespace_properties(space) || !store_->create_namespace(space, properties))
      fail(AlreadyExists, "the namespace {} already exists", to_string(space));
  }

  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    require_namespace(space);
    store_->update_namespace(space, set, remove);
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

  std::optional<std::string> drop_loaded(const Table& table) override {
    return store_->erase_at(table.name, table.metadata_location) ? std::optional(table.metadata_location)
                                                                 : std::nullopt;
  }

  Table load_dropped(const Name& name, const std::string& location) override {
    Table dropped = open(name, location);
    dropped.catalog = nullptr;
    return dropped;
  }

  std::optional<Warehouse> warehouse() override {
    return warehouse_.empty() ? std::nullopt : std::optional(Warehouse{warehouse_, storage_});
  }

  std::optional<std::vector<std::pair<Name, std::string>>> pointers() override { return store_->pointers(); }

  Table load(const Name& name) override {
    // A metadata file may be deleted right after a rival replaces it, so a missing one is damage only if the pointer
    // still names it.
    for (std::string missing;;) {
      const std::string location = location_of(name, EntryType::Table);
      try {
        return open(name, location, true);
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
    home_.require_own(name, metadata.location);
    return table(name, "", std::make_shared<const TableMetadata>(std::move(metadata)));
  }

  CommitOutcome commit(const Table& base, const Commit& commit) override { return land({{{base, commit}}}, true); }

  Atomicity atomicity() override { return traits_.swaps_together ? Atomicity::Everything : Atomicity::OneTable; }

  CommitOutcome commit_together(const JointCommit& joint) override {
    return traits_.swaps_together ? land(joint, false) : Catalog::commit_together(joint);
  }

  bool is_current(const Table& table) override {
    return table.read_only ||
           find(table.name).value_or(Metastore::Entry()).metadata_location == table.metadata_location;
  }

  Lookup freeze() override { return store_->freeze(); }

  Table register_table(const Name& given, const std::string& location) override {
    const Name name = admit(given);
    require_free(name);
    Table table = open(name, location);
    if (!point({name, "", location, table.metadata})) fail(AlreadyExists, "{} already exists", to_string(name));
    return table;
  }

  std::optional<Pointer> pointer(const Name& name) override {
    return Pointer{location_of(name, EntryType::Table), storage_};
  }

  bool repoint(const Name& name, const std::string& expected, const std::string& next) override {
    if (!can_hold(name.space) || expected.empty()) return false;
    const auto metadata = read_table_metadata(*storage_, next);
    return point({name, expected, next, metadata, nullptr, metadata->properties});
  }

  std::optional<std::string> why_files_are_shared() override { return traits_.why_files_are_shared; }

  View load_view(const Name& name) override { return read_view(name, location_of(name, EntryType::View)); }

  void put_view(const Name& given, const ViewVersion& version, const Properties& properties, bool replace) override {
    require_views();
    const Name name = admit(given);
    const Millis now = runtime_->clock->now();
    const View base = replace && type_of(name) == EntryType::View ? load_view(name) : View{name};
    const ViewMetadata next =
        base.metadata_location.empty()
            ? create_view_metadata(version, properties, runtime_->random->uuid(), fresh_location(name), now)
            : replace_view_version(base.metadata, version, properties, now);
    if (!publish_view(base, next)) {
      throw Error(Conflict, fmt::format("someone else has just changed the view {}", to_string(name)),
                  "look at it, and try again");
    }
  }

  std::optional<View> commit_view(const View& base, const ViewMetadata& next) override {
    require_views();
    if (!base.metadata_location.empty()) return publish_view(base, next);
    const Name name = admit(base.name);
    require_free(name);
    return publish_view({name}, next);
  }

  View register_view(const Name& given, const std::string& location) override {
    require_views();
    const Name name = admit(given);
    require_free(name);
    View view = read_view(name, location);
    if (!point({name, "", location, nullptr, std::make_shared<const ViewMetadata>(view.metadata)}))
      fail(AlreadyExists, "{} already exists", to_string(name));
    return view;
  }

  View load_view_from(const Name& name, const std::string& location) override { return read_view(name, location); }

  bool rearrange(const Rearrangement& changes) override {
    std::vector<Metastore::Swap> swaps;
    swaps.reserve(changes.tables.size() + changes.views.size());
    std::vector<std::string> forgotten;  // they stay, so that this can be taken back in its turn
    for (const auto& [base, next] : changes.tables) swaps.push_back(swap_to(base, next, forgotten));
    for (const auto& [base, next] : changes.views) swaps.push_back(swap_to(base, next));
    if (swaps.empty() && changes.moves.empty()) return true;
    name_as_one_operation(swaps);
    if (!publish(swaps, [&](const RefusedOnArrival&) { return shows(swaps, changes.moves); }, changes.moves))
      return false;
    note_operations(swaps);
    return true;
  }

  Journal* journal() override { return store_->journal(); }

 private:
  struct Parsed {
    std::string location;
    std::shared_ptr<const TableMetadata> metadata;
  };

  // Adds the metadata files that may go once it has landed to `forgotten`.
  Metastore::Swap swap_to(const Table& base, TableMetadata next, std::vector<std::string>& forgotten) const {
    if (base.read_only) throw Error(*base.read_only);
    std::ranges::move(extend_metadata_log(base, next), std::back_inserter(forgotten));
    if (traits_.why_files_are_shared) {
      forgotten.clear();
      if (base.metadata_location.empty()) next.properties.emplace("gc.enabled", "false");  // tells other engines
    }
    const std::string location = next_file(base.metadata_location, next.location, next.properties);
    return {base.name, base.metadata_location,   location, std::make_shared<const TableMetadata>(std::move(next)),
            nullptr,   base.metadata->properties};
  }

  Metastore::Swap swap_to(const View& base, const ViewMetadata& next) const {
    return {base.name,
            base.metadata_location,
            next_file(base.metadata_location, next.location, next.properties),
            nullptr,
            std::make_shared<const ViewMetadata>(next),
            base.metadata.properties};
  }

  static bool writes(const Metastore::Swap& swap) { return swap.next != swap.expected; }

  // Without a journal, only the names of the files can say that they belong together.
  void name_as_one_operation(std::vector<Metastore::Swap>& swaps) {
    if (std::ranges::count_if(swaps, writes) < 2 || (journal() && journal()->start())) return;
    const uint64_t operation = runtime_->random->next();
    for (Metastore::Swap& swap : swaps) {
      if (writes(swap)) swap.next = with_operation_id(swap.next, operation);
    }
  }

  void note_operations(const std::vector<Metastore::Swap>& swaps) {
    for (const Metastore::Swap& swap : swaps) {
      if (swap.table && writes(swap)) author().made({operation_id_of(table_id(*swap.table), swap.next), swap.name});
    }
  }

  // Those of the tables come first, in their order. Throws Conflict if a commit does not fit its base.
  std::vector<Metastore::Swap> swaps_of(const JointCommit& joint, bool alone,
                                        std::vector<std::vector<std::string>>& forgotten) const {
    std::vector<Metastore::Swap> swaps;
    for (const JointCommit::OfTable& part : joint.tables) {
      const auto& [base, commit, naming] = part;
      if (naming.dropped) continue;
      forgotten.emplace_back();
      swaps.push_back(commit.updates.empty() && !alone
                          ? Metastore::Swap{{}, base.metadata_location, base.metadata_location, base.metadata}
                          : swap_to(base, apply(*base.metadata, commit, runtime_->clock->now()), forgotten.back()));
      swaps.back().name = naming.renamed_to ? admit(*naming.renamed_to) : base.name;
    }
    for (const JointCommit::OfView& part : joint.views) {
      if (part.naming.dropped || !part.next) continue;
      swaps.push_back(swap_to(part.base, *part.next));
      swaps.back().name = admit(name_after(part));
    }
    return swaps;
  }

  // Whether what was sent has landed, or throws CommitUnknown. One file of ours in the catalog proves it for all.
  bool shows(const std::vector<Metastore::Swap>& swaps, std::span<const Move> moves) {
    if (const auto own = std::ranges::find_if(swaps, writes); own != swaps.end()) return points_at(*own);
    return std::ranges::all_of(moves, [&](const Move& move) {
      const Move::Side& side = move.after ? *move.after : *move.before;
      return points_at({side.name, "", side.value}) == move.after.has_value();
    });
  }

  // `alone` is for commit(), which writes a metadata file even if there is no update.
  CommitOutcome land(const JointCommit& joint, bool alone) {
    std::vector<Metastore::Swap> swaps;
    std::vector<std::vector<std::string>> forgotten;
    try {
      swaps = swaps_of(joint, alone, forgotten);
    } catch (const Error& error) {
      if (error.kind != Conflict) throw;
      return Stale{error.message};
    }
    name_as_one_operation(swaps);
    const std::vector<Move> moves = moves_of(joint);
    const auto came_first = [&](const RefusedOnArrival& refusal) {
      for (const auto& [base, commit, naming] : joint.tables) {
        if (!alone && (commit.updates.empty() || !naming.stays() || base.metadata_location.empty())) continue;
        const std::string& file = std::ranges::find(swaps, base.name, &Metastore::Swap::name)->next;
        const CommitOutcome outcome = after_refusal(base, commit, refusal.message, file);
        if (const auto* unknown = std::get_if<OutcomeUnknown>(&outcome)) throw Error(CommitUnknown, unknown->reason);
        return std::holds_alternative<Committed>(outcome);
      }
      return shows(swaps, moves);
    };
    try {
      if (!publish(swaps, came_first, moves)) return Stale{"another commit came first"};
    } catch (const Unsettled&) {
      throw;
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) throw;
      if (alone || !shows(swaps, moves)) return OutcomeUnknown{error.message};
    }
    if (!alone) note_operations(swaps);
    Table first;
    for (size_t i = forgotten.size(); i-- > 0;) {
      first = remember(swaps[i].name, swaps[i].next, swaps[i].table);
      remove_old_metadata(first, forgotten[i]);
    }
    return Committed{std::move(first)};
  }

  void require_views() const {
    if (traits_.views) return;
    throw Error(Unsupported, fmt::format("{} cannot hold Iceberg views", traits_.product),
                "create a TEMPORARY view, or keep the view in another catalog");
  }

  View read_view(const Name& name, const std::string& location) {
    const std::string bytes = storage_->read(own_copy_of(location).value_or(location));
    return {name, location, parsing("the view's metadata file", location, [&] { return parse_view_metadata(bytes); })};
  }

  std::optional<View> publish_view(const View& base, const ViewMetadata& next) {
    const Metastore::Swap swap = swap_to(base, next);
    if (!publish({swap}, [&](const RefusedOnArrival&) { return points_at(swap); })) return std::nullopt;
    return View{base.name, swap.next, next};
  }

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

  std::string text_of(const Name& name, const TableMetadata& metadata) {
    auto writer = writers_.find(name);
    if (!writer) writer = std::make_shared<const MetadataWriter>();
    std::string text = writer->serialize(metadata);
    writers_.put(name, writer, 4 * text.size());  // with the snapshots that it keeps alive
    return text;
  }

  // `came_first` tells whether the first copy of a refused request has landed, or throws CommitUnknown.
  bool publish(std::vector<Metastore::Swap> swaps, const std::function<bool(const RefusedOnArrival&)>& came_first,
               std::span<const Move> moves = {}) {
    for (const Metastore::Swap& swap : swaps | std::views::filter(writes)) home_.require_own(swap.name, swap.next);
    home_.settle();
    NewFiles files(storage_);
    for (const Metastore::Swap& swap : swaps | std::views::filter(writes))
      files.write(swap.next, encode_metadata(swap.next, swap.view ? swap.view->json : text_of(swap.name, *swap.table)));
    storage_->sync();
    std::ranges::sort(swaps, {}, &Metastore::Swap::name);  // so that two transactions never wait for each other
    const auto sent = files.release();
    try {
      if (swaps.size() == 1 && writes(swaps[0]) && moves.empty() ? store_->swap(swaps[0])
                                                                 : store_->swap_together(swaps, moves))
        return true;
    } catch (const RefusedOnArrival& refusal) {
      if (came_first(refusal)) return true;
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) files.adopt(sent);
      throw;
    }
    files.adopt(sent);
    return false;
  }

  // For a swap to a file that is there already.
  bool point(const Metastore::Swap& swap) try {
    home_.settle();
    return store_->swap(swap);
  } catch (const RefusedOnArrival&) {
    return points_at(swap);
  }

  bool points_at(const Metastore::Swap& swap) try {
    const auto entry = store_->find(swap.name);
    if (!entry || entry->metadata_location == swap.next) return entry.has_value();
    if (!swap.table || entry->type != EntryType::Table) return false;
    const auto now = read_table_metadata(*storage_, entry->metadata_location);  // a rival may have built on it
    if (std::ranges::count(now->metadata_log, swap.next, &MetadataLogEntry::file) > 0) return true;
    const Millis log_starts = now->metadata_log.empty() ? now->last_updated : now->metadata_log[0].timestamp;
    if (now->uuid != swap.table->uuid || log_starts < swap.table->last_updated) return false;
    fail(CommitUnknown, "{} has changed so often since the request that its log does not tell if that was taken",
         to_string(swap.name));
  } catch (const Error& error) {
    throw Error(CommitUnknown, error.message);
  }

  // In a warehouse that was copied or moved, where a file of the original lies now.
  std::optional<std::string> own_copy_of(const std::string& path) {
    const auto origin = home_.origin_of(path);
    const auto copy = origin ? std::optional(moved_path(path, origin->from, origin->to)) : std::nullopt;
    return copy && origin->from != origin->to && storage_->exists(*copy) ? copy : std::nullopt;
  }

  Table open(const Name& name, const std::string& location, bool is_current = false) {
    if (const auto origin = home_.origin_of(location)) {
      const auto copy = own_copy_of(location);
      const std::string file = copy.value_or(location);
      return as_copy(table(name, file, read_table_metadata(*storage_, file)), origin->from,
                     copy ? origin->to : origin->from);
    }
    const bool unique = !file_name_of(location).starts_with('v');  // a table that is made anew has v1 again
    if (const auto known = parsed_.find(name); is_current && unique && known && known->location == location)
      return where_it_lies(table(name, location, known->metadata));
    return where_it_lies(remember(name, location, read_table_metadata(*storage_, location)));
  }

  Table remember(const Name& name, const std::string& location, std::shared_ptr<const TableMetadata> metadata) {
    const size_t snapshots = metadata->snapshots.size();
    const auto columns = static_cast<size_t>(std::max(metadata->last_column_id, 0));
    const size_t bytes = 64'000 + 2000 * snapshots + 400 * columns * metadata->schemas.size();  // roughly
    parsed_.put(name, std::make_shared<const Parsed>(Parsed{location, metadata}), bytes);
    return table(name, location, std::move(metadata));
  }

  std::shared_ptr<Metastore> store_;
  Metastore::Traits traits_;
  std::shared_ptr<Storage> storage_;
  std::string warehouse_;
  std::shared_ptr<Runtime> runtime_;
  Home home_;
  Recent<Parsed> parsed_{size_t{128} << 20};  // metadata files never change, so they need not be parsed again
  Recent<MetadataWriter> writers_{size_t{64} << 20};
};

}  // namespace

Catalog::Lookup lookup_in(std::map<Name, Catalog::Entry> entries) {
  return [all = std::make_shared<const decltype(entries)>(std::move(entries))](const Name& name) {
    const auto found = all->find(name);
    return found == all->end() ? std::nullopt : std::optional(found->second);
  };
}

Properties updated_properties(Properties properties, const Properties& set, const std::vector<std::string>& remove) {
  for (const auto& [key, value] : set) properties[key] = value;
  for (const std::string& key : remove) properties.erase(key);
  return properties;
}

std::shared_ptr<Catalog> metastore_catalog(std::shared_ptr<Metastore> metastore, std::shared_ptr<Storage> storage,
                                           std::string warehouse, std::shared_ptr<Runtime> runtime) {
  return std::make_shared<MetastoreCatalog>(std::move(metastore), std::move(storage), std::move(warehouse),
                                            std::move(runtime));
}

}  // namespace bergy
