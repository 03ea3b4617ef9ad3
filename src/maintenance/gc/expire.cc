#include "maintenance/gc/expire.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "catalog/requirements.h"
#include "format/properties.h"
#include "format/types.h"
#include "maintenance/gc/deletion_journal.h"
#include "maintenance/gc/expiry_reads.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/ownership.h"
#include "maintenance/gc/pins.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/manifests.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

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

// Cutting the snapshot log would hide a rollback from a branch that still has the abandoned commits.
std::vector<Update> remember_rollbacks(const TableMetadata& metadata, const ExpiryPlan& leaving) {
  std::vector<std::string> ids;
  for (const SnapshotId id : rolled_back(metadata)) {
    if (!leaving.snapshots.contains(id)) ids.push_back(std::to_string(id));
  }
  const std::string list = join(ids, ",");
  if (list == string_property(metadata.properties, kRolledBackProperty).value_or("")) return {};
  if (list.empty()) return {RemoveProperties{{kRolledBackProperty}}};
  return {SetProperties{{{kRolledBackProperty, list}}}};
}

// Others may have added snapshots, or tagged, held or restored old ones in the meantime. Only what is new is read.
Ownership caught_up(const Ownership& known, Table table) {
  for (Backoff backoff(table);; table = table.refreshed()) {
    try {
      Ownership ownership = known;  // a walk that fails leaves manifests marked as read
      ownership.keep(table);
      return ownership;
    } catch (const SnapshotExpired&) {
      if (!backoff.wait()) throw;
    }
  }
}

enum class ExpiryGoal { Expire, FreeEnded, FreeAll };

// One try, which another expiry may spoil by deleting what this one reads.
class Expirer {
 public:
  Expirer(const Table& table, Ownership ownership, const ExpireOptions& options, Millis now, ExpiryGoal goal)
      : table_(table),
        ownership_(std::move(ownership)),
        options_(options),
        now_(now),
        only_frees_(goal != ExpiryGoal::Expire) {
    const Millis grace = options.grace_period ? *options.grace_period : grace_period_of(*table.metadata);
    if (const Millis until = end_of_grace(now, grace); until > now) result_.held_until = until;
    for (Hold& hold : holds_of(*table.metadata))
      (goal == ExpiryGoal::FreeAll || hold.until <= now ? ended_ : running_).push_back(std::move(hold));
  }

  Expiry run() && {
    intended_ = plan(*table_.metadata);
    start_reading();
    const std::vector<RemoveFailure> earlier = finish_journal();
    // Everything is read before the commit, so that a damaged manifest stops the expiry while nothing has changed.
    if (!intended_.snapshots.empty() && !options_.older_than)
      intended_ = plan_expiry(*table_.metadata, options_, now_, former_heads(table_, now_));
    if (!intended_.snapshots.empty() || !ended_.empty()) find_doomed();
    result_.table = commit(table_, std::bind_front(&Expirer::updates, this));
    if (!result_.plan.snapshots.empty()) require_no_ref_lost(base_, result_);
    if (!doomed_.empty() && (!result_.plan.snapshots.empty() || !ended_.empty())) delete_doomed();
    result_.deletion.failures.insert(result_.deletion.failures.end(), earlier.begin(), earlier.end());
    return std::move(result_);
  }

 private:
  ExpiryPlan plan(const TableMetadata& metadata) const {
    return only_frees_ ? ExpiryPlan() : plan_expiry(metadata, options_, now_);
  }

  void start_reading() {
    std::vector<const Snapshot*> order;
    if (!intended_.snapshots.empty()) order = all_snapshots(*table_.metadata);
    std::ranges::stable_partition(order, [&](const Snapshot* kept) { return !intended_.snapshots.contains(kept->id); });
    reads_ = std::make_shared<ExpiryReads>(table_, DeletionJournal::of_expiry(table_).path(), order);
    reading_.storage = reads_;
  }

  std::vector<RemoveFailure> finish_journal() const {
    const DeletionJournal journal = DeletionJournal::of_expiry(reading_);
    std::optional<FileList> files = journal.read();
    if (!files) return {};
    Ownership ownership = ownership_;
    ownership.keep(table_.refreshed());  // loaded after the journal was read, so it has the commit that came before it
    files->erase_if([&](const ReachedFile& file) { return !ownership.may_delete(file.path); });
    if (!files->empty()) {
      table_.runtime->note(
          fmt::format("an earlier expiry has not finished deleting its {}; what is left of them goes now",
                      counted(std::ssize(*files), "file")));
    }
    auto failures = delete_files(table_, *files, options_.concurrency).failures;
    if (failures.empty()) journal.remove();
    return failures;
  }

