// What a stream keeps on the server: a replication slot, which holds the WAL that it has yet to read, and a publication
// of the same name, which lists its tables.
#pragma once

#include "ingest/postgres/position.h"

namespace bergy::postgres {

struct Server {
  std::string system, database, database_oid;
};

// Throws unless it can be a source.
Server identify(Connection& connection);

// Slots are named across the whole cluster. A table's id is in no other lake, and outlasts a kill during the copy.
std::string slot_name_for(const Server& server, const std::string& table_id);

// A place after every transaction that is visible now, and that a reader of the slot will reach.
Lsn mark_the_present(Connection& connection);

struct SlotState {
  Lsn confirmed = 0;
  Lsn written = 0;  // the end of the server's WAL
  bool is_active = false, is_lost = false;
  int64_t held = 0;  // bytes of WAL
  int64_t much = 0;  // more than that is worth a warning
};

class Slot {
 public:
  Slot(Connection& connection, std::string name, const Runtime& runtime)
      : connection_(connection), name_(std::move(name)), runtime_(runtime) {}

  std::optional<SlotState> state() const;
  // The slot, or its publication.
  bool exists() const;

  // Keeps other processes from the stream while the connection lasts. Throws Unavailable if one has it.
  void lock() const;
  // The server takes a moment to notice that a reader has gone. Throws Unavailable if one stays.
  void await_idle() const;
  void await_confirmed(Lsn lsn) const;

  // Creates the publication if need be, and makes it send all the changes of these tables.
  void publish(std::span<const SourceTable> tables) const;
  // Throws if it has others, which would miss what the slot moves past.
  void require_only(std::span<const SourceTable> tables) const;
  void remove() const;

  // Leaves `reader` in a transaction that sees the database as it was at the place that it returns. That takes a new
  // slot: this one, or else one that goes with the connection.
  Lsn begin_snapshot(Connection& reader, bool creates) const;

 private:
  bool has_publication() const;

  Connection& connection_;
  std::string name_;
  const Runtime& runtime_;
};

// The slots of this database that some stream has made.
std::vector<std::string> streams_slots(Connection& connection);

// What removes a slot and its publication by hand.
std::string removal_sql(const std::string& slot);

}  // namespace bergy::postgres
