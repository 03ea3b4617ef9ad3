// Finding a stream's slot, and making sure that it has all that the tables lack.
#pragma once

#include <set>

#include "ingest/postgres/slot.h"
#include "ingest/stream/delivery.h"

namespace bergy::postgres {

// A table of --tables.
struct Member {
  SourceName source;
  Name name;                                // in the lake
  std::optional<TablePosition> position{};  // none until it has been copied
  bool has_surprised = false;               // see Surprise
  bool has_other_fields = false;            // than those that the stream has filled
};

// From the request. Throws if it does not suit this source.
std::vector<Member> members_of(const stream::SourceRequest& request);

// The slot that the positions name, if any has one. Throws if they are of another server, or of several slots.
std::optional<std::string> recorded_slot(std::span<const Member> members, const Server& server);

// Throws unless the table may be filled: it has a position of its own, or no rows, or they are to be replaced.
void require_ours(const Member& member, const Table& table, bool afresh);

// The slots on the server that were made for these tables, also by a copy that never committed.
std::set<std::string> slots_made_for(stream::Delivery& delivery, std::span<const Member> members,
                                     Connection& connection, const Server& server, const Runtime& runtime);

// Throws if the slot, or the source's table, no longer has all that follows the position.
void require_no_gap(const Member& member, const std::optional<SlotState>& slot, const SourceTable& source);

// A server whose disk was restored still has the slot, and writes other changes where the table has been already.
// `found` is the table's last change in the WAL from `start` up to its position. Throws unless the table has had that.
void require_same_past(const Member& member, Lsn start, const std::optional<Commit>& found);

}  // namespace bergy::postgres
