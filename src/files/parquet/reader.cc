#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "columnar/arrow.h"
#include "files/arrow_input.h"
#include "files/cache/cached_input.h"
#include "files/parquet/column.h"
#include "files/parquet/parquet.h"
#include "format/types.h"
#include "storage/ranges.h"

namespace bergy {
namespace {

// Arrow takes the bytes of strings on trust, and the query engine must not be given invalid UTF-8.
void validate_text(const arrow::ArrayData& data) {
  if (data.type->id() == arrow::Type::STRING) check(arrow::StringArray(data.Copy()).ValidateUTF8());
  if (data.dictionary) validate_text(*data.dictionary);
  for (const auto& child : data.child_data) validate_text(*child);
}

class ParquetFile final : public StoredFile, public std::enable_shared_from_this<ParquetFile> {
 public:
  ParquetFile(std::shared_ptr<InputFile> input, bool exact)
      : cached_(std::dynamic_pointer_cast<CachedInput>(input)), input_(std::make_shared<ArrowInput>(std::move(input))) {
    guarded([&] {
      properties_.set_page_checksum_verification(true);
      if (*input_->GetSize() > 8 << 20) properties_.enable_buffered_stream();
      properties_.set_buffer_size(256 << 10);
      properties_.set_footer_read_size(16 << 10);
      owned_file_ = parquet::ParquetFileReader::Open(input_, properties_);
      file_ = owned_file_.get();
      footer_ = file_->metadata();
      if (cached_) cached_->set_footer_size(footer_->size() + int64_t{8});  // with its length and the magic
      // The footer is ours alone, and Arrow takes the schema from nowhere else.
      disguise_lax_maps(const_cast<parquet::SchemaDescriptor&>(*footer_->schema()));
      find_groups();
      const OldTimes times = exact ? survey_old_times(*file_) : OldTimes();
      options_.set_pre_buffer(false);
      options_.set_arrow_extensions_enabled(false);
      options_.set_coerce_int96_timestamp_unit(times.needs_nanos ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
      check(parquet::arrow::FromParquetSchema(footer_->schema(), options_, &schema_));
      // With the types that Arrow noted when it wrote the file, since Parquet has none for a duration.
      std::shared_ptr<arrow::Schema> noted = schema_;
      if (exact)
        check(parquet::arrow::FromParquetSchema(footer_->schema(), options_, footer_->key_value_metadata(), &noted));
      fields = parquet_fields(*footer_->schema(), *noted, times.julian_leaves);
    });
  }

  ChunkReader read(const std::vector<size_t>& places, const ReadRequest& request) override {
    guarded([&] {
      choose_groups(request);
      choose_columns(places, request);
      if (input_->file->is_remote()) input_->file = expecting_ranges(input_->file, chosen_ranges());
    });
    return [self = shared_from_this()] { return self->guarded([&] { return self->next(); }); };
  }

  void measure(FileFacts& facts) override {
    guarded([&] {
      facts.record_count = all_groups_.empty() ? 0 : all_groups_.back().end_row;
      facts.metrics = parquet_metrics(*footer_, fields);
      for (const Group& group : all_groups_) facts.split_offsets.push_back(group.offset);
      if (std::ranges::adjacent_find(facts.split_offsets, std::greater_equal()) != facts.split_offsets.end())
        facts.split_offsets.clear();
    });
  }

  Range claimed(int64_t row, int field_id, const Type& wanted) override {
    const auto group = std::ranges::upper_bound(all_groups_, row, {}, &Group::end_row);
    return group == all_groups_.end() ? Range() : range_in(*group, field_id, wanted);
  }

 private:
  struct Group {
    int index;
    int64_t first_row, end_row;
    int64_t offset;
  };

  // A top-level field that is being read.
  struct Column {
    std::shared_ptr<arrow::DataType> type;
    int field_id;
    std::vector<int> leaves;
    bool is_leaf = false;
    bool as_dictionary = false;
    std::unique_ptr<FlatColumn> flat;  // null if Arrow reads it in this row group
  };

  template <class Work>
  std::invoke_result_t<Work> guarded(Work work) const {
    try {
      return work();
    } catch (const std::exception& error) {
      if (input_->failure) std::rethrow_exception(input_->failure);
      const auto* ours = dynamic_cast<const Error*>(&error);
      if (ours && ours->kind != InvalidInput) throw;
      const std::string_view message = error.what();
      const auto says = [&](const char* words) { return message.find(words) != std::string_view::npos; };
      throw Error(says("ncrypt") || says("ot yet implemented") ? Unsupported : Corrupt, error.what());
    }
  }

  void find_groups() {
    const auto offsets = parquet_split_offsets(*footer_);
    int64_t row = 0;
    for (int i = 0; i < std::ssize(offsets); ++i) {
      const int64_t first = row, count = footer_->RowGroup(i)->num_rows();
      if (count < 0 || __builtin_add_overflow(row, count, &row)) fail(Corrupt, "a row group has {} rows", count);
      if (count > 0) all_groups_.push_back({i, first, row, std::clamp<int64_t>(offsets[i], 0, INT64_MAX - 1)});
    }
    // Early versions of parquet-rs left the total at 0.
    if (footer_->num_columns() > 0 && footer_->num_rows() != 0 && row != footer_->num_rows())
      fail(Corrupt, "its row groups hold {} rows, and its footer says {}", row, footer_->num_rows());
  }

  void choose_groups(const ReadRequest& request) {
    for (const Group& group : all_groups_) {
      if (group.offset < request.range.begin || group.offset >= request.range.end) continue;
      if (might_match(request.filter, [&](const Expr& test) { return range_in(group, test.field_id, test.type); }))
        groups_.push_back(group);
    }
  }

  Range range_in(const Group& group, int field_id, const Type& wanted) {
    if (leaves_by_id_.empty()) {
      for_each_leaf(fields, [&](const Field& field, int place, bool single) {
        if (single) leaves_by_id_.try_emplace(field.id, place, &field.type);
      });
    }
    const auto leaf = leaves_by_id_.find(field_id);
    if (leaf == leaves_by_id_.end()) return {};
    const auto [place, stored] = leaf->second;
    const ColumnMetrics metrics =
        parquet_metrics(*footer_->RowGroup(group.index), place, *stored, footer_->writer_version());
    const bool has_values = metrics.nulls != group.end_row - group.first_row;
    Range range{metrics.nulls != 0, has_values, has_values};
    if (stored->kind == wanted.kind ? stored->scale == wanted.scale : can_promote(*stored, wanted, 2))
      range.bound(wanted, metrics.lower, metrics.upper);
    return range;
  }

  void choose_columns(const std::vector<size_t>& places, const ReadRequest& request) {
    int leaf = 0;
    for (size_t i = 0; i < fields.size(); ++i) {
      Column column{schema_->field(static_cast<int>(i))->type(), fields[i].id, {}, !fields[i].type.is_nested()};
      for_each_leaf({&fields[i], 1}, [&](const Field&, int, bool) { column.leaves.push_back(leaf++); });
      if (!std::ranges::binary_search(places, i)) continue;
      if (column.leaves.empty()) fail(Corrupt, "the column {} has no fields", fields[i].name);
      const auto encoded = [&](const Group& group) {
        return is_all_dictionary(*footer_->RowGroup(group.index)->ColumnChunk(column.leaves[0]));
      };
      column.as_dictionary =
          request.dictionaries && fields[i].type.kind == Kind::String && std::ranges::all_of(groups_, encoded);
      if (column.as_dictionary) options_.set_read_dictionary(column.leaves[0], true);
      if (request.dictionaries && stays_unscaled(fields[i], column.leaves[0], request)) column.type = arrow::int64();
      leaves_.insert(leaves_.end(), column.leaves.begin(), column.leaves.end());
      columns_.push_back(std::move(column));
    }
  }

  // Arrow would widen such a decimal to 128 bits, only for the query engine to narrow it again.
  bool stays_unscaled(const Field& stored, int leaf, const ReadRequest& request) const {
    const parquet::ColumnDescriptor& column = *footer_->schema()->Column(leaf);
    const bool fits = column.physical_type() == parquet::Type::INT64 ||
                      (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY && column.type_length() <= 8);
    return stored.type.kind == Kind::Decimal && stored.type.precision > 9 && stored.type.precision <= 18 && fits &&
           std::ranges::all_of(request.fields,
                               [&](const Field& f) { return f.id != stored.id || f.type == stored.type; });
  }

  static CachedInput::Chunk chunk_of(const Group& group, const Column& column) {
    return {fmt::format("{} {} {} {}", group.index, column.leaves[0], column.type->name(), column.as_dictionary),
            column.field_id, group.end_row - group.first_row};
  }

  std::vector<ExpectedRange> chosen_ranges() const {
    std::vector<ExpectedRange> ranges;
    for (const Group& group : groups_) {
      const auto metadata = footer_->RowGroup(group.index);
      for (const Column& column : columns_) {
        if (cached_ && cached_->has(chunk_of(group, column))) continue;
        for (const int leaf : column.leaves) {
          const auto chunk = metadata->ColumnChunk(leaf);
          ranges.push_back({first_page_offset(*chunk), chunk->total_compressed_size(), group.index});
        }
      }
    }
    return ranges;
  }

  // Arrow sets Zstandard up anew for each page, which takes as long as expanding a small one. So we expand those.
  ChunkPages open_pages(parquet::RowGroupReader& group, int leaf) {
    const auto chunk = group.metadata()->ColumnChunk(leaf);
    // Old versions of Arrow marked compressed pages as not compressed, and only Arrow's reader allows for that.
    const bool mislabels =
        footer_->writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
    const int64_t offset = first_page_offset(*chunk), size = chunk->total_compressed_size();
    if (chunk->compression() != arrow::Compression::ZSTD || mislabels || footer_->is_encryption_algorithm_set())
      return {group.GetColumnPageReader(leaf)};
    if (offset < 0 || size < 0 || size > input_->file->size() - offset) fail(Corrupt, "a column lies outside the file");
    return {parquet::PageReader::Open(properties_.GetStream(input_, offset, size), chunk->num_values(),
                                      arrow::Compression::UNCOMPRESSED, properties_, *footer_->schema()->Column(leaf)),
            true};
  }

  void start(const Group& group) {
    constexpr int64_t kBatchBytes = 4 << 20;
    const auto reader = file_->RowGroup(group.index);
    const parquet::RowGroupMetaData& metadata = *reader->metadata();
    double bytes = 1;
    for (const int leaf : leaves_) {
      const auto chunk = metadata.ColumnChunk(leaf);
      if (!chunk->can_decompress())
        fail(Unsupported, "the codec {} is not supported", arrow::util::Codec::GetCodecAsString(chunk->compression()));
      // Values that repeat take far less in the file than in a batch.
      const auto sizes = chunk->size_statistics();
      const int64_t strings = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
      bytes += std::max(static_cast<double>(std::max(chunk->total_uncompressed_size(), strings)),
                        8 * static_cast<double>(chunk->num_values()));
    }
    batch_rows_ = static_cast<int64_t>(
        std::clamp(kBatchBytes * static_cast<double>(metadata.num_rows()) / std::max(1.0, bytes), 1.0, 32768.0));
    std::vector<int> left_to_arrow;
    int64_t longest_row = 1;
    for (Column& column : columns_) {
      const int leaf = column.leaves[0];
      const parquet::ColumnDescriptor& descriptor = *footer_->schema()->Column(leaf);
      column.flat = nullptr;
      if (!column.is_leaf || !is_flat(descriptor, *metadata.ColumnChunk(leaf), *column.type)) {
        left_to_arrow.insert(left_to_arrow.end(), column.leaves.begin(), column.leaves.end());
        continue;
      }
      const auto decode = [&] {
        return open_flat_column(open_pages(*reader, leaf), descriptor, metadata.num_rows(), column.type,
                                column.as_dictionary);
      };
      column.flat = cached_ ? cached_->open(chunk_of(group, column), decode) : decode();
      longest_row += column.flat->longest_entry();
    }
    batch_rows_ = std::clamp<int64_t>(2 * kBatchBytes / longest_row, 1, batch_rows_);
    // So that the batches of one query seldom straddle those that another has kept.
    if (cached_) batch_rows_ = static_cast<int64_t>(std::bit_floor<uint64_t>(batch_rows_));
    batches_.reset();
    position_ = group.first_row;
    end_ = group.end_row;
    if (left_to_arrow.empty()) return;
    if (!reader_)
      reader_ = check(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(owned_file_), options_));
    reader_->set_batch_size(batch_rows_);
    batches_ = check(reader_->GetRecordBatchReader({group.index}, left_to_arrow));
  }

