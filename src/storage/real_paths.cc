#include "storage/real_paths.h"

#include <filesystem>
#include <mutex>

#include "storage/paths.h"

namespace bergy {

std::string RealPaths::of_folder(std::string_view folder) {
  if (!is_local(folder)) return normal_path(folder);
  {
    const std::shared_lock lock(mutex_);
    if (const auto known = folders_.find(folder); known != folders_.end()) return known->second;
  }
  std::error_code failed;
  const std::string real = std::filesystem::weakly_canonical(split_uri(folder).path, failed);
  const std::lock_guard lock(mutex_);
  return folders_.emplace(folder, normal_path(failed ? folder : real)).first->second;
}

std::string RealPaths::of_file(std::string_view path) {
  return is_local(path) ? of_folder(parent_of(path)).append("/").append(file_name_of(path)) : normal_path(path);
}

}  // namespace bergy
