// Compaction that keeps up with a stream: it merges files of like size, so each row is rewritten only a few times.
#pragma once

#include <string>

#include "bergy/catalog.h"

namespace bergy::stream {

struct CompactionRequest {
  std::string branch, stream;
  bool is_behind = false;  // the source has a backlog
};

// Does a round of work after every sixteenth commit of a stream. `table` follows each commit that it makes.
void compact_if_due(Table& table, const CompactionRequest& request);

}  // namespace bergy::stream
