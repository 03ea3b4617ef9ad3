#include <arrow/extension_type.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "data/arrow.h"
#include "data/parquet.h"
#include "expr/pruner.h"
#include "format/types.h"
#include "format/values.h"
#include "storage/ranges.h"

namespace bergy {
namespace {

// Keeps the exception of a failed read, which would otherwise come back from Arrow looking like damage.
class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowInput(std::shared_ptr<InputFile> file) : file_(std::move(file)) {}

  using RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t count, void* out) override {
    count = available(offset, count);
    try {
      if (count > 0) file_->read(offset, {static_cast<char*>(out), static_cast<size_t>(count)});
      return count;
    } catch (const std::exception& error) {
      failure = std::current_exception();
      return arrow::Status::IOError(error.what());
    }
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t offset, int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(available(offset, count)));
    ARROW_RETURN_NOT_OK(ReadAt(offset, buffer->size(), buffer->mutable_data()));
    return buffer;
  }
  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    return ReadAt(std::exchange(at_, at_ + available(at_, count)), count, out);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    return ReadAt(std::exchange(at_, at_ + available(at_, count)), count);
  }
  arrow::Status Seek(int64_t offset) override {
    at_ = offset;
    return {};
  }
  arrow::Result<int64_t> Tell() const override { return at_; }
  arrow::Result<int64_t> GetSize() override { return file_->size(); }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

  bool is_remote() const { return file_->is_remote(); }
  void expect(std::vector<ExpectedRange> ranges) { file_ = expecting_ranges(file_, std::move(ranges)); }

  std::exception_ptr failure;

 private:
  int64_t available(int64_t offset, int64_t count) const {
    return offset < 0 ? 0 : std::max<int64_t>(0, std::min(count, file_->size() - offset));
  }

  std::shared_ptr<InputFile> file_;
  int64_t at_ = 0;
};

Field from_arrow(const arrow::Field& field, int depth);

Type from_arrow(const arrow::DataType& type, int depth) {
  using Id = arrow::Type;
  if (depth > kMaxTypeDepth) fail(Corrupt, "types are nested deeper than {} levels", kMaxTypeDepth);
  const Id::type id = type.id();
  if (id == Id::EXTENSION) return from_arrow(*static_cast<const arrow::ExtensionType&>(type).storage_type(), depth);
  if (id == Id::DICTIONARY) return from_arrow(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth);
  if (id == Id::UINT64) return decimal_type(20, 0);
  if (arrow::is_integer(id)) return {id == Id::INT64 || id == Id::UINT32 ? Kind::Long : Kind::Int};
  if (arrow::is_floating(id)) return {id == Id::DOUBLE ? Kind::Double : Kind::Float};
  if (arrow::is_decimal(id)) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return decimal_type(decimal.precision(), decimal.scale());
  }
  if (id == Id::TIMESTAMP) {
    const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
    if (timestamp.unit() == arrow::TimeUnit::NANO)
      return {timestamp.timezone().empty() ? Kind::TimestampNs : Kind::TimestampTzNs};
    return {timestamp.timezone().empty() ? Kind::Timestamp : Kind::TimestampTz};
  }
  if (id == Id::MAP) {
    Field key = from_arrow(*type.field(0)->type()->field(0), depth + 1);
    Field value = from_arrow(*type.field(0)->type()->field(1), depth + 1);
    return map_type(key.id, std::move(key.type), value.id, std::move(value.type), value.required);
  }
  if (arrow::is_list(id) || arrow::is_list_view(id)) {
    Field element = from_arrow(*type.field(0), depth + 1);
    return list_type(element.id, std::move(element.type), element.required);
  }
  Type record{Kind::Struct};
  switch (id) {
    case Id::NA: return {Kind::Unknown};
    case Id::BOOL: return {Kind::Boolean};
    case Id::DATE32:
    case Id::DATE64: return {Kind::Date};
    case Id::TIME32:
    case Id::TIME64: return {Kind::Time};
    case Id::STRING:
    case Id::LARGE_STRING:
    case Id::STRING_VIEW: return {Kind::String};
    case Id::FIXED_SIZE_BINARY: return fixed_type(type.byte_width());
    case Id::DURATION: return {Kind::Long};
    case Id::STRUCT:
      for (const auto& child : type.fields()) record.fields.push_back(from_arrow(*child, depth + 1));
      return record;
    default: return {Kind::Binary};
  }
}

Field from_arrow(const arrow::Field& field, int depth) {
  const auto text = field.metadata() ? field.metadata()->Get("PARQUET:field_id").ValueOr("") : "";
  return {static_cast<int>(parse_integer(text).value_or(kNoFieldId)), field.name(), from_arrow(*field.type(), depth),
          !field.nullable()};
}

