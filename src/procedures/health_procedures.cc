// The procedures that find out what is wrong with a table, or what it keeps: bisect, check, repair and why.
#include <algorithm>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "lake/backup/backup.h"
#include "lake/copy/clone.h"
#include "maintenance/gc/grace.h"
#include "maintenance/health/repair.h"
#include "maintenance/health/retention.h"
#include "procedures/procedure.h"
#include "procedures/procedure_calls.h"
#include "scan/lineage.h"
#include "scan/reach.h"
#include "sql/workspace/sql_calls.h"

namespace bergy {
namespace {

using enum ParamType;

// A check such as "every region has rows" is also false while a table is young. These are the places at which to look
// for a time when it held: back from the end in growing steps, and then ever more closely.
std::vector<int64_t> probes_among(int64_t count) {
  constexpr size_t kMostProbes = 64;
  std::vector<int64_t> places = {0};
  const auto add = [&](int64_t place) {
    if (places.size() < kMostProbes && std::ranges::count(places, place) == 0) places.push_back(place);
  };
  for (int64_t back = 1; back < count; back *= 2) add(count - back);
  for (int64_t step = count / 2; step > 0 && places.size() < kMostProbes; step /= 2) {
    for (int64_t place = count - step; place > 0; place -= step) add(place);
  }
  return places;
}

std::vector<Row> run_bisect(Invocation& call) {
  const Table table = call.table();
  const Snapshot* bad = call.text("bad") ? call.snapshot(table, "bad") : table.metadata->head();
  const Snapshot* good = call.text("good") ? call.snapshot(table, "good") : nullptr;
  if (!bad) fail(InvalidInput, "{} has no snapshot to check", to_string(table.name));
  auto line = commits_between(table, good ? std::optional(good->id) : std::nullopt, bad);
  if (good) line.insert(line.begin(), good);
  std::map<int64_t, bool> verdicts;
  const auto holds = [&](int64_t place) {
    if (!verdicts.contains(place))
      verdicts[place] = !sql_calls().failure_of_check(call.workspace, *call.text("check"), table, *line[place]);
    return verdicts[place];
  };
  const auto row_of = [](const Snapshot& s) { return std::vector<Row>{{s.id, s.timestamp * 1000, s.operation()}}; };
  if (holds(std::ssize(line) - 1)) {
    throw Error(InvalidInput,
                "the check is true at the newest snapshot, so there is no failure to trace\n  " + describe(*bad),
                "write a check that is true of a good state and false of a bad one, or name the bad one");
  }
  if (good && !holds(0))
    fail(InvalidInput, "the check is not true at the snapshot that is said to be good\n  {}", describe(*good));
  const std::vector<int64_t> probes = probes_among(std::ssize(line) - 1);
  const auto start = std::ranges::find_if(probes, holds);
  if (start == probes.end()) {
    if (verdicts.size() < line.size() || line[0]->parent_id) {
      throw Error(NotFound,
                  fmt::format("the check holds at none of the {} that were tried, of {}{}",
                              counted(std::ssize(verdicts), "snapshot"), line.size(),
                              line[0]->parent_id ? "; older ones have expired" : ""),
                  "if it holds at one, name that as good");
    }
    call.report("the check is false at every snapshot, from the table's first on");
    return row_of(*line[0]);
  }
  int64_t low = *start, high = verdicts.upper_bound(low)->first;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (holds(middle) ? low : high) = middle;
  }
  call.report(fmt::format("after {} over {}: the check last holds at {}", counted(std::ssize(verdicts), "run"),
                          counted(std::ssize(line), "snapshot"), line[low]->id));
  return row_of(*line[high]);
}

// A table whose metadata file is lost stands at the newest earlier one.
struct Patient {
  Table table;
  std::shared_ptr<Catalog> catalog;
  std::optional<std::string> lost_file;
};

Patient admit(const Invocation& call) {
  const EntryRef entry = call.workspace.place_entry(parse_name(*call.text("table")));
  try {
    return {call.table(), entry.catalog};
  } catch (const Error& error) {
    const auto pointer = error.kind == Corrupt ? entry.catalog->pointer(entry.name()) : std::nullopt;
    if (!pointer) throw;
    return {newest_readable_version(entry.name(), *pointer, call.workspace.runtime), entry.catalog,
            pointer->metadata_location};
  }
}

std::vector<Finding> examine(const Invocation& call, const Table& table) {
  const bool deep = call.flag("deep");
  const auto read = [&](const ContentFile& file) { return procedure_calls().read_whole_file(table, file); };
  std::vector<Finding> findings = check_table(table, {read, deep});
  if (deep) std::ranges::move(procedure_calls().check_required_columns(table, findings), std::back_inserter(findings));
  std::ranges::stable_sort(findings, {}, &Finding::problem);
  return findings;
}

bool is_mendable(const Finding& finding, bool at_a_ref) {
  if (finding.problem == Problem::MissingValues) return false;
  return at_a_ref || finding.snapshots.empty() || loses_rows(finding.problem) ||
         finding.problem == Problem::LostStatistics;
}

std::string remedy_for(const Table& table, const Finding& finding, bool at_a_ref) {
  if (loses_rows(finding.problem) && shares_files(*table.metadata) &&
      !is_in_own_folders(*table.metadata, finding.path)) {
    return fmt::format(
        "this clone shared it with {}, which another engine may have purged; fetch it with repair_table and a backup",
        to_string(provenance_of(*table.metadata)->source_name));
  }
  if (loses_rows(finding.problem) && !pins_of(*table.metadata).empty() && at_a_ref)
    return "fetch it with repair_table and a backup, or give it up with repair_table; if it is gone, another engine's "
           "purge of a clone may have deleted it";
  if (loses_rows(finding.problem))
    return "restore the file from a backup, go back to a whole snapshot, or give it up with repair_table";
  if (finding.problem == Problem::WrongSequenceNumber && finding.subject.empty())
    return "go back to a whole snapshot, and expire this one";
  if (finding.problem == Problem::MissingValues) return "make the column optional, with ALTER COLUMN ... DROP NOT NULL";
  if (!is_mendable(finding, at_a_ref)) return "only past snapshots have this, and it goes when they expire";
  const bool needs_deep = finding.problem == Problem::WrongBounds || finding.problem == Problem::WrongRowCount;
  return needs_deep ? "run repair_table with deep" : "run repair_table";
}

std::vector<Row> run_check(Invocation& call) {
  const auto [table, catalog, lost_file] = admit(call);
  const std::vector<Finding> findings = examine(call, table);
  const Snapshot* whole = newest_whole_snapshot(*table.metadata, findings);
  const Value whole_id = whole ? Value(whole->id) : Value();
  std::vector<Row> rows;
  if (lost_file) {
    rows.push_back({"error", "the current metadata file is missing or unreadable", *lost_file, Value::List(),
                    "restore it from a backup, or else run repair_table to go back to " + table.metadata_location,
                    whole_id});
  }
  std::set<SnapshotId> heads;
  for (const auto& [name, ref] : table.metadata->refs) heads.insert(ref.snapshot_id);
  bool mendable = lost_file.has_value();
  for (const Finding& finding : findings) {
    Value::List ids;
    for (const auto& snapshot : table.metadata->snapshots) {
      if (finding.snapshots.contains(snapshot->id)) ids.emplace_back(snapshot->id);
    }
    const bool at_a_ref = std::ranges::any_of(heads, [&](SnapshotId id) { return finding.snapshots.contains(id); });
    mendable = mendable || is_mendable(finding, at_a_ref);
    rows.push_back({breaks_reads(finding.problem) ? "error" : "warning", finding.what, finding.path, std::move(ids),
                    remedy_for(table, finding, at_a_ref), whole_id});
  }
  if (const auto why = why_unprotected(table)) {
    rows.push_back(
        {"warning", *why, Value(), Value::List(), "run detach_clone, before an expiry deletes them", whole_id});
    call.failure = Error(CheckFailed, fmt::format("{} is at risk: {}", to_string(table.name), *why),
                         "run  bergy detach-clone " + table_word(table.name));
  }
  const std::string name = to_string(table.name);
  if (rows.empty())
    call.report(
        fmt::format("{} is whole: no problem in {}", name, counted(std::ssize(table.metadata->snapshots), "snapshot")));
  if (mendable || (!findings.empty() && breaks_reads(findings[0].problem))) {
    call.failure = Error(
        CheckFailed,
        fmt::format("{} has {}, and {}", name, counted(std::ssize(rows), "problem"),
                    whole ? "the newest snapshot that is whole is\n  " + describe(*whole) : "no snapshot is whole"),
        mendable ? fmt::format("see what can be mended with  bergy repair-table {} --dry-run", table_word(table.name))
        : findings[0].problem == Problem::MissingValues
            ? remedy_for(table, findings[0], true)
            : "every branch and tag is whole; the problems go when their snapshots expire");
  }
  return rows;
}

// A manifest that comes back may show that more is missing.
void fetch_lost_files(const Invocation& call, const Table& table, std::vector<Finding>& findings,
                      std::vector<RepairAction>& actions) {
  for (std::set<std::string> tried;; findings = examine(call, table)) {
    std::vector<std::string> paths;
    for (const Finding& finding : findings) {
      const bool is_lost = loses_rows(finding.problem) || finding.problem == Problem::WrongSize ||
                           finding.problem == Problem::LostStatistics;
      if (is_lost && tried.insert(finding.path).second) paths.push_back(finding.path);
    }
    paths = fetch_from_backup(call.backup_place(*call.text("backup")), table, paths, call.dry_run());
    for (const std::string& path : paths) actions.push_back({"fetch the file from the backup", path});
    std::erase_if(findings, [&](const Finding& finding) {
      return call.dry_run() && std::ranges::count(paths, finding.path) > 0;
    });
    if (paths.empty() || call.dry_run()) return;
  }
}

std::vector<Row> run_repair(Invocation& call) {
  auto [table, catalog, lost_file] = admit(call);
  std::vector<RepairAction> actions;
  if (lost_file && call.text("backup") && has_newer_version(call.backup_place(*call.text("backup")), table)) {
    throw Error(Corrupt,
                fmt::format("the metadata file of {} is lost, and the backup has a newer one than any that is left",
                            to_string(table.name)),
                fmt::format("run  bergy backup restore {} {} --replace", shell_word(*call.text("backup")),
                            table_word(table.name)));
  }
  if (lost_file) {
    if (!call.dry_run() && !catalog->repoint(table.name, *lost_file, table.metadata_location))
      throw Error(Conflict, "the catalog's entry has just changed", "check the table again");
    actions.push_back(
        {fmt::format("point the catalog back to the version of {}; what was committed after it is not in the table",
                     format_instant(table.metadata->last_updated)),
         table.metadata_location, std::nullopt});
    if (!call.dry_run()) table = catalog->load(table.name);
  }
  std::vector<Finding> findings = examine(call, table);
  if (call.text("backup")) fetch_lost_files(call, table, findings, actions);
  std::ranges::move(repair_table(call.dry_run() ? rehearsal(table) : table, findings, call.flag("accept_data_loss")),
                    std::back_inserter(actions));
  std::vector<Row> rows;
  std::set<std::string> lost_paths;
  int64_t lost_rows = 0;
  bool uncounted = false;
  RepairAction::State worst = RepairAction::Done;
  for (const auto& [what, path, lost, state] : actions) {
    rows.push_back({what, path.empty() ? Value() : path, lost,
                    state == RepairAction::Done           ? "done"
                    : state == RepairAction::NeedsConsent ? "needs accept_data_loss"
                                                          : "cannot be repaired"});
    if (lost_paths.insert(path).second) lost_rows += lost.value_or(0);
    uncounted = uncounted || !lost;
    worst = std::max(worst, state);
  }
  const std::string name = to_string(table.name);
  const std::string cost = !uncounted ? "loses " + counted(lost_rows, "row")
                                      : (lost_rows > 0 ? "loses " + counted(lost_rows, "row") + ", and " : "") +
                                            "loses or brings back rows that cannot be counted";
  if (worst == RepairAction::NeedsConsent) {
    call.failure = Error(
        CheckFailed, fmt::format("{} has lost files; for its branches and tags, giving them up {}", name, cost),
        call.text("backup") ? "that backup does not have them; try another, or run this again with accept_data_loss"
                            : "fetch them with --backup if you can; if not, run this again with accept_data_loss");
  } else if (worst == RepairAction::Impossible) {
    call.failure = Error(CheckFailed, name + " has damage that cannot be repaired",
                         "go back to the snapshot that check_table names as whole");
  } else {
    call.report(rows.empty() ? name + " has nothing to repair" : fmt::format("repairing {} {}", name, cost));
  }
  return rows;
}

std::vector<Row> run_why(Invocation& call) {
  const Table table = call.table();
  std::vector<Row> rows;
  std::string report = "storage of " + to_string(table.name);
  for (const auto& [use, files, bytes] : storage_use(table)) {
    rows.push_back({use, files, bytes});
    report += fmt::format("\n  {:>10}  {:>14}  {}", format_size(bytes), counted(files, "file"), use);
  }
  if (call.flag("storage")) {
    call.result = Result::of({optional_field(0, "use", Kind::String), optional_field(0, "files", Kind::Long),
                              optional_field(0, "bytes", Kind::Long)},
                             std::move(rows));
    return {};
  }
  const Millis now = table.runtime->clock->now();
  const auto kept = explain_retention(*table.metadata, now, former_heads(table, now));
  const auto bytes = exclusive_bytes(table);
  auto snapshots = all_snapshots(*table.metadata);
  std::ranges::stable_sort(snapshots, {}, &Snapshot::timestamp);
  rows.clear();
  const auto time = [](std::optional<Millis> at) { return at && *at < INT64_MAX / 1000 ? Value(*at * 1000) : Value(); };
  for (const Hold& hold : holds_of(*table.metadata)) {
    if (!table.storage->exists(hold.path)) continue;
    const Table held = read_hold(table, hold);
    for (const Snapshot* snapshot : all_snapshots(*held.metadata)) {
      if (table.metadata->snapshots.find(snapshot->id)) continue;  // an undo has brought it back
      rows.push_back({snapshot->id, "expired, but in its grace period: restore_snapshot brings it back",
                      time(hold.until), Value(), snapshot->timestamp * 1000, snapshot->operation()});
    }
  }
  for (const Snapshot* snapshot : snapshots) {
    const auto& [reasons, until] = kept.at(snapshot->id);
    rows.push_back({snapshot->id, reasons.empty() ? "nothing: the next expiry removes it" : join(reasons, "; "),
                    time(until), bytes.at(snapshot->id), snapshot->timestamp * 1000, snapshot->operation()});
  }
  call.footnote = report;
  return rows;
}

}  // namespace

