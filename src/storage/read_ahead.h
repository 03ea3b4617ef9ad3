// Hiding a remote store's latency from code that reads one file after another.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "bergy/storage.h"

namespace bergy {

struct ExpectedFile {
  std::string path;
  int64_t size = 0;  // as it is recorded, or 0 if it is not
};

enum class Expect { Read, Open };

// A view of `base` for a caller that will read(), or open(), these files in roughly this order. Each such call starts
// the requests for the files that follow, up to 32 MiB of them; a file's error waits until that file is asked for.
// Files may be skipped, repeated or unlisted, at the cost of requests. What was fetched stays for a while, so the view
// suits only files that do not change.
std::shared_ptr<Storage> read_ahead_storage(std::shared_ptr<Storage> base, std::vector<ExpectedFile> files,
                                            Expect expect);

}  // namespace bergy
