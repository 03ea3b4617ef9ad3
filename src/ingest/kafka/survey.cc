#include "ingest/kafka/survey.h"

#include <algorithm>

#include "base/transformed.h"
#include "format/types.h"
#include "ingest/kafka/connect.h"

namespace bergy::kafka {
namespace {

constexpr int64_t kAnyLine = 1;

bool is_deeper_than(const Json& value, int levels) {
  const auto is_too_deep = [&](const Json& inner) { return is_deeper_than(inner, levels - 1); };
  if (value.is<Json::Array>()) return levels == 0 || std::ranges::any_of(value.array(), is_too_deep);
  if (!value.is<Json::Object>()) return false;
  return levels == 0 || std::ranges::any_of(value.object(), is_too_deep, &Json::Object::value_type::second);
}

void settle(load::Shape& shape) {
  shape.profile.settle({});
  for (load::Shape& member : shape.members) settle(member);
  for (load::Shape& element : shape.element) settle(element);
}

}  // namespace

std::optional<std::string> Survey::add(const Record& record) try {
  observe(record);
  return std::nullopt;
} catch (const Error& error) {
  if (!is_bad_record(error)) throw;
  return error.message;
}

void Survey::observe(const Record& record) {
  if (!record.value) {
    if (format_.key.empty() && !format_.is_debezium) throw tombstone_without_key();
  } else if (!format_.is_debezium) {
    refuse_binary(*record.value);
    const Json row = Json::parse(*record.value);
    if (!row.is<Json::Object>()) fail(InvalidInput, "it is not a JSON object");
    observe_row(row.object());
    if (record.key && !format_.key.empty()) observe_key(*record.key);
  } else if (const ChangeEvent event = events_.read(*record.value); event.op == ChangeEvent::Upsert) {
    event.schema ? observe_schema(*event.schema) : observe_row(event.row);
  }
}

load::Shape& Survey::column(load::Shape& row, std::string_view name) const {
  const auto place = index_.find(name);
  return row.member(name, place ? &existing_[*place] : nullptr);
}

void Survey::observe_row(const Json::Object& row) {
  if (row.empty()) fail(InvalidInput, "it has no field from which to make a column");
  for (const auto& [name, value] : row) {
    if (load::strip(name).empty()) fail(InvalidInput, "a field has no name");
    if (is_deeper_than(value, kMaxTypeDepth / 2)) fail(InvalidInput, "it is nested too deeply for a column");
  }
  for (const auto& [name, value] : row) {
    // A table that exists can wait for a value that shows the type.
    if (!value.is_null() || existing_.empty()) column(row_, name).observe(value, kAnyLine);
  }
}

// A key column may be in the record's key alone.
void Survey::observe_key(std::string_view bytes) {
  if (!bytes.starts_with('{')) return;
  const Json key = parse_key(bytes).value;
  for (const std::string& name : format_.key) {
    if (const Json* value = key.find(name)) column(row_, name).observe(*value, kAnyLine);
  }
}

void Survey::observe_schema(const Json& schema) {
  load::Shape stated;
  const Type row = column_type(schema);
  for (const Field& field : row.fields) column(stated, field.name).stored = field.type;
  row_.merge(stated);
}

std::vector<Field> Survey::columns(int format_version) {
  settle(row_);
  return transformed(row_.members, [&](const load::Shape& member) { return member.evolved(format_version); });
}

}  // namespace bergy::kafka
