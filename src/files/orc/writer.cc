// Writes ORC files through liborc.
#include <algorithm>
#include <memory_resource>
#include <orc/OrcFile.hh>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "files/orc/orc.h"
#include "files/orc_module.h"
#include "files/write_properties.h"
#include "format/properties.h"

namespace bergy {
namespace {

using namespace orc_support;

constexpr uint64_t kRowsToWrite = 1024;
constexpr int64_t kBatchBytes = 4 << 20;
// Decimals up to this precision are held in 64 bits.
constexpr int kMaxShortDecimal = 18;

auto writing(auto&& call) { return calling_liborc(Unavailable, "cannot write an ORC file", call); }

class Output final : public orc::OutputStream {
 public:
  explicit Output(OutputFile& file) : file_(file) {}

  uint64_t getLength() const override { return length_; }
  uint64_t getNaturalWriteSize() const override { return 1 << 20; }
  const std::string& getName() const override { return name_; }
  void write(const void* bytes, size_t length) override {
    file_.write({static_cast<const char*>(bytes), length});
    length_ += length;
  }
  void close() override { file_.close(); }

 private:
  OutputFile& file_;
  uint64_t length_ = 0;
  std::string name_ = "the file";
};

using OrcType = std::unique_ptr<orc::Type>;

OrcType marked(OrcType type, const std::string& key, const std::string& value) {
  type->setAttribute(key, value);
  return type;
}

OrcType marked(orc::TypeKind kind, const std::string& key, const std::string& value) {
  return marked(orc::createPrimitiveType(kind), key, value);
}

OrcType to_orc(const Field& field);

OrcType struct_of(const std::vector<Field>& fields) {
  OrcType type = orc::createStructType();
  for (const Field& field : fields) type->addStructField(field.name, to_orc(field));
  return type;
}

OrcType to_orc(const Type& type) {
  switch (type.kind) {
    case Kind::Boolean: return orc::createPrimitiveType(orc::BOOLEAN);
    case Kind::Int: return orc::createPrimitiveType(orc::INT);
    case Kind::Long: return marked(orc::LONG, kLongType, "LONG");
    case Kind::Float: return orc::createPrimitiveType(orc::FLOAT);
    case Kind::Double: return orc::createPrimitiveType(orc::DOUBLE);
    case Kind::Decimal: return orc::createDecimalType(type.precision, type.scale);
    case Kind::Date: return orc::createPrimitiveType(orc::DATE);
    case Kind::Time: return marked(orc::LONG, kLongType, "TIME");
    case Kind::Timestamp: return marked(orc::TIMESTAMP, kTimestampUnit, "MICROS");
    case Kind::TimestampTz: return marked(orc::TIMESTAMP_INSTANT, kTimestampUnit, "MICROS");
    case Kind::TimestampNs: return marked(orc::TIMESTAMP, kTimestampUnit, "NANOS");
    case Kind::TimestampTzNs: return marked(orc::TIMESTAMP_INSTANT, kTimestampUnit, "NANOS");
    case Kind::String: return orc::createPrimitiveType(orc::STRING);
    case Kind::Uuid: return marked(orc::BINARY, kBinaryType, "UUID");
    case Kind::Fixed: return marked(marked(orc::BINARY, kBinaryType, "FIXED"), kLength, std::to_string(type.length));
    case Kind::Binary: return marked(orc::BINARY, kBinaryType, "BINARY");
    case Kind::Geometry: return marked(orc::BINARY, kBinaryType, "GEOMETRY");
    case Kind::Geography: return marked(orc::BINARY, kBinaryType, "GEOGRAPHY");
    case Kind::Struct: return struct_of(type.fields);
    case Kind::List: return orc::createListType(to_orc(type.fields[0]));
    case Kind::Map: return orc::createMapType(to_orc(type.fields[0]), to_orc(type.fields[1]));
    case Kind::Variant: {
      OrcType parts = orc::createStructType();
      for (const char* name : {"metadata", "value"}) parts->addStructField(name, orc::createPrimitiveType(orc::BINARY));
      return marked(std::move(parts), kStructType, "VARIANT");
    }
    default: fail(Unsupported, "ORC files cannot hold the type {}", to_string(type));
  }
}

OrcType to_orc(const Field& field) {
  return marked(marked(to_orc(field.type), kId, std::to_string(field.id)), kRequired,
                field.required ? "true" : "false");
}

// `type` holds the fields. Collects ORC's ids of those with one of the dotted names.
void find_columns(const orc::Type& type, std::span<const Field> fields, const std::string& prefix,
                  const std::vector<std::string>& names, std::set<uint64_t>& ids) {
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string name = prefix + fields[i].name;
    if (std::ranges::count(names, name) > 0) ids.insert(type.getSubtype(i)->getColumnId());
    find_columns(*type.getSubtype(i), fields[i].type.fields, name + ".", names, ids);
  }
}

orc::WriterOptions options_from(const Properties& properties, const orc::Type& type, std::span<const Field> fields) {
  const std::map<std::string, orc::CompressionKind> codecs = {
      {"zlib", orc::CompressionKind_ZLIB}, {"zstd", orc::CompressionKind_ZSTD}, {"snappy", orc::CompressionKind_SNAPPY},
      {"lz4", orc::CompressionKind_LZ4},   {"none", orc::CompressionKind_NONE},
  };
  const bool fast = choice_property(properties, "write.orc.compression-strategy", {"speed", "compression"}) == "speed";
  orc::WriterOptions options;
  options.setCompression(
      codecs.at(choice_property(properties, "write.orc.compression-codec", {"zlib", "zstd", "snappy", "lz4", "none"})));
  options.setCompressionStrategy(fast ? orc::CompressionStrategy_SPEED : orc::CompressionStrategy_COMPRESSION);
  options.setStripeSize(integer_property(properties, "write.orc.stripe-size-bytes", 1).value_or(64 << 20));
  options.setDictionaryKeySizeThreshold(0.8);  // Java's default
  options.setOutputBufferCapacity(64 << 10);   // for each stream of each open file
  options.setTimezoneName("GMT");
  std::set<uint64_t> filtered;
  find_columns(type, fields, "", split(string_property(properties, kOrcBloomColumns).value_or(""), ','), filtered);
  options.setColumnsUseBloomFilter(filtered);
  options.setBloomFilterFPP(probability_property(properties, "write.orc.bloom.filter.fpp").value_or(0.05));
  return options;
}

// The bytes that the batch points to, and the size of all its values.
struct Pending {
  std::pmr::monotonic_buffer_resource memory;
  int64_t bytes = 0;
};

// Fills one column of liborc's batch.
class ColumnWriter {
 public:
  ColumnWriter(const Type& type, orc::ColumnVectorBatch& batch) : batch_(batch), type_{type.kind, type.precision} {
    if (type.kind == Kind::Variant) {
      for (auto* part : as<orc::StructVectorBatch>().fields) children_.emplace_back(Type{Kind::Binary}, *part);
    } else if (type.kind == Kind::Struct) {
      for (auto* field : as<orc::StructVectorBatch>().fields) {
        children_.emplace_back(type.fields[children_.size()].type, *field);
      }
    } else if (type.kind == Kind::List) {
      children_.emplace_back(type.fields[0].type, *as<orc::ListVectorBatch>().elements);
    } else if (type.kind == Kind::Map) {
      children_.emplace_back(type.fields[0].type, *as<orc::MapVectorBatch>().keys);
      children_.emplace_back(type.fields[1].type, *as<orc::MapVectorBatch>().elements);
    }
    clear();
  }

