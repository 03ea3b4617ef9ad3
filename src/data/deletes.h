// The contents of a scan's delete files. Each is read once, when it is first needed.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/key_table.h"
#include "format/positions.h"
#include "scan/plan.h"

namespace bergy {

// The positions in a position delete file or a deletion vector, by the path of their data file.
using PositionsByFile = std::map<std::string, Positions, std::less<>>;
PositionsByFile read_position_deletes(Storage& storage, const ContentFile& file);

// The column with this id and the structs above it, all optional, from the newest schema that has it.
Field key_column(const TableMetadata& metadata, int id);

// Safe to use from several threads.
class Deletes {
 public:
  Deletes(Table table, std::span<const FileTask> tasks);

  // The task's rows that position deletes and vectors remove.
  Positions positions(const FileTask& task);

  // All the equality deletes of one partition on one set of columns: for each key, the highest sequence number that
  // deleted it. So a row is probed once, however many files there are.
  struct Equalities {
    std::vector<Field> columns;  // what a batch for `keys` must hold
    std::unique_ptr<KeyTable> keys;
  };
  std::vector<const Equalities*> equalities(const FileTask& task);

 private:
  template <class T>
  struct Lazy {
    std::mutex mutex;
    bool loaded = false;
    std::vector<DeleteFile> files;
    T value;
  };

  std::string group_of(const ContentFile& file) const;
  void load(Lazy<Equalities>& group) const;

  Table table_;
  std::unordered_map<const ManifestEntry*, Lazy<PositionsByFile>> shared_positions_;
  std::map<std::string, Lazy<Equalities>> equalities_;
};

}  // namespace bergy
