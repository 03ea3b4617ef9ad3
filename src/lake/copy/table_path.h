// Preparing a copy of a table under another prefix. The table itself does not change.
#pragma once

#include <optional>
#include <string>

#include "bergy/catalog.h"

namespace bergy {

struct RelocateOptions {
  std::string source_prefix, target_prefix;
  // Names or paths of metadata files. What `start_version` has is taken to have been copied already.
  std::optional<std::string> start_version, end_version;
  std::optional<std::string> staging_location;
  bool create_file_list = true;
};

struct Relocation {
  std::string latest_version;
  std::optional<std::string> file_list;  // a CSV: what to copy, and where to
  int64_t manifests = 0;
  int64_t delete_files = 0;
};

// Writes the metadata files, manifests and position deletes with their paths changed into a staging folder.
Relocation rewrite_table_path(const Table& table, const RelocateOptions& options);

}  // namespace bergy
