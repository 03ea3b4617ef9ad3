// Decides which keys go from equality deletes when rows are erased.
#pragma once

#include "lake/erase/eraser.h"

namespace bergy {

// Whether the column is, or holds, one of the file's keys.
bool is_key_of(const ContentFile& deletes, const Field& column);

// A key goes if an erased row has it, or if it matches the condition itself. But it stays if any other row of the
// history has it too: the delete is then still needed, and tells nothing that that row does not. Sets `rows` and
// `changes` of each of the deletes.
void plan_equality_deletes(const std::vector<TracedFile*>& deletes, const std::vector<TracedFile*>& data,
                           const Matches& matches);

}  // namespace bergy
