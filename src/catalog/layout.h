// Where a table's files go, and what its metadata files are called.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bergy/catalog.h"

namespace bergy {

std::string metadata_folder(const std::string& location, const Properties& properties);
std::string data_folder(const TableMetadata& metadata);

bool is_metadata_file(std::string_view path);
// The 42 of `00042-<uuid>.metadata.json` or of `v42.metadata.json`.
std::optional<int64_t> metadata_file_version(std::string_view path);

std::shared_ptr<const TableMetadata> read_table_metadata(Storage& storage, const std::string& path);

}  // namespace bergy
