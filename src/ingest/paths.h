// From the files, folders and patterns that a load is given to the files that it reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bergy/runtime.h"
#include "bergy/storage.h"

namespace bergy::load {

struct InputPath {
  std::string path;
  bool listed = false;  // found in a folder or by a pattern, and not named
};

// Absolute, with every symbolic link followed. Of a URL, only the path.
std::string real_path(const std::string& path);

// Without an ending such as .gz.
std::string_view without_compression(std::string_view name);

// In the order of the arguments, and within each by name, with numbers by their value. What Hadoop's writers leave
// beside their data is left out, also where a shell has put it among the arguments. Refuses the files of tables, and
// two names for the same rows.
std::vector<InputPath> find_inputs(const std::vector<std::string>& arguments, Storage& storage, const Runtime& runtime);

// The rest is for those who look at one folder again and again.

struct Place {
  std::string folder;   // empty, or ends with a slash
  std::string pattern;  // of the paths within it; the empty one takes all
};
// What a folder, a pattern or a file's name means.
Place place_of(const std::string& argument, Storage& storage);

// One spelling for each place: with links followed, and in a store with the usual scheme.
std::string real_location(const std::string& path);

struct ListedFile : FileInfo {
  std::string real;
};
struct Listed {
  std::vector<ListedFile> files;  // in no order
  std::optional<std::string> warning;
};
// Takes the files that find_inputs() would, but may give several names for one. With `takes_all`, it takes hidden files
// and those of tables too.
Listed list_folder(const Place& place, Storage& storage, const Runtime& runtime, bool takes_all = false);
// As find_inputs() does.
void sort_by_name(std::vector<ListedFile>& files);

// Nullopt if there is none. Follows links.
std::optional<FileInfo> local_file_info(const std::string& path);

}  // namespace bergy::load
