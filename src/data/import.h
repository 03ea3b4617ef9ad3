// Bringing folders of Parquet, ORC or Avro files into a table where they lie.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commit/evolve.h"
#include "data/writes.h"
#include "format/manifest.h"

namespace bergy {

struct SourceFile {
  std::string path;
  FileFormat format;
  // From Hive-style folders, `day=2025-06-02`. Nullopt is Hive's null.
  std::vector<std::pair<std::string, std::optional<std::string>>> partition;
};

// The files under a folder, or the one file, in the order of their paths. Without a format, extensions decide.
std::vector<SourceFile> list_source_files(Storage& storage, const std::string& location,
                                          std::optional<FileFormat> format, const Properties& partition_filter = {});

// A table that can take the files: their columns, and identity partitions for their folders.
TableDefinition define_for_files(const Table& staged, const std::vector<SourceFile>& files);

// Appends the files, and gives the table a name mapping for them. Refuses files that would be misread.
PreparedWrite import_files(const Table& table, const std::vector<SourceFile>& files, bool refuse_duplicates);

}  // namespace bergy
