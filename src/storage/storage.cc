#include "bergy/storage.h"

#include <set>

#include "base/errors.h"
#include "storage/paths.h"

namespace bergy {

std::string Storage::read(const std::string& path) {
  constexpr int64_t kLargest = int64_t{4} << 30;
  const auto file = open(path);
  if (file->size() > kLargest)
    fail(Unsupported, "{} is larger than 4 GiB, the limit for a file that is read whole", path);
  std::string bytes(file->size(), '\0');
  file->read(0, bytes);
  return bytes;
}

std::vector<std::string> Storage::folders(const std::string& folder) {
  const size_t start = normal_path(folder).size() + 1;
  std::set<std::string> names;
  list(folder, [&](const FileInfo& file) {
    const std::string path = normal_path(file.path);
    if (const size_t end = path.find('/', start); end != std::string::npos)
      names.insert(path.substr(start, end - start));
    return true;
  });
  return {names.begin(), names.end()};
}

bool Storage::publish(const std::string& path, std::string_view /*bytes*/) {
  throw Error(Unsupported, fmt::format("the storage of {} cannot create a file atomically", path),
              "register the table in a catalog, and commit through that");
}

void Storage::replace(const std::string& path, std::string_view /*bytes*/) {
  fail(Unsupported, "the storage of {} cannot replace a file", path);
}

void Storage::write(const std::string& path, std::string_view bytes) {
  const auto file = create(path);
  file->write(bytes);
  file->close();
}

bool Storage::exists(const std::string& path) {
  try {
    open(path);
    return true;
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    return false;
  }
}

}  // namespace bergy
