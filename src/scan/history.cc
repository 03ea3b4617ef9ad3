#include "scan/history.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/author.h"
#include "format/properties.h"
#include "format/types.h"
#include "scan/main_states.h"
#include "scan/thinning.h"

namespace bergy {

std::vector<std::string> ref_names(const TableMetadata& metadata) {
  const auto names = std::views::keys(metadata.refs);
  return {names.begin(), names.end()};
}

std::vector<const Snapshot*> ancestors(const TableMetadata& metadata, const Snapshot* from) {
  std::vector<const Snapshot*> line;
  for (; from; from = from->parent_id ? metadata.snapshots.find(*from->parent_id) : nullptr) line.push_back(from);
  return line;
}

bool is_ancestor(const TableMetadata& metadata, SnapshotId ancestor, const Snapshot* of) {
  return std::ranges::any_of(kept_ancestors(metadata, of),
                             [&](const Snapshot* s) { return s->id == ancestor || s->parent_id == ancestor; });
}

const Snapshot& require_snapshot(const Table& table, SnapshotId id) {
  const Snapshots& all = table.metadata->snapshots;
  if (const Snapshot* snapshot = all.find(id)) return *snapshot;
  const std::string name = to_string(table.name);
  if (all.empty()) fail(NotFound, "{} has no snapshot {}: it has no snapshots at all", name, id);
  const bool holds_some = std::ranges::any_of(table.metadata->properties,
                                              [](const auto& entry) { return entry.first.starts_with(kHoldPrefix); });
  const bool was_parent = std::ranges::any_of(all, [&](const auto& snapshot) { return snapshot->parent_id == id; });
  throw Error(NotFound,
              fmt::format("{} has no snapshot {}: it has expired{}\nthe oldest snapshot that is left is\n  {}", name,
                          id, was_parent ? "" : ", or never existed",
                          describe(**std::ranges::min_element(all, {}, &Snapshot::timestamp))),
              holds_some
                  ? fmt::format("if  bergy why {0}  lists it, bring it back with  bergy restore {0} {1} recovered",
                                table_word(table.name), id)
                  : fmt::format("list them with  SELECT * FROM {}.snapshots", name));
}

std::optional<std::string> find_ref(const TableMetadata& metadata, std::string_view name) {
  if (metadata.refs.contains(name)) return std::string(name);
  const auto names = ref_names(metadata);
  const auto index = match_name(name, names);
  return index ? std::optional(names[*index]) : std::nullopt;
}

std::string ref_spelling(const TableMetadata& metadata, const std::string& name) {
  return find_ref(metadata, name).value_or(name);
}

std::string require_ref(const Table& table, std::string_view name) {
  if (auto found = find_ref(*table.metadata, name)) return *std::move(found);
  throw Error(NotFound, fmt::format("{} has no branch or tag {}", to_string(table.name), name),
              suggest(name, ref_names(*table.metadata)));
}

const Snapshot& snapshot_as_of(const Table& table, Millis time) {
  const auto& log = table.metadata->snapshot_log;
  const SnapshotLogEntry* best = nullptr;
  for (const SnapshotLogEntry& entry : log) {
    if (entry.timestamp <= time && (!best || entry.timestamp > best->timestamp)) best = &entry;
  }
  if (best) return require_snapshot(table, best->snapshot_id);
  if (const auto kept = kept_state_at(*table.metadata, time)) {
    if (time >= kept->until) table.runtime->warn(stand_in_notice(table.name, time, kept->until - 1));
    return require_snapshot(table, kept->snapshot_id);
  }
  const std::string problem = fmt::format("{} has no snapshot as of {}", to_string(table.name), format_instant(time));
  if (log.empty())
    throw Error(NotFound, problem + ": its snapshot log is empty", "travel by snapshot id or by ref instead");
  SnapshotLogEntry oldest = *std::ranges::min_element(log, {}, &SnapshotLogEntry::timestamp);
  if (const auto earlier = thinned_past(*table.metadata).log; !earlier.empty() && time < earlier[0].since)
    oldest = {earlier[0].since, earlier[0].snapshot_id};
  throw Error(NotFound,
              fmt::format("{}\nthe oldest point that is left is {}, snapshot {}", problem,
                          format_instant(oldest.timestamp), oldest.snapshot_id),
              "a time without an offset is read in the session's time zone");
}

const Schema& schema_of(const TableMetadata& metadata, const Snapshot& snapshot) {
  return metadata.schema(snapshot.schema_id.value_or(metadata.current_schema_id));
}

TableState resolve_version(const Table& table, const Version& version) {
  const TableMetadata& metadata = *table.metadata;
  const auto pinned = [&](const Snapshot& snapshot) { return TableState{&snapshot, &schema_of(metadata, snapshot)}; };
  const auto branch = [&](const std::string& name) {
    return TableState{metadata.head(name), &metadata.schema(), name};
  };
  return std::visit(Overloaded{
                        [&](std::monostate) { return branch(kMainBranch); },
                        [&](SnapshotId id) { return pinned(require_snapshot(table, id)); },
                        [&](AsOf as_of) { return pinned(snapshot_as_of(table, as_of.time)); },
                        [&](const std::string& text) {
                          if (text == kMainBranch) return branch(text);
                          const auto id = parse_integer(text);
                          if (id && !metadata.refs.contains(text)) return pinned(require_snapshot(table, *id));
                          const std::string name = require_ref(table, text);
                          return metadata.refs.at(name).type == RefType::Tag ? pinned(*metadata.head(name))
                                                                             : branch(name);
                        },
                    },
                    version);
}

std::vector<int> fields_lost_in(const TableMetadata& metadata, const Snapshot& snapshot, const Schema& now) {
  std::vector<int> ids;
  const auto has = [&](const Snapshot* commit, int id) {
    const auto schema = std::ranges::find(metadata.schemas, commit->schema_id, &Schema::id);
    return schema == metadata.schemas.end() || find_field(schema->fields, id);
  };
  if (snapshot.schema_id == now.id && now.fields == metadata.schema().fields) return ids;
  const auto line = ancestors(metadata, &snapshot);
  for_each_field(now.fields, [&](const Field& field) {
    const auto last = std::ranges::find_if(line, [&](const Snapshot* commit) { return has(commit, field.id); });
    if (last != line.end() &&
        std::any_of(line.begin(), last, [](const Snapshot* s) { return s->operation() != "append"; }))
      ids.push_back(field.id);
  });
  return ids;
}

std::string label_of(const Snapshot& snapshot) {
  for (const char* key : {kLabelKey, "spark.app.id", "trino_query_id", "flink.job-id"}) {
    if (auto label = string_property(snapshot.summary, key)) return *std::move(label);
  }
  return "";
}

std::string writer_of(const Snapshot& snapshot) {
  const auto text = [&](const char* key) { return string_property(snapshot.summary, key).value_or(""); };
  std::vector<std::string> parts = {text("engine-name"), text("engine-version"),
                                    text("user") + (text("host").empty() ? "" : "@" + text("host"))};
  if (parts[0].empty() && !text("spark.app.id").empty()) parts[0] = "spark";
  if (parts[0].empty() && !text("trino_query_id").empty()) parts[0] = "trino";
  for (const char* key : {"trino_user", "spark.app.id", "trino_query_id", "flink.job-id"}) parts.push_back(text(key));
  std::erase(parts, "");
  return join(parts, " ");
}

std::pair<int64_t, int64_t> rows_added_and_removed(const Snapshot& snapshot) {
  const auto count = [&](const char* key) {
    return std::clamp<int64_t>(snapshot.count(key).value_or(0), 0, INT64_MAX / 8);
  };
  if (snapshot.operation() == "replace" || converts_deletes(snapshot)) return {0, 0};
  const int64_t removed =
      count("deleted-records") + count("added-position-deletes") - count("removed-position-deletes");
  return {count("added-records") + std::max<int64_t>(0, -removed), std::max<int64_t>(0, removed)};
}

std::string describe(const Snapshot& snapshot) {
  const std::string operation = snapshot.operation();
  std::string line = fmt::format("{}  {}  {}", snapshot.id, operation.empty() ? "unknown" : operation,
                                 format_instant(snapshot.timestamp));
  const auto [added, removed] = rows_added_and_removed(snapshot);
  const int64_t rows = added - removed, by_key = snapshot.count("added-equality-deletes").value_or(0);
  if (rows != 0) line += fmt::format("  {}{}", rows > 0 ? "+" : "", rows == -1 ? "-1 row" : counted(rows, "row"));
  if (by_key > 0) line += "  " + counted(by_key, "equality delete");
  return line;
}

std::string describe(const std::vector<const Snapshot*>& snapshots) {
  constexpr size_t kShown = 10;
  std::string lines;
  for (size_t i = 0; i < std::min(snapshots.size(), kShown); ++i) lines += "\n  " + describe(*snapshots[i]);
  if (snapshots.size() > kShown) lines += fmt::format("\n  and {} more", snapshots.size() - kShown);
  return lines;
}

}  // namespace bergy
