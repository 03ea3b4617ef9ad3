#include "files/parquet/column.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/compression.h"
#include "base/errors.h"
#include "files/parquet/indices.h"

namespace bergy {
namespace {

using parquet::ByteArray;
using parquet::Encoding;

[[noreturn]] void bad_levels() { fail(Corrupt, "a page's definition levels are cut short or garbled"); }

// Which rows of a data page have a value.
class PageLevels {
 public:
  // Takes the page's bytes, and returns those of its values.
  std::span<const uint8_t> load(const parquet::DataPage& page, std::span<const uint8_t> bytes, bool optional) {
    const auto take = [&](int64_t size) {
      if (size < 0 || size > std::ssize(bytes)) bad_levels();
      return std::exchange(bytes, bytes.subspan(size)).first(size);
    };
    all_present_ = true;
    if (page.type() == parquet::PageType::DATA_PAGE_V2) {
      const auto& header = static_cast<const parquet::DataPageV2&>(page);
      take(header.repetition_levels_byte_length());
      const auto levels = take(header.definition_levels_byte_length());
      if (optional) decode_runs(levels, page.num_values());
    } else if (optional) {
      const auto encoding = static_cast<const parquet::DataPageV1&>(page).definition_level_encoding();
      if (encoding == Encoding::RLE) {
        decode_runs(take(load_le<int32_t>(reinterpret_cast<const char*>(take(4).data()))), page.num_values());
      } else if (encoding == Encoding::BIT_PACKED) {  // from the lowest bit up, as Arrow reads it
        const auto packed = take(arrow::bit_util::BytesForBits(page.num_values()));
        bits_.assign(packed.begin(), packed.end());
        all_present_ = false;
      } else {
        bad_levels();
      }
    }
    return bytes;
  }

  bool all_present() const { return all_present_; }
  const uint8_t* bits() const { return bits_.data(); }  // unless all are present

 private:
  // With one bit for each level, a packed run is a piece of the bitmap as it stands.
  void decode_runs(std::span<const uint8_t> bytes, int64_t rows) {
    for (int64_t done = 0; done < rows;) {
      int64_t header = 0;
      for (int shift = 0, more = 1; more != 0; shift += 7, bytes = bytes.subspan(1)) {
        if (bytes.empty() || shift > 28) bad_levels();
        header |= int64_t{bytes[0] & 0x7f} << shift;
        more = bytes[0] & 0x80;
      }
      const bool packed = (header & 1) != 0;
      const int64_t count = std::min(rows - done, packed ? header / 2 * 8 : header / 2);
      const int64_t size = packed ? arrow::bit_util::BytesForBits(count) : 1;
      if (count == 0 || size > std::ssize(bytes) || (!packed && bytes[0] > 1)) bad_levels();
      if (count == rows && !packed && bytes[0] == 1) return;
      if (std::exchange(all_present_, false)) bits_.resize(arrow::bit_util::BytesForBits(rows));
      if (packed) {
        arrow::internal::CopyBitmap(bytes.data(), 0, count, bits_.data(), done);
      } else {
        arrow::bit_util::SetBitsTo(bits_.data(), done, count, bytes[0] == 1);
      }
      bytes = bytes.subspan(size);
      done += count;
    }
  }

  bool all_present_ = true;
  std::vector<uint8_t> bits_;
};

struct Presence {
  std::shared_ptr<arrow::Buffer> bits;  // a null pointer if every row has a value
  int64_t nulls = 0;
};

// Walks the pages of a column: which rows are null, and a decoder for the values of the others.
template <class Physical>
class ColumnPages {
 public:
  using T = Physical::c_type;

  ColumnPages(ChunkPages pages, const parquet::ColumnDescriptor& column, int64_t rows)
      : pages_(std::move(pages)), column_(column), rows_unread_(rows) {}

  // Empty if the chunk has none.
  std::span<const T> dictionary() {
    if (!page_) next_page();
    return entries_;
  }

