#include "ingest/postgres/slot.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"

namespace bergy::postgres {
namespace {

constexpr Millis kPollEvery = 10;
constexpr int kMostPolls = 200;
constexpr const char* kPublishAll = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

template <class Condition>
bool comes_true(const Runtime& runtime, const Condition& condition) {
  for (int poll = 0; poll < kMostPolls; ++poll) {
    if (condition()) return true;
    runtime.throw_if_interrupted();
    runtime.clock->sleep(kPollEvery);
  }
  return false;
}

}  // namespace

Server identify(Connection& connection) {
  const std::vector<std::string> row =
      connection
          .query(
              "SELECT system_identifier, datname, oid, current_setting('wal_level'), pg_is_in_recovery() "
              "FROM pg_control_system(), pg_database WHERE datname = current_database()")
          .at(0);
  if (row[3] != "logical") {
    throw Error(Unsupported, fmt::format("PostgreSQL's wal_level is {}, so its WAL does not hold the rows", row[3]),
                "in PostgreSQL, run  ALTER SYSTEM SET wal_level = logical  and restart the server");
  }
  if (row[4] == "t") throw Error(Unsupported, "this PostgreSQL server is a standby", "give the address of the primary");
  return {row[0], row[1], row[2]};
}

std::string slot_name_for(const Server& server, const std::string& table_id) {
  std::string id = lower(table_id);
  std::erase(id, '-');
  return fmt::format("bergy_{}_{}", id, server.database_oid);
}

// Only WAL that is on disk is sent. A commit of our own brings there what others have committed asynchronously.
Lsn mark_the_present(Connection& connection) {
  return parse_lsn(
      connection.value("SELECT CASE pg_current_wal_insert_lsn() WHEN flushed THEN flushed "
                       "ELSE pg_logical_emit_message(true, 'bergy', '') END FROM pg_current_wal_flush_lsn() flushed"));
}

std::optional<SlotState> Slot::state() const {
  const Connection::Rows rows = connection_.query(fmt::format(
      R"(SELECT coalesce(confirmed_flush_lsn, '0/0'), written, active, wal_status = 'lost' OR restart_lsn IS NULL,
           coalesce(written - restart_lsn, 0), least(pg_size_bytes(current_setting('max_wal_size')),
             pg_size_bytes(nullif(current_setting('max_slot_wal_keep_size'), '-1')) / 2)
         FROM pg_replication_slots, pg_current_wal_flush_lsn() written
         WHERE slot_name = {} AND database = current_database())",
      literal(name_)));
  if (rows.empty()) return std::nullopt;
  const std::vector<std::string>& row = rows[0];
  return SlotState{parse_lsn(row[0]), parse_lsn(row[1]),  row[2] == "t",
                   row[3] == "t",     std::stoll(row[4]), std::stoll(row[5])};
}

bool Slot::has_publication() const {
  return !connection_.query("SELECT FROM pg_publication WHERE pubname = " + literal(name_)).empty();
}

bool Slot::exists() const { return state() || has_publication(); }

// The slot itself is no lock while the tables are copied, or between two readers.
void Slot::lock() const {
  const std::string sql = fmt::format("SELECT pg_try_advisory_lock(hashtextextended({}, 0))", literal(name_));
  if (!comes_true(runtime_, [&] { return connection_.value(sql) == "t"; }))
    throw Error(Unavailable, "another process is using the slot " + name_, "stop that one, or leave the work to it");
}

void Slot::await_idle() const {
  if (comes_true(runtime_, [&] { return !state().value_or(SlotState()).is_active; })) return;
  throw Error(Unavailable, "another process is reading the slot " + name_, "pg_replication_slots has its active_pid");
}

// If it stays unconfirmed, the next run confirms it.
void Slot::await_confirmed(Lsn lsn) const {
  comes_true(runtime_, [&] { return state().value_or(SlotState{lsn}).confirmed >= lsn; });
}

void Slot::publish(std::span<const SourceTable> tables) const {
  std::vector<std::string> names;
  for (const SourceTable& table : tables) {
    if (table.membership.empty()) names.push_back(table.name.sql());
  }
  if (names.empty()) return;
  const char* sql =
      has_publication() ? "ALTER PUBLICATION {0} ADD TABLE {1}" : "CREATE PUBLICATION {0} FOR TABLE {1} WITH ({2})";
  try {
    connection_.query(fmt::format(fmt::runtime(sql), identifier(name_), join(names, ", "), kPublishAll),
                      "a lock on the tables, to publish them");
  } catch (Error& error) {
    if (error.kind == Denied)
      error.hint =
          "to publish the tables, the user must own them or be in the role that does, and have CREATE on the database";
    throw;
  }
}

void Slot::require_only(std::span<const SourceTable> tables) const {
  for (const auto& row : connection_.query(
           "SELECT prrelid, prrelid::regclass FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid "
           "WHERE pubname = " +
           literal(name_))) {
    if (std::ranges::count(tables, std::stoul(row[0]), &SourceTable::oid) > 0) continue;
    throw Error(
        InvalidInput, fmt::format("this stream also follows {}, which would miss its changes", row[1]),
        fmt::format("add it to --tables; or to give it up, in PostgreSQL run  ALTER PUBLICATION {} DROP TABLE {}",
                    name_, row[1]));
  }
}

void Slot::remove() const {
  await_idle();
  if (state()) connection_.query(fmt::format("SELECT pg_drop_replication_slot({})", literal(name_)));
  connection_.query("DROP PUBLICATION IF EXISTS " + identifier(name_));
}

Lsn Slot::begin_snapshot(Connection& reader, bool creates) const {
  const std::string slot =
      creates ? identifier(name_) : fmt::format("bergy_copy_{:016x} TEMPORARY", runtime_.random->next());
  reader.query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ");
  return parse_lsn(reader
                       .query(fmt::format("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput USE_SNAPSHOT", slot),
                              "the transactions that are open in PostgreSQL to end")
                       .at(0)
                       .at(1));
}

std::vector<std::string> streams_slots(Connection& connection) {
  return transformed(
      connection.query("SELECT slot_name FROM pg_replication_slots WHERE starts_with(slot_name, 'bergy_') "
                       "AND database = current_database() AND NOT temporary ORDER BY 1"),
      [](const auto& row) { return row[0]; });
}

std::string removal_sql(const std::string& slot) {
  return fmt::format("SELECT pg_drop_replication_slot('{0}'); DROP PUBLICATION {0};", slot);
}

}  // namespace bergy::postgres
