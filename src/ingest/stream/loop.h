// The loop of `bergy ingest`: read from a source, commit that with the source's position, acknowledge it.
#pragma once

#include "bergy/undo.h"
#include "commit/change.h"
#include "ingest/stream/progress.h"
#include "ingest/stream/source.h"

namespace bergy::stream {

struct LoopOptions {
  Scope catalog;
  Target target{};
  // Makes an empty table, and its namespace if need be. Throws AlreadyExists.
  std::function<Table(const Name&, const TableDefinition&)> create;
  // Runs the work as one operation of the history.
  std::function<void(std::string_view what, const std::function<void()>& work)> as_operation;
  Millis commit_every = 0;
  std::optional<Millis> wait{};  // for a source or a catalog that is away; for ever if not given
  std::optional<Name> rejects{};
  std::optional<std::string> metrics_file{};
};

// Returns when the runtime is finishing, or with `request.once` when the source has caught up. A dry run only seeks.
Progress run(Source& source, const SourceRequest& request, const LoopOptions& options);

}  // namespace bergy::stream
