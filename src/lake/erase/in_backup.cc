#include "lake/erase/in_backup.h"

#include <ranges>

#include "base/errors.h"
#include "base/transformed.h"
#include "lake/backup/backup.h"
#include "storage/paths.h"

namespace bergy {
namespace {

using Entries = std::vector<BackupMoment::Entry*>;  // of one table, newest first

// A clone may have been backed up, and dropped since.
std::vector<Entries> kin_in(std::vector<BackupMoment>& moments, Archive& archive, const Namespace& name,
                            std::set<std::string> ids) {
  std::map<std::string, Entries> tables;
  for (BackupMoment& moment : std::views::reverse(moments)) {
    for (BackupMoment::Entry& entry : moment.tables) {
      tables[entry.table_id].push_back(&entry);
      if (parts_of(entry.name) == name) ids.insert(entry.table_id);
    }
  }
  std::vector<Entries> kin;
  for (const auto& [id, entries] : tables) {
    const auto is_kin = [&](const std::string& one) { return ids.contains(one); };
    if (is_kin(id) || std::ranges::any_of(ancestors_of(*stored_table(archive, *entries[0]).metadata), is_kin))
      kin.push_back(entries);
  }
  std::ranges::stable_sort(kin, {}, [](const Entries& entries) { return entries[0]->name; });
  return kin;
}

// One that has been pruned meanwhile stays gone.
void replace_moments(const BackupPlace& place, const std::vector<BackupMoment>& moments) {
  const std::vector<std::string> ids = moment_ids(place);
  for (const BackupMoment& moment : moments) {
    if (std::ranges::binary_search(ids, moment.id)) write_moment(place, moment);
  }
}

}  // namespace

std::vector<Erased> erase_in_backup(const EraseRequest& request, const BackupPlace& place, std::set<std::string> ids,
                                    const TableMetadata& named, bool confirm) {
  const std::vector<BackupMoment> before = read_moments(place);
  std::vector<BackupMoment> moments = before;
  const auto archive = std::make_shared<Archive>(place);
  std::vector<Erased> results;
  bool is_changed = false;
  for (const Entries& entries : kin_in(moments, *archive, request.table.name, std::move(ids))) {
    const auto versions =
        transformed(entries, [&](const BackupMoment::Entry* entry) { return stored_table(*archive, *entry); });
    Erased& erased = results.emplace_back(to_string(versions[0].name), "backup " + place.folder);
    const auto readings = readings_of(request.condition, *versions[0].metadata, named);
    if (readings.empty()) erased.unreached.emplace_back("it has never had a column that the condition names");
    Matches matches;
    NewFiles files(versions[0].storage);
    Eraser eraser(request.condition, readings, matches, successors_in(versions[0], files));
    eraser.search(versions);
    erased.plan = eraser.plan();
    if (!confirm || erased.plan.empty()) continue;
    for (size_t i = 0; i < versions.size(); ++i)
      *entries[i] = store_metadata(*archive, versions[i].name, eraser.rewrite(versions[i]));
    if (!is_local(place.folder)) erased.unreached.emplace_back("the old versions of objects, if its bucket keeps them");
    is_changed = true;
  }
  if (is_changed) {
    archive->flush();
    // A prune that has not seen the new moments would drop their files, and keeps those of the old ones.
    const bool was_undisturbed = archive->is_undisturbed();
    if (was_undisturbed) replace_moments(place, moments);
    if (!archive->is_undisturbed() || !was_undisturbed) {
      if (was_undisturbed) replace_moments(place, before);
      throw Error(Conflict, place.folder + " is being pruned", "run it again");
    }
  }
  // Also if nothing was found, since a run that was cut short may have left the old files.
  if (confirm) prune_backup(place, {.spares_running = false});
  return results;
}

}  // namespace bergy
