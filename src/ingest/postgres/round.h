// The work for one delivery.
//
// It starts from the tables' definitions. A table that the WAL cannot bring up to date is copied, as it was at some
// place in the WAL, and the others are read up to that very place. So every commit shows one moment of the source.
#pragma once

#include <deque>

#include "ingest/postgres/claim.h"
#include "ingest/postgres/replay.h"

namespace bergy::postgres {

// What outlasts a round.
struct Link {
  const stream::SourceRequest request;
  const Runtime& runtime;
  std::vector<Member> members;
  std::optional<Connection> control{};  // for queries; it holds the slot's lock
  Server server{};
  std::string slot_name{};
  std::optional<Replay> replay{};
  bool has_same_past = false;  // as far as it was checked since `control` was opened: see require_same_past()

  Connection connect(Connection::Mode mode) const { return {request.address, mode, runtime}; }
  Slot slot() { return {*control, slot_name, runtime}; }
  // The source of each member.
  std::vector<SourceTable> describe();
  // The position of the table that is furthest behind. Nullopt before the first copy.
  std::optional<Lsn> slowest() const;
};

class Round {
 public:
  // Changes nothing. Throws for a table that can be neither followed nor copied unasked.
  explicit Round(Link& link);

  // These take the index of a member.
  bool copies(size_t member) const;
  bool has_fed(size_t member) const { return mirrors_[member].has_fed(); }
  Shape shape(size_t member) const { return shape_of(sources_[member]); }
  const Commit& last_change(size_t member) const { return last_changes_[member]; }

  bool copies_any() const;
  const std::optional<SlotState>& slot_state() const { return slot_state_; }

  // Returns the place in the WAL at which all tables then are. Throws Conflict if a table is altered meanwhile, on
  // which the loop drops the delivery and starts another.
  Lsn run(stream::Delivery& delivery, std::optional<Lsn> enough);

 private:
  void look();
  void require_no_gaps();
  void require_unaltered();
  Goal goal(std::optional<Lsn> enough);
  Lsn start_replay();
  Lsn follow(stream::Delivery& delivery, const Goal& goal);
  Lsn copy(stream::Delivery& delivery);
  void copy_table(stream::Delivery& delivery, Connection& reader, size_t member, Lsn lsn);

  Link& link_;
  std::vector<Member>& members_;
  std::optional<SlotState> slot_state_;
  // For each member.
  std::vector<SourceTable> sources_;
  std::vector<std::optional<std::string>> why_again_;
  std::deque<Mirror> mirrors_;
  std::vector<Commit> last_changes_;
};

}  // namespace bergy::postgres
