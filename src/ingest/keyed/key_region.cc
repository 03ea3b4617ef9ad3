#include "ingest/keyed/key_region.h"

#include <algorithm>

#include "base/transformed.h"
#include "columnar/conform.h"
#include "format/types.h"

namespace bergy::stream {
namespace {

constexpr int64_t kMostListed = 2000;
constexpr size_t kMostColumns = 4;

// Leaving a column out only widens the region. Bounds say little about floats, because of NaN and the two zeros.
std::vector<int> bounded_ids(const std::vector<Field>& fields, std::vector<int> ids) {
  if (ids.empty()) ids = transformed(fields, &Field::id);
  std::erase_if(ids, [&](int id) {
    const Kind kind = find_field(fields, id)->type.kind;
    return !is_ordered(kind) || is_floating(kind);
  });
  ids.resize(std::min(ids.size(), kMostColumns));
  return ids;
}

}  // namespace

KeyRegion::KeyRegion(const std::vector<Field>& fields, const std::vector<int>& key_ids)
    : fields_(fields),
      ids_(bounded_ids(fields, key_ids)),
      columns_(only_fields(fields, ids_)),
      bounds_(columns_, ids_),
      listed_(ids_.size()) {}

void KeyRegion::include(const Batch& rows, const std::vector<uint8_t>& wanted) {
  const Batch keys = filter_rows(conform(rows, fields_, columns_), wanted);
  bounds_.include(keys);
  count_ += keys->num_rows();
  for (size_t i = 0; i < ids_.size() && count_ <= kMostListed; ++i) {
    const Type& type = find_field(columns_, ids_[i])->type;
    const ArrayPtr values = column_of(columns_, keys, ids_[i]);
    for (int64_t row = 0; row < values->length(); ++row) listed_[i].push_back(value_at(type, *values, row));
  }
}

Expr KeyRegion::expr() const {
  if (count_ > kMostListed) return bounds_.expr();
  Expr all;
  for (size_t i = 0; i < ids_.size(); ++i) {
    const Field& column = *find_field(columns_, ids_[i]);
    std::vector<Value> values = listed_[i];
    const bool has_null = std::erase_if(values, [](const Value& value) { return value.is_null(); }) > 0;
    Expr any = has_null ? test(Expr::IsNull, column) : Expr{Expr::False};
    if (!values.empty()) any = std::move(any) || test(Expr::In, column, std::move(values));
    all = std::move(all) && std::move(any);
  }
  return all;
}

}  // namespace bergy::stream
