// `bergy demo`: the scripts of examples/, on a warehouse of their own.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/output.h"

namespace bergy {

// Keeps its table in `folder`, which must be new or empty; without one, it leaves nothing behind. It never uses a
// configured catalog.
void run_demo(const std::optional<std::string>& folder, const std::shared_ptr<Runtime>& runtime,
              const OutputOptions& output);

}  // namespace bergy
