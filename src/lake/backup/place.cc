#include "lake/backup/place.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "storage/paths.h"

namespace bergy {
namespace {

constexpr std::string_view kMarker = "bergy-backup.jsonl";
constexpr int kBackupVersion = 1;

}  // namespace

void BackupPlace::require(bool or_empty) const {
  if (storage->exists(path_of(kMarker))) return void(read(kMarker));
  if (!or_empty)
    throw Error(NotFound, "there is no backup in " + folder, "give the folder that  backup create  was given");
  bool is_marked = false;
  std::string stranger;
  storage->list(folder, [&](const FileInfo& file) {
    is_marked = file_name_of(file.path) == kMarker;  // by a run that began at the same time
    if (!file_name_of(file.path).starts_with('.')) stranger = file.path;
    return stranger.empty();
  });
  if (!stranger.empty() && !is_marked && !storage->exists(path_of(kMarker)))
    throw Error(AlreadyExists, fmt::format("{} is no backup, and it holds {}", folder, stranger),
                "choose an empty folder");
  write(kMarker, Json::Object());
}

std::string BackupPlace::path_of(std::string_view name) const { return join_path(folder, name); }

std::vector<FileInfo> BackupPlace::list(std::string_view subfolder) const {
  std::vector<FileInfo> files;
  const size_t start = normal_path(folder).size() + 1;
  storage->list(path_of(subfolder), [&](const FileInfo& file) {
    if (!file_name_of(file.path).starts_with('.'))
      files.push_back({normal_path(file.path).substr(start), file.size, file.modified});
    return true;
  });
  std::ranges::sort(files, {}, &FileInfo::path);
  return files;
}

void BackupPlace::remove(const std::vector<std::string>& names) const {
  for (const auto& [path, reason] : storage->remove(transformed(names, std::bind_front(&BackupPlace::path_of, this))))
    fail(Unavailable, "cannot delete {}: {}", path, reason);
}

void BackupPlace::write(std::string_view name, const Json& content) const {
  const std::string line = content.dump() + "\n";
  const Json head = Json::Object{{"version", kBackupVersion}, {"crc32", int64_t{crc32(line)}}};
  storage->replace(path_of(name), head.dump() + "\n" + line);
}

Json BackupPlace::read(std::string_view name) const {
  const std::string path = path_of(name), bytes = storage->read(path);
  const std::string_view line = std::string_view(bytes).substr(bytes.find('\n') + 1);
  try {
    const Json head = Json::parse(std::string_view(bytes).substr(0, bytes.find('\n')));
    if (head["version"].integer() != kBackupVersion)
      throw Error(Unsupported, "a later bergy has written " + path, "upgrade bergy");
    if (head["crc32"].integer() != crc32(line)) fail(Corrupt, "it does not match its checksum");
    return Json::parse(line);
  } catch (const Error& error) {
    if (error.kind != Corrupt) throw;
    throw Error(Corrupt, fmt::format("{} is damaged: {}", path, error.message), "delete it, and back up again");
  }
}

std::string BackupPlace::new_id() const {
  return fmt::format("{:013}-{:08x}", runtime->clock->now(), runtime->random->next() & 0xffff'ffffU);
}

}  // namespace bergy
