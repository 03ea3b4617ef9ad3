// Connecting to catalogs by their settings, and reading those settings from where PyIceberg keeps them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "bergy/catalog.h"

namespace bergy {

// `properties` has the keys of .pyiceberg.yaml, those of the storage included. They are checked at once, and no
// request is made before the catalog is used.
std::shared_ptr<Catalog> connect_catalog(const std::string& name, const Properties& properties,
                                         std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>());

struct Configuration {
  std::string file;                            // the one that was read, if any
  std::map<std::string, Properties> catalogs;  // keys are in lower case, and nested ones are joined with dots
  std::optional<std::string> default_catalog;
};

// Reads `file`, or else the first .pyiceberg.yaml in $PYICEBERG_HOME, the home folder and the current folder. Variables
// such as PYICEBERG_CATALOG__NAME__S3__ENDPOINT override the file, and those that start with BERGY_ override both.
Configuration read_configuration(const std::optional<std::string>& file = std::nullopt);

class Cluster;

// Which catalogs a session knows.
struct SessionOptions {
  std::string warehouse = "warehouse";
  std::optional<std::string> catalog{};  // "lake", unless the warehouse holds exactly one other
  std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>();
  std::optional<std::string> config{};  // a file of named catalogs, with the keys of .pyiceberg.yaml
  Properties properties{};              // the same keys for the default catalog, which override those of any file
  // For the procedures that take `ray`. Ray is reached through Python, so the program supplies the way.
  std::function<std::unique_ptr<Cluster>(const std::string& address, const Properties& options, const Runtime&)>
      connect_ray{};
  // Reads and writes go to this branch of every table, and what main would show at once is refused unless it is
  // allowed. If they are not given, BERGY_BRANCH and BERGY_ALLOW_MAIN_CHANGES count.
  std::optional<std::string> branch{};
  std::optional<bool> allow_main_changes{};
};

}  // namespace bergy
