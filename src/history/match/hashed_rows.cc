#include "history/match/hashed_rows.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cmath>

namespace bergy {
namespace {

template <class Array>
const Array& array_as(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

// The cells of an array that is not nested, as numbers or as bytes that are equal exactly if the values are.
template <class Number>
struct NumberCells {
  explicit NumberCells(const arrow::Array& array) : values(array.data()->GetValues<Number>(1)) {}

  uint64_t operator()(int64_t i) const {
    if constexpr (std::is_integral_v<Number>) {
      return values[i];
    } else {
      return std::isnan(values[i]) ? UINT64_MAX : std::bit_cast<uint64_t>(double{values[i]});
    }
  }

  const Number* values;
};

template <class Array>
struct ViewCells {
  explicit ViewCells(const arrow::Array& array) : typed(array_as<Array>(array)) {}

  auto operator()(int64_t i) const { return typed.GetView(i); }

  const Array& typed;
};

// Calls `use` with the cells of each of the arrays, which have one type.
template <class Use, class... Arrays>
void with_cells(const arrow::DataType& type, const Use& use, const Arrays&... arrays) {
  switch (type.id()) {
    case arrow::Type::NA: return;
    case arrow::Type::FLOAT: return use(NumberCells<float>(arrays)...);
    case arrow::Type::DOUBLE: return use(NumberCells<double>(arrays)...);
    case arrow::Type::BOOL: return use(ViewCells<arrow::BooleanArray>(arrays)...);
    case arrow::Type::STRING:
    case arrow::Type::BINARY: return use(ViewCells<arrow::BinaryArray>(arrays)...);
    case arrow::Type::DECIMAL128:
    case arrow::Type::FIXED_SIZE_BINARY: return use(ViewCells<arrow::FixedSizeBinaryArray>(arrays)...);
    default:
      return type.byte_width() == 4 ? use(NumberCells<uint32_t>(arrays)...) : use(NumberCells<uint64_t>(arrays)...);
  }
}

bool is_list(const arrow::Array& array) {
  return array.type_id() == arrow::Type::LIST || array.type_id() == arrow::Type::MAP;
}

uint64_t stir(uint64_t hash, uint64_t cell) {
  const auto product = static_cast<__uint128_t>(hash ^ cell ^ 0x243f6a8885a308d3) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

uint64_t stir(uint64_t hash, std::string_view cell) { return stir(hash, XXH3_64bits(cell.data(), cell.size())); }

template <class Cell>
void stir_cells(const arrow::Array& array, std::span<uint64_t> hashes, Cell cell) {
  constexpr uint64_t kNull = 0x13198a2e03707344;
  if (array.null_count() == 0) {
    for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = stir(hashes[i], cell(i));
    return;
  }
  for (size_t i = 0; i < hashes.size(); ++i)
    hashes[i] = array.IsNull(i) ? stir(hashes[i], kNull) : stir(hashes[i], cell(i));
}

void stir_column(const arrow::Array& array, std::span<uint64_t> hashes) {
  if (hashes.empty()) return;
  if (array.type_id() == arrow::Type::STRUCT) {
    std::vector<uint64_t> cells(hashes.size());
    for (const ArrayPtr& field : array_as<arrow::StructArray>(array).fields()) stir_column(*field, cells);
    return stir_cells(array, hashes, [&](int64_t i) { return cells[i]; });
  }
  if (!is_list(array))
    return with_cells(*array.type(), [&](const auto& cells) { stir_cells(array, hashes, cells); }, array);
  const auto& list = array_as<arrow::ListArray>(array);
  const int64_t first = list.value_offset(0);
  std::vector<uint64_t> items(list.value_offset(list.length()) - first);
  stir_column(*list.values()->Slice(first, std::ssize(items)), items);
  stir_cells(array, hashes, [&](int64_t i) {
    uint64_t hash = 0;
    for (int64_t item = list.value_offset(i); item < list.value_offset(i + 1); ++item)
      hash = stir(hash, items[item - first]);
    return hash;
  });
}

template <class Same>
void compare_cells(const arrow::Array& left, const arrow::Array& right, std::span<const RowPair> pairs,
                   std::span<uint8_t> equal, Same same) {
  if (left.null_count() == 0 && right.null_count() == 0) {
    for (size_t i = 0; i < pairs.size(); ++i) equal[i] &= same(i, pairs[i].left, pairs[i].right);
    return;
  }
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [l, r] = pairs[i];
    equal[i] &= left.IsNull(l) || right.IsNull(r) ? left.IsNull(l) == right.IsNull(r) : same(i, l, r);
  }
}

// Clears the byte of each pair whose cells differ.
void compare_columns(const arrow::Array& left, const arrow::Array& right, std::span<const RowPair> pairs,
                     std::span<uint8_t> equal) {
  if (left.type_id() == arrow::Type::STRUCT) {
    std::vector<uint8_t> fields(pairs.size(), 1);
    for (int i = 0; i < left.num_fields(); ++i) {
      compare_columns(*array_as<arrow::StructArray>(left).field(i), *array_as<arrow::StructArray>(right).field(i),
                      pairs, fields);
    }
    return compare_cells(left, right, pairs, equal, [&](size_t i, int32_t, int32_t) { return fields[i] != 0; });
  }
  if (!is_list(left)) {
    const auto compare = [&](const auto& a, const auto& b) {
      compare_cells(left, right, pairs, equal, [a, b](size_t, int32_t l, int32_t r) { return a(l) == b(r); });
    };
    return with_cells(*left.type(), compare, left, right);
  }
  const auto &a = array_as<arrow::ListArray>(left), &b = array_as<arrow::ListArray>(right);
  std::vector<RowPair> items;
  std::vector<size_t> owners;
  compare_cells(left, right, pairs, equal, [&](size_t i, int32_t l, int32_t r) {
    if (a.value_length(l) != b.value_length(r)) return false;
    for (int32_t n = 0; n < a.value_length(l); ++n) items.push_back({a.value_offset(l) + n, b.value_offset(r) + n});
    owners.resize(items.size(), i);
    return true;
  });
  std::vector<uint8_t> equal_items(items.size(), 1);
  compare_columns(*a.values(), *b.values(), items, equal_items);
  for (size_t i = 0; i < items.size(); ++i) equal[owners[i]] &= equal_items[i];
}

}  // namespace

Batch with_hashes(const Batch& rows, int width) {
  const int64_t count = rows->num_rows();
  std::vector<uint64_t> hashes(count);
  for (int i = 0; i < width; ++i) stir_column(*rows->column(i), hashes);
  for (uint64_t& hash : hashes) hash = stir(hash, uint64_t{0});  // one round leaves a pattern in a run of integers
  return append_column(rows, std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(hashes))));
}

Batch without_hashes(const Batch& hashed) { return slice_columns(hashed, 0, hashed->num_columns() - 1); }

std::span<const uint64_t> hashes_in(const Batch& hashed) {
  return {hashed->column_data().back()->GetValues<uint64_t>(1), static_cast<size_t>(hashed->num_rows())};
}

std::vector<uint8_t> equal_rows(const Batch& left, const Batch& right, int width, std::span<const RowPair> pairs) {
  std::vector<uint8_t> equal(pairs.size(), 1);
  for (int i = 0; i < width && !pairs.empty(); ++i) compare_columns(*left->column(i), *right->column(i), pairs, equal);
  return equal;
}

Batch rows_without(const Batch& batch, std::vector<uint8_t> drop) {
  for (uint8_t& flag : drop) flag = flag == 0 ? 1 : 0;
  return filter_rows(batch, drop);
}

}  // namespace bergy
