#include "ingest/stream/progress.h"

#include "base/errors.h"
#include "bergy/util/text.h"

namespace bergy::stream {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value)
    text += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string(1, c);
  return text + '"';
}

}  // namespace

std::string describe(const Lag& lag) {
  return lag.unit == "byte" ? format_size(lag.amount) : counted(lag.amount, lag.unit);
}

std::string status_line(const Progress& progress) {
  return fmt::format("read {}{}, {}, {}", counted(progress.records, "record"),
                     progress.rejected > 0 ? fmt::format(" ({} rejected)", with_commas(progress.rejected)) : "",
                     counted(progress.commits, "commit"),
                     progress.is_away           ? "waiting"
                     : progress.lag.amount == 0 ? "caught up"
                                                : describe(progress.lag) + " behind");
}

std::string metrics_text(const Progress& progress) {
  // Two streams of one name differ in their tables.
  const std::string own =
      label("stream", progress.stream) + "," + label("into", to_string(progress.tables.begin()->first));
  std::string text;
  const auto declare = [&](std::string_view name, std::string_view help) {
    text += fmt::format("# HELP bergy_ingest_{0} {1}\n# TYPE bergy_ingest_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](std::string_view name, std::string_view help, int64_t value) {
    declare(name, help);
    text += fmt::format("bergy_ingest_{}{{{}}} {}\n", name, own, value);
  };
  add("up", "0 while the source or the catalog is away.", progress.is_away ? 0 : 1);
  add("records_total", "Records read from the source.", progress.records);
  add("rejected_total", "Records put into the table of rejects.", progress.rejected);
  add("commits_total", "Commits made.", progress.commits);
  if (!progress.lag.unit.empty())
    add(fmt::format("lag_{}s", progress.lag.unit), "What the source has that is not committed.", progress.lag.amount);
  if (progress.lag.changed_files)
    add("changed_files_total", "Files that changed after they were loaded.", *progress.lag.changed_files);
  if (progress.last_commit) add("last_commit_seconds", "When the last commit landed.", *progress.last_commit / 1000);
  if (progress.last_caught_up)
    add("caught_up_seconds", "When the tables last had all that the source had.", *progress.last_caught_up / 1000);
  declare("rows_total", "Rows changed in a table.");
  for (const auto& [name, table] : progress.tables) {
    for (const auto& [change, count] :
         {std::pair("inserted", table.rows.inserted), std::pair("updated", table.rows.updated),
          std::pair("deleted", table.rows.deleted)}) {
      text += fmt::format("bergy_ingest_rows_total{{{},{},{}}} {}\n", own, label("table", to_string(name)),
                          label("change", change), count);
    }
  }
  return text;
}

}  // namespace bergy::stream
