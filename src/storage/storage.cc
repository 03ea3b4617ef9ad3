#include "bergy/storage.h"

#include "base/errors.h"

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
