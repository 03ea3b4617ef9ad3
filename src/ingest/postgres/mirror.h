// One table's rows and changes on their way from PostgreSQL's text into a delivery.
#pragma once

#include "columnar/arrow.h"
#include "ingest/postgres/source_table.h"
#include "ingest/stream/delivery.h"

namespace bergy::postgres {

struct Cell {
  // An update does not repeat a large value that it has left as it was.
  enum State : char { Null = 'n', Unchanged = 'u', Text = 't' };
  State state = Null;
  std::string_view text;

  bool operator==(const Cell&) const = default;
};

// A cell for each column of the source.
using Tuple = std::vector<Cell>;

// Which record of the source a tuple is, for the table of rejects.
struct RecordPlace {
  Lsn lsn = 0;
  int64_t rank = 0;
};

// It takes either copy() or the changes. The table is not fed until there is something to hand over.
class Mirror {
 public:
  // The edits give the table the source's columns.
  Mirror(stream::Delivery& delivery, const stream::SourceRequest& request, const SourceTable& source,
         const std::vector<SchemaEdit>& edits);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  void copy(const Tuple& row, RecordPlace place);
  void insert(const Tuple& row, RecordPlace place);
  // `old` has the key or the whole row, and is null if the key has not changed. Its values fill in those of `row`.
  void update(const Tuple* old, Tuple& row, RecordPlace place);
  void remove(const Tuple& old);
  void truncate();

  void flush();
  bool has_fed() const { return has_fed_; }

 private:
  struct Filling {
    const Column* column;
    size_t cell;
    Type type;    // that its text is read as
    size_t mark;  // its place in RowEvents::lacking
    bool is_key;
  };

  stream::TableFeed& feed();
  // Without a place, only the key is appended.
  void append(BatchBuilder& builder, const Tuple& row, const RecordPlace* place);
  void reject(const Filling& filling, const Tuple& row, const RecordPlace* place, bool is_first);
  void mark_unchanged(const Tuple& row);
  void count_row();

  stream::Delivery& delivery_;
  const stream::SourceRequest& request_;
  const SourceTable& source_;
  Name name_;
  bool has_fed_ = false;
  std::vector<Field> fields_;
  std::vector<Filling> fillings_;  // for each field
  std::vector<int> key_ids_;
  size_t marks_ = 0;

  // Not yet handed over.
  BatchBuilder rows_, before_;
  stream::RowEvents events_;
  int64_t count_ = 0, bytes_ = 0;
  int64_t most_bytes_;
};

}  // namespace bergy::postgres
