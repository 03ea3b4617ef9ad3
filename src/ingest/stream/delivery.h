// What a source hands over for one commit: rows and changes for its tables, the records that it could not use, and its
// position after them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ingest/keyed/changes.h"
#include "ingest/stream/source.h"
#include "rows/table_writer.h"
#include "rows/writes.h"

namespace bergy::stream {

struct Reject {
  std::string position;  // tells it from the stream's other records, such as "orders/3@1204"
  std::string cause;
  std::optional<std::string> key, record;  // bytes
  std::optional<Name> table{};             // if the stream has several
};

// One table's part of a delivery. It takes either append() or change(); after truncate() that choice is open again.
class TableFeed {
 public:
  TableFeed(const Table& table, Target target, KeyIndex& index, int sharers);

  // With the edits so far. Batches must have its columns at the time of the call.
  const Table& table() const { return table_; }
  void evolve(const std::vector<SchemaEdit>& edits);

  // Safe to call from several threads, once it has been called from one.
  void append(const Batch& rows);
  // See KeyedChanges. `key_ids` are the same in every call.
  void change(const std::vector<int>& key_ids, const RowEvents& events);
  // Drops the table's rows, and those that were handed over so far.
  void truncate();

  // Lets changes by key start from a newer state of the table, so that what others have committed during the delivery,
  // such as a compaction, is no conflict. False if the feed stays on its own state.
  bool move_to(const Table& newer);
  bool has_changes() const { return changes_ != nullptr; }
  // Whether the source has taken a row or a key away.
  bool has_deletes() const { return has_deletes_; }

  // Writes the files. The step commits them, and is given the summary on each attempt.
  using Summary = std::function<Properties(const Table&, const Snapshot* head)>;
  PreparedWrite prepare(Summary summary);
  const std::vector<SchemaEdit>& edits() const { return edits_; }
  NewFiles& files() { return *files_; }
  bool is_full() const { return changes_ && changes_->is_full(); }

 private:
  void close_files();

  Table base_, table_;
  Target target_;
  KeyIndex& index_;
  int sharers_;
  std::vector<SchemaEdit> edits_;
  std::unique_ptr<NewFiles> files_;
  std::unique_ptr<TableWriter> writer_;
  std::vector<ContentFile> appended_;
  std::unique_ptr<KeyedChanges> changes_;
  bool truncated_ = false, has_deletes_ = false;
};

class Delivery {
 public:
  virtual ~Delivery() = default;

  // Null if the table does not exist.
  virtual const Table* find(const Name& name) = 0;
  // Creates it now, without rows. Throws Conflict if someone else has just done so.
  virtual void create(const Name& name, const TableDefinition& definition) = 0;
  // Each table that is asked for gets a snapshot with the position, even if it gets no rows. The others keep theirs.
  virtual TableFeed& feed(const Name& name) = 0;

  // Stops the stream with the record's position and cause, unless there is a table of rejects.
  virtual void reject(Reject reject) = 0;

  // Counts records for the progress line, and tells whether it is time to commit. Throws Interrupted. Reads the clock,
  // so call it for a batch of records and not for each.
  virtual bool is_due(int64_t more_records = 0) = 0;

  // Where the source stands after all that it has handed over. Required if any table was fed.
  Json position;
  // In its place, for tables that each have their own.
  Positions own_positions;
};

}  // namespace bergy::stream
