// Reads ORC files through liborc.
#include <algorithm>
#include <cstdlib>
#include <orc/OrcFile.hh>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "files/orc/orc.h"
#include "files/orc_module.h"
#include "format/name_mapping.h"
#include "format/types.h"

namespace bergy {
namespace {

using namespace orc_support;

constexpr uint64_t kBatchRows = 128;  // few, since liborc does not tell how large they will be
// Hive 0.11 wrote decimals without a precision, and liborc gives them this scale.
constexpr int kOldDecimalScale = 6;

auto guarded(auto&& call) { return calling_liborc(Corrupt, "invalid ORC", call); }

class Input final : public orc::InputStream {
 public:
  explicit Input(std::shared_ptr<InputFile> file) : file_(std::move(file)) {}

  uint64_t getLength() const override { return file_->size(); }
  uint64_t getNaturalReadSize() const override { return 1 << 20; }
  const std::string& getName() const override { return name_; }
  void read(void* buffer, uint64_t length, uint64_t offset) override {
    if (offset > getLength() || length > getLength() - offset) fail(Corrupt, "invalid ORC: the file ends too early");
    file_->read(static_cast<int64_t>(offset), {static_cast<char*>(buffer), length});
  }

 private:
  std::shared_ptr<InputFile> file_;
  std::string name_ = "the file";
};

// liborc allocates whatever the lengths in a file ask for.
class BoundedPool final : public orc::MemoryPool {
 public:
  explicit BoundedPool(int64_t file_size) : limit_(std::clamp<int64_t>(file_size * 256, 256 << 20, int64_t{4} << 30)) {}

  char* malloc(uint64_t size) override {
    if (size > limit_) fail(Corrupt, "invalid ORC: it asks for more than {} at once", format_size(limit_));
    void* memory = std::malloc(std::max<uint64_t>(size, 1));
    if (memory == nullptr) fail(Unavailable, "out of memory while reading an ORC file");
    return static_cast<char*>(memory);
  }
  void free(char* memory) override { std::free(memory); }

 private:
  uint64_t limit_;
};

std::string attribute(const orc::Type& type, const std::string& key) {
  return type.hasAttributeKey(key) ? type.getAttributeValue(key) : "";
}

int number_attribute(const orc::Type& type, const std::string& key) {
  const auto number = parse_integer(attribute(type, key));
  if (!number || !std::in_range<int>(*number)) fail(Corrupt, "the ORC attribute {} is no number", key);
  return static_cast<int>(*number);
}

Type binary_type_of(const orc::Type& type) {
  const std::string name = attribute(type, kBinaryType);
  if (name == "FIXED") return {.kind = Kind::Fixed, .length = number_attribute(type, kLength)};
  if (name == "UUID") return {Kind::Uuid};
  if (name == "GEOMETRY") return {Kind::Geometry};
  return {name == "GEOGRAPHY" ? Kind::Geography : Kind::Binary};
}

Type decimal_type_of(const orc::Type& type) {
  if (type.getPrecision() == 0) return decimal_type(38, kOldDecimalScale);
  if (type.getPrecision() > 38 || type.getScale() > 38) fail(Corrupt, "invalid ORC: the type {}", type.toString());
  return {Kind::Decimal, static_cast<int>(type.getPrecision()), static_cast<int>(type.getScale())};
}

// Without the fields of a nested type.
Type type_of(const orc::Type& type) {
  const bool nanos = attribute(type, kTimestampUnit) == "NANOS";
  switch (type.getKind()) {
    case orc::BOOLEAN: return {Kind::Boolean};
    case orc::BYTE:
    case orc::SHORT:
    case orc::INT: return {Kind::Int};
    case orc::LONG: return {attribute(type, kLongType) == "TIME" ? Kind::Time : Kind::Long};
    case orc::FLOAT: return {Kind::Float};
    case orc::DOUBLE: return {Kind::Double};
    case orc::DECIMAL: return decimal_type_of(type);
    case orc::DATE: return {Kind::Date};
    case orc::TIMESTAMP: return {nanos ? Kind::TimestampNs : Kind::Timestamp};
    case orc::TIMESTAMP_INSTANT: return {nanos ? Kind::TimestampTzNs : Kind::TimestampTz};
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR: return {Kind::String};
    case orc::BINARY: return binary_type_of(type);
    case orc::GEOMETRY: return {Kind::Geometry};
    case orc::GEOGRAPHY: return {Kind::Geography};
    case orc::STRUCT:
      return {.kind = Kind::Struct,
              .parameters = attribute(type, kStructType) == "VARIANT" ? stored_mark::kVariant : ""};
    case orc::LIST: return {Kind::List};
    case orc::MAP: return {Kind::Map};
    // A union is refused only when it is read, so that the other columns can be.
    default: return {Kind::Binary};
  }
}

Field field_of(std::string name, const orc::Type& type, int depth) {
  if (depth > kMaxTypeDepth) fail(Corrupt, "its columns are nested deeper than {} levels", kMaxTypeDepth);
  Field field{type.hasAttributeKey(kId) ? number_attribute(type, kId) : kNoFieldId, std::move(name), type_of(type),
              attribute(type, kRequired) == "true"};
  const auto add = [&](std::string child, uint64_t place) -> Field& {
    if (place >= type.getSubtypeCount()) fail(Corrupt, "invalid ORC: the type of {} lacks a part", field.name);
    return field.type.fields.emplace_back(field_of(std::move(child), *type.getSubtype(place), depth + 1));
  };
  if (field.type.kind == Kind::Struct) {
    for (uint64_t i = 0; i < type.getSubtypeCount(); ++i) add(type.getFieldName(i), i);
  } else if (field.type.kind == Kind::List) {
    add("element", 0);
  } else if (field.type.kind == Kind::Map) {
    add("key", 0).required = true;
    add("value", 1);
  }
  return field;
}

// One column of liborc's batch, which is refilled in place.
class Column {
 public:
  Column(const orc::Type& type, const orc::ColumnVectorBatch& batch)
      : batch_(batch), type_(type_of(type)), padded_(type.getKind() == orc::CHAR) {
    if (type.getKind() == orc::UNION) fail(Unsupported, "Iceberg has no type for ORC's {}", type.toString());
    short_decimal_ = dynamic_cast<const orc::Decimal64VectorBatch*>(&batch) != nullptr;
    if (type_.kind == Kind::Struct) {
      for (const auto* field : as<orc::StructVectorBatch>().fields) {
        children_.emplace_back(*type.getSubtype(children_.size()), *field);
      }
    } else if (type_.kind == Kind::List) {
      children_.emplace_back(*type.getSubtype(0), *as<orc::ListVectorBatch>().elements);
    } else if (type_.kind == Kind::Map) {
      children_.emplace_back(*type.getSubtype(0), *as<orc::MapVectorBatch>().keys);
      children_.emplace_back(*type.getSubtype(1), *as<orc::MapVectorBatch>().elements);
    }
  }