  // The next values of the page, which must have them. Those of strings point into it.
  void decode(T* out, int count) {
    if (!has_indices_) {
      if (decoder_->Decode(out, count) != count) fail(Corrupt, "a page holds fewer values than it says");
      return;
    }
    for (const T* end = out + count; out != end;) {
      const T* entries = entries_.data();
#pragma GCC unroll 4
      for (const uint32_t index : indices_.next(end - out)) *out++ = entries[index];
    }
  }

  void decode_indices(int32_t* out, int count) {
    if (!has_indices_) fail(Corrupt, "a page is not encoded as the footer says");
    for (const int32_t* end = out + count; out != end;) out = std::ranges::copy(indices_.next(end - out), out).out;
  }

  // Calls take(count) for each page that the rows lie in, which must decode that many values.
  template <class Take>
  Presence read(int64_t rows, Take take) {
    Presence presence;
    for (int64_t done = 0; done < rows;) {
      while (at_ == page_rows_) next_page();
      const int64_t count = std::min(rows - done, page_rows_ - at_);
      const int64_t present = levels_.all_present() ? count : arrow::internal::CountSetBits(levels_.bits(), at_, count);
      if (present < count) {
        if (!presence.bits) {
          presence.bits = check(arrow::AllocateBitmap(rows));
          std::fill_n(presence.bits->mutable_data(), presence.bits->size(), uint8_t{0xff});
        }
        arrow::internal::CopyBitmap(levels_.bits(), at_, count, presence.bits->mutable_data(), done);
        presence.nulls += count - present;
      }
      if (present > 0) take(static_cast<int>(present));
      at_ += count;
      done += count;
    }
    return presence;
  }

 private:
  void next_page() {
    for (page_ = pages_.reader->NextPage(); page_; page_ = pages_.reader->NextPage()) {
      const auto type = page_->type();
      if (type == parquet::PageType::DATA_PAGE || type == parquet::PageType::DATA_PAGE_V2)
        return start(static_cast<const parquet::DataPage&>(*page_));
      if (type == parquet::PageType::DICTIONARY_PAGE) load(static_cast<const parquet::DictionaryPage&>(*page_));
    }
    fail(Corrupt, "a row group does not hold the rows that the footer promises");
  }