// Adds what Arrow's types do not say.
void refine_leaves(std::span<Field> fields, const parquet::SchemaDescriptor& schema, int& place) {
  for (Field& field : fields) {
    refine_leaves(field.type.fields, schema, place);
    if (field.type.is_nested()) continue;
    if (place >= schema.num_columns()) fail(Corrupt, "its schema is inconsistent");
    const parquet::ColumnDescriptor& column = *schema.Column(place++);
    if (column.logical_type()->is_UUID()) field.type = {Kind::Uuid};
    // Spark's and Hive's INT96 is an instant.
    if (column.physical_type() == parquet::Type::INT96)
      field.type = {field.type.kind == Kind::TimestampNs ? Kind::TimestampTzNs : Kind::TimestampTz};
  }
}

bool is_all_dictionary(const parquet::ColumnChunkMetaData& chunk) {
  return !chunk.encoding_stats().empty() &&
         std::ranges::all_of(chunk.encoding_stats(), [](const parquet::PageEncodingStats& pages) {
           return pages.page_type == parquet::PageType::DICTIONARY_PAGE ||
                  pages.encoding == parquet::Encoding::RLE_DICTIONARY ||
                  pages.encoding == parquet::Encoding::PLAIN_DICTIONARY;
         });
}

// Arrow takes the bytes of strings on trust, and the query engine must not be given invalid UTF-8.
void validate_text(const arrow::ArrayData& data) {
  if (data.type->id() == arrow::Type::STRING) check(arrow::StringArray(data.Copy()).ValidateUTF8());
  if (data.dictionary) validate_text(*data.dictionary);
  for (const auto& child : data.child_data) validate_text(*child);
}

