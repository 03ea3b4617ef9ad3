#include "ingest/postgres/connection.h"

#include <poll.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/postgres/uri.h"
#include "net/socket.h"

namespace bergy::postgres {
namespace {

constexpr int kOldestServer = 13;
constexpr Millis kPatience = 20;
constexpr Millis kLongWait = 5'000;

// The join leaves out those that an older server lacks. The sender's time-out outlasts a commit, during which nobody
// answers it, so it is TCP's probes that free the slot of a client that has vanished.
constexpr const char* kSettings = R"(
  SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
    ('search_path', 'pg_catalog'), ('standard_conforming_strings', 'on'), ('quote_all_identifiers', 'off'),
    ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'),
    ('bytea_output', 'hex'), ('lc_monetary', 'C'), ('row_security', 'off'), ('jit', 'off'),
    ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
    ('idle_in_transaction_session_timeout', '0'), ('synchronous_commit', 'local'), ('wal_sender_timeout', '10min'),
    ('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '6')
  ) AS wanted (name, value) JOIN pg_catalog.pg_settings USING (name))";

// Connecting is shared with the catalog, whose errors speak of its settings.
Error about_address(Error error) {
  constexpr std::string_view kSetting = "the setting uri";
  for (std::string* text : {&error.message, &error.hint}) {
    if (const size_t at = text->find(kSetting); at != std::string::npos)
      text->replace(at, kSetting.size(), "the address");
  }
  if (error.message.find("start walsender") != std::string::npos ||
      error.message.find("start WAL sender") != std::string::npos)
    return {Denied, error.message, "in PostgreSQL, run  ALTER ROLE name REPLICATION"};
  if (error.hint.find("jdbc.user") != std::string::npos)
    error.hint = "check the user, and the password in the address, in PGPASSWORD or in ~/.pgpass";
  return error;
}

Error refusal(const PGresult* result) {
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(result, code);
    return std::string(text ? text : "");
  };
  const std::string state = field(PG_DIAG_SQLSTATE);
  if (state.empty()) return {Unavailable, "lost PostgreSQL: " + first_line(PQresultErrorMessage(result))};
  const auto is = [&](std::initializer_list<std::string_view> states) {
    return std::ranges::any_of(states, [&](std::string_view start) { return state.starts_with(start); });
  };
  // Connections, deadlocks, resources, a slot in use, and shutdowns. A limit that is set too low does not pass.
  const bool passes = is({"08", "40", "53", "55006", "57"}) && !is({"53400"});
  const ErrorKind kind = passes ? Unavailable : is({"42501"}) ? Denied : InvalidInput;
  return {kind, "PostgreSQL says: " + field(PG_DIAG_MESSAGE_PRIMARY), field(PG_DIAG_MESSAGE_HINT)};
}

Connection::Rows rows_in(const PGresult* result) {
  Connection::Rows rows(PQntuples(result));
  for (int i = 0; i < std::ssize(rows); ++i) {
    for (int j = 0; j < PQnfields(result); ++j) rows[i].emplace_back(PQgetvalue(result, i, j));
  }
  return rows;
}

}  // namespace

std::string format_lsn(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32, lsn & 0xffffffff); }

Lsn parse_lsn(std::string_view text) {
  const char* end = text.data() + text.size();
  uint32_t high = 0, low = 0;
  const char* slash = std::from_chars(text.data(), end, high, 16).ptr;
  if (slash == end || *slash != '/' || std::from_chars(slash + 1, end, low, 16).ptr != end)
    fail(Corrupt, "{} is no place in PostgreSQL's WAL", quote(text, '\''));
  return Lsn{high} << 32 | low;
}

std::string literal(std::string_view text) { return quote(text, '\''); }
std::string identifier(std::string_view name) { return quote(name, '"'); }

void give_up_if_finishing(const Runtime& runtime) {
  runtime.throw_if_interrupted();
  if (!runtime.finishing) return;
  runtime.note("stopping before the next commit is ready; the next run starts it again");
  fail(Conflict, "the stream is finishing");
}

