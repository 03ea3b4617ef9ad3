// Iceberg's types, schemas, partition specs and sort orders.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/value.h"

namespace bergy {

// Members of a JSON object that this version does not know, as JSON text. They are written back unchanged.
using UnknownFields = Properties;

enum class Kind {
  Unknown,
  Boolean,
  Int,
  Long,
  Float,
  Double,
  Decimal,
  Date,
  Time,
  Timestamp,
  TimestampTz,
  TimestampNs,
  TimestampTzNs,
  String,
  Uuid,
  Fixed,
  Binary,
  Variant,
  Geometry,
  Geography,
  Struct,
  List,
  Map,
};

struct Field;

struct Type {
  Kind kind = Kind::Unknown;
  int precision = 0;          // decimal
  int scale = 0;              // decimal
  int length = 0;             // fixed
  std::string parameters;     // geometry and geography: the text between the parentheses
  std::vector<Field> fields;  // a struct's fields, a list's element, or a map's key and value

  bool is_nested() const { return kind >= Kind::Struct; }
  bool operator==(const Type&) const = default;
};

struct Field {
  int id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::optional<std::string> doc;
  std::optional<std::string> initial_default;  // in the spec's JSON form for single values
  std::optional<std::string> write_default;
  UnknownFields unknown;

  bool operator==(const Field&) const = default;
};

Type decimal_type(int precision, int scale);
Type fixed_type(int length);
Type struct_type(std::vector<Field> fields);
Type list_type(int element_id, Type element, bool element_required = false);
Type map_type(int key_id, Type key, int value_id, Type value, bool value_required = false);

// The spec's name, such as "decimal(9, 2)"; nested types read "list<string>".
std::string to_string(const Type& type);

struct Schema {
  int id = 0;
  std::vector<Field> fields;
  std::vector<int> identifier_field_ids;
  UnknownFields unknown;
};

struct Transform {
  enum Kind { Identity, Bucket, Truncate, Year, Month, Day, Hour, Void, Unknown };
  Kind kind = Identity;
  int parameter = 0;  // the number of buckets, or the width
  std::string name;   // only of an unknown transform

  bool operator==(const Transform&) const = default;
};

std::string to_string(const Transform& transform);

struct PartitionField {
  int source_id = 0;  // -1 for a transform of several columns, whose `source-ids` stay in `unknown`
  int field_id = 0;
  std::string name;
  Transform transform;
  UnknownFields unknown;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int id = 0;
  std::vector<PartitionField> fields;
  UnknownFields unknown;

  // True also if only void fields are left.
  bool is_unpartitioned() const;
};

struct SortField {
  int source_id = 0;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;
  UnknownFields unknown;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  int id = 0;
  std::vector<SortField> fields;
  UnknownFields unknown;
};

}  // namespace bergy
