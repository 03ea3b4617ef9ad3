// Expiring a stream's older commits on main, and deleting what only they needed.
#pragma once

#include <span>

#include "bergy/catalog.h"

namespace bergy::stream {

// Each leaves a table alone that may not delete files. The tables follow the commits that are made.

// `together` are all the tables that the stream fills, with this one. They get the same hourly tags.
void thin_if_due(Table& table, std::span<Table* const> together);
// Deletes the files whose grace period has ended.
void free_if_due(Table& table);

}  // namespace bergy::stream
