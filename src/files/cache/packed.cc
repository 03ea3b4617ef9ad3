#include "files/cache/packed.h"

#include <arrow/memory_pool.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>

namespace bergy {
namespace {

// Calls `visit` with a number that has this many bytes.
template <class Visit>
void with_width(int width, Visit visit) {
  if (width == 1) return visit(uint8_t());
  if (width == 2) return visit(uint16_t());
  visit(uint32_t());
}

}  // namespace

PackedArray::PackedArray(const arrow::Array& array) : data_(array.data()->Copy()) {
  switch (array.type_id()) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::DICTIONARY: pack<int32_t>(); break;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP: pack<int64_t>(); break;
    default: break;
  }
  // Arrow's usual allocator frees memory only when the thread that took it runs again, and an idle session's do not.
  for (auto& buffer : data_->buffers) {
    if (buffer) buffer = check(buffer->CopySlice(0, buffer->size(), arrow::system_memory_pool()));
  }
}

template <class T>
void PackedArray::pack() {
  const std::span values(data_->GetValues<T>(1), data_->length);
  T least = std::numeric_limits<T>::max(), greatest = std::numeric_limits<T>::min();
  for (const T value : values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const uint64_t span = static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least);
  const size_t width = span <= UINT8_MAX ? 1 : span <= UINT16_MAX ? 2 : span <= UINT32_MAX ? 4 : 8;
  if (values.empty() || width >= sizeof(T)) return;
  least_ = least;
  width_ = static_cast<int>(width);
  std::shared_ptr<arrow::Buffer> distances = check(arrow::AllocateBuffer(data_->length * width_));
  with_width(width_, [&]<class Narrow>(Narrow) {
    std::ranges::transform(values, distances->mutable_data_as<Narrow>(),
                           [least](T value) { return static_cast<Narrow>(value - least); });
  });
  data_->buffers[1] = std::move(distances);
}

template <class T>
void PackedArray::widen(int64_t offset, int64_t count, T* out) const {
  with_width(width_, [&]<class Narrow>(Narrow) {
    std::ranges::transform(std::span(data_->buffers[1]->data_as<Narrow>() + offset, count), out,
                           [least = static_cast<T>(least_)](Narrow distance) { return least + distance; });
  });
}

int64_t PackedArray::bytes() const {
  constexpr int64_t kBookkeeping = 512;
  return kBookkeeping + capacity_of(*data_);
}

ArrayPtr PackedArray::unpack(int64_t offset, int64_t count) const {
  if (width_ == 0) return arrow::MakeArray(data_->Slice(offset, count));
  const int width = data_->type->byte_width();
  std::shared_ptr<arrow::Buffer> values = check(arrow::AllocateBuffer(count * width)), present = data_->buffers[0];
  if (width == 4) {
    widen(offset, count, values->mutable_data_as<int32_t>());
  } else {
    widen(offset, count, values->mutable_data_as<int64_t>());
  }
  if (present && offset > 0)
    present = check(arrow::internal::CopyBitmap(arrow::default_memory_pool(), present->data(), offset, count));
  const auto data = arrow::ArrayData::Make(data_->type, count, {present, values});
  data->dictionary = data_->dictionary;
  return arrow::MakeArray(data);
}

int64_t capacity_of(const arrow::ArrayData& data) {
  int64_t bytes = 0;
  for (const auto& buffer : data.buffers) bytes += buffer ? buffer->capacity() : 0;
  return bytes;
}

}  // namespace bergy
