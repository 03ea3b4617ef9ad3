// A Parquet file's columns as Iceberg's fields.
#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/schema.h>

#include "base/errors.h"
#include "base/text.h"
#include "data/parquet.h"
#include "format/types.h"

namespace bergy {
namespace {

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

}  // namespace

std::vector<Field> parquet_fields(const parquet::SchemaDescriptor& stored, const arrow::Schema& as_arrow) {
  std::vector<Field> fields;
  for (const auto& field : as_arrow.fields()) fields.push_back(from_arrow(*field, 0));
  int place = 0;
  refine_leaves(fields, stored, place);
  return fields;
}

}  // namespace bergy
