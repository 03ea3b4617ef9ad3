// The JDBC catalog's database, in PostgreSQL.
#include <arpa/inet.h>
#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/value.h"
#include "catalog/jdbc/journal_sql.h"
#include "catalog/metastores.h"
#include "catalog/postgres/uri.h"
#include "net/http_trust.h"
#include "net/settings.h"
#include "net/socket.h"

namespace bergy {
namespace {

PGconn* start(decltype(PQconnectdbParams) how, const Properties& keywords) {
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  return how(names.data(), values.data(), 0);
}

// With all that libpq adds from variables and service files. It tells that only of a connection, so this starts one
// that is refused before anything is sent. Empty if the keywords are wrong.
Properties completed(Properties keywords) {
  keywords["channel_binding"] = "invalid";
  const std::unique_ptr<PGconn, void (*)(PGconn*)> refused(start(PQconnectStartParams, keywords), PQfinish);
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> all(PQconninfo(refused.get()), PQconninfoFree);
  if (!all) throw std::bad_alloc();
  Properties settings;
  for (const PQconninfoOption* option = all.get(); option->keyword; ++option) {
    if (option->val) settings[option->keyword] = option->val;
  }
  return settings;
}

// By its spelling, since whoever could pose as the server might answer for its name as well.
bool is_on_this_machine(const std::string& host) {
  if (host.empty() || host.starts_with('/') || host.starts_with('@') || lower(host) == "localhost") return true;
  in_addr v4{};
  in6_addr v6{};
  return (inet_pton(AF_INET, host.c_str(), &v4) == 1 && host.starts_with("127.")) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

// The user's, or else verify-full: with sslrootcert=system, that is libpq's own default.
std::string mode_for_another_host(Properties keywords) {
  if (PQlibVersion() < 160'000) fail(Unsupported, "a PostgreSQL server on another host needs libpq 16 or later");
  keywords["sslrootcert"] = "system";
  return completed(std::move(keywords))["sslmode"];
}

bool has_own_authorities() {
  return access((first_variable({"HOME"}).value_or("") + "/.postgresql/root.crt").c_str(), F_OK) == 0;
}

// As PQconnectdbParams(), but with verified TLS as the default for a server on another host: libpq's own default
// verifies nothing. An sslmode that the keywords, a PG* variable or a service file gives is left as it is.
PGconn* connect_with_verified_tls(Properties keywords) {
  Properties given = completed(keywords);
  if (!std::ranges::all_of(split(given["host"] + "," + given["hostaddr"], ','), is_on_this_machine))
    keywords["sslmode"] = given["sslmode"] = mode_for_another_host(keywords);
  if (given["sslmode"] == "verify-full" && given["sslrootcert"].empty() && !has_own_authorities())
    keywords["sslrootcert"] = usual_authorities();
  return start(PQconnectdbParams, keywords);
}

using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

std::string numbered(std::string_view sql) {
  std::string text;
  int count = 0;
  for (const char c : sql) text += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
  return text;
}

std::string first_line(std::string_view text) { return std::string(trim(text.substr(0, text.find('\n')))); }

std::string field(const Reply& reply, int code) {
  const char* text = PQresultErrorField(reply.get(), code);
  return text ? text : "";
}

SqlDatabase::Result result_of(const Reply& reply) {
  SqlDatabase::Result result{.changed = parse_integer(PQcmdTuples(reply.get())).value_or(0)};
  for (int i = 0; i < PQntuples(reply.get()); ++i) {
    auto& row = result.rows.emplace_back();
    for (int j = 0; j < PQnfields(reply.get()); ++j) row.emplace_back(PQgetvalue(reply.get(), i, j));
  }
  return result;
}

class PostgresDatabase final : public SqlDatabase {
 public:
  explicit PostgresDatabase(PostgresAddress address) : address_(std::move(address)) {}

  Result run(const std::string& sql, const std::vector<std::string>& parameters) override {
    constexpr int kReadAttempts = 3;
    const bool writes = !sql.starts_with("SELECT");
    std::vector<const char*> values;
    for (const std::string& parameter : parameters) {
      if (parameter.find('\0') != std::string::npos) fail(InvalidInput, "PostgreSQL cannot hold text with a zero byte");
      values.push_back(parameter.c_str());
    }
    for (int attempt = 1;; ++attempt) {
      // A server has nothing to say to an idle connection but that it is closing it. On a new one, the rest of a
      // transaction would commit without its start.
      const bool in_transaction = connection_ && PQtransactionStatus(connection_.get()) != PQTRANS_IDLE;
      if (!connection_ || (!in_transaction && wait_for_socket(PQsocket(connection_.get()), POLLIN, 0))) connect();
      try {
        return interpret(exchange(numbered(sql), values), writes && sql != "COMMIT");
      } catch (const ConnectionLost& lost) {
        connection_.reset();
        if (writes) fail(CommitUnknown, "{} gave no reply to a write: {}", server_, lost.reason);
        if (attempt < kReadAttempts && !lost.timed_out) continue;
        throw Error(Unavailable, fmt::format("{} gave no reply: {}", server_, lost.reason),
                    "try again, and check the setting uri; jdbc.socketTimeout sets the seconds to wait");
      }
    }
  }

  std::vector<std::string> catalog_columns() override {
    std::vector<std::string> columns;
    const std::string sql = fmt::format(
        "SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid IN "
        "(to_regclass('iceberg_tables'), to_regclass('iceberg_namespace_properties'), "
        "CASE WHEN {} THEN to_regclass('bergy_journal_start') END)",
        kPostgresHasJournal);
    for (const auto& row : run(sql, {}).rows) columns.push_back(join(row, "."));
    return columns;
  }

 private:
  void connect() {
    connection_.reset(connect_with_verified_tls(address_.keywords));
    PGconn* connection = connection_.get();
    if (PQstatus(connection) != CONNECTION_OK) fail_to_connect();
    server_ = fmt::format("PostgreSQL at {}:{}", PQhost(connection), PQport(connection));
    PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
    PQsetnonblocking(connection, 1);
  }

  // libpq gives no code for these, and its text names the address and never the password.
  [[noreturn]] void fail_to_connect() {
    const std::string reason = first_line(PQerrorMessage(connection_.get()));
    connection_.reset();
    const auto says = [&](std::string_view words) { return reason.find(words) != std::string::npos; };
    const std::string message = "cannot connect to PostgreSQL: " + reason;
    if (says("password") || says("pg_hba.conf") || says("role \"") || says("permission denied"))
      throw Error(Denied, message,
                  "check the user and the password in the setting uri, or in jdbc.user and jdbc.password");
    if (says("SSL") || says("certificate")) {
      throw Error(Denied, message,
                  "in the setting uri, name the host as its certificate does, and its authority by sslrootcert=FILE; "
                  "on a network that you trust, sslmode=require verifies nothing, and sslmode=disable uses no TLS");
    }
    throw Error(says("does not exist") || says("invalid ") ? InvalidInput : Unavailable, message,
                "check the setting uri, and that the server is running");
  }

  void await(int16_t events) const {
    if (!wait_for_socket(PQsocket(connection_.get()), events, address_.reply_timeout))
      throw ConnectionLost::after(address_.reply_timeout);
  }

  // libpq's own PQexecParams waits for ever.
  Reply exchange(const std::string& sql, const std::vector<const char*>& values) const {
    PGconn* connection = connection_.get();
    const auto require = [&](bool done) {
      if (!done) throw ConnectionLost(first_line(PQerrorMessage(connection)));
    };
    require(PQsendQueryParams(connection, sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(), nullptr,
                              nullptr, 0) == 1);
    for (int unsent = PQflush(connection); unsent != 0; unsent = PQflush(connection)) {
      require(unsent > 0);
      await(POLLIN | POLLOUT);
      require(PQconsumeInput(connection) == 1);
    }
    // The statement's result comes before its transaction commits, which can still fail: the last result counts.
    for (Reply last(nullptr, PQclear);;) {
      while (PQisBusy(connection) != 0) {
        await(POLLIN);
        require(PQconsumeInput(connection) == 1);
      }
      Reply next(PQgetResult(connection), PQclear);
      require(PQstatus(connection) == CONNECTION_OK);
      if (!next) return last;
      last = std::move(next);
    }
  }

  Result interpret(const Reply& reply, bool changes_rows) const {
    const ExecStatusType status = PQresultStatus(reply.get());
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return result_of(reply);
    const std::string state = field(reply, PG_DIAG_SQLSTATE);
    const auto is = [&](std::initializer_list<std::string_view> states) {
      return std::ranges::any_of(states, [&](std::string_view start) { return state.starts_with(start); });
    };
    const std::string reason = first_line(PQresultErrorMessage(reply.get()));
    // Only an ordinary error says that the transaction was rolled back. A pooler reports a lost server in class 08.
    if (field(reply, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR" || is({"08", "40003"})) throw ConnectionLost(reason);
    // A rival came first: with the same key, the same row, the same CREATE TABLE, or in a deadlock.
    if ((changes_rows && is({"23505", "40001", "42P07", "42710"})) || is({"40P01"})) return {};
    const std::string message = fmt::format("{} refused: {}", server_, field(reply, PG_DIAG_MESSAGE_PRIMARY));
    if (is({"42501", "25006"}))
      throw Error(Denied, message, "check that the setting uri names the primary server, and a user with these rights");
    if (is({"22001"}))
      throw Error(InvalidInput, message, "the catalog holds names of 255 characters, and paths and values of 1,000");
    throw Error(is({"22", "3F", "42"}) ? InvalidInput : Unavailable, message);
  }

  PostgresAddress address_;
  std::string server_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
};

}  // namespace

std::unique_ptr<SqlDatabase> postgres_database(const Properties& settings) {
  return std::make_unique<PostgresDatabase>(postgres_address(settings));
}

}  // namespace bergy
