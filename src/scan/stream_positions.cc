#include "scan/stream_positions.h"

#include <ranges>

#include "base/errors.h"
#include "catalog/layout.h"
#include "format/properties.h"
#include "scan/history.h"

namespace bergy {
namespace {

constexpr int kPositionsVersion = 1;

// The text of the positions, or the expired snapshot at which the search for them has ended.
using PositionSearch = std::variant<std::string, SnapshotId>;

PositionSearch search_positions(const TableMetadata& metadata, const Snapshot* from, Millis since) {
  for (size_t left = metadata.snapshots.size(); from && left > 0; --left) {
    if (auto text = string_property(from->summary, kPositionsKey)) return *std::move(text);
    if (from->timestamp <= since || !from->parent_id) break;
    const SnapshotId parent = *from->parent_id;
    from = metadata.snapshots.find(parent);
    if (!from) return parent;
  }
  return encode_positions({});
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
  if (!since && std::holds_alternative<SnapshotId>(found)) return StreamPositions();
  for (const auto& entry : table.metadata->metadata_log | std::views::reverse) {
    const auto* expired = std::get_if<SnapshotId>(&found);
    if (!expired) break;
    try {
      const auto earlier = read_table_metadata(*table.storage, entry.file);
      if (const Snapshot* then = earlier->snapshots.find(*expired)) found = search_positions(*earlier, then, *since);
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;  // old metadata files need not be there
    }
  }
  const auto* text = std::get_if<std::string>(&found);
  return text ? std::optional(decode_positions(table, *text)) : std::nullopt;
}

}  // namespace bergy
