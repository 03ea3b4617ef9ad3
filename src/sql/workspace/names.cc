// Finding catalogs, namespaces, tables and views by the names that statements give them.
#include <algorithm>

#include "base/errors.h"
#include "base/if_permitted.h"
#include "bergy/connect.h"
#include "bergy/undo.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/connect.h"
#include "scan/metadata_tables.h"
#include "sql/workspace/workspace.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// A hint is not worth listing more namespaces than this.
constexpr size_t kMostNamespacesForAHint = 50;

// One who may use a table need not be allowed to list its neighbours.
std::vector<Namespace> namespaces(Catalog& catalog) {
  return if_permitted([&] { return catalog.namespaces(); });
}

// Empty unless the journal, which is cheap to ask, has a drop of that name that can be undone.
std::string undrop_hint(const EntryRef& entry, const std::shared_ptr<Runtime>& runtime) {
  if (!entry.catalog->journal()) return "";
  Scope scope{entry.catalog, runtime, entry.space};
  scope.name.push_back(entry.leaf);
  const std::vector<Dropped> drops = if_permitted([&] { return dropped(scope); });
  if (drops.empty() || drops[0].name != entry.name() || drops[0].files_deleted) return "";
  return fmt::format("it was dropped at {}; UNDROP {} brings it back", format_instant(drops[0].at),
                     drops[0].type == EntryType::Table ? "TABLE" : "VIEW");
}

std::vector<std::string> names_in(const std::vector<Namespace>& spaces) {
  return transformed(spaces, [](const Namespace& space) { return to_string(space); });
}

std::vector<std::string> leaves(Catalog& catalog, const Namespace& space) {
  std::vector<std::string> names;
  for (const EntryType type : {EntryType::Table, EntryType::View})
    std::ranges::move(if_permitted([&] { return catalog.list(space, type); }), std::back_inserter(names));
  return names;
}

std::vector<std::string> entries_of(Catalog& catalog, const std::vector<Namespace>& spaces) {
  std::vector<std::string> names;
  for (const Namespace& space : spaces) {
    for (const std::string& leaf : leaves(catalog, space)) names.push_back(to_string(Name{space, leaf}));
  }
  return names;
}

DottedName without_last(const DottedName& name) { return {{name.parts.begin(), name.parts.end() - 1}, name.offset}; }

// A name read as that of a table with a suffix: db.t.snapshots, or "t$snapshots".
struct Suffixed {
  DottedName table;
  std::string suffix;
  bool trino;

  explicit Suffixed(const DottedName& name) : table(name), suffix(name.parts.back()), trino(is_trinos(name)) {
    if (!trino) {
      table.parts.pop_back();
      return;
    }
    table.parts.back().resize(suffix.rfind('$'));
    suffix.erase(0, suffix.rfind('$') + 1);
  }

  static bool names_ref(std::string_view part) { return part.starts_with("branch_") || part.starts_with("tag_"); }

  // The name of a ref may hold a dollar sign too.
  static bool is_trinos(const DottedName& name) {
    const std::string& last = name.parts.back();
    const size_t dollar = last.rfind('$');
    if (dollar == std::string::npos) return false;
    return name.parts.size() < 3 || !names_ref(last) || match_name(last.substr(dollar + 1), metadata_table_names());
  }

  bool is_plausible() const { return trino || names_ref(suffix) || match_name(suffix, metadata_table_names()); }

  // Looks the whole name up. One who may read db.t need not be allowed to ask about a namespace db.t.
  template <class Find>
  std::invoke_result_t<Find> as_whole(Find find) const {
    return is_plausible() ? if_permitted(find) : find();
  }
};

[[noreturn]] void fail_at(const DottedName& name, Error error) { throw SqlError(std::move(error), name.offset); }

}  // namespace

std::vector<std::string> Workspace::catalog_names() const {
  return transformed(known.by_name, [](const auto& catalog) { return catalog.first; });
}

NamespaceRef Workspace::catalog(const std::string& name) {
  if (current.catalog && name == current.catalog_name) return {name, current.catalog};
  if (!as_of_) return {name, in_transaction_ ? transaction_in(name) : on_branch(name)};
  std::shared_ptr<Catalog>& past = past_catalogs_[name];
  if (!past) past = catalog_as_of({connection(name), runtime}, *as_of_);
  return {name, past};
}

