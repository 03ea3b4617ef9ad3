// The files of a backup, byte for byte, and the index that finds each by its table and its former path.
//
// A manifest is indexed only after its files, and a list only after its manifests. So what is in the index need not be
// read again.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "bergy/error.h"
#include "lake/backup/place.h"

namespace bergy {

// Safe to use from several threads.
class Archive : public std::enable_shared_from_this<Archive> {
 public:
  explicit Archive(BackupPlace place);

  const BackupPlace& place() const { return place_; }
  // Of the parts of the index that cannot be read.
  const std::vector<Error>& damage() const { return damage_; }
  // False if something is missing, so that a manifest in the index proves nothing about its files.
  bool is_closed() const { return is_closed_; }

  // `table` is a table_id().
  static std::string key_of(const std::string& table, const std::string& path) { return table + " " + path; }
  // Whether a new backup may rely on it.
  bool has(const std::string& key);
  // Reads all of it. Throws NotFound or Corrupt.
  int64_t verify(const std::string& key);
  // The table's files under their former paths. Every read is checked, and what is written there is indexed.
  std::shared_ptr<Storage> storage_of(const std::string& table);
  // Makes what has been written durable, and puts it in the index.
  void flush();
  // False if a prune has been at work since the index was read.
  bool is_undisturbed() const;

  struct Swept {
    int64_t files = 0, bytes = 0;
  };
  // Deletes every file that is not `needed`, but for those written after `spared_since`. It first tells running backups
  // which those are, and then calls `confirm`, which throws if one has finished meanwhile.
  Swept sweep(const std::unordered_set<std::string>& needed, Millis spared_since, const std::function<void()>& confirm,
              bool dry_run);

 private:
  class Files;
  class Input;
  class Output;
  struct Stored {
    std::string object;
    int64_t size = 0;
    uint32_t crc = 0;
  };

  static Json entry_of(const std::string& key, const Stored& stored);
  void read_index();
  bool is_usable(const Stored& stored) const;
  Stored find(const std::string& key);
  void add(const std::string& key, Stored stored);

  BackupPlace place_;
  std::string run_;
  std::vector<std::string> parts_;  // of the index, as it was read
  std::string last_sweep_;          // the name of the part that that wrote
  std::unordered_map<std::string, FileInfo> objects_;
  std::unordered_set<std::string> doomed_;
  std::vector<Error> damage_;
  bool is_closed_ = true;

  std::mutex mutex_, flushing_;
  std::unordered_map<std::string, Stored> index_;
  std::unordered_set<std::string> verified_;
  Json::Array unflushed_;
  std::atomic<int64_t> written_ = 0;
  Millis flushed_at_;
};

}  // namespace bergy
