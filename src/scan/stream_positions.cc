#include "scan/stream_positions.h"

#include <ranges>

#include "base/errors.h"
#include "catalog/layout.h"
#include "format/properties.h"
#include "scan/history.h"

namespace bergy {
namespace {

constexpr int kPositionsVersion = 1;

struct Expired {
  SnapshotId id;
};
// A first snapshot that may have taken main's place, as by CREATE OR REPLACE ... AS SELECT. Its rows may be the
// streams' own, so they go on from where they were, as after INSERT OVERWRITE.
struct Replacement {
  SnapshotId id;
};
// The text of the positions, or the snapshot at which the search for them has ended.
using PositionSearch = std::variant<std::string, Expired, Replacement>;

bool may_be_replacement(const Snapshot& root, Millis since) {
  if (root.count("total-records") == 0 || root.summary.contains(kStreamKey)) return false;
  const auto own = string_property(root.summary, kPositionsKey);
  return own ? *own == encode_positions({}) : root.timestamp > since;
}

// Another writer's clock may be behind, so `since` decides only where the ancestors end.
PositionSearch search_positions(const TableMetadata& metadata, const Snapshot* from, Millis since) {
  for (size_t left = metadata.snapshots.size(); from && left > 0; --left) {
    if (!from->parent_id && may_be_replacement(*from, since)) return Replacement{from->id};
    if (auto text = string_property(from->summary, kPositionsKey)) return *std::move(text);
    if (!from->parent_id) break;
    const Snapshot* parent = metadata.snapshots.find(*from->parent_id);
    if (!parent && from->timestamp > since) return Expired{*from->parent_id};
    from = parent;
  }
  return encode_positions({});
}

// Goes on in an earlier version of the table.
PositionSearch search_further(const TableMetadata& earlier, PositionSearch found, Millis since) {
  if (const auto* expired = std::get_if<Expired>(&found)) {
    const Snapshot* then = earlier.snapshots.find(expired->id);
    return then ? search_positions(earlier, then, since) : found;
  }
  if (!earlier.snapshots.find(std::get<Replacement>(found).id)) return search_positions(earlier, earlier.head(), since);
  return earlier.metadata_log.empty() ? encode_positions({}) : found;  // the table was created with it
}

StreamPositions decode_positions(const Table& table, const std::string& text) {
  return parsing("the streams' positions in", table.metadata_location, [&] {
    const Json json = Json::parse(text);
    if (json["version"].integer() != kPositionsVersion)
      throw Error(Unsupported, "a newer bergy has written them", "upgrade bergy");
    StreamPositions positions;
    for (const auto& [stream, position] : json["streams"].object()) positions[stream] = position.dump();
    return positions;
  });
}

}  // namespace

std::string encode_positions(const StreamPositions& positions) {
  Json::Object streams;
  for (const auto& [stream, position] : positions) streams.emplace_back(stream, Json::Raw{position});
  return Json().add("version", kPositionsVersion).add("streams", std::move(streams)).dump();
}

std::optional<std::string> inherited_positions(const TableMetadata& metadata, const Snapshot* parent) {
  const auto since = integer_property(metadata.properties, kStreamsSinceProperty);
  if (!since) return parent ? string_property(parent->summary, kPositionsKey) : std::nullopt;
  PositionSearch found = search_positions(metadata, parent, *since);
  auto* text = std::get_if<std::string>(&found);
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

std::optional<StreamPositions> positions_at(const Table& table, const Snapshot* snapshot) {
  const auto since = integer_property(table.metadata->properties, kStreamsSinceProperty);
  PositionSearch found = search_positions(*table.metadata, snapshot, since.value_or(0));
  const auto is_told = [&] { return std::holds_alternative<std::string>(found); };
  if (!since && !is_told()) return StreamPositions();
  if (std::holds_alternative<Replacement>(found) && table.metadata->metadata_log.empty()) return StreamPositions();
  for (const auto& entry : table.metadata->metadata_log | std::views::reverse) {
    if (is_told()) break;
    try {
      found = search_further(*read_table_metadata(*table.storage, entry.file), found, *since);
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;  // old metadata files need not be there
    }
  }
  const auto* text = std::get_if<std::string>(&found);
  return text ? std::optional(decode_positions(table, *text)) : std::nullopt;
}

}  // namespace bergy
