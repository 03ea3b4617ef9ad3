// What a table of the lake records of its source: a place in the WAL, and the source's definition at that place.
//
// Many an ALTER changes rows without a word in the WAL. Comparing the definitions is how a stream learns of that.
#pragma once

#include "bergy/schema.h"
#include "bergy/util/json.h"
#include "ingest/postgres/source_table.h"

namespace bergy::postgres {

inline constexpr const char* kStreamName = "postgres";

// Stands for a list that may grow at its end.
struct Digest {
  int64_t count = 0, checksum = 0;

  bool operator==(const Digest&) const = default;
};

// The part of a SourceTable that is kept.
struct Shape {
  struct OfColumn {
    int number = 0;
    std::string name;
    Oid type = 0;
    Digest labels;

    bool operator==(const OfColumn&) const = default;
  };

  Oid oid = 0;
  std::vector<OfColumn> columns;
  int last_number = 0;
  std::string key, membership;
  Digest partitions;
  int64_t file = 0, columns_checksum = 0;

  bool operator==(const Shape&) const = default;
  // Null if it has none of that number.
  const OfColumn* find(int number) const;
};

Shape shape_of(const SourceTable& table);

// Why the changes in the WAL do not lead from the rows of `before` to those of `now`, if they do not.
std::optional<std::string> why_copy_again(const Shape& before, const SourceTable& now);

// Whether rows that were read for `before` are still read rightly.
bool reads_alike(const SourceTable& before, const SourceTable& now);

struct Origin {
  std::string system;  // the cluster's identifier
  std::string database;
  std::string slot;  // and the publication
};

// Tells a transaction from any that a restored server has written in its place.
struct Commit {
  Lsn lsn = 0;
  int64_t time = 0;

  bool operator==(const Commit&) const = default;
};

// Changes when a column of the lake's table is replaced or renamed.
int64_t fields_checksum(const Schema& schema);

struct TablePosition {
  Origin origin;
  std::string table_id;  // of the table in the lake, since a clone must not take the slot from it
  Lsn lsn = 0;           // it has the transactions whose commit record starts before this
  Commit last_change;    // the last of those that changed it; or where it was copied, without a time
  int64_t fields = 0;    // see fields_checksum()
  Shape shape;
};

Json to_json(const TablePosition& position);
TablePosition position_from(const Json& json);

}  // namespace bergy::postgres
