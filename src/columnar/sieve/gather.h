// Copying some rows of a batch.
#pragma once

#include <cstdint>
#include <span>

#include "columnar/batch.h"

namespace bergy {

// `rows` ascend. Like take_rows(), but several times as fast for numbers and strings.
Batch gather_rows(const Batch& batch, std::span<const uint32_t> rows);

}  // namespace bergy
