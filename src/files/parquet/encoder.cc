#include "files/parquet/encoder.h"

#include <parquet/schema.h>

#include "base/errors.h"
#include "files/parquet/values.h"
#include "files/parquet/zstd_pages.h"
#include "format/types.h"

namespace bergy {
namespace {

using parquet::Encoding;

std::shared_ptr<arrow::Buffer> buffer_of(std::string_view bytes) {
  std::shared_ptr<arrow::Buffer> buffer = check(arrow::AllocateBuffer(std::ssize(bytes)));
  std::ranges::copy(bytes, buffer->mutable_data_as<char>());
  return buffer;
}

// T is the physical type. A boolean is a byte, as in its statistics.
template <class T>
class Encoder final : public ChunkEncoder {
 public:
  Encoder(const parquet::ColumnDescriptor& column, const parquet::WriterProperties& properties)
      : column_(column),
        properties_(properties),
        page_bytes_(std::min(properties.data_pagesize(), kMostBytes)),
        page_rows_(std::min(properties.max_rows_per_page(), kMostBytes / 8)),
        codec_(parquet::GetCodec(properties.compression(column.path()), codec_options(column, properties))),
        zstd_(codec_ ? codec_->compression_level() : 0),
        indexed_(!kIsBoolean && properties.dictionary_enabled(column.path())) {}

  void append(const arrow::Array& rows) override {
    if (!is_optional() && rows.null_count() > 0)
      fail(InvalidInput, "cannot write Parquet: the required column {} holds a null", column_.name());
    for (int64_t at = 0; at < rows.length();) {
      const int64_t count = step(rows, at);
      add(present_values(rows, at, count));
      at += count;
      page_.rows += count;
      const bool is_full =
          indexed_ && dictionary_.weight() >= std::min(properties_.dictionary_pagesize_limit(), kMostBytes);
      if (is_full || page_.rows == page_rows_ || open_bytes() >= page_bytes_) {
        if (is_full || numbers_.size() >= kEnoughToJudge) drop_useless_dictionary();
        end_page();
      }
      if (is_full) {
        indexed_ = false;
        dictionary_.seal();
      }
    }
  }

  int64_t buffered() const override { return compressed_bytes_ + (open_bytes() + std::ssize(dictionary_.plain())) / 2; }

  EncodedChunk finish() override {
    drop_useless_dictionary();
    if (page_.rows > 0) end_page();
    if (!chunk_.pages.empty() && chunk_.pages[0].encoding() != Encoding::PLAIN)
      chunk_.dictionary.emplace(buffer_of(dictionary_.plain()), dictionary_.size(), Encoding::PLAIN);
    chunk_.statistics = statistics(whole_);
    return std::move(chunk_);
  }

 private:
  static constexpr bool kIsBoolean = std::is_same_v<T, uint8_t>;
  static constexpr bool kIsString = std::is_same_v<T, std::string_view>;
  static constexpr int64_t kMostBytes = 1 << 29;  // a page's size has 32 bits
  static constexpr size_t kEnoughToJudge = 1000;

  struct Tally {
    int64_t rows = 0;
    int64_t nulls = 0;
    ValueBounds<T> bounds;
  };

  bool is_optional() const { return column_.max_definition_level() > 0; }
  int index_width() const { return dictionary_.size() <= 1 ? 1 : std::bit_width(dictionary_.size() - 1); }
  int64_t open_bytes() const { return std::ssize(plain_) + std::ssize(numbers_) * index_width() / 8; }

  // How many rows to take before the limits are looked at again.
  int64_t step(const arrow::Array& rows, int64_t at) const {
    int64_t count = std::min({rows.length() - at, page_rows_ - page_.rows, int64_t{1024}});
    if constexpr (kIsString) {
      const auto* offsets = rows.data()->GetValues<int32_t>(1) + at;
      while (count > 1 && offsets[count] - offsets[0] > page_bytes_) count /= 2;
    }
    return count;
  }

  std::span<const T> present_values(const arrow::Array& rows, int64_t at, int64_t count) {
    if constexpr (kIsString) {
      const auto& strings = static_cast<const arrow::BinaryArray&>(rows);
      return gather(rows, at, count, [&](int64_t row) { return strings.GetView(row); });
    } else if constexpr (kIsBoolean) {
      const auto& flags = static_cast<const arrow::BooleanArray&>(rows);
      return gather(rows, at, count, [&](int64_t row) { return static_cast<T>(flags.Value(row)); });
    } else if (rows.type_id() == arrow::Type::DECIMAL128) {
      const char* wide = rows.data()->GetValues<char>(1, rows.offset() * 16);
      return gather(rows, at, count, [&](int64_t row) { return load_le<T>(wide + row * 16); });
    } else {
      const T* numbers = rows.data()->GetValues<T>(1);
      if (rows.null_count() == 0) return {numbers + at, static_cast<size_t>(count)};
      return gather(rows, at, count, [&](int64_t row) { return numbers[row]; });
    }
  }

  // Also notes which rows are null.
  template <class ValueAt>
  std::span<const T> gather(const arrow::Array& rows, int64_t at, int64_t count, ValueAt value_at) {
    values_.resize(count);
    if (rows.null_count() == 0) {
      for (int64_t i = 0; i < count; ++i) values_[i] = value_at(at + i);
      return values_;
    }
    levels_.resize(page_.rows + count, 1);
    const uint8_t* validity = rows.null_bitmap_data();
    int64_t found = 0;
    for (int64_t i = 0; i < count; ++i) {
      const bool present = arrow::bit_util::GetBit(validity, rows.offset() + at + i);
      levels_[page_.rows + i] = present ? 1 : 0;
      values_[found] = value_at(at + i);
      found += present ? 1 : 0;
    }
    page_.nulls += count - found;
    return std::span(values_).first(found);
  }

