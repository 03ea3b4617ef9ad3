// A folder as a stream: each of its files is loaded once.
#pragma once

#include "commit/change.h"
#include "ingest/stream/source.h"

namespace bergy::stream {

struct FolderOptions {
  std::shared_ptr<Catalog> catalog;
  Target target;
};

// The request outlives the source.
std::unique_ptr<Source> open_folder(const SourceRequest& request, FolderOptions options);

}  // namespace bergy::stream
