#include "rows/versions.h"

#include <arrow/compute/api_vector.h>

#include "format/types.h"
#include "rows/upsert.h"

namespace bergy {
namespace {

ArrayPtr fold_field(const MarkPlaces& places, const Field& field, const ArrayPtr& values,
                    const arrow::BinaryArray& marks, std::vector<Versions> keys) {
  const size_t place = places.at(field.id);
  const auto lacks = [&](int64_t row) { return marks.value_length(row) > 0 && marks.GetView(row)[place] == kLacking; };
  std::vector<int64_t> picks(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    for (picks[i] = keys[i].end - 1; picks[i] > keys[i].begin && lacks(picks[i]);) --picks[i];
  }
  if (field.type.kind != Kind::Struct) return take_values(values, std::move(picks));

  // A null struct erases its fields, so only the rows after it count.
  for (size_t i = 0; i < keys.size(); ++i) {
    const int64_t first = std::exchange(keys[i].begin, picks[i]);
    keys[i].end = picks[i] + 1;
    for (int64_t row = picks[i]; row >= first; --row) {
      if (row > first && lacks(row)) continue;
      if (values->IsNull(row)) break;
      keys[i].begin = row;
    }
  }
  const auto folded = take_values(values, std::move(picks))->data();
  for (size_t i = 0; i < field.type.fields.size(); ++i) {
    const ArrayPtr child = static_cast<const arrow::StructArray&>(*values).field(static_cast<int>(i));
    folded->child_data[i] = fold_field(places, field.type.fields[i], child, marks, keys)->data();
  }
  return arrow::MakeArray(folded);
}

}  // namespace

MarkPlaces mark_places(std::span<const Field> fields) {
  MarkPlaces places;
  for_each_field(fields, [&](const Field& field) { places.emplace(field.id, places.size()); });
  return places;
}

ArrayPtr take_values(const ArrayPtr& array, std::vector<int64_t> rows) {
  return check(arrow::compute::Take(*array, *int64_array(std::move(rows))));
}

arrow::ArrayVector fold_versions(std::span<const Field> fields, const Batch& rows, const arrow::BinaryArray& marks,
                                 const std::vector<Versions>& keys) {
  const MarkPlaces places = mark_places(fields);
  arrow::ArrayVector columns;
  for (int i = 0; i < std::ssize(fields); ++i)
    columns.push_back(fold_field(places, fields[i], rows->column(i), marks, keys));
  return columns;
}

}  // namespace bergy
