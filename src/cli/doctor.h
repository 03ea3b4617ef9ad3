// Trying each catalog and its storage, to say what is wrong with the settings.
#pragma once

#include "bergy/session.h"

namespace bergy {

// A row for each check, of every catalog or of the one that was chosen. If any failed, the result ends in CheckFailed.
// The only change that it makes is one small file for each catalog, which it deletes again.
Result diagnose(const SessionOptions& options);

}  // namespace bergy
