#include "lake/copy/contents.h"

#include <algorithm>

#include "base/errors.h"
#include "catalog/moment.h"
#include "commit/commit.h"
#include "lake/timeline.h"

namespace bergy {
namespace {

using Entries = std::map<Name, EntryType>;

Entries entries_in(const Scope& scope, std::map<Namespace, Properties>& spaces) {
  Catalog& catalog = *scope.catalog;
  const auto note = [&](const Namespace& space) {
    spaces[space] = catalog.namespace_properties(space).value_or(Properties());
  };
  if (scope.name.size() > 1) {
    const Name one{{scope.name.begin(), scope.name.end() - 1}, scope.name.back()};
    if (const auto type = catalog.type_of(one)) return note(one.space), Entries{{one, *type}};
  }
  Entries entries;
  for (const Namespace& space : catalog.namespaces()) {
    if (!is_in_scope(scope, Move::OfNamespace, {space, ""}, true)) continue;
    note(space);
    for (const EntryType type : {EntryType::Table, EntryType::View}) {
      for (std::string& leaf : catalog.list(space, type)) entries[{space, std::move(leaf)}] = type;
    }
  }
  return entries;
}

// Nullopt if something has been created, renamed or dropped meanwhile.
std::optional<Contents> try_contents(const Scope& scope) {
  Contents contents;
  const Entries entries = entries_in(scope, contents.spaces);
  Moment moment(scope.catalog);
  if (entries.size() > 1) moment.pin();
  for (const auto& [name, type] : entries) {
    scope.runtime->throw_if_interrupted();
    if (moment.type_of(name) != type) return std::nullopt;
    if (type == EntryType::View) moment.view(name);
    if (type == EntryType::Table && !moment.table(name)) scope.catalog->load(name);  // which says what is wrong
  }
  if (!moment.changed().empty()) moment.renew(*scope.runtime);
  for (const auto& [name, type] : entries) {
    if (moment.type_of(name) != type) return std::nullopt;
    if (type == EntryType::View) contents.views.push_back(moment.view(name));
    if (const Table* table = type == EntryType::Table ? moment.table(name) : nullptr) contents.tables.push_back(*table);
  }
  const bool is_whole = contents.tables.size() + contents.views.size() == entries.size();
  return is_whole && entries_in(scope, contents.spaces) == entries ? std::optional(std::move(contents)) : std::nullopt;
}

}  // namespace

Contents contents_of(const Scope& scope) {
  for (Backoff backoff(scope.runtime, {{"commit.retry.num-retries", "50"}});;) {
    if (auto contents = try_contents(scope)) {
      if (!contents->spaces.empty()) return *std::move(contents);
      if (!scope.name.empty()) fail(NotFound, "there is no table or namespace {}", to_string(scope.name));
      throw Error(NotFound, "the catalog is empty", "choose another with --warehouse or --catalog");
    }
    if (!backoff.wait()) throw Error(Conflict, "others keep creating and dropping tables there", "try again");
  }
}

std::vector<std::string> parts_of(const Name& name) {
  std::vector<std::string> parts = name.space;
  parts.push_back(name.name);
  return parts;
}

Namespace Renaming::of(Namespace parts) const {
  if (std::ranges::mismatch(from, parts).in1 != from.end()) return parts;
  parts.insert(parts.erase(parts.begin(), parts.begin() + std::ssize(from)), to.begin(), to.end());
  return parts;
}

Name Renaming::of(const Name& name) const {
  const Namespace parts = of(parts_of(name));
  return {{parts.begin(), parts.end() - 1}, parts.back()};
}

}  // namespace bergy
