#include "lake/branch/members.h"

#include <algorithm>
#include <mutex>

#include <set>
#include "base/edge.h"
#include "base/errors.h"
#include "bergy/publish.h"
#include "bergy/util/text.h"
#include "commit/change.h"
#include "lake/branch/names.h"
#include "lake/timeline.h"
#include "scan/history.h"
#include "scan/lineage.h"

namespace bergy {
namespace {

// What its user may not read cannot have been written by that user's job.
template <class Read>
void unless_hidden(const Scope& scope, const std::string& name, Read read) try {
  read();
} catch (const Error& error) {
  if (error.kind == Denied) return scope.runtime->warn(fmt::format("{} is left out: {}", name, error.message));
  if (error.kind == NotFound) return;
  if (error.kind != Corrupt && error.kind != Unsupported) throw;
  throw Error(error.kind, fmt::format("cannot tell which branches {} has: {}", name, error.message),
              "repair it, or name the namespace that you mean");
}

}  // namespace

std::vector<Name> table_names_in(const Scope& scope) {
  if (scope.name.size() > 1) {
    const Name one{{scope.name.begin(), scope.name.end() - 1}, scope.name.back()};
    if (scope.catalog->type_of(one) == EntryType::Table) return {one};
  }
  std::vector<Name> names;
  for (const Namespace& space : scope.catalog->namespaces()) {
    if (!is_in_scope(scope, Move::OfNamespace, {space, ""}, true)) continue;
    unless_hidden(scope, to_string(space), [&] {
      for (std::string& leaf : scope.catalog->list(space, EntryType::Table)) names.push_back({space, std::move(leaf)});
    });
  }
  return names;
}

void for_each_table_in(const Scope& scope, const std::function<void(const Table&)>& visit) {
  std::mutex mutex;
  std::set<Name> seen;
  // A table that has gone since the listing may have another name by now.
  for (bool is_whole = false; !std::exchange(is_whole, true);) {
    std::vector<Name> names = table_names_in(scope);
    std::erase_if(names, [&](const Name& name) { return !seen.insert(name).second; });
    for_many_tables(*scope.runtime, names.size(), [&](size_t i) {
      std::optional<Table> table;
      unless_hidden(scope, to_string(names[i]), [&] { table = scope.catalog->load(names[i]); });
      const std::lock_guard lock(mutex);
      table ? visit(*table) : void(is_whole = false);
    });
  }
}

bool is_on_branch(const TableMetadata& metadata, const std::string& branch) {
  return has_branch(metadata, branch) || awaited_branch(metadata) == branch;
}

std::vector<Name> tables_on_branch(const Scope& scope, const std::string& branch) {
  std::vector<Name> names;
  for_each_table_in(scope, [&](const Table& table) {
    if (is_on_branch(*table.metadata, branch)) names.push_back(table.name);
  });
  std::ranges::sort(names);
  return names;
}

std::vector<HeldView> views_on_branch(const Scope& scope, const std::optional<std::string>& branch) {
  std::vector<HeldView> views = held_views(*scope.catalog, branch);
  std::erase_if(views, [&](const HeldView& held) { return !is_in_scope(scope, Move::OfView, held.view.name, true); });
  return views;
}

const Snapshot* fork_of(const TableMetadata& metadata, const std::string& branch) {
  const auto shared = merged_into(metadata, metadata.head());
  const auto line = ancestors(metadata, metadata.head(branch));
  const auto fork = std::ranges::find_if(line, [&](const Snapshot* commit) { return shared.contains(commit->id); });
  return fork == line.end() ? nullptr : *fork;
}

std::vector<std::string> moves_of_main(const Scope& scope, Millis since) {
  std::vector<std::string> lines;
  for_each_table_in(scope, [&](const Table& table) {
    for (const auto& [at, id] : table.metadata->snapshot_log) {
      const Snapshot* commit = table.metadata->snapshots.find(id);
      if (at < since || !commit || commit->operation() == "replace" || is_placeholder(commit)) continue;
      const std::string writer = writer_of(*commit);
      lines.push_back(fmt::format("{}  {}  {}", to_string(table.name), describe(*commit),
                                  commit->timestamp < since
                                      ? "main was moved to it"
                                      : "by " + (writer.empty() ? "an engine that gave no name" : writer)));
    }
  });
  std::ranges::stable_sort(lines, {}, [](const std::string& line) { return line.substr(0, line.find("  ")); });
  return lines;
}

std::vector<LakeBranch> branches(const Scope& scope) {
  return at_edge([&] {
    std::map<std::string, LakeBranch> found;
    const auto note = [&](const std::string& name, Millis written, std::optional<Millis> expires) -> LakeBranch& {
      LakeBranch& branch = found.try_emplace(name, LakeBranch{.name = name, .expires = end_of_run(name)}).first->second;
      branch.last_written = std::max(branch.last_written, written);
      if (expires) branch.expires = std::min(*expires, branch.expires.value_or(INT64_MAX));
      return branch;
    };
    for_each_table_in(scope, [&](const Table& table) {
      const TableMetadata& metadata = *table.metadata;
      for (const auto& [name, ref] : metadata.refs) {
        if (ref.type == RefType::Branch && name != kMainBranch)
          note(name, metadata.head(name)->timestamp, ref_expires_at(metadata, name)).tables.push_back(table.name);
      }
      const auto awaited = awaited_branch(metadata);
      const Millis now = scope.runtime->clock->now();
      if (awaited && !has_branch(metadata, *awaited) && end_of_run(*awaited).value_or(now) >= now)
        note(*awaited, metadata.last_updated, {}).tables.push_back(table.name);
    });
    for (const HeldView& held : views_on_branch(scope, std::nullopt))
      note(held.branch, held.at, {}).views.push_back(held.view.name);
    std::vector<LakeBranch> all;
    for (auto& [name, branch] : found) std::ranges::sort(all.emplace_back(std::move(branch)).tables);
    return all;
  });
}

}  // namespace bergy
