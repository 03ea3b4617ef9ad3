#include "columnar/sieve/gather.h"

#include <arrow/compute/api_vector.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_generate.h>

#include "columnar/arrow.h"

namespace bergy {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;
using Rows = std::span<const uint32_t>;

BufferPtr gather_validity(const arrow::ArrayData& column, Rows rows) {
  if (column.GetNullCount() == 0) return nullptr;
  BufferPtr bits = check(arrow::AllocateBitmap(std::ssize(rows)));
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, std::ssize(rows), [&, row = rows.begin()]() mutable {
    return arrow::bit_util::GetBit(column.buffers[0]->data(), column.offset + *row++);
  });
  return bits;
}

template <class T>
arrow::BufferVector gather_values(const arrow::ArrayData& column, Rows rows) {
  BufferPtr buffer = check(arrow::AllocateBuffer(std::ssize(rows) * int64_t{sizeof(T)}));
  std::ranges::transform(rows, buffer->mutable_data_as<T>(),
                         [values = column.GetValues<T>(1)](uint32_t row) { return values[row]; });
  return {gather_validity(column, rows), buffer};
}

arrow::BufferVector gather_strings(const arrow::ArrayData& column, Rows rows) {
  const auto* from = column.GetValues<int32_t>(1);
  BufferPtr offsets = check(arrow::AllocateBuffer((std::ssize(rows) + 1) * 4));
  auto* to = offsets->mutable_data_as<int32_t>();
  to[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) to[i + 1] = to[i] + (from[rows[i] + 1] - from[rows[i]]);
  BufferPtr bytes = check(arrow::AllocateBuffer(to[rows.size()]));
  // Neighbours are copied together.
  for (size_t first = 0, end = 1; first < rows.size() && bytes->size() > 0; first = end++) {
    while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
    std::memcpy(bytes->mutable_data() + to[first], column.buffers[2]->data() + from[rows[first]], to[end] - to[first]);
  }
  return {gather_validity(column, rows), offsets, bytes};
}

std::shared_ptr<arrow::ArrayData> gather_column(const std::shared_ptr<arrow::ArrayData>& column, Rows rows) {
  const auto made_of = [&](arrow::BufferVector buffers) {
    auto data = arrow::ArrayData::Make(column->type, std::ssize(rows), std::move(buffers));
    data->dictionary = column->dictionary;
    return data;
  };
  if (arrow::is_binary_like(column->type->id())) return made_of(gather_strings(*column, rows));
  if (column->type->byte_width() == 4) return made_of(gather_values<std::array<char, 4>>(*column, rows));
  if (column->type->byte_width() == 8) return made_of(gather_values<std::array<char, 8>>(*column, rows));
  if (column->type->byte_width() == 16) return made_of(gather_values<std::array<char, 16>>(*column, rows));
  const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  return check(arrow::compute::Take(*arrow::MakeArray(column), indices))->data();
}

}  // namespace

Batch gather_rows(const Batch& batch, Rows rows) {
  if (std::ssize(rows) == batch->num_rows()) return batch;
  if (rows.empty()) return batch->Slice(0, 0);
  arrow::ArrayDataVector columns;
  for (const auto& column : batch->column_data()) columns.push_back(gather_column(column, rows));
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(rows), std::move(columns));
}

}  // namespace bergy
