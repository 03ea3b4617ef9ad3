#include "lake/erase/kin.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "lake/branch/members.h"
#include "lake/copy/contents.h"
#include "lake/timeline.h"
#include "maintenance/gc/pins.h"

namespace bergy {
namespace {

// Those in use come first, and then the dropped ones, newest first.
std::vector<Relative> candidates(const Scope& table, std::vector<std::string>& unreached) {
  const Scope catalog{table.catalog, table.runtime};
  std::vector<Relative> all;
  std::set<std::string> ids;
  const auto consider = [&](const Table& other, std::optional<Millis> dropped_at) {
    const bool is_new = ids.insert(table_id(*other.metadata)).second;
    const bool is_named = parts_of(other.name) == table.name;
    if ((is_new || !dropped_at) && (is_named || provenance_of(*other.metadata)))
      all.push_back({other, dropped_at, !is_named});
  };
  for_each_table_in(catalog, [&](const Table& other) { consider(other, std::nullopt); });
  std::ranges::sort(all, {}, [](const Relative& relative) { return relative.table.name; });
  for (const Dropped& drop : dropped(catalog)) try {
      if (drop.type == EntryType::Table && !drop.files_deleted)
        consider(table_version(catalog, nullptr, {drop.name, drop.metadata_location}), drop.at);
    } catch (const Error& error) {
      if (error.kind == Unavailable || error.kind == Interrupted) throw;
      if (parts_of(drop.name) == table.name) unreached.push_back("a dropped table of that name: " + error.message);
    }
  return all;
}

}  // namespace

std::vector<Relative> kin_of(const Scope& table, std::vector<std::string>& unreached) {
  std::vector<Relative> others = candidates(table, unreached), kin;
  std::set<std::string> ids;
  const auto is_kin = [&](const Relative& other) {
    return !other.is_copy || std::ranges::any_of(ancestors_of(*other.table.metadata),
                                                 [&](const std::string& id) { return ids.contains(id); });
  };
  std::ranges::stable_sort(
      others, {}, [](const Relative& other) { return other.is_copy ? ancestors_of(*other.table.metadata).size() : 0; });
  for (auto next = others.begin(); (next = std::ranges::find_if(others, is_kin)) != others.end(); others.erase(next))
    ids.merge(ids_of(*kin.emplace_back(*next).table.metadata));
  if (kin.empty() || kin[0].is_copy)
    fail(NotFound, "there is no table {}, and none of that name has been dropped", to_string(table.name));
  for (const Relative& relative : kin) {
    for (const Pin& pin : needed_pins(*table.catalog, relative.table)) {
      if (ids.contains(pin.clone_id)) continue;
      throw Error(
          Conflict,
          fmt::format("cannot erase from {}: the clone {} shares its files, and is not in this catalog",
                      to_string(relative.table.name), pin.clone_name),
          fmt::format("nothing was changed; register that clone, or delete its metadata in {}", pin.metadata_folder));
    }
  }
  return kin;
}

}  // namespace bergy
