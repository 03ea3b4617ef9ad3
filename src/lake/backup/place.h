// The folder of a backup, and the small records in it. docs/backup.md describes the format.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bergy/storage.h"
#include "bergy/util/json.h"

namespace bergy {

struct BackupPlace {
  std::string folder;
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Runtime> runtime;

  // Throws unless it holds a backup of a version that this bergy knows. With `or_empty`, it makes an empty folder one.
  void require(bool or_empty = false) const;

  // Names are relative to the folder.
  std::string path_of(std::string_view name) const;
  // Sorted, and with their names in place of their paths.
  std::vector<FileInfo> list(std::string_view subfolder) const;
  void remove(const std::vector<std::string>& names) const;

  // A record appears whole or not at all, and reading throws Corrupt unless it matches its checksum.
  void write(std::string_view name, const Json& content) const;
  Json read(std::string_view name) const;

  // Unique, and later ones sort after earlier ones.
  std::string new_id() const;
};

}  // namespace bergy
