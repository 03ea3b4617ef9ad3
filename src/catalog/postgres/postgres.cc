// The JDBC catalog's database, in PostgreSQL.
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/value.h"
#include "catalog/jdbc/journal_sql.h"
#include "catalog/metastores.h"
#include "catalog/postgres/connect.h"
#include "catalog/postgres/uri.h"
#include "net/socket.h"

namespace bergy {
namespace {

using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

std::string numbered(std::string_view sql) {
  std::string text;
  int count = 0;
  for (const char c : sql) text += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
  return text;
}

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
    connection_.reset();
    connection_ = connect_to_postgres(address_.keywords);
    PGconn* connection = connection_.get();
    server_ = fmt::format("PostgreSQL at {}:{}", PQhost(connection), PQport(connection));
    PQsetnonblocking(connection, 1);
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
  PostgresConnection connection_{nullptr, PQfinish};
};

}  // namespace

std::unique_ptr<SqlDatabase> postgres_database(const Properties& settings) {
  return std::make_unique<PostgresDatabase>(postgres_address(settings));
}

}  // namespace bergy
