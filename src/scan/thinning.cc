#include "scan/thinning.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "bergy/util/json.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "format/properties.h"
#include "format/summary_keys.h"
#include "scan/history.h"
#include "scan/stream_positions.h"

namespace bergy {
namespace {

constexpr int kThinnedVersion = 1;

ThinnedPast decode_thinned(const std::string& text) try {
  const Json json = Json::parse(text);
  if (json["version"].integer() != kThinnedVersion)
    throw Error(Unsupported, "a newer bergy has thinned this table", "upgrade bergy");
  const auto numbers = [](const Json& entry, size_t count) -> const Json::Array& {
    if (entry.array().size() != count) fail(Corrupt, "{} is not {} numbers", entry.dump(), count);
    return entry.array();
  };
  ThinnedPast past{json["until"].integer()};
  for (const Json& entry : json["bridges"].array()) {
    const Json::Array& ends = numbers(entry, 2);
    past.bridges[ends[0].integer()] = ends[1].integer();
  }
  for (const Json& entry : json["log"].array()) {
    const Json::Array& shown = numbers(entry, 3);
    past.log.push_back({shown[0].integer(), shown[1].integer(), shown[2].integer()});
  }
  return past;
} catch (const Error& error) {
  if (error.kind == Unsupported) throw;
  throw Error(Corrupt, fmt::format("cannot read the table property {}: {}", kThinnedProperty, error.message),
              "remove it with UNSET TBLPROPERTIES; the older states can then be found only by their tags and ids");
}

std::string encode_thinned(const ThinnedPast& past) {
  const auto ends = [](const auto& bridge) { return Json::Array{bridge.first, bridge.second}; };
  const auto shown = [](const Shown& state) { return Json::Array{state.since, state.until, state.snapshot_id}; };
  return Json()
      .add("version", kThinnedVersion)
      .add("until", past.until)
      .add("bridges", json_array(past.bridges, ends))
      .add("log", json_array(past.log, shown))
      .dump();
}

// Null at a root, and at a gap that has no bridge.
const Snapshot* nearest_ancestor(const TableMetadata& metadata, const ThinnedPast& past, const Snapshot& snapshot) {
  if (const Snapshot* parent = snapshot.parent_id ? metadata.snapshots.find(*snapshot.parent_id) : nullptr)
    return parent;
  const auto bridge = past.bridges.find(snapshot.id);
  return bridge == past.bridges.end() ? nullptr : metadata.snapshots.find(bridge->second);
}

// None passes over another writer's commit. That may have been a revert or a merge, which must not be made twice.
std::map<SnapshotId, SnapshotId> bridges_without(const TableMetadata& metadata, const ThinnedPast& past,
                                                 const std::set<SnapshotId>& leaving) {
  std::map<SnapshotId, SnapshotId> bridges;
  for (const auto& snapshot : metadata.snapshots) {
    if (leaving.contains(snapshot->id)) continue;
    const Snapshot* end = nearest_ancestor(metadata, past, *snapshot);
    while (end && leaving.contains(end->id))
      end = is_stream_commit(*end) ? nearest_ancestor(metadata, past, *end) : nullptr;
    if (end && end->id != snapshot->parent_id) bridges[snapshot->id] = end->id;
  }
  return bridges;
}

}  // namespace

bool is_thinning_tag(std::string_view ref) { return ref == kGuardTag || ref.starts_with(kHourTagPrefix); }

bool is_looked_after(const TableMetadata& metadata) {
  return lower(string_property(metadata.properties, "bergy.upkeep.enabled").value_or("true")) == "true";
}

bool is_stream_commit(const Snapshot& commit) {
  return commit.summary.contains(kStreamKey) && !commit.summary.contains(kSourceSnapshotKey);
}

ThinnedPast thinned_past(const TableMetadata& metadata) {
  const auto text = string_property(metadata.properties, kThinnedProperty);
  if (!text) return {};
  ThinnedPast past = decode_thinned(*text);
  // Another engine's expiry leaves the record as it is, and an undo may have brought a part of the log back.
  std::erase_if(past.bridges, [&](const auto& bridge) {
    const Snapshot *from = metadata.snapshots.find(bridge.first), *to = metadata.snapshots.find(bridge.second);
    return !from || !to || to->timestamp >= from->timestamp;
  });
  const Millis logged = metadata.snapshot_log.empty() ? INT64_MAX : metadata.snapshot_log[0].timestamp;
  std::erase_if(past.log, [&](const Shown& state) {
    return state.since >= logged || !metadata.snapshots.find(state.snapshot_id);
  });
  return past;
}

Update remember_gaps(const TableMetadata& metadata, const std::set<SnapshotId>& leaving, bool thins) {
  ThinnedPast past = thinned_past(metadata);
  past.bridges = bridges_without(metadata, past, leaving);
  const auto& log = metadata.snapshot_log;
  for (size_t i = 0, cut = 0; i + 1 < log.size(); ++i) {
    if (!leaving.contains(log[i].snapshot_id)) continue;
    for (; cut <= i; ++cut) past.log.push_back({log[cut].timestamp, log[cut + 1].timestamp, log[cut].snapshot_id});
    if (thins) past.until = std::max(past.until, log[i + 1].timestamp);
  }
  std::erase_if(past.log, [&](const Shown& state) { return leaving.contains(state.snapshot_id); });
  return SetProperties{{{kThinnedProperty, encode_thinned(past)}}};
}

std::vector<const Snapshot*> kept_ancestors(const TableMetadata& metadata, const Snapshot* from) {
  std::vector<const Snapshot*> line = ancestors(metadata, from);
  if (line.empty() || !line.back()->parent_id) return line;
  const ThinnedPast past = thinned_past(metadata);
  while (const Snapshot* next = nearest_ancestor(metadata, past, *line.back())) {
    if (line.size() == metadata.snapshots.size()) break;  // a record that was edited may lead in a circle
    line.push_back(next);
  }
  return line;
}

std::vector<MainState> with_kept_past(const TableMetadata& metadata, std::vector<MainState> states) {
  std::vector<MainState> all;
  for (const Shown& state : thinned_past(metadata).log) {
    if (!states.empty() && state.since < states[0].since)
      all.push_back({state.since, metadata.snapshots.find(state.snapshot_id)});
  }
  all.insert(all.end(), states.begin(), states.end());
  return all;
}

std::optional<Shown> kept_state_at(const TableMetadata& metadata, Millis time) {
  const ThinnedPast past = thinned_past(metadata);
  for (const Shown& state : std::views::reverse(past.log)) {
    if (state.since <= time) return time < std::max(state.until, past.until) ? std::optional(state) : std::nullopt;
  }
  return std::nullopt;
}

std::string stand_in_notice(const Name& table, Millis time, Millis used) {
  return fmt::format("a stream has thinned the commits of {} around {}; using the newest kept state before that, of {}",
                     to_string(table), format_instant(time), format_instant(used));
}

bool links_metadata_logs(std::string_view file) {
  constexpr int64_t kEvery = 64;  // a log has 100 files
  return metadata_file_version(file).value_or(0) % kEvery == 0;
}

}  // namespace bergy
