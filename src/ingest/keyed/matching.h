// Playing a delivery's events, key by key, against the rows that the table has.
#pragma once

#include "ingest/keyed/event_log.h"
#include "ingest/keyed/row_index.h"

namespace bergy::stream {

// Where a row came from. All its versions have the same origin, whatever keys they have.
struct Origin {
  int64_t id;  // the number of the event that brought the row; below 0, its place in the table
  int64_t row_id = kNoRowId;

  static Origin in_table(uint32_t file, uint32_t position, int64_t row_id = kNoRowId) {
    return {~(int64_t{file} << 32 | position), row_id};
  }
  bool is_in_table() const { return id < 0; }
  uint32_t file() const { return ~id >> 32; }
  uint32_t position() const { return static_cast<uint32_t>(~id); }
};

// Says that an event goes on with a row that was there before it.
struct Link {
  int64_t event, origin, row_id;
  int64_t has_moved;  // if not 0, `origin` is the event by which the row arrived at this key

  uint64_t lead() const { return event; }
  bool operator<(const Link& other) const { return event < other.event; }
};

struct Matches {
  Expr region;               // holds all the keys that were sought in the table
  IndexedPositions removed;  // the table's rows that are replaced or deleted
  std::vector<bool> lasts;   // for each event: its row is in the table in the end
  SortedRuns<Link> links;
  int64_t twins = 0;   // removed rows that had the key of another one
  int64_t missed = 0;  // changes to rows that were not there
};

// Brings the index up to `head` on the way.
Matches match_events(const EventLog& log, const std::vector<int>& key_ids, const Table& table, const Snapshot* head,
                     RowIndex& index);

// Tells the origin of each event's row. It must be asked about every event, in their order.
class Origins {
 public:
  Origins(Matches& matches, Random& random) : matches_(matches), links_(matches.links.runs()), random_(random) {}

  Origin next(Action action);

 private:
  const Matches& matches_;
  MergedRuns<Link> links_;
  Random& random_;
  int64_t event_ = 0;
  Origin previous_{};
  std::unique_ptr<TemporaryFile> arrivals_;  // the origins of moved rows that change again, each at its event's place
};

}  // namespace bergy::stream
