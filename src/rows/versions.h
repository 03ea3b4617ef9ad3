// Folding the versions of a row into one, where each may lack some fields. rows/upsert.h defines the marks that say so.
#pragma once

#include <map>

#include "columnar/arrow.h"

namespace bergy {

// The place of each field's mark, by its id.
using MarkPlaces = std::map<int, size_t>;
MarkPlaces mark_places(std::span<const Field> fields);

// The rows of one key, oldest first, that have a say in some field.
struct Versions {
  int64_t begin, end;
};

// For each key and field, the last value that a row gives, or else what the first holds: its old value, or its
// default. `fields` describe the first columns of `rows`.
arrow::ArrayVector fold_versions(std::span<const Field> fields, const Batch& rows, const arrow::BinaryArray& marks,
                                 const std::vector<Versions>& keys);

ArrayPtr take_values(const ArrayPtr& array, std::vector<int64_t> rows);

}  // namespace bergy