void Workspace::forget_catalogs() {
  moments_.clear();
  current.catalog = nullptr;
  current.catalog = catalog(current.catalog_name).catalog;
}

void Workspace::reach_through(std::shared_ptr<Catalog> catalog) {
  given_[current.catalog_name] = std::move(catalog);
  forget_catalogs();
}

std::shared_ptr<Catalog> Workspace::connection(const std::string& name) {
  if (const auto given = given_.find(name); given != given_.end()) return given->second;
  if (const auto opened = catalogs_.find(name); opened != catalogs_.end()) return opened->second;
  const auto catalog = open_catalog(name, known.by_name.at(name).properties, runtime);
  if (operation.has_begun) begin_operation(*catalog);
  return catalogs_[name] = catalog;
}

Scope Workspace::scope(const DottedName& name) {
  if (name.parts.empty()) return {on_branch(current.catalog_name), runtime};
  NamespaceRef place = place_namespace(name);
  if (type_of(name) ||
      (!place.space.empty() && !if_permitted([&] { return place.catalog->namespace_properties(place.space); }))) {
    const EntryRef entry = place_entry(name);
    place = entry;
    place.space.push_back(entry.leaf);
  }
  return {on_branch(place.catalog_name), runtime, place.space};
}

NamespaceRef Workspace::spelled_namespace(const DottedName& name) {
  if (name.parts.empty()) return current;
  const auto catalogs = catalog_names();
  const auto index = match_name(name.parts[0], catalogs);
  // A namespace may be named like a catalog, and then it is what the bare name means.
  const bool names_catalog = index && (name.parts.size() > 1 || !current.catalog->namespace_properties(name.parts));
  NamespaceRef place = catalog(names_catalog ? catalogs[*index] : current.catalog_name);
  place.space.assign(name.parts.begin() + (names_catalog ? 1 : 0), name.parts.end());
  return place;
}

NamespaceRef Workspace::place_namespace(const DottedName& name) {
  NamespaceRef place = spelled_namespace(name);
  if (name.parts.empty() || place.space.empty()) return place;
  if (if_permitted([&] { return place.catalog->namespace_properties(place.space); })) return place;
  const auto existing = namespaces(*place.catalog);
  if (const auto found = match_name(to_string(place.space), names_in(existing))) place.space = existing[*found];
  return place;
}

NamespaceRef Workspace::require_namespace(const DottedName& name) {
  NamespaceRef place = spelled_namespace(name);
  if (place.space.empty() || place.catalog->namespace_properties(place.space)) return place;
  if (NamespaceRef other = place_namespace(name); other.space != place.space) return other;
  const std::string spelled = to_string(place.space);
  const std::string hint = suggest(spelled, names_in(namespaces(*place.catalog)));
  fail_at(name, {NotFound, "there is no namespace " + spelled,
                 hint.starts_with("did") ? hint : "create it with  CREATE NAMESPACE " + spelled});
}

EntryRef Workspace::spelled_entry(const DottedName& name) {
  // Queries read the temporary view by this name, so nothing else may reach what it hides.
  if (name.parts.size() == 1 && temporary_views.contains(lower(name.parts[0]))) {
    const std::string space = current.space.empty() ? "<namespace>" : to_string(current.space);
    fail_at(name,
            {InvalidInput, fmt::format("{} is a temporary view, which can only be read or dropped", name.parts[0]),
             fmt::format("for what is in the catalog, write {0}.{1}, or first DROP VIEW {1}", space, name.parts[0])});
  }
  EntryRef entry{spelled_namespace(without_last(name)), name.parts.back()};
  if (entry.space.empty() && entry.catalog == current.catalog) entry.space = current.space;
  return entry;
}

EntryRef Workspace::place_entry(const DottedName& name) {
  EntryRef entry = spelled_entry(name);
  if (type_of(entry)) return entry;
  if (Namespace space = place_namespace(without_last(name)).space; !space.empty()) entry.space = std::move(space);
  const auto existing = leaves(*entry.catalog, entry.space);
  if (const auto found = match_name(entry.leaf, existing)) entry.leaf = existing[*found];
  return entry;
}

