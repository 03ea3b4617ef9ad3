#include "scan/stream_moves.h"

#include <algorithm>

#include "format/summary_keys.h"

namespace bergy {
namespace {

std::optional<std::string> position_of(const StreamPositions& positions, const std::string& stream) {
  const auto found = positions.find(stream);
  return found == positions.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::vector<StreamMove> stream_moves(const Table& table, const Snapshot* from, const Snapshot* to) {
  const StreamPositions before = positions_at(table, from).value_or(StreamPositions());
  const auto after = positions_at(table, to);
  if (!after) return {};
  StreamPositions both = before;
  both.insert(after->begin(), after->end());
  std::vector<StreamMove> moves;
  for (const auto& [stream, unused] : both) {
    StreamMove move{stream, position_of(before, stream), position_of(*after, stream)};
    if (move.from != move.to) moves.push_back(std::move(move));
  }
  return moves;
}

std::vector<StreamMove> stream_moves(const Table& table, std::span<const Snapshot* const> commits) {
  std::vector<StreamMove> moves;
  for (const Snapshot* commit : commits) {
    if (!commit->summary.contains(kPositionsKey)) continue;
    const Snapshot* parent = commit->parent_id ? table.metadata->snapshots.find(*commit->parent_id) : nullptr;
    // With no parent to compare, one that only repeats the positions would seem to have made them.
    if (!parent && !commit->summary.contains(kStreamKey) && !commit->summary.contains(kSourceSnapshotKey)) continue;
    std::ranges::move(stream_moves(table, parent, commit), std::back_inserter(moves));
  }
  return moves;
}

bool make_move(StreamPositions& positions, const StreamMove& move) {
  if (position_of(positions, move.stream) != move.from) return false;
  if (move.to) {
    positions[move.stream] = *move.to;
  } else {
    positions.erase(move.stream);
  }
  return true;
}

}  // namespace bergy
