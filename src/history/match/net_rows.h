// What is left of added and removed rows once equal ones have cancelled, one for one.
#pragma once

#include <span>
#include <vector>

#include "history/match/row_source.h"

namespace bergy {

using NetReader = std::function<SignedRows()>;

// The first `width` columns are compared, and any others are carried along. The result is exact in any order of the
// rows. It is quickest if the rows that cancel are in much the same order on both sides, and then most of what is left
// keeps its order too. Nothing is read before the first call.
NetReader net_rows(std::shared_ptr<Runtime> runtime, std::vector<RowSource> sources, int width, int sharers = 1);

// Whether there are both added and removed rows, so that some may cancel out.
bool may_cancel(std::span<const RowSource> sources);

}  // namespace bergy
