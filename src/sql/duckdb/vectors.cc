// Between Arrow's arrays and DuckDB's vectors.
#include <arrow/builder.h>
#include <arrow/util/bitmap_ops.h>

#include "base/bytes.h"
#include "bergy/util/time.h"
#include "columnar/arrow.h"
#include "sql/duckdb/duck.h"

namespace bergy {
namespace {

using duckdb::FlatVector;
using duckdb::hugeint_t;
using duckdb::ListVector;
using duckdb::PhysicalType;
using duckdb::StructVector;
using duckdb::Vector;

// DuckDB flips a UUID's first bit, so that it sorts as a signed number.
constexpr uint64_t kUuidFlip = uint64_t{1} << 63;

struct ArrayHolder final : duckdb::VectorBuffer {
  explicit ArrayHolder(ArrayPtr array)
      : VectorBuffer(duckdb::VectorBufferType::OPAQUE_BUFFER), array(std::move(array)) {}
  ArrayPtr array;
};

template <class T, class Get>
void fill_with(Vector& out, int64_t count, Get get) {
  T* values = FlatVector::GetData<T>(out);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(get(i));
}

void fill_decimals(Vector& out, const arrow::FixedSizeBinaryArray& array, int64_t offset, int64_t count) {
  const auto* bytes = reinterpret_cast<const char*>(array.raw_values()) + 16 * offset;
  const auto low = [&](int64_t i) { return load_le<int64_t>(bytes + 16 * i); };
  switch (out.GetType().InternalType()) {
    case PhysicalType::INT16: return fill_with<int16_t>(out, count, low);
    case PhysicalType::INT32: return fill_with<int32_t>(out, count, low);
    case PhysicalType::INT64: return fill_with<int64_t>(out, count, low);
    default:
      return fill_with<hugeint_t>(out, count,
                                  [&](int64_t i) { return hugeint_t(load_le<int64_t>(bytes + 16 * i + 8), low(i)); });
  }
}

template <class Array>
void fill_strings(Vector& out, const ArrayPtr& array, int64_t offset, int64_t count) {
  duckdb::StringVector::AddBuffer(out, duckdb::make_buffer<ArrayHolder>(array));
  fill_with<duckdb::string_t>(out, count, [&, &strings = static_cast<const Array&>(*array)](int64_t i) {
    const std::string_view view = strings.GetView(offset + i);
    return duckdb::string_t(view.data(), static_cast<uint32_t>(view.size()));
  });
}

// Whether DuckDB lays the values out as the array does. A decimal may come unscaled.
bool is_laid_out_alike(const Type& type, const arrow::Array& array) {
  return array.type_id() == arrow::Type::INT64 ||
         (arrow::is_primitive(array.type_id()) && type.kind != Kind::Boolean && type.kind != Kind::Unknown);
}

void fill_validity(Vector& out, const arrow::Array& array, int64_t offset, int64_t count) {
  if (array.null_count() == 0) return;
  FlatVector::Validity(out).EnsureWritable();
  arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset() + offset, count,
                              reinterpret_cast<uint8_t*>(FlatVector::Validity(out).GetData()), 0);
}

const uint8_t* address_of(const arrow::Array& array, int64_t offset) {
  return array.data()->buffers[1]->data() + (array.offset() + offset) * array.type()->byte_width();
}

void fill_flat(Vector& out, const Type& type, const ArrayPtr& array, int64_t offset, int64_t count);

void fill_nested(Vector& out, const Type& type, const ArrayPtr& array, int64_t offset, int64_t count) {
  if (type.kind == Kind::Struct) {
    const auto& fields = static_cast<const arrow::StructArray&>(*array);
    // DuckDB expects the fields of a null struct to be null too.
    for (int i = 0; i < fields.num_fields(); ++i) {
      const auto slice = std::static_pointer_cast<arrow::StructArray>(fields.Slice(offset, count));
      fill_flat(*StructVector::GetEntries(out)[i], type.fields[i].type, check(slice->GetFlattenedField(i)), 0, count);
    }
    return;
  }
  const auto& list = static_cast<const arrow::ListArray&>(*array);
  const int64_t first = list.value_offset(offset);
  const int64_t total = list.value_offset(offset + count) - first;
  fill_with<duckdb::list_entry_t>(out, count, [&](int64_t i) {
    return duckdb::list_entry_t(list.value_offset(offset + i) - first, list.value_length(offset + i));
  });
  ListVector::Reserve(out, total);
  ListVector::SetListSize(out, total);
  if (total > 0)
    fill_flat(ListVector::GetEntry(out), type.kind == Kind::List ? type.fields[0].type : struct_type(type.fields),
              list.values(), first, total);
}

void fill_flat(Vector& out, const Type& type, const ArrayPtr& array, int64_t offset, int64_t count) {
  if (type.kind == Kind::Unknown) return FlatVector::Validity(out).SetAllInvalid(count);
  fill_validity(out, *array, offset, count);
  if (type.is_nested()) return fill_nested(out, type, array, offset, count);
  switch (array->type_id() == arrow::Type::INT64 ? Kind::Long : type.kind) {  // a decimal may come unscaled
    case Kind::Boolean:
      return fill_with<bool>(
          out, count, [&](int64_t i) { return static_cast<const arrow::BooleanArray&>(*array).Value(offset + i); });
    case Kind::Decimal:
      return fill_decimals(out, static_cast<const arrow::FixedSizeBinaryArray&>(*array), offset, count);
    case Kind::Fixed: return fill_strings<arrow::FixedSizeBinaryArray>(out, array, offset, count);
    case Kind::Uuid:
      return fill_with<hugeint_t>(out, count, [&](int64_t i) {
        const char* bytes = static_cast<const arrow::FixedSizeBinaryArray&>(*array).GetView(offset + i).data();
        return hugeint_t(static_cast<int64_t>(__builtin_bswap64(load_le<uint64_t>(bytes)) ^ kUuidFlip),
                         __builtin_bswap64(load_le<uint64_t>(bytes + 8)));
      });
    default:
      if (type.kind >= Kind::String) return fill_strings<arrow::BinaryArray>(out, array, offset, count);
      std::memcpy(FlatVector::GetData(out), address_of(*array, offset), count * array->type()->byte_width());
  }
}

// Calls `append` with each value that is not null.
template <class Builder, class T, class Append>
void append_each(arrow::ArrayBuilder& any, Vector& vector, size_t offset, size_t count, Append append) {
  auto& builder = static_cast<Builder&>(any);
  const T* values = FlatVector::GetDataUnsafe<T>(vector);
  const duckdb::ValidityMask& validity = FlatVector::Validity(vector);
  check(builder.Reserve(static_cast<int64_t>(count)));
  for (size_t i = offset; i < offset + count; ++i) {
    if (validity.RowIsValid(i)) {
      append(builder, values[i]);
    } else {
      check(builder.AppendNull());
    }
  }
}

template <class Builder, class T = typename Builder::value_type>
void append_plain(arrow::ArrayBuilder& builder, Vector& vector, size_t offset, size_t count) {
  append_each<Builder, T>(builder, vector, offset, count, [](Builder& out, T value) { out.UnsafeAppend(value); });
}

template <class T>
void append_decimals(arrow::ArrayBuilder& builder, Vector& vector, size_t offset, size_t count) {
  append_each<arrow::Decimal128Builder, T>(builder, vector, offset, count, [](auto& out, hugeint_t value) {
    out.UnsafeAppend(arrow::Decimal128(value.upper, value.lower));
  });
}

void append_nested(arrow::ArrayBuilder& builder, const Type& type, Vector& vector, size_t offset, size_t count) {
  using Entry = duckdb::list_entry_t;
  if (type.kind == Kind::Struct) {
    auto& fields = static_cast<arrow::StructBuilder&>(builder);
    for (size_t i = offset; i < offset + count; ++i) check(fields.Append(FlatVector::Validity(vector).RowIsValid(i)));
    for (int i = 0; i < fields.num_fields(); ++i)
      append_vector(*fields.field_builder(i), type.fields[i].type, *StructVector::GetEntries(vector)[i], offset, count);
  } else if (type.kind == Kind::List) {
    append_each<arrow::ListBuilder, Entry>(builder, vector, offset, count, [&](auto& out, Entry entry) {
      check(out.Append());
      append_vector(*out.value_builder(), type.fields[0].type, ListVector::GetEntry(vector), entry.offset,
                    entry.length);
    });
  } else {
    auto& parts = StructVector::GetEntries(ListVector::GetEntry(vector));
    append_each<arrow::MapBuilder, Entry>(builder, vector, offset, count, [&](auto& out, Entry entry) {
      check(out.Append());
      append_vector(*out.key_builder(), type.fields[0].type, *parts[0], entry.offset, entry.length);
      append_vector(*out.item_builder(), type.fields[1].type, *parts[1], entry.offset, entry.length);
    });
  }
}

}  // namespace

