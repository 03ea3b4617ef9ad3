#include "ingest/paths.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/url_secrets.h"
#include "bergy/util/text.h"
#include "ingest/import/other_tables.h"
#include "storage/paths.h"
#include "storage/real_paths.h"

namespace bergy::load {
namespace {

namespace fs = std::filesystem;
using Names = std::span<const std::string>;
constexpr size_t npos = std::string::npos;

// Of the jobs that write folders of parts.
bool is_marker(const std::string& name) {
  return name == "_SUCCESS" || name == "_temporary" || name == "_metadata" || name == "_common_metadata" ||
         name.starts_with("_started_") || name.starts_with("_committed_") || name.ends_with("_$folder$") ||
         (name.starts_with('.') && name.ends_with(".crc"));
}

// As Hadoop, Spark and Arrow have it.
bool is_hidden(const std::string& name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == npos) || is_marker(name);
}

[[noreturn]] void refuse_table(std::string_view folder) {
  throw Error(InvalidInput,
              fmt::format("{} is the folder of a table, and may hold files whose rows the table no longer has",
                          shown_path(folder)),
              "export its rows and load those; an Iceberg table can be read with iceberg_scan() or register_table");
}

[[noreturn]] void refuse_twins(std::string_view first, std::string_view second) {
  throw Error(InvalidInput,
              first == second ? fmt::format("{} is named twice, so its rows would be loaded twice", shown_path(first))
                              : fmt::format("{} and {} are the same, so their rows would be loaded twice",
                                            shown_path(first), shown_path(second)),
              "name only one of them, or give a pattern that takes only one");
}

// Sorts as the path does, but with its numbers by their value: part-9 before part-10.
std::string sort_key(std::string_view path) {
  std::string key;
  while (!path.empty()) {
    const size_t digits = std::min(path.find_first_not_of("0123456789"), path.size());
    const size_t zeros = std::min(path.find_first_not_of('0'), digits);
    if (digits > 0) key.append({'0', static_cast<char>(digits - zeros)}).append(path.substr(zeros, digits - zeros));
    if (digits == 0) key += path[0];
    path.remove_prefix(std::max<size_t>(digits, 1));
  }
  return key;
}

// Whether the pattern takes the path or a folder above it. Of a folder, whether it may take something within.
bool matches(Names pattern, Names path, bool folder) {
  if (pattern.empty()) return std::ranges::none_of(path, is_hidden);
  if (path.empty()) return folder;
  if (pattern[0] == "**") {
    return matches(pattern.subspan(1), path, folder) ||
           (!is_hidden(path[0]) && matches(pattern, path.subspan(1), folder));
  }
  const bool visible = !is_hidden(path[0]) || is_hidden(pattern[0]);
  const bool same = pattern[0] == path[0] || (visible && fnmatch(pattern[0].c_str(), path[0].c_str(), 0) == 0);
  return same && matches(pattern.subspan(1), path.subspan(1), folder);
}

// The files under one folder that a pattern takes. The empty pattern takes all.
class Listing {
 public:
  enum class Twins { Refused, Allowed };

  Listing(std::string folder, std::string_view pattern, const Runtime& runtime, Twins twins, bool takes_all = false)
      : prefix_(folder.empty() ? std::move(folder) : join_path(folder, "")),
        pattern_(split(pattern, '/')),
        runtime_(runtime),
        twins_(twins),
        takes_all_(takes_all) {
    std::erase(pattern_, "");
  }

  // `store` is null for a local folder.
  Listed files(Storage* store) && {
    if (store != nullptr) {
      store->list(prefix_, [&](const FileInfo& file) {
        runtime_.throw_if_interrupted();
        if (offer(file.path, false)) files_.push_back({file, real_location(file.path)});
        return true;
      });
    } else if (std::error_code ignored; fs::is_directory(prefix_ + ".", ignored)) {
      walk(prefix_, real_location(prefix_));
    }
    for (const std::string& table : tables_) {
      if (std::ranges::any_of(files_, [&](const ListedFile& file) { return file.path.starts_with(table); }))
        refuse_table(table + (table.empty() ? "." : ""));
    }
    Listed listed{std::move(files_)};
    if (!underscored_.empty()) {
      listed.warning = fmt::format("left out what starts with an underscore, such as {}; name it if it is data",
                                   shown_path(*underscored_.begin()));
    }
    return listed;
  }

