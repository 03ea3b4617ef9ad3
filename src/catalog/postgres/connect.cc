#include "catalog/postgres/connect.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "net/http_trust.h"
#include "net/settings.h"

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

// libpq gives no code for these, and its text names the address and never the password.
[[noreturn]] void fail_to_connect(const PGconn* connection) {
  const std::string reason = first_line(PQerrorMessage(connection));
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

}  // namespace

std::string first_line(std::string_view text) { return std::string(trim(text.substr(0, text.find('\n')))); }

PostgresConnection connect_to_postgres(const Properties& keywords) {
  PostgresConnection connection(connect_with_verified_tls(keywords), PQfinish);
  if (PQstatus(connection.get()) != CONNECTION_OK) fail_to_connect(connection.get());
  PQsetNoticeProcessor(connection.get(), [](void*, const char*) {}, nullptr);
  return connection;
}

}  // namespace bergy