  // The files that only the ended grace periods reach and, without a new one, the leaving snapshots.
  void find_doomed() {
    ownership_.keep(reading_, snapshots_where(*table_.metadata, intended_, false));
    for (const Hold& hold : running_) add_hold(ownership_.kept(), table_, hold);
    const Reach::Visitor hold = [&](const ReachedFile& file) {
      result_.held_bytes += ownership_.covers(file.path) ? file.size : 0;
    };
    const Reach::Visitor doom = [&](ReachedFile file) {
      if (file.kind == FileKind::ManifestList) file.size = reads_->size_of_list(file.path);
      ownership_.covers(file.path) ? doomed_.push_back(file) : void(++result_.foreign_files);
    };
    Reach all = ownership_.kept();
    all.add(reading_, snapshots_where(*table_.metadata, intended_, true), result_.held_until ? hold : doom);
    for (const Hold& ended : ended_) add_what_is_left(all, table_, ended, doom);
    if (!doomed_.empty() && table_.catalog) ownership_.keep_others();
  }

  std::vector<Update> updates(const Table& state, Attempt& attempt) {
    base_ = state;
    ownership_.require_allowed(state);
    ExpiryPlan& leaving = result_.plan = plan(*state.metadata);
    std::erase_if(leaving.snapshots, [&](SnapshotId id) { return !intended_.snapshots.contains(id); });
    std::vector<Update> updates = expiry_updates(state, leaving, result_.held_until, attempt);
    for (const Hold& hold : ended_) {
      if (state.metadata->properties.contains(hold.property)) updates.emplace_back(RemoveProperties{{hold.property}});
    }
    if (options_.clean_metadata)
      std::ranges::move(clean_metadata(state, result_.held_until ? ExpiryPlan() : leaving, now_),
                        std::back_inserter(updates));
    return updates;
  }

  void delete_doomed() {
    try {
      ownership_ = caught_up(ownership_, result_.table);
    } catch (const Error& error) {
      throw Error(error.kind == Conflict || error.kind == CheckFailed ? Unavailable : error.kind,
                  "the snapshots were expired, but no file was deleted: " + error.message,
                  "the table is whole; remove_orphan_files deletes what is left");
    }
    doomed_.erase_if([&](const ReachedFile& file) { return !ownership_.may_delete(file.path); });
    const DeletionJournal journal = DeletionJournal::of_expiry(result_.table);
    const bool own = table_.catalog && !doomed_.empty() && journal.write(doomed_);
    result_.deletion = delete_files(result_.table, doomed_, options_.concurrency);
    if (own && result_.deletion.failures.empty()) journal.remove();
  }

  const Table& table_;
  Table reading_ = table_;  // through reads_
  std::shared_ptr<ExpiryReads> reads_;
  Ownership ownership_;
  const ExpireOptions& options_;
  Millis now_;
  bool only_frees_;
  std::vector<Hold> ended_, running_;
  ExpiryPlan intended_;
  FileList doomed_;
  Table base_;  // of the commit
  Expiry result_;
};

Expiry run_expiry(const Table& table, const ExpireOptions& options, Neighbours* neighbours, ExpiryGoal goal) {
  Neighbours own(table.catalog);
  const Ownership ownership(table, Ownership::Expiry, neighbours ? *neighbours : own);
  for (const SnapshotId id : options.snapshot_ids) require_snapshot(table, id);
  const Millis now = table.runtime->clock->now();
  Backoff backoff(table);
  for (Table base = options.dry_run ? rehearsal(table) : release_pins(table);; base = base.refreshed()) {
    try {
      return Expirer(base, ownership, options, now, goal).run();
    } catch (const SnapshotExpired&) {  // another expiry got there first
      if (!backoff.wait()) throw;
    }
  }
}

}  // namespace

std::vector<Update> expiry_updates(const Table& state, const ExpiryPlan& leaving, std::optional<Millis> held_until,
                                   Attempt& attempt, bool thins) {
  auto updates = transformed(leaving.refs, [](const std::string& name) -> Update { return RemoveRef{name}; });
  if (leaving.snapshots.empty()) return updates;
  std::ranges::move(remember_rollbacks(*state.metadata, leaving), std::back_inserter(updates));
  if (thins || state.metadata->properties.contains(kThinnedProperty))
    updates.push_back(remember_gaps(*state.metadata, leaving.snapshots, thins));
  updates.emplace_back(RemoveSnapshots{{leaving.snapshots.begin(), leaving.snapshots.end()}});
  if (held_until) updates.push_back(hold_snapshots(state, leaving.snapshots, *held_until, attempt));
  return updates;
}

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

Expiry expire_snapshots(const Table& table, const ExpireOptions& options, Neighbours* neighbours) {
  return run_expiry(table, options, neighbours, ExpiryGoal::Expire);
}

Expiry free_held_files(const Table& table, const ExpireOptions& options, Neighbours* neighbours) {
  return run_expiry(table, options, neighbours, ExpiryGoal::FreeAll);
}

Expiry free_ended_holds(const Table& table) { return run_expiry(table, {}, nullptr, ExpiryGoal::FreeEnded); }

}  // namespace bergy
