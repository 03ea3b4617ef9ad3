// A session with the source's server, in which values have one spelling whatever the server's settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bergy/runtime.h"
#include "catalog/postgres/connect.h"

namespace bergy::postgres {

// A place in the write-ahead log (WAL), which people write as "16/B374D848".
using Lsn = uint64_t;
std::string format_lsn(Lsn lsn);
Lsn parse_lsn(std::string_view text);

std::string literal(std::string_view text);
std::string identifier(std::string_view name);

// Throws Conflict, on which the loop drops the delivery, if the stream has been asked to finish.
void give_up_if_finishing(const Runtime& runtime);

// Every function throws Unavailable if the server is away.
class Connection {
 public:
  enum class Mode { Queries, Replication };  // the second takes queries too
  using Rows = std::vector<std::vector<std::string>>;

  Connection(const std::string& address, Mode mode, const Runtime& runtime);

  // The rows of the last statement. If that starts a COPY, receive() comes next.
  // With `waits_for`, which says why it may take long, there is no time-out.
  Rows query(const std::string& sql, std::string_view waits_for = {});
  std::string value(const std::string& sql) { return query(sql).at(0).at(0); }

  // The next message of a COPY, valid until the next call. Nullopt if none has come soon, or the COPY has ended.
  std::optional<std::string_view> receive();
  bool is_copying() const { return is_copying_; }
  void send(std::string_view message);

  int major_version() const;
  // The digits that the database's currency has after the point.
  int money_scale() const { return money_scale_; }

 private:
  void set_up();
  Rows results(std::string_view waits_for);
  void await_result(std::string_view waits_for);
  int take_message();
  void require(bool succeeded) const;

  const Runtime& runtime_;
  PostgresConnection connection_{nullptr, PQfinish};
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, PQfreemem};
  Millis reply_timeout_ = 0;
  int money_scale_ = 0;
  bool is_copying_ = false;
};

}  // namespace bergy::postgres