 private:
  bool offer(const std::string& path, bool folder) {
    if (takes_all_) return true;
    const std::vector<std::string> names = split(std::string_view(path).substr(prefix_.size()), '/');
    std::string above = prefix_;
    for (const std::string& name : names) {
      const bool may_hold_log = name == "metadata" || name == "schema";
      if (!kind_of_table(may_hold_log ? path.substr(above.size()) : name + "/").empty()) tables_.insert(above);
      above += name + "/";
    }
    if (matches(pattern_, names, folder)) return true;
    // Someone may have chosen such a name for data.
    std::vector<std::string> plain = names;
    for (std::string& name : plain) {
      if (name.starts_with('_') && is_hidden(name) && !is_marker(name)) name.erase(0, 1);
    }
    if (matches(pattern_, plain, folder)) underscored_.insert(path);
    return false;
  }

  // Storage::list() passes over symbolic links, which here would lose rows.
  void walk(const std::string& folder, const std::string& real_folder) try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder + ".")) {
      runtime_.throw_if_interrupted();
      const std::string name = entry.path().filename().string();
      const std::string path = folder + name;
      std::error_code ignored;  // opening a broken link says what is wrong with it
      const bool is_folder = entry.is_directory(ignored);
      if (!offer(path, is_folder)) continue;
      const std::string real = entry.is_symlink(ignored) ? real_path(path) : join_path(real_folder, name);
      if (!is_folder) files_.push_back({local_file_info(path).value_or(FileInfo{path}), real});
      if (!is_folder && twins_ == Twins::Allowed) continue;
      // A link may lead back to a folder above it.
      const auto [first, fresh] = reached_.emplace(real, path);
      if (!fresh && twins_ == Twins::Refused) refuse_twins(first->second, path);
      if (fresh && is_folder) walk(path + "/", real);
    }
  } catch (const fs::filesystem_error& error) {
    fail(error.code() == std::errc::permission_denied ? Denied : Unavailable, "cannot list {}: {}",
         shown_path(error.path1().string()), error.code().message());
  }

  std::string prefix_;
  std::vector<std::string> pattern_;
  const Runtime& runtime_;
  Twins twins_;
  bool takes_all_;
  std::vector<ListedFile> files_;
  std::set<std::string> tables_, underscored_;
  std::map<std::string, std::string> reached_;
};

void check_url(const std::string& url) {
  const Uri uri = split_uri(url);
  if (lower(uri.scheme).starts_with("http")) {
    throw Error(InvalidInput, fmt::format("cannot open {}: URLs of this kind are not read", shown_path(url)),
                "download it, or pipe it in:  curl -fsS \"$URL\" | bergy load TABLE -");
  }
  if (has_query(url) || uri.authority.find('?') != npos) {
    throw Error(InvalidInput, fmt::format("cannot open {}: a path in a store takes no query", shown_path(url)),
                "leave the query out, and give credentials as the catalog's properties");
  }
}

// Some stores show a folder as an empty file.
bool has_bytes(const std::string& url, Storage& storage) try {
  return storage.open(url)->size() > 0;
} catch (const Error& error) {
  if (error.kind != NotFound) throw;
  return false;
}

