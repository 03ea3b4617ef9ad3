// Table properties by which a stream leaves word for later runs, and for a revert.
#pragma once

#include "bergy/util/text.h"
#include "format/properties.h"

namespace bergy {

// The columns of the last --key, with commas between them. A run without the flag uses these.
inline constexpr const char* kStreamsKeyProperty = "bergy.stream-key";
// The sequence number of the newest commit for which a stream's source had deleted rows, whether the table had them or
// not. It is no summary, since a stream's commits are thinned.
inline constexpr const char* kSourceDeletedProperty = "bergy.source-deleted-in";

// Empty if no stream has had a key.
inline std::vector<std::string> streams_key(const Properties& properties) {
  const auto key = string_property(properties, kStreamsKeyProperty);
  return key ? split(*key, ',') : std::vector<std::string>();
}

}  // namespace bergy
