// The procedures that say what is wrong, and who changed a row: status, acknowledge, blame and row_history.
#include "base/errors.h"
#include "base/shell.h"
#include "bergy/status.h"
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

std::vector<Row> run_status(Invocation& call) {
  const Scope scope = call.scope();
  std::vector<TableStatus> all;
  call.workspace.on_main([&] {
    const bool is_table = call.text("table") && call.workspace.type_of(parse_name(*call.text("table")));
    if (!is_table && !scope.name.empty() && !scope.catalog->namespace_properties(scope.name))
      call.table();  // which says what is missing
    all = status(scope, {call.boolean("storage").value_or(is_table)});
  });
  const auto quiet = std::ranges::stable_partition(all, &TableStatus::needs_attention);
  std::vector<std::string> lines;
  for (const TableStatus& table : std::span(all.begin(), quiet.begin())) {
    for (const Alert& alert : table.alerts) {
      if (!alert.is_acknowledged)
        lines.push_back(
            fmt::format("{}: {}\n    {}", to_string(table.name), alert.text, command_of(call, alert.command)));
    }
  }
  if (!lines.empty()) {
    const TableStatus& first = all[0];
    const Alert& alert = *std::ranges::find(first.alerts, false, &Alert::is_acknowledged);
    call.failure = Error(
        CheckFailed, fmt::format("{}\n  {}", counted(std::ssize(lines), "alert"), join(lines, "\n  ")),
        alert.kind == "unreadable"
            ? "run the command under each"
            : fmt::format("run the command under each; if one is as it should be, run  bergy acknowledge {} --alert {}",
                          table_word(first.name), alert.key));
  }
  return transformed(all, [&](const TableStatus& table) { return row_of_status(call, table); });
}

std::vector<Row> run_acknowledge(Invocation& call) {
  return transformed(acknowledge(call.target(), call.text("alert")),
                     [](const Alert& alert) { return Row{alert.key, alert.text}; });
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
        {"storage", Boolean, "Measure all storage, orphans too, which lists each table's folder; true for one table"}},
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
