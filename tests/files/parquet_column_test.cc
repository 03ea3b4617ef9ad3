// Our decoder for flat columns must give the rows back, in every way that Arrow can write them.
#include <arrow/builder.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <gmock/gmock.h>
#include <parquet/arrow/writer.h>

#include <random>

#include "base/errors.h"
#include "columnar/conform.h"
#include "files/cache/cached_input.h"
#include "files/file_reader.h"
#include "format/types.h"

namespace bergy {
namespace {

using parquet::Encoding;

class ParquetColumns : public testing::TestWithParam<int> {
 protected:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Value value_of(const Type& type, int64_t distinct) {
    const int64_t number = below(distinct) - distinct / 2;
    if (type.kind == Kind::Boolean) return number % 2 == 0;
    if (type.kind == Kind::Decimal) return Int128{number};
    if (type.kind == Kind::List) return Value::List(below(3), Value(number));
    if (is_floating(type.kind)) return static_cast<double>(number) / 4;
    if (type.kind < Kind::String) return number;
    return number == 0 ? "" : fmt::format("{}{}", number % 50 == 1 ? "größe " : "size ", number);
  }

  // Each column gets its own share of nulls, in runs of its own length.
  Batch random_rows(int64_t count) {
    arrow::ArrayVector columns;
    arrow::FieldVector schema;
    for (Field& field : fields_) {
      const int64_t distinct = one_of<int64_t>({1, 7, 300, 1'000'000});
      const int64_t percent_null = one_of<int64_t>({0, 0, 1, 50, 100});
      const int64_t run = one_of<int64_t>({1, 20, 3000});
      field.required = percent_null == 0 && below(2) == 0;
      std::vector<Value> values;
      for (bool null = false; std::ssize(values) < count;) {
        if (std::ssize(values) % run == 0) null = below(100) < percent_null;
        values.push_back(null ? Value() : value_of(field.type, distinct));
      }
      columns.push_back(make_array(field.type, values));
      schema.push_back(
          to_arrow(field)->WithMetadata(arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(field.id)})));
    }
    return arrow::RecordBatch::Make(arrow::schema(schema), count, columns);
  }

  std::string write(const Batch& rows, bool checksums) {
    parquet::WriterProperties::Builder how;
    const bool decimals_as_integers = below(2) == 0;
    if (decimals_as_integers) how.enable_store_decimal_as_integer();
    how.max_rows_per_page(one_of({97, 5000, 100'000}))->write_batch_size(97);
    how.dictionary_pagesize_limit(one_of({200, 1 << 20}));
    how.data_page_version(one_of({parquet::ParquetDataPageVersion::V1, parquet::ParquetDataPageVersion::V2}));
    if (checksums)
      how.enable_page_checksum()->compression(one_of({arrow::Compression::ZSTD, arrow::Compression::SNAPPY}));
    for (const Field& field : fields_) {
      const Kind kind = field.type.kind;
      if (kind == Kind::Boolean || kind == Kind::List || below(2) == 0) continue;
      const bool is_fixed = kind == Kind::Decimal && (field.type.precision > 18 || !decimals_as_integers);
      how.disable_dictionary(field.name)
          ->encoding(field.name,
                     is_floating(kind) ? one_of({Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT})
                     : is_fixed ? one_of({Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_BYTE_ARRAY})
                     : kind >= Kind::String
                         ? one_of({Encoding::PLAIN, Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY})
                         : one_of({Encoding::PLAIN, Encoding::DELTA_BINARY_PACKED, Encoding::BYTE_STREAM_SPLIT}));
    }
    const auto sink = check(arrow::io::BufferOutputStream::Create());
    check(parquet::arrow::WriteTable(*check(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(),
                                     sink, one_of({1000, 1'000'000}), how.build()));
    return check(sink->Finish())->ToString();
  }

  Batch read(const std::string& bytes, bool dictionaries) const {
    const auto storage = caching_storage(memory_storage(), cache_, "t");
    storage->write("/t.parquet", bytes);
    std::vector<Batch> batches = {make_batch(fields_, {})};
    const ChunkReader next =
        read_file(*storage, "/t.parquet", FileFormat::Parquet, {.fields = fields_, .dictionaries = dictionaries});
    for (Chunk chunk = next(); chunk.batch; chunk = next()) {
      for (const ArrayPtr& column : chunk.batch->columns()) {
        // A changed decimal may have too many digits, as it may from Arrow's reader.
        const auto valid = arrow::is_decimal(column->type_id()) ? column->Validate() : column->ValidateFull();
        EXPECT_TRUE(valid.ok()) << valid;
      }
      batches.push_back(conform(chunk.batch, fields_, fields_));
    }
    return concatenate(batches);
  }

  std::vector<Field> fields_ = {optional_field(1, "int", Kind::Int),
                                optional_field(2, "boolean", Kind::Boolean),
                                optional_field(3, "long", Kind::Long),
                                optional_field(4, "float", Kind::Float),
                                optional_field(5, "double", Kind::Double),
                                optional_field(6, "list", list_type(20, {Kind::Long}, false)),
                                optional_field(7, "narrow", decimal_type(9, 2)),
                                optional_field(8, "middle", decimal_type(18, 2)),
                                optional_field(9, "wide", decimal_type(30, 2)),
                                optional_field(10, "date", Kind::Date),
                                optional_field(11, "instant", Kind::TimestampTz),
                                optional_field(12, "string", Kind::String),
                                optional_field(13, "binary", Kind::Binary)};
  std::shared_ptr<ColumnCache> cache_ = std::make_shared<ColumnCache>(0);

 private:
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(ParquetColumns, AreReadAsTheyWereWritten) {
  const Batch rows = random_rows(GetParam() % 20 == 0 ? 40'000 : one_of({1, 9, 700, 3100}));
  const std::string bytes = write(rows, true);
  // The second reading fills the cache, and the third is served from as much as fits.
  const int64_t limit = one_of<int64_t>({100'000, 1'000'000'000});
  cache_ = std::make_shared<ColumnCache>(limit);
  for (const bool dictionaries : {false, false, false, true, true, true}) {
    const Batch found = read(bytes, dictionaries);
    for (int i = 0; i < rows->num_columns(); ++i)
      EXPECT_TRUE(found->column(i)->Equals(rows->column(i))) << rows->column_name(i);
    cache_->end_statement();
    EXPECT_LE(cache_->bytes(), limit / 4);
  }
  EXPECT_TRUE(cache_->bytes() > 0 || limit < 1'000'000);
  cache_->count_engine(limit / 2);
  EXPECT_EQ(cache_->bytes(), 0);
}

// Without checksums a changed byte may give other values, but never an array that is not valid.
TEST_P(ParquetColumns, DamageIsRefusedOrHarmless) {
  const std::string whole = write(random_rows(150), false);
  int refused = 0;
  for (int trial = 0; trial < 40; ++trial) {
    std::string bytes = whole;
    for (int i = 0; i < 4; ++i) bytes[below(std::ssize(bytes))] = static_cast<char>(below(256));
    try {
      read(bytes, trial % 2 == 0);
    } catch (const Error& error) {
      EXPECT_THAT(error.kind, testing::AnyOf(Corrupt, Unsupported)) << error.message;
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ParquetColumns, testing::Range(0, 40));

}  // namespace
}  // namespace bergy