  // `size` is what the page's header says that they expand to.
  std::span<const uint8_t> expand(std::span<const uint8_t> bytes, std::optional<int64_t> size) {
    if (!pages_.is_zstd || bytes.empty()) return bytes;
    const std::string_view plain = zstd_.run(Codec::Zstd, {reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                             std::clamp<int64_t>(size.value_or(INT32_MAX), 1, INT32_MAX));
    if (size && std::ssize(plain) != size) fail(Corrupt, "a page does not have the size that it says");
    return {reinterpret_cast<const uint8_t*>(plain.data()), plain.size()};
  }

  // Loads the levels too. In a page of version 2 they are not compressed.
  std::span<const uint8_t> values_of(const parquet::DataPage& page) {
    const std::span bytes(page.data(), page.size());
    const bool optional = column_.max_definition_level() > 0;
    if (page.type() == parquet::PageType::DATA_PAGE)
      return levels_.load(page, expand(bytes, page.uncompressed_size()), optional);
    const auto values = levels_.load(page, bytes, optional);
    if (!static_cast<const parquet::DataPageV2&>(page).is_compressed()) return values;
    return expand(values, page.uncompressed_size() - (std::ssize(bytes) - std::ssize(values)));
  }

  void load(const parquet::DictionaryPage& page) {
    const auto bytes = expand(std::span(page.data(), page.size()), std::nullopt);
    const int shortest = std::is_same_v<T, parquet::FLBA> ? column_.type_length() : 4;
    if (dictionary_ || page.num_values() < 0 || page.num_values() > std::ssize(bytes) / shortest ||
        (page.encoding() != Encoding::PLAIN && page.encoding() != Encoding::PLAIN_DICTIONARY)) {
      fail(Corrupt, "the column {} has a dictionary that is not valid", column_.name());
    }
    const auto plain = parquet::MakeTypedDecoder<Physical>(Encoding::PLAIN, &column_);
    plain->SetData(page.num_values(), bytes.data(), static_cast<int>(bytes.size()));
    dictionary_ = parquet::MakeDictDecoder<Physical>(&column_);
    dictionary_->SetDict(plain.get());
    const T* first = nullptr;
    int32_t count = 0;
    dictionary_->GetDictionary(&first, &count);
    entries_ = {first, static_cast<size_t>(count)};
  }

  void start(const parquet::DataPage& page) {
    if (page.num_values() < 0 || page.num_values() > rows_unread_)
      fail(Corrupt, "a row group does not hold the rows that the footer promises");
    at_ = 0;
    page_rows_ = page.num_values();
    rows_unread_ -= page_rows_;
    const auto values = values_of(page);
    has_indices_ = page.encoding() == Encoding::RLE_DICTIONARY || page.encoding() == Encoding::PLAIN_DICTIONARY;
    if (has_indices_) {
      if (!dictionary_) fail(Corrupt, "the column {} lacks its dictionary", column_.name());
      return indices_.load(values, entries_.size());
    }
    if (!decoder_ || decoder_->encoding() != page.encoding())
      decoder_ = parquet::MakeTypedDecoder<Physical>(page.encoding(), &column_);
    decoder_->SetData(page.num_values(), values.data(), static_cast<int>(values.size()));
  }

  ChunkPages pages_;
  Decompressor zstd_;
  const parquet::ColumnDescriptor& column_;
  int64_t rows_unread_;  // in the pages to come
  std::shared_ptr<parquet::Page> page_;
  int64_t at_ = 0, page_rows_ = 0;
  PageLevels levels_;
  std::unique_ptr<parquet::DictDecoder<Physical>> dictionary_;  // only holds the entries
  std::span<const T> entries_;
  bool has_indices_ = false;
  PageIndices indices_;
  std::unique_ptr<parquet::TypedDecoder<Physical>> decoder_;  // for a page without indices
};

template <class T>
std::shared_ptr<arrow::Buffer> allocate(int64_t count) {
  return check(arrow::AllocateBuffer(count * static_cast<int64_t>(sizeof(T))));
}

// Moves the values, which lie together at the front, out to their rows. Null rows get 0.
template <class T>
void spread(T* values, int64_t rows, const Presence& presence) {
  int64_t from = rows - presence.nulls;
  for (int64_t row = rows - 1; row >= from; --row) {
    const bool present = arrow::bit_util::GetBit(presence.bits->data(), row);
    from -= present ? 1 : 0;
    values[row] = present ? values[from] : T();
  }
}

template <class Physical>
class NumberColumn final : public FlatColumn {
 public:
  NumberColumn(ColumnPages<Physical> pages, std::shared_ptr<arrow::DataType> type)
      : pages_(std::move(pages)), type_(std::move(type)) {}

  ArrayPtr read(int64_t rows) override {
    using T = Physical::c_type;
    auto buffer = allocate<T>(rows);
    T* values = buffer->template mutable_data_as<T>();
    T* end = values;
    const Presence presence =
        pages_.read(rows, [&](int count) { pages_.decode(std::exchange(end, end + count), count); });
    spread(values, rows, presence);
    if (type_->id() == arrow::Type::DECIMAL128) {
      auto wide = allocate<Int128>(rows);
      std::copy_n(values, rows, wide->template mutable_data_as<Int128>());
      buffer = std::move(wide);
    }
    return arrow::MakeArray(arrow::ArrayData::Make(type_, rows, {presence.bits, buffer}, presence.nulls));
  }

 private:
  ColumnPages<Physical> pages_;
  std::shared_ptr<arrow::DataType> type_;
};

// Decimals in a fixed number of bytes, the highest first. `T` is int64_t or Int128, and has room for them.
template <class T>
class FixedDecimalColumn final : public FlatColumn {
 public:
  FixedDecimalColumn(ColumnPages<parquet::FLBAType> pages, int width, std::shared_ptr<arrow::DataType> type)
      : pages_(std::move(pages)), width_(width), type_(std::move(type)) {}

