// Changes the names in a view's SQL, in whichever dialect, so that a copy of the view reads the copies of its tables.
#pragma once

#include <vector>

#include "lake/copy/contents.h"

namespace bergy {

// Only the names in `copied` are changed, and all other text stays as it is.
ViewVersion redirected_view(ViewVersion view, const Renaming& renaming, const std::vector<Name>& copied);

}  // namespace bergy