  Value at(uint64_t row) const {
    if (row >= batch_.numElements) fail(Corrupt, "invalid ORC: a list is longer than its elements");
    if (batch_.hasNulls && batch_.notNull[row] == 0) return {};
    if (is_timestamp(type_.kind)) return timestamp_at(row);
    switch (type_.kind) {
      case Kind::Boolean: return as<orc::LongVectorBatch>().data[row] != 0;
      case Kind::Int:
      case Kind::Long:
      case Kind::Date:
      case Kind::Time: return as<orc::LongVectorBatch>().data[row];
      case Kind::Float:
      case Kind::Double: return as<orc::DoubleVectorBatch>().data[row];
      case Kind::Decimal: return decimal_at(row);
      case Kind::List: return items_at(as<orc::ListVectorBatch>().offsets, row);
      case Kind::Map: return items_at(as<orc::MapVectorBatch>().offsets, row);
      case Kind::Struct: {
        Row fields;
        fields_at(row, fields);
        return fields;
      }
      default: return bytes_at(row);
    }
  }

  void fields_at(uint64_t row, Row& fields) const {
    fields.resize(children_.size());
    for (size_t i = 0; i < children_.size(); ++i) fields[i] = children_[i].at(row);
  }

 private:
  template <class Batch>
  const Batch& as() const {
    return static_cast<const Batch&>(batch_);
  }

  int64_t timestamp_at(uint64_t row) const {
    const auto& batch = as<orc::TimestampVectorBatch>();
    const int64_t per_second = ticks_per_second(type_.kind);
    const Int128 ticks =
        Int128{batch.data[row]} * per_second + floor_div(batch.nanoseconds[row], kNanosPerSecond / per_second);
    if (ticks != static_cast<int64_t>(ticks)) fail(Unsupported, "a value is out of the range of {}", to_string(type_));
    return static_cast<int64_t>(ticks);
  }

  Int128 decimal_at(uint64_t row) const {
    if (short_decimal_) return as<orc::Decimal64VectorBatch>().values[row];
    const orc::Int128& number = as<orc::Decimal128VectorBatch>().values[row];
    return Int128{number.getHighBits()} << 64 | number.getLowBits();
  }

  std::string_view bytes_at(uint64_t row) const {
    const auto& batch = as<orc::StringVectorBatch>();
    const int64_t length = batch.length[row];
    if (length < 0 || length > INT32_MAX || (type_.kind == Kind::Fixed && length != type_.length)) {
      fail(Corrupt, "a {} value has {} bytes", to_string(type_), length);
    }
    const std::string_view bytes(batch.data[row], length);
    // Java drops the spaces that fill a char(n).
    return padded_ ? bytes.substr(0, bytes.find_last_not_of(' ') + 1) : bytes;
  }