  ArrayPtr read(int64_t rows) override {
    const auto buffer = allocate<T>(rows);
    T* values = buffer->template mutable_data_as<T>();
    T* end = values;
    const Presence presence = pages_.read(rows, [&](int count) {
      views_.resize(count);
      pages_.decode(views_.data(), count);
      end = std::ranges::transform(views_, end, [width = width_](parquet::FLBA view) {
              T value = static_cast<int8_t>(view.ptr[0]);  // NOLINT(bugprone-signed-char-misuse): it has the sign
              for (int i = 1; i < width; ++i) value = value << 8 | view.ptr[i];
              return value;
            }).out;
    });
    spread(values, rows, presence);
    return arrow::MakeArray(arrow::ArrayData::Make(type_, rows, {presence.bits, buffer}, presence.nulls));
  }

 private:
  ColumnPages<parquet::FLBAType> pages_;
  int width_;
  std::shared_ptr<arrow::DataType> type_;
  std::vector<parquet::FLBA> views_;
};

class StringBuilder {
 public:
  explicit StringBuilder(int64_t rows) : rows_(rows), offsets_(allocate<int32_t>(rows + 1)) {}

  void append(std::span<const ByteArray> values) {
    int64_t size = bytes_->size();
    int64_t added = 0;
    for (const ByteArray& value : values) added += value.len;
    if (size + added > INT32_MAX) fail(Unsupported, "{} neighbouring strings take more than 2 GiB together", rows_);
    if (size + added > bytes_->capacity()) check(bytes_->Reserve(std::max(size + added, 2 * size)));
    check(bytes_->Resize(size + added, false));
    uint8_t* out = bytes_->mutable_data() + size;
    int32_t* length = lengths() + std::exchange(count_, count_ + std::ssize(values));
    for (const ByteArray& value : values) {
      out = std::copy_n(value.ptr, value.len, out);
      *length++ = static_cast<int32_t>(value.len);
    }
  }

  ArrayPtr finish(const std::shared_ptr<arrow::DataType>& type, const Presence& presence) {
    spread(lengths(), rows_, presence);
    auto* offsets = offsets_->mutable_data_as<int32_t>();
    offsets[0] = 0;
    for (int64_t row = 0; row < rows_; ++row) offsets[row + 1] += offsets[row];
    ArrayPtr array =
        arrow::MakeArray(arrow::ArrayData::Make(type, rows_, {presence.bits, offsets_, bytes_}, presence.nulls));
    if (type->id() == arrow::Type::STRING && !is_ascii())
      check(static_cast<const arrow::StringArray&>(*array).ValidateUTF8());
    return array;
  }

 private:
  int32_t* lengths() { return offsets_->mutable_data_as<int32_t>() + 1; }

  bool is_ascii() const {
    uint8_t bits = 0;
    for (const uint8_t byte : bytes_->span_as<uint8_t>()) bits |= byte;
    return bits < 0x80;
  }

  int64_t rows_;
  int64_t count_ = 0;
  std::shared_ptr<arrow::Buffer> offsets_;
  std::shared_ptr<arrow::ResizableBuffer> bytes_ = check(arrow::AllocateResizableBuffer(0));
};

class StringColumn : public FlatColumn {
 public:
  StringColumn(ColumnPages<parquet::ByteArrayType> pages, std::shared_ptr<arrow::DataType> type)
      : pages_(std::move(pages)), type_(std::move(type)) {}

  ArrayPtr read(int64_t rows) override {
    StringBuilder builder(rows);
    const Presence presence = pages_.read(rows, [&](int count) {
      views_.resize(std::max<size_t>(views_.size(), count));
      pages_.decode(views_.data(), count);
      builder.append(std::span(views_).first(count));
    });
    return builder.finish(type_, presence);
  }

  int64_t longest_entry() override {
    const auto all = pages_.dictionary();
    return all.empty() ? 0 : std::ranges::max(all, {}, &ByteArray::len).len;
  }

 protected:
  ColumnPages<parquet::ByteArrayType> pages_;
  std::shared_ptr<arrow::DataType> type_;

 private:
  std::vector<ByteArray> views_;
};

class DictionaryColumn final : public StringColumn {
 public:
  using StringColumn::StringColumn;

