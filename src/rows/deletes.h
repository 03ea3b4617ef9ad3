// The contents of a scan's delete files. Each is read once, when it is first needed.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "columnar/key_table.h"
#include "format/positions.h"
#include "rows/delete_calls.h"
#include "scan/plan.h"

namespace bergy {

// The columns of these keys, with the structs above them, all optional, each from the newest schema that has it.
std::vector<Field> key_columns(const TableMetadata& metadata, const std::vector<int>& ids);

// The file's identity partition values, by field id. They are used for columns that the file does not store.
std::map<int, Value> partition_constants(const TableMetadata& metadata, const ContentFile& file);

// Safe to use from several threads. The tasks must outlive it.
class Deletes {
 public:
  Deletes(Table table, std::span<const FileTask> tasks);

  // The task's rows that position deletes and vectors remove.
  Positions positions(const FileTask& task);

  // All the equality deletes of one partition on one set of columns: for each key, the highest sequence number that
  // deleted it. So a row is probed once, however many files there are.
  struct Equalities {
    std::vector<Field> columns;  // what a batch for `keys` must hold
    std::shared_ptr<const KeyTable> keys;
  };
  struct ByKey {
    std::vector<const Equalities*> tables;
    Positions rows;  // for deletes with too many keys for a table in memory: the rows that they remove
  };
  ByKey equalities(const FileTask& task);

  // Receives a task's index, a deleted row's position, and the sequence number of the first delete that removes it.
  using Found = std::function<void(size_t task, int64_t position, int64_t sequence_number)>;
  // Finds the rows that equality deletes remove, in all tasks. A row is reported once for each set of key columns.
  void find_deleted_by_key(const Found& found) const;

 private:
  struct Shared {
    std::mutex mutex;
    std::optional<PositionsByFile> value;
  };
  struct Group {
    std::vector<DeleteFile> files;
    std::vector<size_t> tasks;  // to which they apply
    std::mutex mutex;
    bool loaded = false;
    Equalities table;
    std::map<std::pair<std::string, int64_t>, Positions> rows;  // if the keys did not fit: by path and sequence number
  };

  std::string group_of(const ContentFile& file) const;
  void join(const Group& group, const Found& found) const;
  void load(Group& group) const;

  Table table_;
  std::span<const FileTask> tasks_;
  std::unordered_map<const ManifestEntry*, Shared> shared_positions_;
  std::map<std::string, Group> equalities_;
};

}  // namespace bergy
