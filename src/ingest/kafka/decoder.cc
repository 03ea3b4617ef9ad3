#include "ingest/kafka/decoder.h"

#include <algorithm>

#include "base/parallel.h"
#include "format/types.h"
#include "ingest/kafka/connect.h"
#include "ingest/kafka/debezium.h"
#include "ingest/kafka/row_builder.h"
#include "ingest/messages.h"
#include "rows/upsert.h"

namespace bergy::kafka {
namespace {

constexpr size_t kPartSize = 4096;  // records
constexpr int kKeysCompared = 64;   // in each part

using stream::Op;

class Decoder {
 public:
  Decoder(const Schema& schema, const Format& format)
      : fields_(schema.fields),
        format_(format),
        row_(fields_, format.local_to_utc),
        old_key_(fields_, format.local_to_utc),
        rows_(fields_),
        old_keys_(fields_) {
    for (const std::string& column : format.key)
      key_.push_back(resolve_path(fields_, {&column, 1})[0] - fields_.data());
  }

  void add(const Record& record, size_t index) {
    row_.clear();
    old_key_.clear();
    marks_.clear();
    moves_ = false;
    std::optional<Op> op;
    try {
      op = read(record);
    } catch (const Error& error) {
      if (!is_bad_record(error)) throw;
      decoded_.failures.push_back({index, error.message});
    }
    if (op) append(*op);
  }

  Decoded finish() {
    stream::RowEvents& events = decoded_.events;
    events.rows = rows_.finish();
    if (!events.moved.empty()) events.before = old_keys_.finish();
    if (!events.lacking.empty()) events.lacking.resize(events.ops.size());
    return std::move(decoded_);
  }

 private:
  // Nullopt if it gives no row.
  std::optional<Op> read(const Record& record) {
    if (!record.value) return read_tombstone(record);
    if (format_.is_debezium) return read_event(record, events_.read(*record.value));
    row_.read_object(*record.value);
    complete_key(record);
    row_.complete();
    if (record.key && key_.size() == 1 && compared_++ < kKeysCompared && is_other_key(*record.key))
      decoded_.has_other_keys = true;
    return Op::Upsert;
  }

  bool is_other_key(std::string_view text) try {
    const RecordKey key = parse_key(text);
    if (key.value.is<Json::Object>()) return false;
    old_key_.set(key_[0], key.value);
    return old_key_.value(key_[0]) != row_.value(key_[0]);
  } catch (const Error& error) {
    if (!is_bad_record(error)) throw;
    return false;  // a tombstone with such a key is refused anyway
  }

  std::optional<Op> read_tombstone(const Record& record) {
    if (key_.empty()) throw tombstone_without_key();
    if (format_.is_debezium && !record.key) return std::nullopt;  // it only repeats a delete
    if (format_.has_other_keys && record.key && !parse_key(*record.key).value.is<Json::Object>()) {
      fail(InvalidInput, "it is a tombstone, and the keys of other records are not their {}, so it names no row",
           fields_[key_[0]].name);
    }
    complete_key(record);
    return Op::Delete;
  }

  std::optional<Op> read_event(const Record& record, const ChangeEvent& event) {
    if (event.op == ChangeEvent::Truncate) {
      truncate();
      return std::nullopt;
    }
    if (event.op == ChangeEvent::Delete) {
      read_old_key(event, row_);
      complete_key(record);
      return Op::Delete;
    }
    for (const auto& [name, value] : event.row) {
      if (const auto place = row_.place_of(name, value.is_null())) set(row_, *place, value, event.schema != nullptr);
    }
    for (const std::string& name : event.unavailable) mark_lacking(*row_.place_of(name, false));
    complete_key(record);
    row_.complete();
    read_old_key(event, old_key_);
    moves_ = std::ranges::all_of(key_, [&](size_t place) { return old_key_.has(place); }) &&
             std::ranges::any_of(key_, [&](size_t place) { return old_key_.value(place) != row_.value(place); });
    return Op::Upsert;
  }

  void read_old_key(const ChangeEvent& event, RowBuilder& row) const {
    if (event.before.is_null()) return;
    for (const auto& [name, value] : event.before.object()) {
      const auto place = key_place(name);
      if (!place || value.is_null()) continue;
      set(row, *place, event.schema ? plain_value(field_schema(*event.schema, name), value) : value,
          event.schema != nullptr);
    }
  }

