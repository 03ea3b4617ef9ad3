// What kind of catalog a set of settings describes.
#pragma once

#include <string>

#include "bergy/connect.h"

namespace bergy {

// `bergy run --serve` sets it to the address of its server.
inline constexpr const char* kServedVariable = "BERGY_REST_URI";

// As connect_catalog() and sqlite_catalog(), but whatever BERGY_BRANCH says.
std::shared_ptr<Catalog> open_catalog(const std::string& name, const Properties& properties,
                                      std::shared_ptr<Runtime> runtime);
std::shared_ptr<Catalog> open_embedded_catalog(const std::string& warehouse, const std::string& name,
                                               std::shared_ptr<Runtime> runtime);

// The setting `type`, or else what `catalog-impl` or `uri` imply. Empty if none of them is set.
std::string catalog_type(const Properties& properties);

}  // namespace bergy
