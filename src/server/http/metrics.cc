#include "server/http/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bergy/util/text.h"

namespace bergy::server {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (size_t at = 0; at < value.size();) {
    const char32_t point = next_code_point(value, at).value_or(0xfffd);
    if (point == '\\' || point == '"' || point == '\n') text += '\\';
    append_utf8(text, point == '\n' ? U'n' : point);
  }
  return text + '"';
}

// Prometheus refuses two series with the same labels, so the namespace a.b must differ from the one named "a.b".
std::string labels_of(const Name& name) {
  std::vector<std::string> levels = name.space;
  for (std::string& level : levels) {
    if (level.find_first_of(".\"") != std::string::npos) level = quote(level, '"');
  }
  return label("namespace", join(levels, ".")) + "," + label("table", name.name);
}

struct Gauge {
  std::string_view name, help;
  std::string lines{};

  void add(const std::string& labels, auto value) {
    fmt::format_to(std::back_inserter(lines), "bergy_table_{}{{{}}} {}\n", name, labels, value);
  }
};

struct TableGauges {
  Gauge alerts{"alerts", "Alerts of that kind that are not acknowledged."};
  Gauge acknowledged{"acknowledged_alerts", "Alerts that stand, and are acknowledged."};
  Gauge rows{"rows", "Rows that a reader of main gets."};
  Gauge last_write{"last_write_timestamp_seconds", "When main was last written to, since the Unix epoch."};
  Gauge interval{"usual_interval_seconds", "The usual time between writes, if they have a rhythm."};
  Gauge recoverable{"recoverable_since_timestamp_seconds", "How far back main can be recovered."};
  Gauge data_files{"data_files", "Data files of main."};
  Gauge small_files{"small_files", "Files that maintain would compact."};
  Gauge delete_files{"delete_files", "Delete files of main."};
  Gauge storage{"storage_bytes", "Storage by use, from the snapshots' summaries."};
  Gauge due{"maintenance_steps_due", "Steps that maintain would take."};

  void add(const TableStatus& table) {
    const std::string labels = labels_of(table.name);
    // A zero for each kind that a scrape can find, so that a rule sees an alert end.
    std::set<std::string_view> kinds = {"loss", "stale", "small-files", "deletes", "unreadable"};
    for (const Alert& alert : table.alerts) kinds.insert(alert.kind);
    for (const std::string_view kind : kinds) {
      const auto counts = [&](const Alert& alert) { return alert.kind == kind && !alert.is_acknowledged; };
      alerts.add(labels + "," + label("kind", kind), std::ranges::count_if(table.alerts, counts));
    }
    acknowledged.add(labels, std::ranges::count_if(table.alerts, &Alert::is_acknowledged));
    if (!table.rows) return;
    rows.add(labels, *table.rows);
    if (table.last_write) last_write.add(labels, seconds(*table.last_write));
    if (table.usual_interval) interval.add(labels, seconds(*table.usual_interval));
    if (table.recoverable_since) recoverable.add(labels, seconds(*table.recoverable_since));
    data_files.add(labels, table.data_files);
    small_files.add(labels, table.small_files);
    delete_files.add(labels, table.delete_files);
    for (const StorageUse& use : table.storage) storage.add(labels + "," + label("use", use.use), use.bytes);
    due.add(labels, table.due.size());
  }

  std::string text() const {
    std::string all;
    for (const Gauge* gauge : {&alerts, &acknowledged, &rows, &last_write, &interval, &recoverable, &data_files,
                               &small_files, &delete_files, &storage, &due})
      all += metric_heading(fmt::format("bergy_table_{}", gauge->name), "gauge", gauge->help) + gauge->lines;
    return all;
  }
};

}  // namespace

std::string metric_heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string table_metrics(std::span<const TableStatus> tables) {
  TableGauges gauges;
  for (const TableStatus& table : tables) gauges.add(table);
  return gauges.text();
}

}  // namespace bergy::server
