// Connecting to PostgreSQL, with verified TLS as the default for a server on another host.
#pragma once

#include <libpq-fe.h>

#include <memory>

#include "bergy/value.h"

namespace bergy {

using PostgresConnection = std::unique_ptr<PGconn, void (*)(PGconn*)>;

// `keywords` are libpq's. No error shows the password.
PostgresConnection connect_to_postgres(const Properties& keywords);

// Of one of libpq's messages.
std::string first_line(std::string_view text);

}  // namespace bergy