std::optional<EntryType> Workspace::type_of(const DottedName& name) {
  const EntryRef spelled = spelled_entry(name);
  const Suffixed other(name);
  if (const auto type = other.as_whole([&] { return type_of(spelled); })) return type;
  if (other.is_plausible() && !other.table.parts.empty() && type_of(spelled_entry(other.table))) return std::nullopt;
  const EntryRef entry = place_entry(name);
  return entry.name() == spelled.name() ? std::nullopt : type_of(entry);
}

std::vector<std::string> Workspace::entry_names() { return entries_of(*current.catalog, namespaces(*current.catalog)); }

EntryRef Workspace::require_entry(const DottedName& name, EntryType type) {
  EntryRef entry = place_entry(name);
  const auto found = type_of(entry);
  if (found == type) return entry;
  const std::string spelled = to_string(entry.name());
  const auto noun = [](EntryType of) { return of == EntryType::Table ? "table" : "view"; };
  if (found) fail_at(name, {InvalidInput, fmt::format("{} is a {}, not a {}", spelled, noun(*found), noun(type))});

  const auto spaces = namespaces(*entry.catalog);
  const bool few = spaces.size() <= kMostNamespacesForAHint;
  const auto all = entries_of(*entry.catalog, few ? spaces : std::vector<Namespace>{entry.space});
  const auto namesake = std::ranges::find_if(
      all, [&](const std::string& other) { return lower(other).ends_with("." + lower(entry.leaf)); });
  std::string hint = namesake == all.end() ? suggest(spelled, all) : fmt::format("did you mean {}?", *namesake);
  if (all.empty() && few && known.by_name.contains(entry.catalog_name))
    hint = fmt::format("the catalog {} in {} has no tables; choose another with --warehouse or --catalog",
                       entry.catalog_name, known.by_name.at(entry.catalog_name).origin);
  if (std::string undrop = few && !as_of_ ? undrop_hint(entry, runtime) : ""; !undrop.empty()) hint = std::move(undrop);
  if (as_of_) hint = fmt::format("as_of is set to {}; for today's tables, run  RESET as_of", format_instant(*as_of_));
  fail_at(name, {NotFound, fmt::format("there is no {} {}", noun(type), spelled), hint});
}

Table Workspace::load(const DottedName& name) {
  if (const Table* table = try_load(spelled_entry(name))) return *table;
  const EntryRef entry = require_entry(name, EntryType::Table);
  const Table* table = try_load(entry);
  return table ? *table : entry.catalog->load(entry.name());  // which says what is missing
}

TableRef Workspace::load_with_suffix(const DottedName& name) {
  const Suffixed other(name);
  if (const Table* table = other.as_whole([&] { return try_load(spelled_entry(name)); })) return {*table};
  if (type_of(name) || other.table.parts.empty()) return {load(name)};
  // For a missing table, the error should be about the part that was meant as the table.
  const bool meant_as_suffix = other.trino || (other.is_plausible() && other.table.parts.size() > 1);
  if (!meant_as_suffix && !type_of(other.table)) return {load(name)};
  return {load(other.table), other.suffix, other.trino};
}

Name full_name(Workspace& workspace, const std::string& catalog, Name name) {
  if (workspace.catalog_names().size() > 1) name.space.insert(name.space.begin(), catalog);
  return name;
}

std::string with_options(Workspace& workspace, const std::string& catalog, std::string text) {
  if (text.find("  bergy ") == std::string::npos || text.find("  bergy --") != std::string::npos) return text;
  std::string options;
  if (workspace.config) options += "--config " + shell_word(*workspace.config) + " ";
  if (workspace.warehouse != absolute_location("warehouse"))
    options += "--warehouse " + shell_word(workspace.warehouse) + " ";
  if (workspace.catalog_names().size() > 1) options += "--catalog " + shell_word(catalog) + " ";
  constexpr std::string_view kCommand = "  bergy ";
  for (size_t at = text.find(kCommand); at != std::string::npos; at = text.find(kCommand, at + options.size()))
    text.insert(at += kCommand.size(), options);
  return text;
}

}  // namespace bergy
