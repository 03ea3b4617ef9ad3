#include "ingest/postgres/claim.h"

#include <algorithm>

#include "base/errors.h"
#include "format/clones.h"
#include "rows/live_rows.h"
#include "scan/stream_positions.h"

namespace bergy::postgres {
namespace {

[[noreturn]] void cannot_go_on(const Member& member, std::string_view why) {
  throw Error(NotFound, fmt::format("cannot go on filling {}: {}", to_string(member.name), why), stream::kAfreshHint);
}

}  // namespace

std::vector<Member> members_of(const stream::SourceRequest& request) {
  if (request.tables.empty())
    throw Error(InvalidInput, "which tables should be followed?",
                "name them, as in  --tables public.orders,public.items");
  if (!request.layout.key.empty())
    throw Error(InvalidInput, "PostgreSQL's tables keep their own keys", "leave out --key");
  if (request.release && request.afresh) fail(InvalidInput, "--release and --afresh exclude each other");
  std::vector<Member> members;
  for (const std::string& text : request.tables) {
    const SourceName source = parse_source_name(text);
    const Name name{request.space, source.table};
    if (const auto other = std::ranges::find(members, name, &Member::name); other != members.end()) {
      throw Error(InvalidInput,
                  fmt::format("both {} and {} would become {}", other->source.shown(), source.shown(), to_string(name)),
                  "run a stream for each schema, into a namespace of its own");
    }
    members.push_back({source, name});
  }
  // So that two processes derive one name for the slot.
  std::ranges::sort(members, {}, &Member::name);
  return members;
}

std::optional<std::string> recorded_slot(std::span<const Member> members, const Server& server) {
  std::optional<std::string> slot;
  for (const Member& member : members) {
    if (!member.position) continue;
    const Origin& origin = member.position->origin;
    if (origin.system != server.system)
      cannot_go_on(member, fmt::format("it came from another cluster, whose system identifier is {}", origin.system));
    if (!origin.slot.ends_with("_" + server.database_oid))
      cannot_go_on(member, fmt::format("it came from another database, which was called {}", origin.database));
    if (slot && *slot != origin.slot) cannot_go_on(member, "it was filled by another stream than the other tables");
    slot = origin.slot;
  }
  return slot;
}

void require_ours(const Member& member, const Table& table, bool afresh) {
  if (member.position && member.position->table_id != table_id(*table.metadata))
    cannot_go_on(member, "it is a copy, and the slot belongs to the table that it was copied from");
  if (member.position || afresh || !table.metadata->head() || live_rows(table, table.metadata->head()) == 0) return;
  throw Error(AlreadyExists, to_string(member.name) + " has rows that did not come from this stream",
              fmt::format("choose another namespace; or {}", stream::kAfreshHint));
}

std::set<std::string> slots_made_for(stream::Delivery& delivery, std::span<const Member> members,
                                     Connection& connection, const Server& server, const Runtime& runtime) {
  std::set<std::string> slots;
  for (const Member& member : members) {
    const Table* table = delivery.find(member.name);
    if (!table) continue;
    const std::string id = table_id(*table->metadata);
    slots.insert(slot_name_for(server, id));
    // With --afresh, the member has no position.
    const StreamPositions all = positions_at(*table, table->metadata->head()).value_or(StreamPositions());
    if (!all.contains(kStreamName)) continue;
    const TablePosition position = position_from(Json::parse(all.at(kStreamName)));
    if (position.table_id == id) slots.insert(position.origin.slot);
  }
  std::erase_if(slots, [&](const std::string& name) { return !Slot(connection, name, runtime).exists(); });
  return slots;
}

void require_no_gap(const Member& member, const std::optional<SlotState>& slot, const SourceTable& source) {
  const TablePosition& position = *member.position;
  const std::string& name = position.origin.slot;
  if (!slot) cannot_go_on(member, fmt::format("the slot {} has been dropped", name));
  if (slot->is_lost)
    cannot_go_on(member,
                 fmt::format("PostgreSQL has removed WAL that the slot {} needed; see max_slot_wal_keep_size", name));
  if (slot->confirmed > position.lsn) {
    cannot_go_on(member,
                 fmt::format("it is at {}, and PostgreSQL has only the changes after {}\n"
                             "the table has been rolled back, or something else has moved or replaced the slot {}",
                             format_lsn(position.lsn), format_lsn(slot->confirmed), name));
  }
  if (slot->written < position.lsn) cannot_go_on(member, "it is ahead of PostgreSQL, which must have been restored");
  if (source.oid != position.shape.oid)
    cannot_go_on(member,
                 source.name.shown() + " is not the table that it came from, which has been dropped or renamed");
  if (source.membership.empty())
    cannot_go_on(member,
                 fmt::format("the publication {} no longer has all the changes of {}", name, source.name.shown()));
}

void require_same_past(const Member& member, Lsn start, const std::optional<Commit>& found) {
  const Commit& own = member.position->last_change;
  if (own.time != 0 && own.lsn >= start ? found == own : !found || found->lsn < own.lsn) return;
  cannot_go_on(member, "it has had other changes than PostgreSQL, which must have been restored");
}

}  // namespace bergy::postgres
