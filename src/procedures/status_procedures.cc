// The procedures that say what is wrong, and who changed a row: status, acknowledge, blame and row_history.
#include "base/errors.h"
#include "base/shell.h"
#include "bergy/status.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "procedures/procedure.h"

namespace bergy {
namespace {

Value instant_or_null(std::optional<Millis> at) { return at ? Value(*at * 1000) : Value(); }

Value lines_or_null(const std::vector<std::string>& lines) { return lines.empty() ? Value() : join(lines, "; "); }

std::string command_of(const Invocation& call, const std::vector<std::string>& words) {
  return with_options(call.workspace, call.catalog_name(), "  bergy " + join(transformed(words, shell_word), " "))
      .substr(2);
}

Row row_of_status(const Invocation& call, const TableStatus& table) {
  std::vector<std::string> alerts, commands;
  for (const Alert& alert : table.alerts) {
    if (alert.is_acknowledged) continue;
    alerts.push_back(alert.kind + ": " + alert.text);
    commands.push_back(command_of(call, alert.command));
  }
  const auto bytes = [&](const std::function<bool(const std::string&)>& is_it) {
    std::optional<int64_t> sum;
    for (const StorageUse& use : table.storage) {
      if (is_it(use.use)) sum = sum.value_or(0) + use.bytes;
    }
    return sum;
  };
  const auto named = [&](const char* name) { return bytes([&](const std::string& use) { return use == name; }); };
  return {to_string(table.name),
          lines_or_null(alerts),
          table.rows,
          instant_or_null(table.last_write),
          table.usual_interval ? Value(format_duration(*table.usual_interval)) : Value(),
          table.data_files,
          table.small_files,
          table.delete_files,
          named("live data"),
          bytes([](const std::string& use) { return use != "live data" && use != "metadata" && use != "orphans"; }),
          named("metadata"),
          named("orphans"),
          lines_or_null(transformed(table.due, [](const DueStep& due) { return due.step + ": " + due.reason; })),
          instant_or_null(table.recoverable_since),
          std::ranges::count_if(table.alerts, &Alert::is_acknowledged),
          lines_or_null(commands)};
}

std::vector<const Alert*> standing_alerts(const TableStatus& table) {
  std::vector<const Alert*> standing;
  for (const Alert& alert : table.alerts) {
    if (!alert.is_acknowledged) standing.push_back(&alert);
  }
  return standing;
}

std::string figures_of(const TableStatus& table, Millis now) {
  std::vector<std::string> parts;
  if (table.rows) parts = {counted(*table.rows, "row"), counted(table.data_files + table.delete_files, "file")};
  if (table.last_write)
    parts.push_back(
        fmt::format("written {} ago", format_duration(std::max<Millis>(1000, now - *table.last_write) / 1000 * 1000)));
  if (const auto silenced = std::ranges::count_if(table.alerts, &Alert::is_acknowledged))
    parts.push_back(fmt::format("{} acknowledged", silenced));
  return join(parts, ", ");
}

// What there is room for if one table was asked about.
void add_details(const TableStatus& table, std::vector<std::string>& lines) {
  if (table.usual_interval) lines.push_back("  usually written every " + format_duration(*table.usual_interval));
  if (table.recoverable_since) lines.push_back("  recoverable since " + format_instant(*table.recoverable_since));
  for (const StorageUse& use : table.storage) {
    if (use.bytes > 0) lines.push_back(fmt::format("  {}: {}", use.use, format_size(use.bytes)));
  }
  for (const DueStep& due : table.due) lines.push_back(fmt::format("  due: {}, for {}", due.step, due.reason));
}

// The tables with alerts come first in `all`. Few others follow them, so that they stay on the screen.
Result status_as_lines(const Invocation& call, std::span<const TableStatus> all, size_t troubled) {
  constexpr size_t kMostQuiet = 10;
  const Millis now = call.workspace.runtime->clock->now();
  const auto shown = all.first(troubled == 0 ? all.size() : std::min(all.size(), troubled + kMostQuiet));
  size_t width = 0;
  for (const TableStatus& table : shown) width = std::max(width, to_string(table.name).size());
  std::vector<std::string> lines;
  for (const TableStatus& table : shown) {
    lines.push_back(fmt::format("{:<{}}  {}  {}", to_string(table.name), width,
                                table.needs_attention() ? "ALERT" : "ok   ", figures_of(table, now)));
    for (const Alert* alert : standing_alerts(table)) {
      for (const std::string& part : split(alert->kind + ": " + alert->text, ';'))
        lines.push_back("  " + std::string(trim(part)));
      lines.push_back("    " + command_of(call, alert->command));
    }
    if (all.size() == 1) add_details(table, lines);
  }
  if (shown.size() < all.size())
    lines.push_back(fmt::format("and {} without an alert", counted(std::ssize(all) - std::ssize(shown), "more table")));
  if (all.empty()) lines.emplace_back("there are no tables");
  Result result = Result::of({optional_field(0, "status", Kind::String)}, transformed(lines, [](std::string line) {
                               std::ranges::replace(line, '\n', ' ');
                               return Row{std::move(line)};
                             }));
  result.is_text = true;
  return result;
}

// With `lists`, it has each alert and its command.
Error failure_of_alerts(const Invocation& call, std::span<const TableStatus> troubled, bool lists) {
  int64_t count = 0;
  std::string lines;
  for (const TableStatus& table : troubled) {
    for (const Alert* alert : standing_alerts(table)) {
      ++count;
      if (lists)
        lines +=
            fmt::format("\n  {}: {}\n    {}", to_string(table.name), alert->text, command_of(call, alert->command));
    }
  }
  const Alert& first = *standing_alerts(troubled[0])[0];
  std::string hint = "run the command under each";
  if (first.kind != "unreadable") {
    hint += fmt::format("; if one is as it should be, run{}  bergy acknowledge {} --alert {}", lists ? "" : "\n",
                        table_word(troubled[0].name), first.key);
  }
  return {CheckFailed, counted(count, "alert") + lines, hint};
}

std::vector<Row> run_status(Invocation& call) {
  const Scope scope = call.scope();
  std::vector<TableStatus> all;
  call.workspace.on_main([&] {
    const auto type = call.text("table") ? call.workspace.type_of(parse_name(*call.text("table"))) : std::nullopt;
    const bool is_table = type == EntryType::Table;
    if (!is_table && !scope.name.empty() && !scope.catalog->namespace_properties(scope.name)) try {
        call.table();  // which says what is missing
      } catch (const Error& error) {
        if (error.kind != NotFound) throw;
        throw Error(NotFound, "there is no table or namespace " + to_string(scope.name), error.hint);
      }
    all = status(scope, {call.boolean("storage").value_or(is_table)});
  });
  if (all.empty() && scope.name.empty())
    call.footnote =
        fmt::format("the catalog {} has no tables; choose another with --warehouse or --catalog", call.catalog_name());
  const std::span troubled(all.begin(), std::ranges::stable_partition(all, &TableStatus::needs_attention).begin());
  if (!troubled.empty()) call.failure = failure_of_alerts(call, troubled, !call.flag("as_text"));
  if (call.flag("as_text")) call.result = status_as_lines(call, all, troubled.size());
  return transformed(all, [&](const TableStatus& table) { return row_of_status(call, table); });
}

std::vector<Row> run_acknowledge(Invocation& call) {
  const Scope scope = call.scope();
  if (!call.workspace.type_of(parse_name(*call.text("table"))) && !scope.name.empty() &&
      scope.catalog->namespace_properties(scope.name)) {
    throw Error(InvalidInput, to_string(scope.name) + " is a namespace, and alerts are acknowledged table by table",
                "see its tables' alerts with  bergy status " + shell_word(*call.text("table")));
  }
  const std::vector<Alert> alerts = acknowledge(call.table(), call.text("alert"), call.dry_run());
  if (std::ranges::all_of(alerts, &Alert::is_acknowledged)) {
    call.report("that has been acknowledged already");
  } else if (call.dry_run()) {
    call.report("acknowledging " + counted(std::ssize(alerts), "alert"));
  }
  return transformed(alerts, [](const Alert& alert) { return Row{alert.key, alert.text}; });
}

}  // namespace

std::vector<Procedure> status_procedures() {
  using enum ParamType;
  constexpr Param kWhere = {"where", Text, "Only the rows that match this condition"};
  constexpr Param kVersion = {"to", Point,
                              "A snapshot id, a ref or a timestamp; the head of main, or of the session's branch"};
  return {
      {"status",
       "Say what is wrong with each table, and give the command that deals with it",
       "'shop'",
       Effect::Reads,
       {{"table", Text, "A table, or a namespace for all its tables; else the whole catalog"},
        {"storage", Boolean, "Measure all storage, orphans too, which lists each table's folder; true for one table"},
        {"as_text", Boolean, "Instead, a few short lines for each table; the command's default on a terminal"}},
       {{"table", Kind::String},
        {"alerts", Kind::String},
        {"rows", Kind::Long},
        {"last_write", Kind::TimestampTz},
        {"usual_interval", Kind::String},
        {"data_files", Kind::Long},
        {"small_files", Kind::Long},
        {"delete_files", Kind::Long},
        {"live_bytes", Kind::Long},
        {"history_bytes", Kind::Long},
        {"metadata_bytes", Kind::Long},
        {"orphan_bytes", Kind::Long},
        {"maintenance", Kind::String},
        {"recoverable_since", Kind::TimestampTz},
        {"acknowledged", Kind::Long},
        {"commands", Kind::String}},
       run_status},
      {"acknowledge",
       "Silence a table's alerts; a new or worse problem is a new alert",
       "'shop.orders', alert => 'loss'",
       Effect::Commits,
       {kTableParam, {"alert", Text, "Its kind, or the key that `status` gives; all that the table has now"}},
       {{"alert", Kind::String}, {"text", Kind::String}},
       run_acknowledge},
      {"blame",
       "Show today's rows, each with the commit that last changed it",
       "'shop.orders', where => 'order_id = 3'",
       Effect::Reads,
       {kTableParam, kWhere, kVersion},
       {{kTableColumns, Kind::Struct},
        {"_commit_snapshot_id", Kind::Long},
        {"_committed_at", Kind::TimestampTz},
        {"_who", Kind::String},
        {"_label", Kind::String}},
       kNeedsRows},
      {"row_history",
       "Show every change of the rows that have ever matched a condition, oldest first",
       "'shop.orders', 'order_id = 3'",
       Effect::Reads,
       {kTableParam,
        {"where", Text, "The rows", true},
        {"identifier_columns", Texts,
         "The columns that identify a row; the table's identifier fields, or else its row ids"},
        kVersion},
       {{kTableColumns, Kind::Struct},
        {"_commit_snapshot_id", Kind::Long},
        {"_committed_at", Kind::TimestampTz},
        {"_who", Kind::String},
        {"_label", Kind::String},
        {"_changed_columns", Kind::String},
        {"_change_type", Kind::String}},
       kNeedsRows},
  };
}

}  // namespace bergy
