// What kind of catalog a set of settings describes.
#pragma once

#include <string>

#include "bergy/connect.h"

namespace bergy {

// `bergy run --serve` sets it to the address of its server.
inline constexpr const char* kServedVariable = "BERGY_REST_URI";

// The setting `type`, or else what `catalog-impl` or `uri` imply. Empty if none of them is set.
std::string catalog_type(const Properties& properties);

}  // namespace bergy
