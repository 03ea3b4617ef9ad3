// The authorities that TLS connections trust.
#pragma once

#include <curl/curl.h>

#include <string>

namespace bergy {

// Has `handle` trust those in `file`; if that is empty, those in SSL_CERT_FILE, or else libcurl's own. Reading them
// takes longer than a handshake, so it is done once for the process, where libcurl would do it for each handle.
void set_authorities(CURL* handle, std::string file);

}  // namespace bergy
