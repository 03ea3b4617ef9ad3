// Which files a table has been given: the position of the stream "files".
//
// The newest entries stand in the position itself. When they outgrow it, they move to a side file, which takes in the
// earlier ones that are not much larger. So a million files need about ten side files.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "bergy/catalog.h"
#include "bergy/util/json.h"
#include "storage/new_files.h"

namespace bergy::stream {

inline constexpr const char* kFilesStream = "files";

// A hash of a file's real path.
struct FileId {
  uint64_t high = 0, low = 0;
  bool operator==(const FileId&) const = default;
  struct Hash {
    size_t operator()(const FileId& id) const { return id.low; }
  };
};
FileId file_id(const std::string& real_path);

// A hash that stays when a local file is renamed or moved, unless that changes its `key=value` folders. None where the
// file system does not tell it from a copy.
std::optional<uint64_t> identity_of(const std::string& real_path);

struct FileStamp {
  int64_t size = 0;
  Millis modified = 0;
  bool operator==(const FileStamp&) const = default;
};

struct FileState {
  FileStamp stamp;
  std::optional<uint64_t> digest;  // of its bytes; none if it was passed over, and gave no rows
  std::optional<uint64_t> identity{};
};

// A later entry for a file replaces an earlier one.
struct LedgerEntry {
  FileId id;
  FileState state;
  std::string pattern;  // see without_values()
};

// The path with * for the values of its `key=value` folders. They are values of rows, which `erase` must leave nowhere.
std::string without_values(const std::string& real_path);

// The stored form.
struct LedgerPosition {
  struct SideFile {
    std::string name;
    int64_t entries = 0;
    int64_t crc32 = 0;
    bool operator==(const SideFile&) const = default;
  };

  int64_t commits = 0;  // that have led to it
  std::string branch;
  Millis afresh_at = 0;  // when all rows were last replaced
  std::vector<SideFile> side_files;
  std::vector<LedgerEntry> tail;

  // Null gives the empty one.
  static LedgerPosition parse(const Json& json);
  Json json() const;

  // Oldest first. The side files lie in `folder`.
  void each_entry(Storage& storage, const std::string& folder, const std::function<void(LedgerEntry)>& visit) const;
  // Writes a side file if it is time for one, or if the table's metadata no longer goes to `folder`.
  void add(std::span<const LedgerEntry> entries, const Table& table, const std::string& folder, NewFiles& files);
};

// The entries in memory.
class Ledger {
 public:
  void add(const LedgerEntry& entry);
  // Null if the file is new.
  const FileState* find(const FileId& id) const;
  // The loaded file that has it, under whatever name. Null if there is none.
  const FileState* find_identity(std::optional<uint64_t> identity) const;
  bool has_files_in(const std::string& real_folder) const;

 private:
  std::unordered_map<FileId, FileState, FileId::Hash> files_;
  std::unordered_map<uint64_t, FileId> identities_;
  std::set<std::string, std::less<>> folders_;
};

}  // namespace bergy::stream
