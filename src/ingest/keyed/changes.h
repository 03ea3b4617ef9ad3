// Turning a stream's inserts, updates and deletes into new rows and position deletes.
#pragma once

#include <memory>
#include <vector>

#include "columnar/batch.h"
#include "commit/change.h"
#include "ingest/keyed/index.h"

namespace bergy::stream {

enum class Op : uint8_t {
  Insert,  // the source vouches that the row is new, so no old one is sought
  Upsert,  // replaces the row with its key, if there is one
  Delete,  // only the key counts
};

// Changes in the order in which they happened. Both batches have the table's columns. In a Delete, and where a value is
// missing, even a required column may be null.
struct RowEvents {
  Batch rows;
  std::vector<Op> ops;
  // Empty, or for each row the marks of rows/upsert.h: which fields it lacks, and takes from the row that it replaces.
  std::vector<std::string> lacking{};
  // An Upsert at one of `moved`, which ascend, replaces the row whose key is in the row of `before` with the same rank.
  std::vector<int64_t> moved{};
  Batch before{};
  // An Upsert that lacks fields and finds no row is inserted as it is. Otherwise that is an error. The same in all
  // calls.
  bool may_lack_when_new = false;
};

class KeyedChanges {
 public:
  // Without `key_ids`, the whole row is the key: equal rows may be many, and an Upsert or a Delete takes one of them.
  // `sharers` tables share the memory limit.
  KeyedChanges(KeyIndex& index, std::shared_ptr<Runtime> runtime, std::vector<int> key_ids, int sharers);
  ~KeyedChanges();

  // `schema` may gain columns and wider types from call to call. What outgrows memory goes to disk.
  void add(const Schema& schema, const RowEvents& events);
  // Whether it has used its share of memory, so that a commit now is cheaper than a later one.
  bool is_full() const;

  // Writes the files that lead from `head`, which is null for an empty table, to the rows after all the changes.
  Change finish(const Table& table, const Snapshot* head, NewFiles& files, RowsWritten& written);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace bergy::stream
