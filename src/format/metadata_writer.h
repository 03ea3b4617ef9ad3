// Writing one table's metadata files in turn. Each repeats the whole list of snapshots, so the text of that is kept.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bergy/metadata.h"

namespace bergy {

// Safe to use from several threads.
class MetadataWriter {
 public:
  // Gives what serialize() does, for any metadata. It is quicker if that only adds snapshots to the one before.
  std::string serialize(const TableMetadata& metadata) const;

 private:
  mutable std::mutex mutex_;
  mutable int format_version_ = 0;
  mutable std::vector<std::shared_ptr<const Snapshot>> snapshots_;  // which never change
  mutable std::string text_;                                        // of those
};

}  // namespace bergy