Connection::Connection(const std::string& address, Mode mode, const Runtime& runtime) : runtime_(runtime) {
  try {
    PostgresAddress parsed = postgres_address({{"uri", address}});
    parsed.keywords["replication"] = mode == Mode::Replication ? "database" : "false";
    parsed.keywords.insert({{"keepalives_idle", "20"}, {"keepalives_interval", "5"}, {"keepalives_count", "6"}});
    reply_timeout_ = parsed.reply_timeout;
    connection_ = connect_to_postgres(parsed.keywords);
  } catch (const Error& error) {
    throw about_address(error);
  }
  set_up();
}

void Connection::set_up() {
  if (major_version() < kOldestServer)
    fail(Unsupported, "a stream needs PostgreSQL {} or later, and this is {}", kOldestServer, major_version());
  money_scale_ = std::stoi(value("SELECT pg_catalog.scale(0::pg_catalog.money::numeric)"));
  query(kSettings);
  try {
    // Ends the making of a slot, which may wait long, once we have gone.
    query("SET client_connection_check_interval = '500ms'");
  } catch (const Error& error) {
    if (error.kind != InvalidInput) throw;  // version 13 lacks it, and so does Windows
  }
}

int Connection::major_version() const { return PQserverVersion(connection_.get()) / 10'000; }

void Connection::require(bool succeeded) const {
  if (!succeeded) fail(Unavailable, "lost PostgreSQL: {}", first_line(PQerrorMessage(connection_.get())));
}

Connection::Rows Connection::query(const std::string& sql, std::string_view waits_for) {
  require(PQsendQuery(connection_.get(), sql.c_str()) == 1);
  return results(waits_for);
}

// libpq's own wait cannot be interrupted.
void Connection::await_result(std::string_view waits_for) {
  const Millis start = runtime_.clock->now();
  for (bool has_said = false; PQisBusy(connection_.get()) != 0;) {
    const bool is_ready = wait_for_socket(PQsocket(connection_.get()), POLLIN, kPatience);
    require(PQconsumeInput(connection_.get()) == 1);
    if (is_ready) continue;
    runtime_.throw_if_interrupted();
    const Millis waited = runtime_.clock->now() - start;
    if (waits_for.empty()) {
      if (waited > reply_timeout_) fail(Unavailable, "PostgreSQL gave no reply in {}", format_duration(reply_timeout_));
      continue;
    }
    give_up_if_finishing(runtime_);
    if (waited > kLongWait && !std::exchange(has_said, true)) runtime_.note(fmt::format("waiting for {}", waits_for));
  }
}

Connection::Rows Connection::results(std::string_view waits_for) {
  Rows rows;
  std::optional<Error> failure;
  for (;;) {
    await_result(waits_for);
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQgetResult(connection_.get()), PQclear);
    if (!result) break;
    const ExecStatusType status = PQresultStatus(result.get());
    is_copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
    if (is_copying_) break;
    require(status != PGRES_COPY_IN);  // the server has ended its half of a stream
    if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
      rows = rows_in(result.get());
    } else if (!failure) {
      failure = refusal(result.get());
    }
  }
  if (failure) throw Error(*failure);
  return rows;
}

// Its size; 0 if none is there, and below that at the end.
int Connection::take_message() {
  char* bytes = nullptr;
  const int size = PQgetCopyData(connection_.get(), &bytes, 1);
  message_.reset(bytes);
  return size;
}

std::optional<std::string_view> Connection::receive() {
  const auto read_more = [&] {
    require(PQconsumeInput(connection_.get()) == 1);
    return take_message();
  };
  const int socket = PQsocket(connection_.get());
  int size = take_message();
  while (size == 0) {
    // The server sends each change by itself. To wake a reader for each would cost it more than to decode them.
    if (!wait_for_socket(socket, POLLIN, 0)) runtime_.clock->sleep(1);
    if (!wait_for_socket(socket, POLLIN, kPatience)) return std::nullopt;
    size = read_more();
  }
  if (size > 0) return std::string_view(message_.get(), size);
  require(size == -1);
  is_copying_ = false;
  results({});
  return std::nullopt;
}

void Connection::send(std::string_view message) {
  require(PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) == 1 &&
          PQflush(connection_.get()) == 0);
}

}  // namespace bergy::postgres
