// The catalogs that a session can name: those of the configuration, and those of the embedded database.
#pragma once

#include <map>
#include <string>

#include "bergy/connect.h"

namespace bergy {

struct CatalogSettings {
  Properties properties;  // all that open_catalog needs
  std::string origin;     // where they come from, for messages
  bool embedded = false;
};

struct KnownCatalogs {
  std::map<std::string, CatalogSettings> by_name;
  std::string default_name;
  bool default_was_found = false;  // in a configuration that the user did not name
};

// Reads the configuration and the embedded database, and connects to nothing. A warehouse other than the default counts
// as chosen: only a configuration that was chosen too can then take the default catalog or a name away from it.
KnownCatalogs find_catalogs(const SessionOptions& options);

}  // namespace bergy
