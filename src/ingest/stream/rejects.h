// The table that takes the records which a stream cannot use.
#pragma once

#include <span>

#include "ingest/stream/delivery.h"
#include "ingest/stream/loop.h"

namespace bergy::stream {

// Comes before the commit that moves past the records. They are upserted by their position, so one that is read again
// is still there once. Creates the table if it is absent, and returns it.
Table store_rejects(const LoopOptions& options, const std::string& stream, std::span<const Reject> rejects);

}  // namespace bergy::stream
