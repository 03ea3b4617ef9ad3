#include "ingest/upkeep/thin.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "format/clones.h"
#include "format/properties.h"
#include "ingest/upkeep/thinning_plan.h"
#include "lake/trim.h"
#include "maintenance/gc/expire.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/ownership.h"
#include "scan/thinning.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

// A service that owns the files expires snapshots itself, and a tag may stop it from doing so.
bool may_thin(const Table& table) {
  const Recovery recovery = table.catalog->recovery();
  return is_looked_after(*table.metadata) && may_delete_files(*table.metadata) &&
         !table.catalog->why_files_are_shared() && recovery.drop_keeps_files && recovery.shows_history;
}

// The period is for the queries that are under way. Freeing reads all that is kept, so many periods end together.
Millis end_of_thinning_grace(const TableMetadata& metadata, Millis now) {
  const Millis period = integer_property(metadata.properties, "bergy.upkeep.grace-period-ms")
                            .value_or(std::min(kHour, grace_period_of(metadata)));
  const Millis step = std::clamp<Millis>(period, 1, kDay);
  return end_of_grace(end_of_grace(now, period), step - 1) / step * step;
}

// The metadata files since that time, or as far back as they are left, oldest first.
std::vector<MetadataLogEntry> versions_since(const Table& table, Millis time) {
  std::vector<MetadataLogEntry> versions;
  for (auto metadata = table.metadata; !metadata->metadata_log.empty();) {
    versions.insert(versions.begin(), metadata->metadata_log.begin(), metadata->metadata_log.end());
    if (versions[0].timestamp < time || !table.storage->exists(versions[0].file)) break;
    const Millis newer = metadata->last_updated;
    metadata = read_table_metadata(*table.storage, versions[0].file);
    if (metadata->last_updated >= newer) break;
  }
  return versions;
}

// A version is of no more use if one thinned commit made it and the next replaced it. Where main's snapshot has had
// several versions, something else happened, and an undo of that needs them.
void delete_versions(const Table& before, const std::set<SnapshotId>& thinned, const Ownership& ownership) {
  const auto& log = before.metadata->snapshot_log;
  const auto is_thinned = [&](const SnapshotLogEntry& entry) { return thinned.contains(entry.snapshot_id); };
  const auto first = std::ranges::find_if(log, is_thinned);
  if (std::ranges::none_of(before.metadata->metadata_log, links_metadata_logs, &MetadataLogEntry::file)) return;
  // Where tables are only folders, a writer that is behind would take the name of a deleted file for the next version.
  if (first == log.end() || file_name_of(before.metadata_location).starts_with('v')) return;
  std::vector<MetadataLogEntry> versions = versions_since(before, first->timestamp);
  const auto logged = versions.end() - std::ssize(before.metadata->metadata_log);  // other engines may open these
  FileList files;
  for (auto entry = first; entry + 1 != log.end(); ++entry) {
    const auto own = std::ranges::lower_bound(versions, entry[0].timestamp, {}, &MetadataLogEntry::timestamp);
    const auto next = std::ranges::lower_bound(versions, entry[1].timestamp, {}, &MetadataLogEntry::timestamp);
    if (!is_thinned(*entry) || next - own != 1 || own == versions.begin() || own >= logged) continue;
    if (is_metadata_file(own->file) && !links_metadata_logs(own->file) && ownership.covers(own->file))
      files.push_back({own->file, FileKind::Metadata, 1});  // any size but 0 spares a look at the file
  }
  delete_files(before, files).throw_if_incomplete();
}

void thin(Table& table, Millis before, const Ownership& ownership) {
  Table base;
  Expiry done;
  done.table = commit(table, [&](const Table& state, Attempt& attempt) {
    ownership.require_allowed(base = state);
    const ThinningPlan plan = plan_thinning(*state.metadata, before);
    done.plan.snapshots = plan.leaving;
    if (plan.leaving.empty()) return std::vector<Update>();
    const Millis until = end_of_thinning_grace(*state.metadata, state.runtime->clock->now());
    std::vector<Update> updates = expiry_updates(state, done.plan, until, attempt, true);
    updates.emplace_back(SetRef{kGuardTag, {plan.last_kept, RefType::Tag, {.max_ref_age = INT64_MAX}}});
    return updates;
  });
  table = done.table;
  require_no_ref_lost(base, done);
  delete_versions(base, done.plan.snapshots, ownership);
}

// What was kept goes in its turn, as by any expiry, and so with the table's full grace period.
void expire_aged(Table& table, const Ownership& ownership, Neighbours& neighbours) {
  const Millis now = table.runtime->clock->now();
  Table base;
  Expiry done;
  done.table = commit(table, [&](const Table& state, Attempt& attempt) {
    ownership.require_allowed(base = state);
    done.plan = plan_ageing(*state.metadata, now);
    return expiry_updates(state, done.plan, end_of_grace(now, grace_period_of(*state.metadata)), attempt);
  });
  table = done.table;
  if (done.plan.snapshots.empty()) return;
  require_no_ref_lost(base, done);
  Scope scope{table.catalog, table.runtime, table.name.space};
  scope.name.push_back(table.name.name);
  HistoryTrimmer(std::move(scope), false).trim(table, neighbours).deletion.throw_if_incomplete();
}

void tag_together(std::span<Table* const> tables, Millis last, Millis now) {
  std::set<Millis> hours;
  for (const Table* table : tables) hours.merge(hours_to_tag(*table->metadata, last, now));
  for (Table* table : tables) {
    if (may_thin(*table))
      *table = commit(*table, [&](const Table& state, Attempt&) { return tag_hours(*state.metadata, hours); });
  }
}

}  // namespace

void thin_if_due(Table& table, std::span<Table* const> together) {
  const ThinningPlan plan = plan_thinning(*table.metadata);
  if (plan.leaving.empty() || !may_thin(table)) return;
  Neighbours neighbours(table.catalog);
  const Ownership ownership(table, Ownership::Expiry, neighbours);
  tag_together(together, plan.window_start, table.runtime->clock->now());
  thin(table, plan.window_start, ownership);
  expire_aged(table, ownership, neighbours);
}

void free_if_due(Table& table) {
  if (!table.metadata->properties.contains(kThinnedProperty)) return;
  const Millis now = table.runtime->clock->now();
  const auto has_ended = [&](const Hold& hold) { return hold.until <= now; };
  if (std::ranges::none_of(holds_of(*table.metadata), has_ended) || !may_thin(table)) return;
  const Expiry freed = free_ended_holds(table);
  table = freed.table;
  freed.deletion.throw_if_incomplete();
}

}  // namespace bergy::stream
