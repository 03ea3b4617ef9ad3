// What the catalogs that write metadata files themselves have in common.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// Throws InvalidInput for a name that no catalog takes. `what` is "table" or "namespace".
void check_name(std::string_view name, std::string_view what);
void check_namespace(const Namespace& space);

// A name as one folder, whatever it holds. Other engines read paths as URIs, in which more than / has a meaning.
std::string folder_name(std::string_view name);

[[noreturn]] void fail_no_namespace(const Namespace& space);
[[noreturn]] void fail_not_empty(const Namespace& space, std::string_view content);

// How the name of a metadata file ends, and the bytes that belong in a file of that name.
std::string_view metadata_suffix(const Properties& properties);
std::string encode_metadata(std::string_view path, std::string json);

bool deletes_old_metadata(const Properties& properties);
// Adds the base's file to the log. Returns the files that fell off it and are to be deleted.
std::vector<std::string> extend_metadata_log(const Table& base, TableMetadata& next);

// Neither throws: an error would say that the commit has not landed, and its files would be deleted.
void remove_old_metadata(const Table& table, const std::vector<std::string>& paths);
void warn_after_commit(const Runtime& runtime, const std::string& text);

}  // namespace bergy