void ColumnFiller::fill(Vector& out, const Type& type, const ArrayPtr& array, int64_t offset, int64_t count) {
  if (is_laid_out_alike(type, *array)) {  // DuckDB never writes to the vectors of a scan
    fill_validity(out, *array, offset, count);
    FlatVector::SetData(out, const_cast<uint8_t*>(address_of(*array, offset)));
    return out.SetAuxiliary(duckdb::make_buffer<ArrayHolder>(array));
  }
  if (array->type_id() != arrow::Type::DICTIONARY) return fill_flat(out, type, array, offset, count);
  const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
  const int64_t size = encoded.dictionary()->length();
  if (!last_dictionary_ ||
      (last_dictionary_ != encoded.dictionary() && !last_dictionary_->Equals(*encoded.dictionary()))) {
    dictionary_ = duckdb::DictionaryVector::CreateReusableDictionary(out.GetType(), size + 1);
    fill_flat(dictionary_->data, type, encoded.dictionary(), 0, size);
    FlatVector::SetNull(dictionary_->data, size, true);  // the entry for null
  }
  last_dictionary_ = encoded.dictionary();
  const auto* indices = encoded.data()->GetValues<uint32_t>(1) + offset;
  const bool has_nulls = array->null_count() > 0;
  duckdb::SelectionVector selection(count);
  std::transform(indices, indices + count, selection.data(),
                 [last = static_cast<uint32_t>(size)](uint32_t index) { return std::min(index, last); });
  for (int64_t i = 0; has_nulls && i < count; ++i) {
    if (array->IsNull(offset + i)) selection.set_index(i, size);
  }
  out.Dictionary(dictionary_, selection);
}

