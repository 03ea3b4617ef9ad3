// Tables of tiny rows, kept in files of plain text, so that the core can be tested by what a reader would see.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <vector>

#include "commit/evolve.h"
#include "format/positions.h"
#include "scan/plan.h"

namespace bergy::tiny {

// The columns have the field ids 1, 2 and 3.
struct Record {
  int64_t id = 0;
  int64_t part = 0;
  int64_t value = 0;

  auto operator<=>(const Record&) const = default;
};
using Records = std::vector<Record>;

std::ostream& operator<<(std::ostream& out, const Record& record);

const std::vector<Field>& columns();
// Partitioned by `part` unless the definition is changed.
TableDefinition definition(Properties properties = {});

// The ids from `first` to `last`, in one partition or in all.
struct Where {
  int64_t first = 0;
  int64_t last = INT64_MAX;
  std::optional<int64_t> part;

  bool operator()(const Record& record) const;
  Expr expr() const;
};
inline Where id_is(int64_t id) { return {id, id}; }
inline Where part_is(int64_t part) { return {.part = part}; }

// A data file with its deletes applied.
struct OpenFile {
  std::vector<std::pair<int64_t, Record>> live;  // with their positions
  Positions deleted;                             // by position deletes and vectors
};
OpenFile open_task(const Table& table, const Snapshot& snapshot, const FileTask& task);

// Plans a scan and opens every file of it. The rows are sorted. `snapshot` may be null.
Records read_records(const Table& table, const Snapshot* snapshot, const Where& where = {});

}  // namespace bergy::tiny
