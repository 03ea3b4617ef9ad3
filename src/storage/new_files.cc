#include "storage/new_files.h"

#include <algorithm>
#include <utility>

#include "bergy/error.h"

namespace bergy {

NewFiles::~NewFiles() {
  try {
    if (!paths_.empty()) storage_->remove(paths_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): what is left is an orphan, and harms nothing
  }
}

std::unique_ptr<OutputFile> NewFiles::create(const std::string& path) {
  auto file = storage_->create(path);
  adopt({path});
  return file;
}

void NewFiles::write(const std::string& path, std::string_view bytes) {
  const auto file = create(path);
  file->write(bytes);
  try {
    file->close();
  } catch (const Error& error) {
    // An object store says only now that the name is taken, and then the file is not ours to delete.
    const std::lock_guard lock(mutex_);
    const auto ours = std::ranges::find(paths_, path);
    if (error.kind == ErrorKind::AlreadyExists && ours != paths_.end()) paths_.erase(ours);
    throw;
  }
}

std::vector<std::string> NewFiles::release() {
  const std::lock_guard lock(mutex_);
  return std::exchange(paths_, {});
}

void NewFiles::adopt(const std::vector<std::string>& paths) {
  const std::lock_guard lock(mutex_);
  paths_.insert(paths_.end(), paths.begin(), paths.end());
}

}  // namespace bergy
