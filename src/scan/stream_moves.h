// Taking streams' positions along when their rows are copied to another branch, or taken back. A position that stayed
// behind would have the stream add those rows again.
#pragma once

#include <span>
#include <vector>

#include "scan/stream_positions.h"

namespace bergy {

struct StreamMove {
  std::string stream;
  std::optional<std::string> from, to;  // nullopt if nothing had been read
};

// The streams that stand elsewhere at `to` than at `from`. Either may be null, for an empty table.
std::vector<StreamMove> stream_moves(const Table& table, const Snapshot* from, const Snapshot* to);
// Those that the commits made, in their order.
std::vector<StreamMove> stream_moves(const Table& table, std::span<const Snapshot* const> commits);

// False, with nothing changed, if the stream does not stand where the move starts.
bool make_move(StreamPositions& positions, const StreamMove& move);

}  // namespace bergy
