// How far each stream has been read into a table. That lives in snapshots' summaries, so it is committed with the rows,
// and goes back with a rollback.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "bergy/catalog.h"
#include "bergy/util/json.h"

namespace bergy {

// On a commit that a stream made: its name.
inline constexpr const char* kStreamKey = "bergy.stream";
// The positions of all the table's streams. Each later commit of bergy repeats them, so that they outlive an expiry.
inline constexpr const char* kPositionsKey = "bergy.positions";
// A table property: a time before the first commit of any stream.
inline constexpr const char* kStreamsSinceProperty = "bergy.streams-since";

// By the stream's name. Each is JSON, which only its source understands.
using StreamPositions = std::map<std::string, std::string>;

// The value of kPositionsKey.
std::string encode_positions(const StreamPositions& positions);

// That value for a child of `parent`. Nullopt if the table has no streams, or its snapshots no longer tell.
std::optional<std::string> inherited_positions(const TableMetadata& metadata, const Snapshot* parent);

// Where the snapshot that had them has expired, or the table was replaced, they are sought in earlier metadata files.
// Nullopt if they are lost.
std::optional<StreamPositions> positions_at(const Table& table, const Snapshot* snapshot);

}  // namespace bergy