// Nullopt if the argument names one file. A name that exists is no pattern, whatever it holds. Notes the folder
// that it has listed in a store.
std::optional<std::vector<ListedFile>> expand(const std::string& argument, Storage& storage, const Runtime& runtime,
                                              std::set<std::string>& remote_folders) {
  const Uri uri = split_uri(argument);
  const bool remote = !uri.scheme.empty();
  if (remote) check_url(argument);
  const auto list = [&](const std::string& folder, std::string_view pattern) {
    Listed listed = Listing(folder, pattern, runtime, Listing::Twins::Refused).files(remote ? &storage : nullptr);
    if (listed.warning) runtime.warn(*listed.warning);
    if (remote && !listed.files.empty()) remote_folders.insert(folder);
    return std::move(listed.files);
  };
  const size_t wildcard = argument.find_first_of("*?[", argument.size() - uri.path.size());
  std::error_code ignored;
  if (argument == "-" || (!remote && fs::exists(argument, ignored) && !fs::is_directory(argument, ignored)))
    return std::nullopt;
  const bool may_be_file = remote && !argument.ends_with('/') && argument.find_first_of("*?") == npos;
  if (may_be_file && has_bytes(argument, storage)) return std::nullopt;

  std::vector<ListedFile> files;
  if (!remote || argument.find_first_of("*?") == npos) files = list(argument, "");
  if (files.empty() && wildcard != npos) {
    const size_t cut = argument.rfind('/', wildcard) + 1;
    files = list(argument.substr(0, cut), std::string_view(argument).substr(cut));
  }
  if (!files.empty()) return files;
  if (wildcard != npos) fail(NotFound, "no file matches {}", shown_path(argument));
  if (remote ? may_be_file : !fs::is_directory(argument, ignored)) return std::nullopt;  // opening it says what it is
  fail(NotFound, "the folder {} has no files to load", shown_path(argument));
}

std::string without_file_scheme(const std::string& argument) {
  const Uri uri = split_uri(argument);
  const bool local = uri.scheme == "file" && (uri.authority.empty() || uri.authority == "localhost");
  return local && !has_query(argument) ? std::string(uri.path) : argument;
}

// The files so far, of which none may hold the rows of another.
struct Inputs {
  std::vector<InputPath> found;
  std::map<std::string, std::pair<std::string, size_t>> places;  // each real path, and its place in `found`

  void add(InputPath input) {
    const std::string real = std::string(split_uri(input.path).authority) + real_path(input.path);
    const auto [seen, fresh] = places.try_emplace(std::string(without_compression(real)), real, found.size());
    if (fresh) return found.push_back(std::move(input));
    const InputPath& first = found[seen->second.second];
    if (seen->second.first != real) {
      throw Error(InvalidInput,
                  fmt::format("{} and {} may hold the same rows, since one is named as a compressed copy of the other",
                              shown_path(first.path), shown_path(input.path)),
                  "choose one with a pattern such as 'FOLDER/*.gz', or rename one if they differ");
    }
    // Folders and patterns may overlap.
    if (!(input.listed || first.listed) || absolute_location(first.path) != absolute_location(input.path))
      refuse_twins(first.path, input.path);
  }
};

// A file that is named alone is wanted, wherever it lies. Several may be what a shell has made of a pattern.
void refuse_files_of_tables(std::span<const InputPath> inputs, Storage& storage, std::set<std::string> remote_folders) {
  std::set<std::string> local_folders;
  for (const auto& [path, listed] : inputs) {
    if (path == "-" || (!listed && inputs.size() == 1)) continue;
    if (path.ends_with(".parquet") && !kind_of_table(file_name_of(path)).empty()) refuse_table(parent_of(path));
    if (std::error_code ignored; is_local(path) && fs::is_regular_file(path, ignored))
      local_folders.emplace(parent_of(real_path(path)));
    if (!is_local(path) && !listed) remote_folders.emplace(parent_of(path));
  }
  refuse_parts_of_tables(*local_storage(), local_folders);
  refuse_parts_of_tables(storage, remote_folders);
}

}  // namespace

// of_file() would not follow a link to the file itself.
std::string real_path(const std::string& path) { return path == "-" ? path : RealPaths().of_folder(path); }

std::string_view without_compression(std::string_view name) {
  const size_t dot = std::min(name.rfind('.'), name.size());
  for (const std::string_view packed : {".gz", ".gzip", ".zst", ".zstd", ".bz2"}) {
    if (equal_ignoring_case(name.substr(dot), packed)) return name.substr(0, dot);
  }
  return name;
}

