#include "maintenance/expire.h"

#include <algorithm>
#include <unordered_set>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "commit/refs.h"
#include "commit/requirements.h"
#include "format/properties.h"
#include "format/types.h"
#include "maintenance/grace.h"
#include "maintenance/journal.h"
#include "scan/history.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

constexpr std::string_view kAction = "expire the snapshots of";

std::vector<const Snapshot*> snapshots_where(const TableMetadata& metadata, const ExpiryPlan& plan, bool expiring) {
  auto snapshots = all_snapshots(metadata);
  std::erase_if(snapshots, [&](const Snapshot* snapshot) { return plan.snapshots.contains(snapshot->id) != expiring; });
  return snapshots;
}

std::vector<Update> unused_metadata(const Table& table, const std::vector<const Snapshot*>& retained) {
  const TableMetadata& metadata = *table.metadata;
  std::set<int> specs = {metadata.default_spec_id};
  std::set<int> schemas = {metadata.current_schema_id};
  bool has_deletes = false;
  for (const Snapshot* snapshot : retained) {
    schemas.insert(snapshot->schema_id.value_or(metadata.current_schema_id));
    for (const ManifestFile& manifest : read_manifest_list(table, *snapshot)) {
      specs.insert(manifest.spec_id);
      has_deletes = has_deletes || (manifest.holds_deletes && manifest.may_have_live_files());
    }
  }
  RemoveSpecs old_specs;
  std::set<int> sources;
  for (const PartitionSpec& spec : metadata.specs) {
    if (!specs.contains(spec.id)) old_specs.ids.push_back(spec.id);
    for (const PartitionField& field : spec.fields) {
      if (specs.contains(spec.id)) sources.insert(field.source_id);
    }
  }
  // A schema also stays if it is the last to give the type of a dropped column that a spec or equality deletes may
  // need.
  RemoveSchemas old_schemas;
  for (auto schema = metadata.schemas.rbegin(); schema != metadata.schemas.rend(); ++schema) {
    for_each_field(schema->fields, [&](const Field& field) {
      const auto has_field = [&](int id) { return find_field(metadata.schema(id).fields, field.id) != nullptr; };
      if ((has_deletes || sources.contains(field.id)) && std::ranges::none_of(schemas, has_field))
        schemas.insert(schema->id);
    });
    if (!schemas.contains(schema->id)) old_schemas.ids.push_back(schema->id);
  }
  std::vector<Update> updates;
  if (!old_specs.ids.empty()) updates.emplace_back(std::move(old_specs));
  if (!old_schemas.ids.empty()) updates.emplace_back(std::move(old_schemas));
  return updates;
}

// The snapshots whose schemas and specs must stay include those that can still be restored.
std::vector<Update> clean_metadata(const Table& state, const ExpiryPlan& leaving, Millis now) {
  auto needed = snapshots_where(*state.metadata, leaving, false);
  std::vector<Table> records;
  for (const Hold& hold : holds_of(*state.metadata)) {
    if (hold.until <= now) continue;
    std::ranges::copy(all_snapshots(*records.emplace_back(read_hold(state, hold)).metadata),
                      std::back_inserter(needed));
  }
  return unused_metadata(state, needed);
}

// The files that only the leaving snapshots and the ended grace periods reach. `retained` receives all the others.
FileList find_doomed(const Table& table, const ExpiryPlan& leaving, std::span<const Hold> ended, Millis now,
                     Reach& retained) {
  FileList doomed;
  if (leaving.snapshots.empty() && ended.empty()) return doomed;
  retained.add(table, snapshots_where(*table.metadata, leaving, false));
  for (const Hold& hold : holds_of(*table.metadata)) {
    if (hold.until > now) add_hold(retained, table, hold);
  }
  const auto doom = [&](const ReachedFile& file) { doomed.push_back(file); };
  Reach all(retained);
  all.add(table, snapshots_where(*table.metadata, leaving, true), doom);
  for (const Hold& hold : ended) add_hold(all, table, hold, doom);
  return doomed;
}

// Others may have added snapshots, or tagged, held or restored old ones in the meantime. Only what is new is read.
Reach caught_up(const Reach& known, Table table) {
  for (Backoff backoff(table);; table = table.refreshed()) {
    try {
      Reach reach = known;  // a walk that fails leaves manifests marked as read
      reach.add(table, all_snapshots(*table.metadata));
      add_held(reach, table);
      return reach;
    } catch (const SnapshotExpired&) {
      if (!backoff.wait()) throw;
    }
  }
}

// A REST server drops a ref that was made during the commit along with its snapshot. The files are then all that is
// left.
void require_no_ref_lost(const Table& before, const Expiry& done) {
  for (const Table& state : states_between(before, done.table)) {
    for (const auto& [name, ref] : state.metadata->refs) {
      if (!done.plan.snapshots.contains(ref.snapshot_id) || std::ranges::count(done.plan.refs, name) > 0) continue;
      throw Error(
          Unavailable,
          fmt::format("someone made the ref {} at snapshot {} while that expired, and the catalog dropped both; "
                      "no file was deleted",
                      name, ref.snapshot_id),
          fmt::format("until remove_orphan_files runs, its rows are in  iceberg_scan({}) VERSION AS OF {}",
                      quote(state.metadata_location, '\''), ref.snapshot_id));
    }
  }
}

