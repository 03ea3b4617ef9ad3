// Takes tables, or single files, out of a backup.
#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "lake/backup/backup.h"
#include "lake/copy/mover.h"
#include "lake/timeline.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// The moment without what lies outside the scope.
BackupMoment part_of(BackupMoment moment, const Scope& scope) {
  const auto is_outside = [&](const auto& entry) { return !is_in_scope(scope, Move::OfTable, entry.name, true); };
  std::erase_if(moment.tables, is_outside);
  std::erase_if(moment.views, is_outside);
  const bool has_entries = !moment.tables.empty() || !moment.views.empty();
  std::erase_if(moment.spaces, [&](const auto& entry) {
    const Namespace& space = entry.first;
    const bool holds_it = has_entries && space.size() + 1 == scope.name.size() &&
                          std::ranges::equal(space, std::span(scope.name).first(space.size()));
    return !holds_it && !is_in_scope(scope, Move::OfNamespace, {space, ""}, true);
  });
  return moment;
}

void warn_of_other_parts(const BackupPlace& place, const std::vector<BackupMoment>& all, const BackupMoment& chosen,
                         const Scope& wanted) {
  std::set<std::string> others;
  for (const BackupMoment& moment : all) {
    const auto is_in = [&](const Namespace& top) {
      return moment.scope.size() >= top.size() && std::equal(top.begin(), top.end(), moment.scope.begin());
    };
    if (is_in(wanted.name) && !is_in(chosen.scope) && moment.scope.size() > wanted.name.size())
      others.insert(to_string(moment.scope));
  }
  if (others.empty()) return;
  place.runtime->warn(fmt::format("that backup is only of {}; {} also has backups of {}, which you can restore by name",
                                  to_string(chosen.scope), place.folder,
                                  join(std::vector(others.begin(), others.end()), ", ")));
}

// The table in each moment that has it, newest first, until `visit` returns false.
void visit_versions(Archive& archive, const std::string& id, const std::function<bool(const Table&)>& visit) {
  std::set<std::string> seen;
  const std::vector<BackupMoment> all = read_moments(archive.place(), true);
  for (const BackupMoment& moment : std::views::reverse(all)) {
    for (const BackupMoment::Entry& entry : moment.tables) {
      if (entry.table_id == id && seen.insert(entry.metadata_file).second && !visit(stored_table(archive, entry)))
        return;
    }
  }
}

// A backup of all that is asked for comes before a newer one of only a part.
BackupMoment chosen_moment(const BackupPlace& place, const RestoreRequest& request) {
  const std::vector<BackupMoment> all = read_moments(place, true);
  std::optional<BackupMoment> best;
  const auto lack = [&](const BackupMoment& moment) {
    return std::max(moment.scope.size(), request.target.name.size());
  };
  for (const BackupMoment& moment : std::views::reverse(all)) {
    if (moment.at > request.as_of.value_or(INT64_MAX) || request.backup_id.value_or(moment.id) != moment.id) continue;
    BackupMoment part = part_of(moment, request.target);
    if (!part.spaces.empty() && (!best || lack(part) < lack(*best))) best = std::move(part);
  }
  if (best && !request.backup_id) warn_of_other_parts(place, all, *best, request.target);
  if (best) return *std::move(best);
  throw Error(NotFound,
              fmt::format("{} has no backup{}{}{}", place.folder, request.backup_id ? " " + *request.backup_id : "",
                          request.target.name.empty() ? "" : " of " + to_string(request.target.name),
                          request.as_of ? " from before " + format_instant(*request.as_of) : ""),
              "see what it has with  bergy backup list " + shell_word(place.folder));
}

}  // namespace

std::vector<Arrived> restore_backup(const BackupPlace& place, const RestoreRequest& request) {
  const BackupMoment moment = chosen_moment(place, request);
  place.runtime->note(fmt::format("{}restoring from the backup {}, of {}",
                                  request.dry_run ? "dry run, nothing is changed: " : "", moment.id,
                                  format_instant(moment.at)));
  const auto archive = std::make_shared<Archive>(place);
  Contents contents{moment.spaces, {}, moment.views};
  for (const BackupMoment::Entry& entry : moment.tables) contents.tables.push_back(stored_table(*archive, entry));
  const std::vector<std::string>& name = request.target.name;
  const Renaming renaming{moment.catalog, request.catalog_name, name,
                          request.new_name.empty() ? name : request.new_name};
  std::optional<Arrivals> arrivals;
  try {
    arrivals.emplace(request.target, contents, renaming, request.replace, request.dry_run);
  } catch (const Error& error) {
    if (error.kind != AlreadyExists) throw;
    throw Error(AlreadyExists, error.message, "restore it beside that with --new-name, or in its place with --replace");
  }
  for (Table table : contents.tables) try {
      arrivals->add(table, false, [&](const Table& home, NewFiles& files) {
        table.metadata = home.metadata;
        Mover mover(route_into(home, files, table.storage));
        mover.survey(table);
        return mover.move(table);
      });
    } catch (const Error& error) {
      if (error.kind != Corrupt && error.kind != NotFound) throw;
      throw Error(error.kind, fmt::format("cannot restore {}: {}", to_string(table.name), error.message),
                  "nothing was restored; restore the other tables by name, or an earlier --backup-id. To see what is "
                  "damaged, run  bergy backup verify " +
                      shell_word(place.folder));
    }
  return arrivals->finish(request.redirect);
}

bool has_newer_version(const BackupPlace& place, const Table& table) {
  place.require();
  bool is_newer = false;
  visit_versions(*std::make_shared<Archive>(place), table_id(*table.metadata), [&](const Table& newest) {
    is_newer = newest.metadata->last_updated > table.metadata->last_updated;
    return false;
  });
  return is_newer;
}

std::vector<std::string> fetch_from_backup(const BackupPlace& place, const Table& table,
                                           const std::vector<std::string>& paths, bool dry_run) {
  place.require();
  const auto archive = std::make_shared<Archive>(place);
  // A clone's files may be there as those of its source.
  std::vector<std::string> ids = {table_id(*table.metadata)};
  if (shares_files(*table.metadata)) ids.push_back(provenance_of(*table.metadata)->source_id);
  std::set<std::string> former_locations;  // before it was relocated
  const auto find = [&](const std::string& path) -> std::optional<std::pair<std::string, std::string>> {
    for (const std::string& id : ids) {
      if (archive->has(Archive::key_of(id, path))) return {{id, path}};
    }
    const std::string& location = table.metadata->location;
    // Of a table's files, relocating leaves only those with rows as they were, and gives the others new names.
    if (!is_within(path, location)) return std::nullopt;
    if (former_locations.empty())
      visit_versions(*archive, ids[0],
                     [&](const Table& then) { return former_locations.insert(then.metadata->location), true; });
    for (const std::string& former : former_locations) {
      const std::string old = moved_path(path, location, former);
      if (archive->has(Archive::key_of(ids[0], old))) return {{ids[0], old}};
    }
    return std::nullopt;
  };
  std::vector<std::string> fetched;
  for (const std::string& path : paths) {
    const auto copy = find(path);
    if (!copy) continue;
    const auto& [id, stored_as] = *copy;
    archive->verify(Archive::key_of(id, stored_as));
    fetched.push_back(path);
    if (dry_run) continue;
    NewFiles files(table.storage);
    table.storage->remove({&path, 1});
    copy_file(*archive->storage_of(id)->open(stored_as), *files.create(path), *table.runtime);
    table.storage->sync();
    files.release();
  }
  return fetched;
}

}  // namespace bergy