  ArrayPtr read(int64_t rows) override {
    if (!dictionary_) {
      StringBuilder builder(std::ssize(pages_.dictionary()));
      builder.append(pages_.dictionary());
      dictionary_ = builder.finish(type_, {});
    }
    const auto buffer = allocate<int32_t>(rows);
    auto* indices = buffer->mutable_data_as<int32_t>();
    int32_t* end = indices;
    const Presence presence =
        pages_.read(rows, [&](int count) { pages_.decode_indices(std::exchange(end, end + count), count); });
    spread(indices, rows, presence);
    const auto data =
        arrow::ArrayData::Make(arrow::dictionary(arrow::int32(), type_), rows, {presence.bits, buffer}, presence.nulls);
    data->dictionary = dictionary_->data();
    return arrow::MakeArray(data);
  }

  int64_t longest_entry() override { return 0; }

 private:
  ArrayPtr dictionary_;
};

}  // namespace

bool is_flat(const parquet::ColumnDescriptor& column, const parquet::ColumnChunkMetaData& chunk,
             const arrow::DataType& type) {
  using Id = arrow::Type;
  if (column.max_repetition_level() > 0 || column.max_definition_level() > 1) return false;
  const Id::type id = type.id();
  switch (column.physical_type()) {
    case parquet::Type::INT32: return id == Id::INT32 || id == Id::DATE32 || id == Id::DECIMAL128;
    case parquet::Type::INT64:
      return id == Id::INT64 || id == Id::TIMESTAMP || id == Id::TIME64 || id == Id::DECIMAL128;
    case parquet::Type::FLOAT: return id == Id::FLOAT;
    case parquet::Type::DOUBLE: return id == Id::DOUBLE;
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:  // only a decimal is asked for as a long
      return (id == Id::DECIMAL128 || id == Id::INT64) && column.type_length() >= 1 &&
             column.type_length() <= type.byte_width();
    case parquet::Type::BYTE_ARRAY:
      // Only Arrow's reader can cut a batch short where its strings would pass 2 GiB.
      return (id == Id::STRING || id == Id::BINARY) && chunk.total_uncompressed_size() < 1 << 30 &&
             std::ranges::count(chunk.encodings(), Encoding::DELTA_BYTE_ARRAY) == 0;
    default: return false;
  }
}

bool is_all_dictionary(const parquet::ColumnChunkMetaData& chunk) {
  return !chunk.encoding_stats().empty() &&
         std::ranges::all_of(chunk.encoding_stats(), [](const parquet::PageEncodingStats& pages) {
           return pages.page_type == parquet::PageType::DICTIONARY_PAGE || pages.encoding == Encoding::RLE_DICTIONARY ||
                  pages.encoding == Encoding::PLAIN_DICTIONARY;
         });
}

std::unique_ptr<FlatColumn> open_flat_column(ChunkPages pages, const parquet::ColumnDescriptor& column, int64_t rows,
                                             std::shared_ptr<arrow::DataType> type, bool as_dictionary) {
  const auto numbers = [&]<class Physical>(Physical) -> std::unique_ptr<FlatColumn> {
    return std::make_unique<NumberColumn<Physical>>(ColumnPages<Physical>(std::move(pages), column, rows),
                                                    std::move(type));
  };
  if (column.physical_type() == parquet::Type::INT32) return numbers(parquet::Int32Type());
  if (column.physical_type() == parquet::Type::INT64) return numbers(parquet::Int64Type());
  if (column.physical_type() == parquet::Type::FLOAT) return numbers(parquet::FloatType());
  if (column.physical_type() == parquet::Type::DOUBLE) return numbers(parquet::DoubleType());
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    ColumnPages<parquet::FLBAType> decimals(std::move(pages), column, rows);
    if (type->id() == arrow::Type::INT64)
      return std::make_unique<FixedDecimalColumn<int64_t>>(std::move(decimals), column.type_length(), std::move(type));
    return std::make_unique<FixedDecimalColumn<Int128>>(std::move(decimals), column.type_length(), std::move(type));
  }
  ColumnPages<parquet::ByteArrayType> strings(std::move(pages), column, rows);
  if (as_dictionary) return std::make_unique<DictionaryColumn>(std::move(strings), std::move(type));
  return std::make_unique<StringColumn>(std::move(strings), std::move(type));
}

}  // namespace bergy
