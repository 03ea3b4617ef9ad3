// Runs diff, the changelog, revert and merge.
#include <algorithm>
#include <deque>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "columnar/row_keys.h"
#include "commit/change.h"
#include "format/partition.h"
#include "format/properties.h"
#include "history/blame.h"
#include "history/merge_branch.h"
#include "history/revert.h"
#include "history/undo_calls.h"
#include "lake/branch/members.h"
#include "lake/branch/names.h"
#include "procedures/rows/runs.h"
#include "scan/lineage.h"
#include "sql/duckdb/engine.h"
#include "sql/exec/conditions.h"
#include "sql/plan/changes.h"
#include "sql/plan/planner.h"

namespace bergy {
namespace {

// By the partitions of the current spec, whatever spec the files have.
Result summarize(const Table& table, const ChangeReader& next) {
  const TableMetadata& metadata = *table.metadata;
  std::map<std::string, std::pair<Row, std::array<int64_t, 4>>> partitions;
  for (RowChanges some = next(); some.rows; some = next()) {
    const RowKeys keys(metadata.schema().fields, some.rows, metadata.spec());
    auto entry = partitions.end();
    std::string key;
    for (int64_t row = 0; row < std::ssize(some.types); ++row, key.clear()) {
      keys.append(key, row);
      if (entry == partitions.end() || entry->first != key) entry = partitions.find(key);
      if (entry == partitions.end())
        entry = partitions.try_emplace(key, keys.values(row), std::array<int64_t, 4>()).first;
      ++entry->second.second.at(static_cast<size_t>(some.types[row]));
    }
  }
  std::vector<Row> rows;
  for (const auto& [key, partition] : partitions) {
    const auto& [inserted, deleted, before, updated] = partition.second;
    if (inserted + deleted + updated == 0) continue;  // an update counts where its row went
    rows.push_back({metadata.spec().is_unpartitioned()
                        ? Value()
                        : describe_partition(metadata, metadata.default_spec_id, partition.first),
                    inserted, deleted, updated});
  }
  return Result::of({optional_field(0, "partition", Kind::String), optional_field(0, "inserted_rows", Kind::Long),
                     optional_field(0, "deleted_rows", Kind::Long), optional_field(0, "updated_rows", Kind::Long)},
                    std::move(rows));
}

// Spark's read options, as the `from` and `to` of table_changes().
std::pair<std::string, std::string> changelog_range(const Table& table, const Properties& options) {
  const std::vector<std::string> known = {"start-snapshot-id", "end-snapshot-id", "start-timestamp", "end-timestamp"};
  for (const auto& [key, value] : options) {
    if (std::ranges::count(known, key) > 0) continue;
    if (key.starts_with("start") || key.starts_with("end"))
      throw Error(InvalidInput, "there is no option " + key, suggest(key, known));
    table.runtime->warn(fmt::format("the option {} only tunes Spark, and has no effect", key));
  }
  const auto line = ancestors(*table.metadata, table.metadata->head());
  const auto start = integer_property(options, "start-timestamp"), end = integer_property(options, "end-timestamp");
  if (start && end && *start >= *end) fail(InvalidInput, "start-timestamp must be before end-timestamp");
  const auto bound = [&](const std::string& side, std::optional<Millis> time) -> std::optional<SnapshotId> {
    const Snapshot* of_ref = table.metadata->head(string_property(options, side + "-snapshot-id").value_or(""));
    const auto id = of_ref ? of_ref->id : integer_property(options, side + "-snapshot-id", INT64_MIN);
    if (id && time) fail(InvalidInput, "give either {0}-snapshot-id or {0}-timestamp", side);
    if (!time) return id;
    const auto last = std::ranges::find_if(line, [&](const Snapshot* s) { return s->timestamp <= *time; });
    if (last != line.end()) return (*last)->id;
    if (!line.empty() && line.back()->parent_id) {
      throw Error(NotFound,
                  fmt::format("the commits around {}-timestamp have expired; the oldest that is left is\n  {}", side,
                              describe(*line.back())),
                  "choose a later time");
    }
    return std::nullopt;
  };
  const auto from = bound("start", start), to = bound("end", end);
  if (end && !to) return {"'main'", "'main'"};  // nothing had been committed by then
  return {from ? std::to_string(*from) : "NULL", to ? std::to_string(*to) : "NULL"};
}

std::string branch_of(const Invocation& call, const Table& table) {
  return ref_spelling(*table.metadata, call.text("branch").value_or(kMainBranch));
}

// A revert is a write like any other, but can neither start a branch nor be staged.
std::string redirected_branch(const Invocation& call, const Table& table) {
  if (call.text("branch")) return branch_of(call, table);
  const Target target = call.workspace.destination({table}).target;
  if (target.stage)
    throw Error(Unsupported, fmt::format("a revert cannot be staged under {}", kWapId), "RESET it, or name the branch");
  return target.branch;
}

// The steps count on the branch's rows and files as they are, so the commit fails if anyone else moves it.
Merged merge_in_transaction(Workspace& workspace, const Table& table, const Snapshot& source,
                            const MergeRequest& request) {
  const std::string& branch = request.branch;
  require_expected(table, branch, request.guard);
  refuse_rolled_back(table, branch, source, request.guard);
  NewFiles files(table.storage);
  auto [steps, method, added, removed] =
      prepare_merge(detached(table), branch, source, request.identifier_columns, request.on_conflict, files);
  steps.insert(steps.begin(), [branch, start = workspace.read_set(table, {branch}, {}, {}).snapshot](const Table& now,
                                                                                                     Attempt& attempt) {
    const Snapshot* at = now.metadata->head(branch);
    while (at && attempt.own_snapshots.contains(at->id))
      at = at->parent_id ? now.metadata->snapshots.find(*at->parent_id) : nullptr;
    if ((at ? std::optional(at->id) : std::nullopt) != start)
      fail(Conflict, "{} of {} has moved", branch, to_string(now.name));
    return std::vector<Update>();
  });
  if (request.guard.check) {
    NewFiles manifests(table.storage);
    const Table candidate = commit(detached(table), std::span(steps).subspan(1), &manifests);
    request.guard.check(candidate, *candidate.metadata->head(branch));
  }
  const Table merged = workspace.commit(table, steps, &files);
  return {{{merged, branch, {}, merged.metadata->head(branch)->id}, added, removed}, method};
}

Row changes_on_branch(const Table& table, const std::string& branch) {
  const TableMetadata& metadata = *table.metadata;
  const Snapshot *head = metadata.head(branch), *fork = fork_of(metadata, branch);
  std::array<int64_t, 4> counts{};
  const ChangeReader next =
      diff_rows(table, fork, head, {metadata.schema().fields, identifier_ids(metadata.schema(), {})});
  for (RowChanges some = next(); some.rows; some = next()) {
    for (const ChangeType type : some.types) ++counts.at(static_cast<size_t>(type));
  }
  const auto shared = merged_into(metadata, head);
  const int64_t on_main = std::ranges::count_if(ancestors(metadata, metadata.head()),
                                                [&](const Snapshot* commit) { return !shared.contains(commit->id); });
  const auto [inserted, deleted, before, updated] = counts;
  return {to_string(table.name),
          awaited_branch(metadata) ? "new table" : "rows",
          inserted,
          deleted,
          updated,
          fork && !is_placeholder(fork) ? Value(fork->id) : Value(),
          on_main};
}

// A condition can be evaluated only while its statement runs, and the rows are fetched after that.
ChangeReader read_ahead(const Table& table, const ChangeReader& next) {
  std::deque<RowChanges> all;
  int64_t bytes = 0;
  for (RowChanges some = next(); some.rows; some = next()) {
    require_room(table, bytes += bytes_of(some.rows));
    all.push_back(std::move(some));
  }
  return [all = std::move(all)]() mutable {
    RowChanges first = all.empty() ? RowChanges() : std::move(all.front());
    if (!all.empty()) all.pop_front();
    return first;
  };
}

}  // namespace

std::vector<Row> run_diff_branch(Invocation& call) {
  const std::string branch = *call.text("branch");
  check_branch_name(branch);
  const Scope scope = call.scope();
  std::vector<Row> rows;
  for (const Name& name : tables_on_branch(scope, branch))
    rows.push_back(changes_on_branch(scope.catalog->load(name), branch));
  for (const HeldView& held : views_on_branch(scope, branch))
    rows.push_back(
        {to_string(held.view.name), held.base_location.empty() ? "new view" : "replaced view", {}, {}, {}, {}, {}});
  if (rows.empty()) fail_no_branch(scope, branch);
  call.footnote = "to see the rows of a table, run  bergy diff TABLE BASE_SNAPSHOT_ID " + shell_word(branch);
  return rows;
}

std::vector<Row> run_diff(Invocation& call) {
  const Table table = call.table();
  const Schema& schema = table.metadata->schema();
  const Snapshot* from = call.snapshot(table, "from");
  const Snapshot* to = call.text("to") ? call.snapshot(table, "to") : call.workspace.default_state(table).snapshot;
  const std::vector<int> key_ids = identifier_ids(schema, call.texts("identifier_columns"));
  const RowChoice choice = chosen_rows(call, table);
  ChangeReader changes = diff_rows(table, from, to, {schema.fields, key_ids}, choice.filter);
  if (choice.where) changes = read_ahead(table, only_matching(std::move(changes), schema.fields, choice.where));
  const std::vector<Field> columns = diff_relation(table, from, to, key_ids)->columns;
  const auto next = [table, changes] {
    const RowChanges some = changes();
    std::vector<Row> rows = some.rows ? rows_of(table.metadata->schema().fields, some.rows) : std::vector<Row>();
    for (size_t i = 0; i < rows.size(); ++i) rows[i].emplace_back(to_string(some.types[i]));
    return rows;
  };
  call.result = call.flag("summary") ? summarize(table, changes)
                                     : Result{.columns = columns, .next = next, .pairs_updates = true};
  return {};
}

std::vector<Row> run_changelog_view(Invocation& call) {
  Workspace& workspace = call.workspace;
  const Table table = call.table();
  std::vector<std::string> parts = table.name.space;
  parts.insert(parts.begin(), workspace.place_entry(parse_name(*call.text("table"))).catalog_name);
  parts.push_back(table.name.name);
  const auto [from, to] = changelog_range(table, call.map("options"));
  std::string sql = fmt::format("SELECT * FROM table_changes({}, {}, {}", quote_text(quoted_name(parts)), from, to);
  if (const auto names = call.texts("identifier_columns"); !names.empty())
    sql += fmt::format(", identifier_columns => [{}]", join(transformed(names, quote_text), ", "));
  for (const char* flag : {"compute_updates", "net_changes"}) {
    if (const auto value = call.boolean(flag)) sql += fmt::format(", {} => {}", flag, *value);
  }
  sql += ")";

  ViewVersion view{.representations = {{kDialect, sql}}, .default_catalog = workspace.current.catalog_name};
  view.schema.fields = workspace.engine().describe(Planner(workspace).rewrite(tokenize(sql)));
  const std::string name = call.text("changelog_view").value_or(quote(table.name.name + "_changes", '`'));
  const DottedName parsed = parse_name(name);
  if (parsed.parts.size() > 1) fail(InvalidInput, "a changelog view is temporary, and so is in no namespace: {}", name);
  workspace.temporary_views[lower(parsed.parts[0])] = std::move(view);
  return {{name}};
}

std::vector<Row> run_revert(Invocation& call) {
  const Table table = call.target();
  const SnapshotId id = *call.integer("snapshot_id");
  const RevertRequest options{redirected_branch(call, table),
                              call.texts("identifier_columns"),
                              chosen_rows(call, table).where,
                              call.guard(),
                              call.on_conflict(),
                              call.flag("allow_duplicates")};
  const auto [move, restored, removed] = revert_snapshot(table, id, options);
  if (move.previous == move.current) {
    call.report(fmt::format("nothing to revert: snapshot {} changed no row{}{}", id,
                            options.where ? " that matches" : "",
                            options.on_conflict != OnConflict::Fail ? " that is not skipped" : ""));
  } else {
    call.report(fmt::format("reverting snapshot {} on {} restores {} and removes {}", id, move.branch,
                            counted(restored, "row"), counted(removed, "row")));
  }
  return {{move.current, restored, removed}};
}

std::vector<Row> run_merge(Invocation& call) {
  Workspace& workspace = call.workspace;
  const Table loaded = call.target();
  const Snapshot* source = call.snapshot(loaded, "source");
  if (!source) fail(InvalidInput, "{} has no snapshot to merge", *call.text("source"));
  const auto& own = workspace.branch();
  const bool redirected = own && !call.text("branch") && find_ref(*loaded.metadata, *call.text("source")) != own;
  const Table table =
      redirected ? workspace.commit(loaded, std::array{edit_ref({RefEdit::CreateIfAbsent, RefType::Branch, *own})})
                 : loaded;
  const MergeRequest request{redirected ? *own : branch_of(call, table), call.texts("identifier_columns"), call.guard(),
                             call.on_conflict()};
  const Merged merged = workspace.in_transaction() && !call.dry_run()
                            ? merge_in_transaction(workspace, table, *source, request)
                            : merge_branch(table, source->id, request);
  const std::string method(to_string(merged.method));
  call.report(merged.method == MergeMethod::NothingNew
                  ? fmt::format("{} has merged all the commits of {} already", merged.move.branch, *call.text("source"))
                  : fmt::format("merging {} into {} by {} adds {} and removes {}", *call.text("source"),
                                merged.move.branch, method, counted(merged.added_rows, "row"),
                                counted(merged.removed_rows, "row")));
  return {{merged.move.current, merged.added_rows, merged.removed_rows, method}};
}

}  // namespace bergy