std::vector<Procedure> health_procedures() {
  constexpr Param kDeep = {"deep", Boolean, "Also read every file, and compare its row count and bounds"};
  constexpr Param kTables = {"table", Text, "A table, or a namespace for all its tables; else the whole catalog"};
  return {
      {"bisect",
       "Find the first snapshot at which a check turns false",
       "'shop.orders', 'SELECT max(amount) < 20 FROM candidate'",
       Effect::Reads,
       {kTableParam,
        {"check", Text, "A query that returns true for a good state; in it, `candidate` is the table at a snapshot",
         true},
        {"good", Point, "A snapshot id, a ref or a timestamp at which it is true; the oldest ancestor"},
        {"bad", Point, "One at which it is false; the head of main"}},
       {{"snapshot_id", Kind::Long}, {"committed_at", Kind::TimestampTz}, {"operation", Kind::String}},
       run_bisect},
      {"check_table",
       "Check every snapshot against its files",
       "'shop.orders', deep => true",
       Effect::Reads,
       {kTables, kDeep},
       {{"severity", Kind::String},
        {"problem", Kind::String},
        {"path", Kind::String},
        {"snapshots", Kind::List},
        {"remedy", Kind::String},
        {"newest_whole_snapshot_id", Kind::Long}},
       run_check,
       "check",
       true},
      {"repair_table",
       "Mend what check_table finds",
       "'shop.orders', dry_run => true",
       Effect::Commits,
       {kTableParam,
        {"accept_data_loss", Boolean, "Also drop lost files, and the past snapshots that need them"},
        kDeep,
        {"backup", Text, "First fetch what is missing or damaged from the backup in this folder"},
        kStoreParam,
        kStoreOptionsParam},
       {{"action", Kind::String}, {"path", Kind::String}, {"lost_rows", Kind::Long}, {"status", Kind::String}},
       run_repair,
       "repair"},
      {"explain_retention",
       "Say what keeps each snapshot, until when, and where the table's storage goes",
       "'shop.orders'",
       Effect::Reads,
       {kTables, {"storage", Boolean, "Instead, return the `files` and `bytes` of each `use` of storage"}},
       {{"snapshot_id", Kind::Long},
        {"kept_because", Kind::String},
        {"expires_at", Kind::TimestampTz},
        {"exclusive_bytes", Kind::Long},
        {"committed_at", Kind::TimestampTz},
        {"operation", Kind::String}},
       run_why,
       "why",
       true},
  };
}

}  // namespace bergy