  std::optional<size_t> key_place(std::string_view name) const {
    const auto place = row_.place_of(name, true);
    return place && std::ranges::count(key_, *place) > 0 ? place : std::nullopt;
  }

  // The record's key gives the key columns that its value does not mention.
  void complete_key(const Record& record) {
    if (record.key && !std::ranges::all_of(key_, [&](size_t place) { return row_.has(place); })) try {
        read_key(parse_key(*record.key));
      } catch (const Error& error) {
        fail(error.kind, "in its key: {}", error.message);
      }
    for (const size_t place : key_) {
      if (row_.value(place).is_null()) fail(InvalidInput, "it has no value for the key column {}", fields_[place].name);
    }
  }

  void read_key(const RecordKey& key) {
    if (!key.value.is<Json::Object>()) {
      if (key_.size() == 1) set(row_, key_[0], key.value, key.had_schema);
      return;
    }
    for (const auto& [name, value] : key.value.object()) {
      if (const auto place = key_place(name); place && !row_.has(*place)) set(row_, *place, value, key.had_schema);
    }
  }

  void set(RowBuilder& row, size_t place, const Json& value, bool had_schema) const {
    if (format_.is_debezium && !had_schema) refuse_encoded(fields_[place], value);
    row.set(place, value);
  }

  // Without a schema, "1234" may be that number, or the Base64 of another.
  static void refuse_encoded(const Field& field, const Json& value) {
    const Kind kind = field.type.kind;
    if (kind == Kind::List && value.is<Json::Array>()) {
      for (const Json& item : value.array()) refuse_encoded(field.type.fields[0], item);
    }
    const bool may_be_encoded =
        (kind >= Kind::Int && kind <= Kind::Decimal) || kind == Kind::Binary || kind == Kind::Fixed;
    if (!may_be_encoded || !value.is<std::string>() || value.string().empty() || !is_base64(value.string())) return;
    fail(InvalidInput, "column {}: {} may be Base64, and only a schema could tell; set the converter's schemas.enable",
         field.name, load::shown(value.string()));
  }

  void mark_lacking(size_t place) {
    const auto count = [&](size_t columns) {
      size_t all = 0;
      for_each_field(fields_.first(columns), [&](const Field&) { ++all; });
      return all;
    };
    row_.leave_out(place);
    marks_.resize(count(fields_.size()));
    const size_t first = count(place), size = count(place + 1) - first;
    marks_.replace(first, size, size, kLacking);
  }

  void truncate() {
    if (!format_.has_one_partition) {
      fail(InvalidInput,
           "it truncates the table, and in a topic of several partitions nothing tells which records came before it");
    }
    rows_.finish();
    old_keys_.finish();
    decoded_.events = {};
    decoded_.truncates = true;
  }

  void append(Op op) {
    stream::RowEvents& events = decoded_.events;
    if (!marks_.empty()) {
      events.lacking.resize(events.ops.size());
      events.lacking.push_back(marks_);
    }
    if (moves_) {
      events.moved.push_back(std::ssize(events.ops));
      old_key_.append_to(old_keys_);
    }
    row_.append_to(rows_);
    events.ops.push_back(op);
  }

  std::span<const Field> fields_;
  const Format& format_;
  std::vector<size_t> key_;  // places among the fields
  EventReader events_;
  int compared_ = 0;

  // Of the record in hand.
  RowBuilder row_, old_key_;
  std::string marks_;
  bool moves_ = false;

  BatchBuilder rows_, old_keys_;
  Decoded decoded_;
};

}  // namespace

std::vector<Decoded> decode(std::span<const Record> records, const Schema& schema, const Format& format,
                            const Runtime& runtime) {
  std::vector<Decoded> parts((records.size() + kPartSize - 1) / kPartSize);
  parallel_for(runtime, parts.size(), [&](size_t part) {
    Decoder decoder(schema, format);
    for (size_t i = part * records.size() / parts.size(); i < (part + 1) * records.size() / parts.size(); ++i)
      decoder.add(records[i], i);
    parts[part] = decoder.finish();
  });
  return parts;
}

}  // namespace bergy::kafka
