// A view's metadata file as a value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bergy/runtime.h"
#include "bergy/schema.h"

namespace bergy {

struct ViewRepresentation {
  std::string dialect;
  std::string sql;
};

// One definition of a view.
struct ViewVersion {
  Schema schema;
  std::vector<ViewRepresentation> representations;
  std::string default_catalog;  // empty: the catalog that holds the view
  std::vector<std::string> default_namespace;
};

struct ViewMetadata {
  std::string location;
  Properties properties;
  ViewVersion current;
  std::string json;  // the whole file, from which the next one takes its history
};

ViewMetadata parse_view_metadata(std::string_view bytes);

// The first version of a new view.
ViewMetadata create_view_metadata(const ViewVersion& version, const Properties& properties, const std::string& uuid,
                                  const std::string& location, Millis now);
// `base` with a new current version.
ViewMetadata replace_view_version(const ViewMetadata& base, const ViewVersion& version, const Properties& properties,
                                  Millis now);

}  // namespace bergy