class ParquetFile final : public StoredFile, public std::enable_shared_from_this<ParquetFile> {
 public:
  ParquetFile(std::shared_ptr<InputFile> input, bool int96_as_nanos)
      : input_(std::make_shared<ArrowInput>(std::move(input))) {
    guarded([&] {
      parquet::ReaderProperties properties;
      properties.set_page_checksum_verification(true);
      properties.enable_buffered_stream();
      properties.set_buffer_size(256 << 10);
      properties.set_footer_read_size(16 << 10);
      file_ = parquet::ParquetFileReader::Open(input_, properties);
      footer_ = file_->metadata();
      options_.set_pre_buffer(false);
      options_.set_arrow_extensions_enabled(false);
      options_.set_coerce_int96_timestamp_unit(int96_as_nanos ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
      std::shared_ptr<arrow::Schema> schema;
      check(parquet::arrow::FromParquetSchema(footer_->schema(), options_, &schema));
      for (const auto& field : schema->fields()) fields.push_back(from_arrow(*field, 0));
      int place = 0;
      refine_leaves(fields, *footer_->schema(), place);
    });
  }

  ChunkReader read(const std::vector<size_t>& places, const ReadRequest& request) override {
    guarded([&] {
      choose_groups(request);
      choose_leaves(places, request.dictionaries);
      if (input_->is_remote()) input_->expect(chosen_ranges());
      reader_ = check(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file_), options_));
    });
    return [self = shared_from_this()] {
      Chunk chunk;
      self->guarded([&] { chunk = self->next(); });
      return chunk;
    };
  }

  void measure(FileFacts& facts) override {
    guarded([&] {
      facts.record_count = footer_->num_rows();
      facts.metrics = parquet_metrics(*footer_, fields);
      facts.split_offsets = parquet_split_offsets(*footer_);
    });
  }

 private:
  struct Group {
    int index;
    int64_t first_row, end_row;
  };

  void guarded(const std::function<void()>& work) const {
    try {
      work();
    } catch (const std::exception& error) {
      if (input_->failure) std::rethrow_exception(input_->failure);
      const auto* ours = dynamic_cast<const Error*>(&error);
      if (ours && ours->kind != InvalidInput) throw;
      throw Error(std::string_view(error.what()).find("ncrypt") == std::string_view::npos ? Corrupt : Unsupported,
                  error.what());
    }
  }

  void choose_groups(const ReadRequest& request) {
    std::map<int, std::pair<int, const Type*>> leaves;
    for_each_leaf(fields, [&](const Field& field, int place, bool single) {
      if (single) leaves[field.id] = {place, &field.type};
    });
    const auto offsets = parquet_split_offsets(*footer_);
    int64_t row = 0;
    for (int i = 0; i < std::ssize(offsets); ++i) {
      const auto group = footer_->RowGroup(i);
      const int64_t first = row;
      if (group->num_rows() < 0 || __builtin_add_overflow(row, group->num_rows(), &row))
        fail(Corrupt, "a row group has {} rows", group->num_rows());
      const int64_t offset = std::clamp<int64_t>(offsets[i], 0, INT64_MAX - 1);
      if (row == first || offset < request.range.begin || offset >= request.range.end) continue;
      const auto range_of = [&](const Expr& test) {
        const auto leaf = leaves.find(test.field_id);
        return leaf == leaves.end() ? Range() : range_in(*group, leaf->second.first, *leaf->second.second, test.type);
      };
      if (might_match(request.filter, range_of)) groups_.push_back({i, first, row});
    }
    if (!offsets.empty() && row != footer_->num_rows())
      fail(Corrupt, "its row groups hold {} rows, and its footer says {}", row, footer_->num_rows());
  }

  static Range range_in(const parquet::RowGroupMetaData& group, int place, const Type& stored, const Type& wanted) {
    const ColumnMetrics metrics = parquet_metrics(group, place, stored);
    const bool has_values = metrics.nulls != group.num_rows();
    Range range{metrics.nulls != 0, has_values, has_values};
    if (stored.kind == wanted.kind ? stored.scale == wanted.scale : can_promote(stored, wanted, 2))
      range.bound(wanted, metrics.lower, metrics.upper);
    return range;
  }

  void choose_leaves(const std::vector<size_t>& places, bool dictionaries) {
    int first = 0;
    for (size_t i = 0; i < fields.size(); ++i) {
      int count = 0;
      for_each_leaf({&fields[i], 1}, [&](const Field&, int, bool) { ++count; });
      for (int leaf = first; leaf < first + count && std::ranges::binary_search(places, i); ++leaf) {
        leaves_.push_back(leaf);
        const auto encoded = [&](const Group& group) {
          return is_all_dictionary(*footer_->RowGroup(group.index)->ColumnChunk(leaf));
        };
        if (dictionaries && fields[i].type.kind == Kind::String && std::ranges::all_of(groups_, encoded))
          options_.set_read_dictionary(leaf, true);
      }
      first += count;
    }
  }

  std::vector<ExpectedRange> chosen_ranges() const {
    std::vector<ExpectedRange> ranges;
    for (const Group& group : groups_) {
      const auto metadata = footer_->RowGroup(group.index);
      for (const int leaf : leaves_) {
        const auto chunk = metadata->ColumnChunk(leaf);
        const int64_t dictionary = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : 0;
        const int64_t data = chunk->data_page_offset();
        ranges.push_back(
            {dictionary > 0 ? std::min(dictionary, data) : data, chunk->total_compressed_size(), group.index});
      }
    }
    return ranges;
  }

  void start(const Group& group) {
    constexpr int64_t kBatchBytes = 4 << 20;
    const auto metadata = footer_->RowGroup(group.index);
    double bytes = 1;
    for (const int leaf : leaves_) bytes += static_cast<double>(metadata->ColumnChunk(leaf)->total_uncompressed_size());
    reader_->set_batch_size(static_cast<int64_t>(
        std::clamp(kBatchBytes * static_cast<double>(metadata->num_rows()) / std::max(1.0, bytes), 16.0, 32768.0)));
    batches_ = check(reader_->GetRecordBatchReader({group.index}, leaves_));
    position_ = group.first_row;
  }

  Chunk next() {
    for (; next_group_ < groups_.size(); ++next_group_, batches_.reset()) {
      const Group& group = groups_[next_group_];
      if (!batches_) start(group);
      if (position_ == group.end_row) continue;
      const Batch batch =
          leaves_.empty()
              ? arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector()),
                                         std::min<int64_t>(32768, group.end_row - position_), arrow::ArrayVector())
              : check(batches_->Next());
      if (!batch || batch->num_rows() > group.end_row - position_)
        fail(Corrupt, "a row group does not hold the rows that the footer promises");
      check(batch->Validate());
      for (const auto& column : batch->column_data()) validate_text(*column);
      return {std::exchange(position_, position_ + batch->num_rows()), batch};
    }
    return {};
  }

  std::shared_ptr<ArrowInput> input_;
  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  parquet::ArrowReaderProperties options_{false};
  std::vector<Group> groups_;
  std::vector<int> leaves_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  size_t next_group_ = 0;
  int64_t position_ = 0;
};

}  // namespace

std::shared_ptr<StoredFile> open_parquet(std::shared_ptr<InputFile> input, bool int96_as_nanos) {
  return std::make_shared<ParquetFile>(std::move(input), int96_as_nanos);
}

}  // namespace bergy
