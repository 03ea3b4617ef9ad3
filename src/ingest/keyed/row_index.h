// The index from a key's hash to the rows that have the key.
//
// An entry says only what a data file holds at a position, which stays true for ever. Whether that row is live is told
// by the snapshot that the index last followed. So no commit, failed commit or rollback can make an entry wrong.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "format/positions.h"
#include "ingest/keyed/key_hash.h"
#include "ingest/keyed/sorted_runs.h"
#include "scan/plan.h"

namespace bergy {
class TableReader;
}

namespace bergy::stream {

inline constexpr int64_t kNoRowId = -1;

struct IndexEntry {
  KeyHash key;
  uint32_t file, position;
  int64_t row_id;

  uint64_t lead() const { return key.high; }
  bool operator<(const IndexEntry& other) const { return key < other.key; }
};

// A live data file whose keys are in the index.
struct IndexedFile {
  uint32_t number = 0;
  FileTask task;
  int64_t rows = 0, live_rows = 0;
  Positions deleted;       // by position deletes and vectors
  Positions by_equality;   // by equality deletes
  std::vector<bool> dead;  // both, for quick tests

  // What was last written for the file, so that it need not be read back if it has been committed.
  struct Offered {
    std::string identity;
    Positions positions;
  };
  std::optional<Offered> offered;

  // A task that reads the deleted rows too.
  FileTask all_rows() const { return {task.file, task.sequence_number}; }
};

// Row positions, by the number of their file.
using IndexedPositions = std::map<uint32_t, Positions>;

struct ChangedFile;

class RowIndex {
 public:
  RowIndex(const Table& table, const std::vector<int>& key_ids, int sharers);

  const KeyHasher& hasher() const { return hasher_; }
  // False after follow() has thrown. Such an index must not be used again.
  bool is_whole() const { return is_whole_; }

  // Makes the index right for the keys in `region`. It reads only the data files that are new to it and may hold such
  // keys, and the deletes that have changed. `head` may be null.
  void follow(const Table& table, const Snapshot* head, const Expr& region);

  IndexedFile& file(uint32_t number) { return files_.at(number); }

  // Finds live rows. It is valid until the next follow().
  class Finder {
   public:
    explicit Finder(RowIndex& index);

    // Each key must be greater than the one before.
    void seek(const KeyHash& key);
    // Another live row with that key, if there is one.
    std::optional<IndexEntry> next();

   private:
    const RowIndex& index_;
    std::vector<RunCursor<IndexEntry>> cursors_;
    size_t current_ = 0;
    KeyHash key_{};
  };

 private:
  bool is_live(const IndexEntry& entry) const;
  void erase_dead(std::vector<IndexEntry>& entries) const;
  std::vector<ChangedFile> list_files(const Table& table, const Snapshot* head, const Expr& region);
  IndexedFile& renumber(IndexedFile& file);
  void read_keys(TableReader& reader, const FileTask& task, IndexedFile& file, bool has_row_ids);

  KeyHasher hasher_;
  SortedRuns<IndexEntry> entries_;
  std::mutex mutex_;  // for `entries_`
  std::unordered_map<uint32_t, IndexedFile> files_;
  uint32_t next_number_ = 0;
  bool is_whole_ = true;
};

}  // namespace bergy::stream