Expiry expire_once(const Table& table, const ExpireOptions& options, Millis now) {
  const Millis grace =
      options.grace_period.value_or(integer_property(table.metadata->properties, kGracePeriodProperty).value_or(0));
  if (grace < 0 || grace > INT64_MAX - now) fail(InvalidInput, "the grace period is negative, or too long to record");
  std::vector<Hold> ended = holds_of(*table.metadata);
  std::erase_if(ended, [&](const Hold& hold) { return hold.until > now; });

  // Everything is read before the commit, so that a damaged manifest stops the expiry while nothing has changed.
  const ExpiryPlan intended = plan_expiry(*table.metadata, options, now);
  Reach retained;
  FileList doomed = find_doomed(table, grace > 0 ? ExpiryPlan() : intended, ended, now, retained);

  Expiry result;
  if (grace > 0) result.held_until = now + grace;
  Table base;
  result.table = commit(table, [&](const Table& state, Attempt& attempt) {
    base = state;
    require_gc_enabled(state, kAction);
    result.plan = plan_expiry(*state.metadata, options, now);
    std::erase_if(result.plan.snapshots, [&](SnapshotId id) { return !intended.snapshots.contains(id); });
    std::vector<Update> updates;
    updates.reserve(result.plan.refs.size() + 1);
    for (const std::string& name : result.plan.refs) updates.emplace_back(RemoveRef{name});
    if (!result.plan.snapshots.empty()) {
      updates.emplace_back(RemoveSnapshots{{result.plan.snapshots.begin(), result.plan.snapshots.end()}});
      if (grace > 0) updates.push_back(hold_snapshots(state, result.plan.snapshots, now + grace, attempt));
    }
    for (const Hold& hold : ended) {
      if (state.metadata->properties.contains(hold.property)) updates.emplace_back(RemoveProperties{{hold.property}});
    }
    if (options.clean_metadata)
      std::ranges::move(clean_metadata(state, grace > 0 ? ExpiryPlan() : result.plan, now),
                        std::back_inserter(updates));
    return updates;
  });
  if (!result.plan.snapshots.empty()) require_no_ref_lost(base, result);
  if (doomed.empty() || (result.plan.snapshots.empty() && ended.empty())) return result;

  try {
    retained = caught_up(retained, result.table);
  } catch (const Error& error) {
    throw Error(error.kind == Conflict ? Unavailable : error.kind,
                "the snapshots were expired, but no file was deleted: " + error.message,
                "the table is whole; remove_orphan_files deletes what is left");
  }
  doomed.erase_if([&](const ReachedFile& file) { return retained.contains(file.path); });
  result.deletion = delete_with_journal(result.table, doomed, options.concurrency);
  return result;
}

}  // namespace

Millis max_snapshot_age(const TableMetadata& metadata) {
  return integer_property(metadata.properties, "history.expire.max-snapshot-age-ms").value_or(5 * kDay);
}

int64_t min_snapshots_to_keep(const TableMetadata& metadata) {
  return integer_property(metadata.properties, "history.expire.min-snapshots-to-keep", 1).value_or(1);
}

ExpiryPlan plan_expiry(const TableMetadata& metadata, const ExpireOptions& options, Millis now) {
  if (options.retain_last.value_or(1) < 1) fail(InvalidInput, "retain_last must be at least 1");
  const Millis cutoff = options.older_than.value_or(now - max_snapshot_age(metadata));
  const int64_t keep = options.retain_last ? *options.retain_last : min_snapshots_to_keep(metadata);

  ExpiryPlan plan;
  std::unordered_set<SnapshotId> retained;
  std::unordered_set<SnapshotId> on_a_ref;
  for (const auto& [name, ref] : metadata.refs) {
    if (ref_expires_at(metadata, name).value_or(now) < now) {
      plan.refs.push_back(name);
      continue;
    }
    if (std::ranges::count(options.snapshot_ids, ref.snapshot_id) > 0) {
      throw Error(InvalidInput, fmt::format("cannot expire snapshot {}: the ref {} names it", ref.snapshot_id, name),
                  "move or drop the ref first");
    }
    retained.insert(metadata.head(name)->id);
    if (ref.type == RefType::Tag) continue;
    const Millis branch_cutoff =
        ref.retention.max_snapshot_age ? now - std::max<Millis>(0, *ref.retention.max_snapshot_age) : cutoff;
    int64_t left = std::max<int64_t>(options.at_least,
                                     ref.retention.min_snapshots_to_keep ? *ref.retention.min_snapshots_to_keep : keep);
    bool keeping = true;
    for (const Snapshot* snapshot : ancestors(metadata, metadata.head(name))) {
      keeping = keeping && (left-- > 0 || snapshot->timestamp >= branch_cutoff);
      if (keeping) retained.insert(snapshot->id);
      on_a_ref.insert(snapshot->id);
    }
  }
  for (const auto& snapshot : metadata.snapshots) {
    // One on no branch, such as the bad commit after a rollback, stays until it is older than the cutoff.
    const bool kept =
        retained.contains(snapshot->id) || (!on_a_ref.contains(snapshot->id) && snapshot->timestamp >= cutoff);
    if (!kept || std::ranges::count(options.snapshot_ids, snapshot->id) > 0) plan.snapshots.insert(snapshot->id);
  }
  return plan;
}

Expiry expire_snapshots(const Table& table, const ExpireOptions& options) {
  require_sole_ownership(table, kAction);
  for (const SnapshotId id : options.snapshot_ids) require_snapshot(table, id);
  const Millis now = table.runtime->clock->now();
  Backoff backoff(table);
  for (Table base = options.dry_run ? rehearsal(table) : table;; base = base.refreshed()) {
    try {
      const auto failures = finish_journal(base, options.concurrency);
      Expiry expiry = expire_once(base, options, now);
      expiry.deletion.failures.insert(expiry.deletion.failures.end(), failures.begin(), failures.end());
      return expiry;
    } catch (const SnapshotExpired&) {  // another expiry got there first
      if (!backoff.wait()) throw;
    }
  }
}

}  // namespace bergy
