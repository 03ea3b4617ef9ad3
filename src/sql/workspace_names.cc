// Finding catalogs, namespaces, tables and views by the names that statements give them.
#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "scan/metadata_tables.h"
#include "sql/workspace.h"

namespace bergy {
namespace {

std::vector<std::string> namespace_names(Catalog& catalog) {
  std::vector<std::string> names;
  for (const Namespace& space : catalog.namespaces()) names.push_back(to_string(space));
  return names;
}

std::vector<std::string> leaves(Catalog& catalog, const Namespace& space) {
  std::vector<std::string> names = catalog.list(space, EntryType::Table);
  std::ranges::move(catalog.list(space, EntryType::View), std::back_inserter(names));
  return names;
}

[[noreturn]] void fail_at(const DottedName& name, Error error) { throw SqlError(std::move(error), name.offset); }

}  // namespace

std::vector<std::string> Workspace::catalog_names() const {
  std::vector<std::string> names;
  names.reserve(catalogs_.size());
  for (const auto& [name, opened] : catalogs_) names.push_back(name);
  return names;
}

NamespaceRef Workspace::catalog(const std::string& name) {
  std::shared_ptr<Catalog>& opened = catalogs_[name];
  if (!opened) opened = sqlite_catalog(warehouse, name, runtime);
  return {name, opened};
}

NamespaceRef Workspace::place_namespace(const DottedName& name) {
  if (name.parts.empty()) return current;
  const auto catalogs = catalog_names();
  const auto index = match_name(name.parts[0], catalogs);
  // A namespace may be named like a catalog, and then it is what the bare name means.
  const bool names_catalog = index && (name.parts.size() > 1 || !current.catalog->namespace_properties(name.parts));
  NamespaceRef place = catalog(names_catalog ? catalogs[*index] : current.catalog_name);
  place.space.assign(name.parts.begin() + (names_catalog ? 1 : 0), name.parts.end());
  const auto existing = namespace_names(*place.catalog);
  if (const auto found = match_name(to_string(place.space), existing)) place.space = split(existing[*found], '.');
  return place;
}

NamespaceRef Workspace::require_namespace(const DottedName& name) {
  NamespaceRef place = place_namespace(name);
  if (place.space.empty() || place.catalog->namespace_properties(place.space)) return place;
  const std::string spelled = to_string(place.space);
  const std::string hint = suggest(spelled, namespace_names(*place.catalog));
  fail_at(name, {NotFound, "there is no namespace " + spelled,
                 hint.starts_with("did") ? hint : "create it with  CREATE NAMESPACE " + spelled});
}

EntryRef Workspace::place_entry(const DottedName& name) {
  EntryRef entry{place_namespace({{name.parts.begin(), name.parts.end() - 1}}), name.parts.back()};
  if (entry.space.empty() && entry.catalog == current.catalog) entry.space = current.space;
  if (entry.catalog->type_of(entry.name())) return entry;
  const auto existing = leaves(*entry.catalog, entry.space);
  if (const auto found = match_name(entry.leaf, existing)) entry.leaf = existing[*found];
  return entry;
}

std::optional<EntryType> Workspace::type_of(const DottedName& name) {
  const EntryRef entry = place_entry(name);
  return entry.catalog->type_of(entry.name());
}

std::vector<std::string> Workspace::entry_names() {
  std::vector<std::string> names;
  for (const Namespace& space : current.catalog->namespaces()) {
    for (const std::string& leaf : leaves(*current.catalog, space)) names.push_back(to_string(Name{space, leaf}));
  }
  return names;
}

EntryRef Workspace::require_entry(const DottedName& name, EntryType type) {
  EntryRef entry = place_entry(name);
  const auto found = entry.catalog->type_of(entry.name());
  if (found == type) return entry;
  const std::string spelled = to_string(entry.name());
  const auto noun = [](EntryType of) { return of == EntryType::Table ? "table" : "view"; };
  if (found) fail_at(name, {InvalidInput, fmt::format("{} is a {}, not a {}", spelled, noun(*found), noun(type))});

  const auto all = entry_names();
  const auto namesake = std::ranges::find_if(
      all, [&](const std::string& other) { return lower(other).ends_with("." + lower(entry.leaf)); });
  std::string hint = namesake == all.end() ? suggest(spelled, all) : fmt::format("did you mean {}?", *namesake);
  if (all.empty())
    hint = fmt::format("the catalog {} in {} has no tables; choose another with --warehouse or --catalog",
                       current.catalog_name, warehouse);
  fail_at(name, {NotFound, fmt::format("there is no {} {}", noun(type), spelled), hint});
}

Table Workspace::load(const DottedName& name) {
  const EntryRef entry = require_entry(name, EntryType::Table);
  const std::pair key(entry.catalog.get(), entry.name());
  auto seen = tables_.find(key);
  if (seen == tables_.end()) seen = tables_.emplace(key, entry.catalog->load(entry.name())).first;
  return seen->second;
}

TableRef Workspace::load_with_suffix(const DottedName& name) {
  if (type_of(name)) return {load(name)};
  DottedName base = name;
  const size_t dollar = base.parts.back().rfind('$');
  const bool trino = dollar != std::string::npos;
  std::string suffix = base.parts.back().substr(trino ? dollar + 1 : 0);
  trino ? base.parts.back().resize(dollar) : base.parts.pop_back();
  // For a missing table, the error should be about the part that was meant as the table.
  const bool meant_as_suffix = trino || suffix.starts_with("branch_") || suffix.starts_with("tag_") ||
                               match_name(suffix, metadata_table_names());
  if (base.parts.empty() || (!type_of(base) && !(meant_as_suffix && (trino || base.parts.size() > 1))))
    return {load(name)};
  return {load(base), std::move(suffix), trino};
}

}  // namespace bergy