  void clear() {
    batch_.numElements = 0;
    batch_.hasNulls = false;
    for (ColumnWriter& child : children_) child.clear();
  }

  void append_fields(const Row& fields, Pending& pending) {
    add_row(true);
    for (size_t i = 0; i < children_.size(); ++i) children_[i].append(fields[i], pending);
  }

  void append(const Value& value, Pending& pending) {
    if (type_.kind == Kind::Struct || type_.kind == Kind::Variant) {
      if (!value.is_null()) return append_fields(value.list(), pending);
      add_row(false);
      for (ColumnWriter& child : children_) child.append(value, pending);
    } else if (type_.kind == Kind::List) {
      append_items(as<orc::ListVectorBatch>().offsets, value, pending);
    } else if (type_.kind == Kind::Map) {
      append_items(as<orc::MapVectorBatch>().offsets, value, pending);
    } else {
      const uint64_t row = add_row(!value.is_null());
      pending.bytes += value.is<std::string>() ? std::ssize(value.bytes()) + 1 : 4;
      if (!value.is_null()) set(row, value, pending);
    }
  }

 private:
  template <class Batch>
  Batch& as() {
    return static_cast<Batch&>(batch_);
  }

  uint64_t add_row(bool present) {
    const uint64_t row = batch_.numElements++;
    if (row == batch_.capacity) batch_.resize(2 * row);
    batch_.notNull[row] = present ? 1 : 0;
    batch_.hasNulls |= !present;
    return row;
  }

  void append_items(orc::DataBuffer<int64_t>& offsets, const Value& value, Pending& pending) {
    const uint64_t row = add_row(!value.is_null());
    offsets[row] = static_cast<int64_t>(children_[0].batch_.numElements);
    for (size_t i = 0; !value.is_null() && i < value.list().size(); ++i) {
      const Value& item = value.list()[i];
      children_[0].append(type_.kind == Kind::List ? item : item.list()[0], pending);
      if (type_.kind == Kind::Map) children_[1].append(item.list()[1], pending);
    }
    offsets[row + 1] = static_cast<int64_t>(children_[0].batch_.numElements);
  }