std::vector<InputPath> find_inputs(const std::vector<std::string>& arguments, Storage& storage,
                                   const Runtime& runtime) {
  if (std::ranges::count(arguments, "-") > 1) throw Error(InvalidInput, "standard input can be loaded only once");
  Inputs inputs;
  std::set<std::string> remote_folders;
  bool told = false;
  for (const std::string& given : arguments) {
    const std::string argument = without_file_scheme(given);
    const std::vector<std::string> names = split(argument, '/');
    const auto is_table_log = [](const std::string& name) { return is_hidden(name) && !kind_of_table(name).empty(); };
    if (std::ranges::any_of(names, is_table_log)) refuse_table(parent_of(argument));
    if (arguments.size() > 1 && (is_marker(names.back()) || std::ranges::count(names, "_temporary") > 0)) {
      if (!std::exchange(told, true))
        runtime.note("left out what a job keeps beside its data, such as " + shown_path(argument));
      continue;
    }
    if (auto files = expand(argument, storage, runtime, remote_folders)) {
      sort_by_name(*files);
      for (const ListedFile& file : *files) inputs.add({file.path, true});
    } else {
      inputs.add({argument});
    }
  }
  refuse_files_of_tables(inputs.found, storage, std::move(remote_folders));
  return std::move(inputs.found);
}

Place place_of(const std::string& given, Storage& storage) {
  const std::string argument = without_file_scheme(given);
  if (argument.empty() || argument == "-")
    throw Error(InvalidInput, "a stream needs a folder or a pattern", "for standard input, use  bergy load");
  const Uri uri = split_uri(argument);
  const bool remote = !uri.scheme.empty();
  if (remote) check_url(argument);
  std::error_code ignored;
  const bool exists = !remote && fs::exists(argument, ignored);
  size_t pattern = exists ? npos : argument.find_first_of("*?[", argument.size() - uri.path.size());
  const bool may_be_object = remote && pattern == npos && uri.path.size() > 1 && !argument.ends_with('/');
  if (exists ? !fs::is_directory(argument, ignored) : may_be_object && has_bytes(argument, storage))
    pattern = argument.size();
  if (pattern == npos) return {join_path(argument, "")};
  const size_t cut = argument.rfind('/', pattern) + 1;
  return {argument.substr(0, cut), argument.substr(cut)};
}

std::string real_location(const std::string& path) {
  if (is_local(path)) return real_path(absolute_location(path.empty() ? "." : path));
  static const std::map<std::string, std::string> usual = {{"s3a", "s3"},     {"s3n", "s3"},     {"gcs", "gs"},
                                                           {"abfs", "abfss"}, {"wasb", "abfss"}, {"wasbs", "abfss"}};
  const Uri uri = split_uri(path);
  const std::string scheme = lower(uri.scheme);
  return fmt::format("{}://{}{}", usual.contains(scheme) ? usual.at(scheme) : scheme, uri.authority, normal_path(path));
}

Listed list_folder(const Place& place, Storage& storage, const Runtime& runtime, bool takes_all) {
  return Listing(place.folder, place.pattern, runtime, Listing::Twins::Allowed, takes_all)
      .files(is_local(place.folder) ? nullptr : &storage);
}

void sort_by_name(std::vector<ListedFile>& files) {
  std::map<std::pair<std::string, std::string>, ListedFile> sorted;
  for (const ListedFile& file : files) sorted[{sort_key(file.path), file.path}] = file;
  files.clear();
  for (auto& [key, file] : sorted) files.push_back(std::move(file));
}

std::optional<FileInfo> local_file_info(const std::string& path) {
  struct stat status{};
  const int code = stat(path.c_str(), &status) == 0 ? 0 : errno;
  if (code == ENOENT || code == ENOTDIR || code == ELOOP) return std::nullopt;
  if (code != 0)
    fail(code == EACCES ? Denied : Unavailable, "cannot open {}: {}", shown_path(path), std::strerror(code));
  return FileInfo{path, status.st_size, status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000};
}

}  // namespace bergy::load