  Value::List items_at(const orc::DataBuffer<int64_t>& offsets, uint64_t row) const {
    if (offsets[row] > offsets[row + 1]) fail(Corrupt, "invalid ORC: a list has a negative length");
    Value::List items;
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      items.push_back(type_.kind == Kind::List ? children_[0].at(i)
                                               : Value(Value::List{children_[0].at(i), children_[1].at(i)}));
    }
    return items;
  }

  const orc::ColumnVectorBatch& batch_;
  Type type_;
  bool padded_;
  bool short_decimal_;
  std::vector<Column> children_;
};

// Whether a timestamp in the batch has digits below the microsecond.
bool holds_nanos(const orc::ColumnVectorBatch* batch) {
  if (const auto* fields = dynamic_cast<const orc::StructVectorBatch*>(batch))
    return std::ranges::any_of(fields->fields, holds_nanos);
  if (const auto* list = dynamic_cast<const orc::ListVectorBatch*>(batch)) return holds_nanos(list->elements.get());
  if (const auto* map = dynamic_cast<const orc::MapVectorBatch*>(batch))
    return holds_nanos(map->keys.get()) || holds_nanos(map->elements.get());
  const auto* times = dynamic_cast<const orc::TimestampVectorBatch*>(batch);
  for (uint64_t row = 0; times && row < times->numElements; ++row) {
    if ((!times->hasNulls || times->notNull[row] != 0) && times->nanoseconds[row] % 1000 != 0) return true;
  }
  return false;
}

// Gives the unit to those timestamps under `type` that name none and need nanoseconds.
void find_nanos(const orc::Reader& reader, const orc::Type& type, int depth) {
  for (uint64_t i = 0; i < type.getSubtypeCount() && depth <= kMaxTypeDepth; ++i)
    find_nanos(reader, *type.getSubtype(i), depth + 1);
  if ((type.getKind() != orc::TIMESTAMP && type.getKind() != orc::TIMESTAMP_INSTANT) ||
      type.hasAttributeKey(kTimestampUnit))
    return;
  const auto rows = reader.createRowReader(orc::RowReaderOptions().includeTypes({type.getColumnId()}));
  const auto batch = rows->createRowBatch(kBatchRows);
  while (rows->next(*batch)) {
    if (!holds_nanos(batch.get())) continue;
    const_cast<orc::Type&>(type).setAttribute(kTimestampUnit, "NANOS");  // the reader is ours alone
    return;
  }
}

class OrcReader final : public RowFile {
 public:
  OrcReader(std::shared_ptr<InputFile> file, bool exact) : pool_(file->size()) {
    orc::ReaderOptions options;
    options.setMemoryPool(pool_);
    reader_ = orc::createReader(std::make_unique<Input>(std::move(file)), options);
    if (reader_->getType().getKind() != orc::STRUCT) fail(Unsupported, "the rows of this ORC file are not structs");
    if (exact) find_nanos(*reader_, reader_->getType(), 0);
    fields = field_of("", reader_->getType(), 0).type.fields;
  }

  void select(const std::vector<size_t>& places) override {
    guarded([&] {
      orc::RowReaderOptions options;
      options.include(std::list<uint64_t>(places.begin(), places.end()));
      // In this zone, a timestamp without one is what the writer's wall clock showed.
      options.setTimezoneName("GMT");
      rows_ = reader_->createRowReader(options);
      batch_ = rows_->createRowBatch(kBatchRows);
      root_.emplace(rows_->getSelectedType(), *batch_);
    });
  }

  bool next(Row& row) override {
    if (at_ == count_) {
      if (!guarded([&] { return rows_->next(*batch_); })) {
        // liborc stops early at a stripe that claims to be empty.
        if (read_ != reader_->getNumberOfRows()) {
          fail(Corrupt, "invalid ORC: it has {} rows, but its footer counts {}", read_, reader_->getNumberOfRows());
        }
        return false;
      }
      at_ = 0;
      count_ = batch_->numElements;
      read_ += count_;
    }
    root_->fields_at(at_++, row);
    return true;
  }

 private:
  BoundedPool pool_;
  std::unique_ptr<orc::Reader> reader_;
  std::unique_ptr<orc::RowReader> rows_;
  std::unique_ptr<orc::ColumnVectorBatch> batch_;
  std::optional<Column> root_;
  uint64_t at_ = 0;
  uint64_t count_ = 0;
  uint64_t read_ = 0;
};

}  // namespace

std::shared_ptr<RowFile> orc_support::open_file(std::shared_ptr<InputFile> file, bool exact) {
  return guarded([&] { return std::make_shared<OrcReader>(std::move(file), exact); });
}

}  // namespace bergy