  Batch next_from_arrow() {
    Batch batch = check(batches_->Next());
    if (!batch || batch->num_rows() > end_ - position_)
      fail(Corrupt, "a row group does not hold the rows that the footer promises");
    check(batch->Validate());
    for (const auto& column : batch->column_data()) validate_text(*column);
    return batch;
  }

  Chunk next() {
    if (position_ == end_) {
      if (next_group_ == groups_.size()) return {};
      start(groups_[next_group_++]);
    }
    const Batch others = batches_ ? next_from_arrow() : nullptr;
    const int64_t rows = others ? others->num_rows() : std::min(batch_rows_, end_ - position_);
    arrow::ArrayVector arrays;
    arrow::FieldVector schema;
    int next_other = 0;
    for (const Column& column : columns_) {
      arrays.push_back(column.flat ? column.flat->read(rows) : others->columns().at(next_other++));
      schema.push_back(arrow::field("", arrays.back()->type()));
    }
    return {std::exchange(position_, position_ + rows),
            arrow::RecordBatch::Make(arrow::schema(std::move(schema)), rows, std::move(arrays))};
  }

  std::shared_ptr<CachedInput> cached_;  // null unless a session may keep the columns
  std::shared_ptr<ArrowInput> input_;
  parquet::ReaderProperties properties_;
  std::unique_ptr<parquet::ParquetFileReader> owned_file_;  // until reader_ takes it
  parquet::ParquetFileReader* file_ = nullptr;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  parquet::ArrowReaderProperties options_{false};
  std::vector<Group> all_groups_;  // but for the empty ones
  std::map<int, std::pair<int, const Type*>> leaves_by_id_;
  std::vector<Group> groups_;
  std::vector<int> leaves_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::vector<Column> columns_;
  size_t next_group_ = 0;
  int64_t batch_rows_ = 0;
  int64_t position_ = 0, end_ = 0;  // within the row group that is being read
};

}  // namespace

std::shared_ptr<StoredFile> open_parquet(std::shared_ptr<InputFile> input, bool exact) {
  return std::make_shared<ParquetFile>(std::move(input), exact);
}

}  // namespace bergy