  void add(std::span<const T> values) {
    page_.bounds.include(values);
    if constexpr (kIsBoolean) {
      numbers_.insert(numbers_.end(), values.begin(), values.end());
    } else if (indexed_) {
      dictionary_.look_up(values, numbers_);
    } else {
      append_plain(plain_, values);
    }
  }

  // If no value of the first page repeats, the dictionary is just those values.
  void drop_useless_dictionary() {
    if (!indexed_ || !chunk_.pages.empty() || numbers_.empty() || numbers_.size() != dictionary_.size()) return;
    plain_ = std::exchange(dictionary_, {}).plain();
    numbers_.clear();
    indexed_ = false;
  }

  void end_page() {
    std::string body;
    body.reserve(plain_.size() + 64);
    if (is_optional()) {
      levels_.resize(page_.rows, 1);
      body.resize(4);
      append_runs(body, levels_, 1);
      const auto size = static_cast<uint32_t>(body.size() - 4);
      std::memcpy(body.data(), &size, 4);
    }
    if (indexed_) {
      body += static_cast<char>(index_width());
      append_runs(body, numbers_, index_width());
    }
    if (kIsBoolean) append_packed(body, numbers_, 1);
    body += plain_;
    const std::shared_ptr<arrow::Buffer> stored = compressed(body);
    if (std::max(std::ssize(body), stored->size()) > INT32_MAX)
      fail(Unsupported, "a value of the column {} is too large for Parquet", column_.name());
    compressed_bytes_ += stored->size();
    chunk_.pages.emplace_back(stored, page_.rows, indexed_ ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, Encoding::RLE,
                              Encoding::RLE, body.size(), statistics(page_), whole_.rows);
    whole_.rows += page_.rows;
    whole_.nulls += page_.nulls;
    whole_.bounds.include(page_.bounds);
    page_ = {};
    levels_.clear();
    numbers_.clear();
    plain_.clear();
  }

  std::shared_ptr<arrow::Buffer> compressed(std::string_view body) {
    if (!codec_) return buffer_of(body);
    if (codec_->compression_type() == arrow::Compression::ZSTD) return buffer_of(zstd_.compress(body));
    const auto* input = reinterpret_cast<const uint8_t*>(body.data());
    std::string out(codec_->MaxCompressedLen(std::ssize(body), input), '\0');
    out.resize(
        check(codec_->Compress(std::ssize(body), input, std::ssize(out), reinterpret_cast<uint8_t*>(out.data()))));
    return buffer_of(out);
  }

  parquet::EncodedStatistics statistics(const Tally& tally) const {
    parquet::EncodedStatistics encoded;
    encoded.set_null_count(tally.nulls).set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
    encoded.all_null_value = tally.nulls == tally.rows;
    if (tally.bounds.empty()) return encoded;
    const size_t longest = properties_.max_statistics_size(column_.path());
    if (const std::string& least = tally.bounds.least(); least.size() <= longest)
      encoded.set_min(least).is_min_value_exact = true;
    if (const std::string& greatest = tally.bounds.greatest(); greatest.size() <= longest)
      encoded.set_max(greatest).is_max_value_exact = true;
    return encoded;
  }

  const parquet::ColumnDescriptor& column_;
  const parquet::WriterProperties& properties_;
  const int64_t page_bytes_, page_rows_;
  const std::unique_ptr<arrow::util::Codec> codec_;
  ZstdPages zstd_;
  bool indexed_;
  ValueDictionary<T> dictionary_;
  Tally page_, whole_;
  std::vector<uint32_t> levels_;   // of the open page; the rows past its end are not null
  std::vector<uint32_t> numbers_;  // its indices, or its booleans
  std::string plain_;              // or its values
  std::vector<T> values_;
  EncodedChunk chunk_;
  int64_t compressed_bytes_ = 0;
};

}  // namespace

arrow::util::CodecOptions codec_options(const parquet::ColumnDescriptor& column,
                                        const parquet::WriterProperties& properties) {
  const auto options = properties.codec_options(column.path());
  return options ? arrow::util::CodecOptions(options->compression_level) : arrow::util::CodecOptions();
}

bool has_encoder(const Type& type) {
  if (type.kind == Kind::Decimal) return type.precision <= 18;
  return is_ordered(type.kind) && type.kind != Kind::Uuid && type.kind != Kind::Fixed;
}

std::unique_ptr<ChunkEncoder> make_encoder(const parquet::ColumnDescriptor& column,
                                           const parquet::WriterProperties& properties) {
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN: return std::make_unique<Encoder<uint8_t>>(column, properties);
    case parquet::Type::INT32: return std::make_unique<Encoder<int32_t>>(column, properties);
    case parquet::Type::INT64: return std::make_unique<Encoder<int64_t>>(column, properties);
    case parquet::Type::FLOAT: return std::make_unique<Encoder<float>>(column, properties);
    case parquet::Type::DOUBLE: return std::make_unique<Encoder<double>>(column, properties);
    default: return std::make_unique<Encoder<std::string_view>>(column, properties);
  }
}

}  // namespace bergy
