// Table properties by which a stream leaves word for later runs, and for a revert.
#pragma once

namespace bergy {

// The columns of the last --key, with commas between them. A run without the flag uses these.
inline constexpr const char* kStreamsKeyProperty = "bergy.stream-key";
// The sequence number of the newest commit for which a stream's source had deleted rows, whether the table had them or
// not. It is no summary, since a stream's commits are thinned.
inline constexpr const char* kSourceDeletedProperty = "bergy.source-deleted-in";

}  // namespace bergy