  void set(uint64_t row, const Value& value, Pending& pending) {
    if (is_timestamp(type_.kind)) {
      set_timestamp(row, value);
    } else if (value.is<int64_t>()) {
      as<orc::LongVectorBatch>().data[row] = value.integer();
    } else if (value.is<bool>()) {
      as<orc::LongVectorBatch>().data[row] = value.boolean() ? 1 : 0;
    } else if (value.is<double>()) {
      as<orc::DoubleVectorBatch>().data[row] = value.real();
    } else if (value.is<std::string>()) {
      const std::string& bytes = value.bytes();
      auto* copy = static_cast<char*>(pending.memory.allocate(bytes.size() + 1, 1));
      as<orc::StringVectorBatch>().data[row] = copy;
      as<orc::StringVectorBatch>().length[row] = static_cast<int64_t>(bytes.copy(copy, bytes.size()));
    } else if (type_.precision <= kMaxShortDecimal) {
      as<orc::Decimal64VectorBatch>().values[row] = static_cast<int64_t>(value.unscaled());
    } else {
      as<orc::Decimal128VectorBatch>().values[row] =
          orc::Int128(static_cast<int64_t>(value.unscaled() >> 64), static_cast<uint64_t>(value.unscaled()));
    }
  }

  void set_timestamp(uint64_t row, const Value& value) {
    const int64_t per_second = ticks_per_second(type_.kind);
    const int64_t seconds = floor_div(value.integer(), per_second);
    const int64_t nanos = floor_mod(value.integer(), per_second) * (kNanosPerSecond / per_second);
    // ORC rounds seconds towards zero and keeps the fraction positive, so -0.5 and +0.5 are stored alike.
    if (seconds == -1 && nanos >= 1'000'000) {
      throw Error(Unsupported,
                  fmt::format("ORC cannot store {}: every engine would read it a second later", to_text(type_, value)),
                  "set the table property write.format.default to parquet");
    }
    as<orc::TimestampVectorBatch>().data[row] = seconds;
    as<orc::TimestampVectorBatch>().nanoseconds[row] = nanos;
  }

  orc::ColumnVectorBatch& batch_;
  Type type_;
  std::vector<ColumnWriter> children_;
};

class OrcWriter final : public RowFileWriter {
 public:
  OrcWriter(OutputFile& file, const std::vector<Field>& fields, const Properties& properties)
      : output_(file),
        type_(struct_of(fields)),
        writer_(orc::createWriter(*type_, &output_, options_from(properties, *type_, fields))),
        batch_(writer_->createRowBatch(kRowsToWrite)),
        root_(Type{.kind = Kind::Struct, .fields = fields}, *batch_) {}

  void write(const Row& row) override {
    root_.append_fields(row, pending_);
    if (batch_->numElements == kRowsToWrite || pending_.bytes >= kBatchBytes) flush();
  }

  // liborc does not tell what it holds, so the open stripe is taken to shrink as the finished ones did.
  int64_t size() override {
    const auto written = static_cast<double>(output_.getLength());
    const double ratio = finished_bytes_ > 0 ? written / static_cast<double>(finished_bytes_) : 0.5;
    return static_cast<int64_t>(written + ratio * static_cast<double>(stripe_bytes_ + pending_.bytes));
  }

  WrittenFile close() override {
    flush();
    writing([&] { writer_->close(); });
    return {.size = static_cast<int64_t>(output_.getLength()), .split_offsets = stripes_};
  }

 private:
  void flush() {
    if (batch_->numElements == 0) return;
    // Nothing but whole stripes reaches the output before the file is closed.
    const auto start = static_cast<int64_t>(output_.getLength());
    if (stripes_.empty() || stripes_.back() != start) stripes_.push_back(start);
    writing([&] { writer_->add(*batch_); });
    stripe_bytes_ += std::exchange(pending_.bytes, 0);
    if (std::cmp_not_equal(output_.getLength(), start)) finished_bytes_ += std::exchange(stripe_bytes_, 0);
    pending_.memory.release();
    root_.clear();
  }

  Output output_;
  OrcType type_;
  std::unique_ptr<orc::Writer> writer_;
  std::unique_ptr<orc::ColumnVectorBatch> batch_;
  ColumnWriter root_;
  Pending pending_;
  int64_t stripe_bytes_ = 0;
  int64_t finished_bytes_ = 0;
  std::vector<int64_t> stripes_;
};

}  // namespace

std::unique_ptr<RowFileWriter> orc_support::create_file(OutputFile& file, const std::vector<Field>& fields,
                                                        const Properties& properties) {
  return writing([&] { return std::make_unique<OrcWriter>(file, fields, properties); });
}

}  // namespace bergy
