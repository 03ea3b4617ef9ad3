// `maintain`: the one line for cron.
#include <algorithm>

#include "base/errors.h"
#include "bergy/maintenance.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "lake/branch/records.h"
#include "lake/trim.h"
#include "maintenance/gc/deletion_journal.h"
#include "maintenance/gc/expire.h"
#include "maintenance/gc/orphans.h"
#include "maintenance/gc/pins.h"
#include "maintenance/gc/purge.h"
#include "maintenance/health/due.h"
#include "maintenance/rewrite/compaction.h"
#include "maintenance/rewrite/deletes.h"
#include "procedures/rows/runs.h"
#include "procedures/sweep.h"

namespace bergy {
namespace {

// Rewrites come first, so that a failure among them stops the run before anything is deleted.
struct Maintainer {
  const Invocation& call;
  Table real;
  Dispatch dispatch;
  Neighbours& neighbours;
  HistoryTrimmer& trimmer;
  std::vector<Row>& rows;
  Table table = call.dry_run() ? rehearsal(real) : real;

  void run() {
    compact_files();
    merge_deletes();
    merge_manifests();
    if (const auto why = real.catalog->why_files_are_shared())
      return real.runtime->note(fmt::format("no file of {} is deleted: {}", to_string(real.name), *why));
    const bool may_delete = may_delete_files(*real.metadata);
    if (may_delete) expire();
    trim_history();
    if (may_delete && call.flag("remove_orphans")) remove_orphans();
  }

  void did(DueStep due, std::string result) {
    rows.push_back({to_string(table.name), std::move(due.step), std::move(due.reason), std::move(result)});
  }

  void compact_files() {
    const CompactionOptions options = routine_compaction(*table.metadata);
    const auto tasks = plan_compaction(table, options);
    if (tasks.empty()) return;
    int64_t files = 0;
    for (const RewriteTask& task : tasks) files += std::ssize(task.inputs);
    const Compaction done = run_compaction(table, options, dispatch);
    table = done.table;
    did(compaction_due(files),
        fmt::format("{} became {}; {} dropped", counted(done.rewritten_files, "file"), with_commas(done.added_files),
                    counted(done.removed_delete_files, "delete file")));
  }

  void merge_deletes() {
    const SizeRules rules = delete_rewrite_options(*table.metadata, {});
    const int64_t count = count_rewritable_deletes(table, rules);
    if (count == 0) return;
    const DeleteRewrite done = rewrite_position_deletes(table, rules);
    table = done.table;
    did(deletes_due(count),
        fmt::format("{} became {}", counted(done.removed_files, "delete file"), with_commas(done.added_files)));
  }

  void merge_manifests() {
    for (const auto& [spec_id, count] : small_manifests(table)) {
      const ManifestRewrite done = rewrite_manifests(table, spec_id);
      table = done.table;
      did(manifests_due(count),
          fmt::format("{} became {}", counted(done.rewritten, "manifest"), with_commas(done.added)));
    }
  }

  void expire() {
    table = release_pins(table);
    const TableMetadata& metadata = *table.metadata;
    const Millis now = table.runtime->clock->now();
    if (!expiry_due(metadata, plan_expiry(metadata, kRoutineExpiry, now), now) &&
        !DeletionJournal::of_expiry(table).read())
      return;
    const Expiry done = expire_snapshots(table, kRoutineExpiry, &neighbours);
    const std::string snapshots = counted(std::ssize(done.plan.snapshots), "snapshot");
    const bool holds = done.held_until && !done.plan.snapshots.empty();
    if (const auto due = expiry_due(metadata, done.plan, now)) {
      did(*due, fmt::format("{} expired; {} deleted{}", snapshots, format_size(done.deletion.bytes),
                            holds ? fmt::format("; {} held until {}, or free_space", format_size(done.held_bytes),
                                                format_instant(*done.held_until))
                                  : ""));
    }
    done.deletion.throw_if_incomplete();
  }

  void trim_history() {
    const auto [entries, deletion] = trimmer.trim(real, neighbours);
    const int64_t files = deletion.count(FileKind::Metadata);
    if (entries + files > 0) {
      did({"trim_history", fmt::format("{} and {} past their retention", counted(entries, "journal record"),
                                       counted(files, "metadata file"))},
          format_size(deletion.bytes) + " deleted");
    }
    deletion.throw_if_incomplete();
  }

  void remove_orphans() {
    const Orphans done = remove_orphan_files(real, {.dry_run = call.dry_run()}, &neighbours);
    if (done.paths.empty()) return;
    did({"remove_orphan_files", counted(std::ssize(done.paths), "old file") + " that nothing refers to"},
        format_size(done.deletion.bytes) + " deleted");
    done.deletion.throw_if_incomplete();
  }
};

}  // namespace

std::vector<Row> run_maintain(Invocation& call) {
  Sweep run(call);
  const OnRay ray(call);
  run.free_purged_until(call.workspace.runtime->clock->now());
  HistoryTrimmer trimmer(call.scope(), call.dry_run());
  run.each_table([&](const Table& table, Neighbours& neighbours) {
    Maintainer{call, table, ray.dispatch(run.place), neighbours, trimmer, run.rows}.run();
  });
  if (const int64_t entries = trimmer.trim_the_rest(); entries > 0) {
    run.rows.push_back({Value(), "trim_history",
                        counted(entries, "journal record") + " of views, namespaces or dropped tables", "removed"});
  }
  const Millis now = call.workspace.runtime->clock->now();
  if (const int64_t files = run.names_a_table ? 0 : tidy_branch_records(*run.place.catalog, now, call.dry_run()))
    run.rows.push_back(
        {Value(), "tidy_branches", counted(files, "file") + " that no branch needs any more", "removed"});
  if (run.rows.empty()) call.report("nothing is due");
  return std::move(run.rows);
}

}  // namespace bergy
