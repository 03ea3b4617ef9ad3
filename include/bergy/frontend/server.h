// `bergy serve`: the REST catalog and the page, over one catalog.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bergy/session.h"

namespace bergy::server {

// As they were typed.
struct ServeOptions {
  std::string host = "127.0.0.1";
  int port = 8181;
  std::optional<std::string> token;
  std::optional<std::string> tls_certificate, tls_key;
  bool read_only = false;
  std::vector<std::string> roots, host_names;
  std::optional<std::string> maintain_every;
  std::string max_body = "16MiB";
  std::string timeout = "30s";
  std::optional<std::string> branch;  // what clients get as main, unless they ask for another
  // If it is set, the server prints nothing and takes no signal: it calls this with its address, and stops after it.
  std::function<void(const std::string&)> meanwhile;
};

// Prints its address, and serves until SIGTERM or SIGINT.
void serve(const SessionOptions& session, const ServeOptions& options);

}  // namespace bergy::server
