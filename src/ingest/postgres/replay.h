// Reading a slot: PostgreSQL's streaming replication protocol, and version 1 of the messages of `pgoutput`.
#pragma once

#include <map>

#include "ingest/postgres/mirror.h"
#include "ingest/postgres/position.h"

namespace bergy::postgres {

// A table whose changes are wanted.
struct Follower {
  const SourceTable* source;
  const TablePosition* position;
  Mirror* mirror;
};

// The changes of this table are of a definition that it neither had at its position nor has now.
struct Surprise : std::exception {
  explicit Surprise(Oid table) : table(table) {}
  Oid table;
};

// How far to read.
struct Goal {
  Lsn least = 0;                // before this, it does not matter that the delivery is due
  std::optional<Lsn> enough{};  // stop here, though it is not due
  bool is_exact = false;        // leave out what commits after `enough`; nothing more can be read then
};

// The last transactions of one read() that have changed a table.
struct LastChanges {
  std::optional<Commit> skipped;  // before its position
  std::optional<Commit> taken;
};

class Replay {
 public:
  // From the first transaction that commits at `start` or later.
  Replay(Connection connection, const std::string& slot, Lsn start, const Runtime& runtime);

  // Hands over whole transactions, and returns the place before which none is left. Throws Surprise.
  Lsn read(stream::Delivery& delivery, std::span<const Follower> followers, const Goal& goal);
  const LastChanges& last_changes(const Follower& follower) const { return relations_.at(follower.source->oid).last; }

  // Lets the server forget what lies before.
  void confirm(Lsn lsn);

 private:
  class Reader;

  // What the server has last said of a table's columns.
  struct Relation {
    bool sends_whole_rows = false;
    std::vector<bool> in_key;
    // For this delivery.
    const Follower* follower = nullptr;
    std::optional<std::vector<int>>
        cells;                  // for each of these columns its place in a Tuple, or -1 if it has been dropped
    std::vector<size_t> enums;  // their places in a Tuple
    LastChanges last;
  };

  void take_keepalive(Reader& message);
  void take_data(Reader& message);
  void take_relation(Reader& message);
  void take_change(char kind, Reader& message);
  void take_truncate(Reader& message);
  Relation* wanted(Oid oid);
  static std::vector<int> cells_of(const Relation& relation);
  static void read_tuple(Reader& message, const Relation& relation, Tuple& tuple);
  void ask_for_progress();
  void send_status(Lsn flushed, bool wants_reply);

  Connection connection_;
  const Runtime& runtime_;
  std::map<Oid, Relation> relations_;
  Lsn reached_;
  std::optional<RecordPlace> transaction_;  // its commit, and the count of its changes so far
  uint32_t transaction_id_ = 0;
  int64_t transaction_time_ = 0;
  const Follower* parent_ = nullptr;  // a partitioned table that the last message described
  bool awaits_reply_ = false;
  Millis asked_ = 0;
  int64_t uncounted_ = 0;
  Tuple old_, new_;
};

}  // namespace bergy::postgres