void append_vector(arrow::ArrayBuilder& builder, const Type& type, Vector& vector, size_t offset, size_t count) {
  using duckdb::string_t;
  if (count == 0) return;
  if (type.is_nested()) return append_nested(builder, type, vector, offset, count);
  if (is_timestamp(type.kind)) return append_plain<arrow::TimestampBuilder>(builder, vector, offset, count);
  switch (type.kind) {
    case Kind::Unknown: return check(builder.AppendNulls(static_cast<int64_t>(count)));
    case Kind::Boolean: return append_plain<arrow::BooleanBuilder, bool>(builder, vector, offset, count);
    case Kind::Int: return append_plain<arrow::Int32Builder>(builder, vector, offset, count);
    case Kind::Long: return append_plain<arrow::Int64Builder>(builder, vector, offset, count);
    case Kind::Float: return append_plain<arrow::FloatBuilder>(builder, vector, offset, count);
    case Kind::Double: return append_plain<arrow::DoubleBuilder>(builder, vector, offset, count);
    case Kind::Date: return append_plain<arrow::Date32Builder>(builder, vector, offset, count);
    case Kind::Time: return append_plain<arrow::Time64Builder>(builder, vector, offset, count);
    case Kind::Decimal:
      switch (vector.GetType().InternalType()) {
        case PhysicalType::INT16: return append_decimals<int16_t>(builder, vector, offset, count);
        case PhysicalType::INT32: return append_decimals<int32_t>(builder, vector, offset, count);
        case PhysicalType::INT64: return append_decimals<int64_t>(builder, vector, offset, count);
        default: return append_decimals<hugeint_t>(builder, vector, offset, count);
      }
    case Kind::Uuid:
      return append_each<arrow::FixedSizeBinaryBuilder, hugeint_t>(
          builder, vector, offset, count, [](auto& out, hugeint_t value) {
            const std::array words = {__builtin_bswap64(static_cast<uint64_t>(value.upper) ^ kUuidFlip),
                                      __builtin_bswap64(value.lower)};
            out.UnsafeAppend(reinterpret_cast<const uint8_t*>(words.data()));
          });
    case Kind::Fixed:
      return append_each<arrow::ArrayBuilder, string_t>(
          builder, vector, offset, count,
          [&](auto& out, const string_t& value) { append_value(out, type, value.GetString()); });
    default:
      return append_each<arrow::BinaryBuilder, string_t>(
          builder, vector, offset, count, [](auto& out, const string_t& value) { check(out.Append(view_of(value))); });
  }
}

Value from_duck(const Type& type, const duckdb::Value& value) {
  const Type held =
      type.kind == Kind::Fixed ? Type{Kind::Binary} : type;  // a value of another length is simply unequal
  Vector vector(value);
  vector.Flatten(1);
  const auto builder = check(arrow::MakeBuilder(to_arrow(held)));
  append_vector(*builder, held, vector, 0, 1);
  return value_at(held, *check(builder->Finish()), 0);
}

void flatten(Vector& vector, size_t count) {
  vector.Flatten(count);
  if (vector.GetType().InternalType() == PhysicalType::LIST)
    flatten(ListVector::GetEntry(vector), ListVector::GetListSize(vector));
  if (vector.GetType().InternalType() != PhysicalType::STRUCT) return;
  for (const auto& child : StructVector::GetEntries(vector)) flatten(*child, count);
}

bool any_leaf(Vector& vector, size_t count, const std::function<bool(Vector&, size_t)>& test) {
  if (vector.GetType().InternalType() == PhysicalType::LIST)
    return any_leaf(ListVector::GetEntry(vector), ListVector::GetListSize(vector), test);
  if (vector.GetType().InternalType() != PhysicalType::STRUCT) return test(vector, count);
  return std::ranges::any_of(StructVector::GetEntries(vector),
                             [&](const auto& child) { return any_leaf(*child, count, test); });
}

bool holds_extremes(Vector& vector, size_t count) {
  using Id = duckdb::LogicalTypeId;
  return any_leaf(vector, count, [](Vector& leaf, size_t size) {
    switch (leaf.GetType().id()) {
      case Id::DATE: return any_value<int32_t>(leaf, size, [](int32_t v) { return v == INT32_MAX || v == -INT32_MAX; });
      case Id::TIME:
        return any_value<int64_t>(leaf, size, [](int64_t v) { return v == kSecondsPerDay * kMicrosPerSecond; });
      case Id::TIMESTAMP:
      case Id::TIMESTAMP_TZ:
      case Id::TIMESTAMP_NS:
        return any_value<int64_t>(leaf, size, [](int64_t v) { return v == INT64_MAX || v == -INT64_MAX; });
      default: return false;
    }
  });
}

}  // namespace bergy
