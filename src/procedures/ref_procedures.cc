// The procedures that move main, and those that look at its history.
#include <algorithm>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "format/compatibility.h"
#include "procedures/procedure.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

using enum ParamType;

// Says which commits main has left behind.
std::vector<Row> report_move(const Invocation& call, const Table& before, const BranchMove& move) {
  const TableMetadata& metadata = *move.table.metadata;
  const auto kept = kept_ancestors(metadata, metadata.snapshots.find(move.current));
  auto left = kept_ancestors(metadata, move.previous ? metadata.snapshots.find(*move.previous) : nullptr);
  left.erase(std::mismatch(left.rbegin(), left.rend(), kept.rbegin(), kept.rend()).first.base(), left.end());
  const bool moved = move.previous != move.current;
  const bool schema_changed = metadata.current_schema_id != before.metadata->current_schema_id;
  std::string text = fmt::format("main of {} {} snapshot {}{}", to_string(before.name), moved ? "moves to" : "is at",
                                 move.current, moved ? "" : " already");
  if (!left.empty()) text += ", and abandons " + counted(std::ssize(left), "commit") + describe(left);
  if (schema_changed) text += "\nthe table's columns become " + join(names_of(metadata.schema().fields), ", ");
  const Schema& its_own = schema_of(metadata, *metadata.snapshots.find(move.current));
  if (const auto why = moved ? why_not_read_whole(its_own, metadata.schema()) : std::nullopt)
    text += fmt::format(
        "\nsince that snapshot, {}; to have its columns back, run  bergy set-current-snapshot {} --snapshot-id {} "
        "--schema-id {}",
        *why, table_word(before.name), move.current, its_own.id);
  call.report(with_options(call.workspace, call.catalog_name(), text));
  return {{move.previous, move.current}};
}

std::vector<Row> run_rollback(Invocation& call) {
  const Table table = call.target();
  return report_move(
      call, table,
      rollback_to_snapshot(table, *call.integer("snapshot_id"), call.guard(), call.flag("restore_schema")));
}

std::vector<Row> run_rollback_to_time(Invocation& call) {
  const Table table = call.target();
  return report_move(call, table, rollback_to_time(table, *call.time("timestamp"), call.guard()));
}

std::vector<Row> run_set_current(Invocation& call) {
  const Table table = call.target();
  const auto given = call.integer("snapshot_id");
  const auto ref = call.text("ref");
  if (given.has_value() == ref.has_value()) fail(InvalidInput, "set_current_snapshot takes either snapshot_id or ref");
  const SnapshotId id = given ? *given : table.metadata->head(require_ref(table, *ref))->id;
  const auto schema_id = call.integer("schema_id");
  if (!schema_id) return report_move(call, table, set_current_snapshot(table, id, call.guard()));
  if (std::ranges::count(table.metadata->schemas, *schema_id, &Schema::id) == 0)
    fail(NotFound, "{} has no schema {}", to_string(table.name), *schema_id);
  return report_move(call, table, move_branch(table, kMainBranch, call.guard(), [&](const Table& state, Attempt&) {
                       auto updates = point_branch(state, kMainBranch, id);
                       updates.emplace_back(SetCurrentSchema{static_cast<int>(*schema_id)});
                       return updates;
                     }));
}

// The rows of a dry run look just like those of a real one.
void report_rehearsal(const Invocation& call, const BranchMove& move) {
  if (call.dry_run())
    call.report(fmt::format("{} of {} would be at snapshot {}", move.branch, to_string(move.table.name), move.current));
}

std::vector<Row> pick(const Invocation& call, SnapshotId id) {
  const BranchMove move = cherry_pick(call.target(), id, call.guard());
  report_rehearsal(call, move);
  return {{id, move.current}};
}

std::vector<Row> run_fast_forward(Invocation& call) {
  const BranchMove move = fast_forward(call.target(), *call.text("branch"), *call.text("to"), call.guard());
  report_rehearsal(call, move);
  return {{move.branch, move.previous, move.current}};
}

std::vector<Row> run_ancestors(Invocation& call) {
  const Table table = call.table();
  const auto id = call.integer("snapshot_id");
  const auto line = ancestors(*table.metadata, id ? &require_snapshot(table, *id) : table.metadata->head());
  return transformed(line, [](const Snapshot* snapshot) { return Row{snapshot->id, snapshot->timestamp}; });
}

}  // namespace

std::vector<Procedure> ref_procedures() {
  const decltype(Procedure::result) moved = {{"previous_snapshot_id", Kind::Long}, {"current_snapshot_id", Kind::Long}};
  const decltype(Procedure::result) picked = {{"source_snapshot_id", Kind::Long}, {"current_snapshot_id", Kind::Long}};
  return {
      {"rollback_to_snapshot",
       "Move main back to one of its ancestors",
       "'shop.orders', (SELECT snapshot_id FROM shop.orders.refs WHERE name = 'good')",
       Effect::MovesRef,
       {kTableParam,
        {"snapshot_id", Id, "The ancestor", true},
        {"restore_schema", Boolean, "Also make that snapshot's schema the table's"}},
       moved,
       run_rollback,
       "rollback"},
      {"rollback_to_timestamp",
       "Move main back to where it was before a time, or else to its newest ancestor from before then",
       "'shop.orders', now()",
       Effect::MovesRef,
       {kTableParam, {"timestamp", Timestamp, "Without an offset, in the session's time zone", true}},
       moved,
       run_rollback_to_time},
      {"set_current_snapshot",
       "Move main to any snapshot",
       "'shop.orders', ref => 'good'",
       Effect::MovesRef,
       {kTableParam,
        {"snapshot_id", Id, "The snapshot"},
        {"ref", Text, "Or the branch or tag that names it"},
        {"schema_id", Integer, "Also go back to this schema, as in undoing `restore_schema`"}},
       moved,
       run_set_current},
      {"cherrypick_snapshot",
       "Bring an append or a dynamic overwrite from elsewhere to main",
       "'shop.orders', (SELECT snapshot_id FROM shop.orders.refs WHERE name = 'fix')",
       Effect::MovesRef,
       {kTableParam, {"snapshot_id", Id, "The snapshot", true}, kCheckParam},
       picked,
       [](Invocation& call) { return pick(call, *call.integer("snapshot_id")); }},
      {"publish_changes",
       "Bring the write that was staged under a spark.wap.id to main",
       "'shop.orders', 'monday'",
       Effect::MovesRef,
       {kTableParam, {"wap_id", Text, "The id", true}, kCheckParam},
       picked,
       [](Invocation& call) { return pick(call, find_staged(call.table(), *call.text("wap_id"))); }},
      {"fast_forward",
       "Move a branch ahead to the head of another",
       "'shop.orders', 'main', 'fix', check => 'SELECT min(amount) >= 0 FROM candidate'",
       Effect::MovesRef,
       {kTableParam,
        {"branch", Text, "The branch to move; it is created if it is missing", true},
        {"to", Text, "The branch or tag to move it to", true},
        kCheckParam},
       {{"branch_updated", Kind::String}, {"previous_ref", Kind::Long}, {"updated_ref", Kind::Long}},
       run_fast_forward},
      {"ancestors_of",
       "List a snapshot and its ancestors, newest first",
       "'shop.orders'",
       Effect::Reads,
       {kTableParam, {"snapshot_id", Id, "The head of main if not given"}},
       {{"snapshot_id", Kind::Long}, {"timestamp", Kind::Long}},
       run_ancestors},
  };
}

}  // namespace bergy
