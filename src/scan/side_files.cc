#include "scan/side_files.h"

#include <algorithm>
#include <set>

#include "format/properties.h"
#include "scan/stream_positions.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// Another engine's commit has no positions of its own, and a stream goes on from those of an ancestor.
std::string positions_text(const Table& table, const Snapshot& snapshot) {
  const auto is_its = [&](const auto& ref) { return ref.second.snapshot_id == snapshot.id; };
  if (!table.metadata->properties.contains(kStreamsSinceProperty) || std::ranges::none_of(table.metadata->refs, is_its))
    return string_property(snapshot.summary, kPositionsKey).value_or("");
  return encode_positions(positions_at(table, &snapshot).value_or(StreamPositions()));
}

}  // namespace

std::vector<std::string> side_files_of(const Table& table, std::span<const Snapshot* const> snapshots) {
  std::set<std::string> paths;
  for (const Snapshot* snapshot : snapshots) {
    const std::string text = positions_text(table, *snapshot);
    if (text.find(kSideFilePrefix) == std::string::npos) continue;
    const Json positions = Json::parse(text);
    for (const auto& [stream, position] : positions["streams"].object()) {
      if (!position.is<Json::Object>()) continue;
      for (const Json& file : position.elements(kSideFilesMember)) {
        const std::string_view name = file_name_of(file["name"].string());
        if (name.starts_with(kSideFilePrefix)) paths.insert(join_path(parent_of(snapshot->manifest_list), name));
      }
    }
  }
  return {paths.begin(), paths.end()};
}

}  // namespace bergy
