#include "load/shape.h"

#include "base/errors.h"
#include "format/types.h"
#include "load/messages.h"

namespace bergy::load {
namespace {

// A type for the values of two Parquet files. Where neither holds the other's, the values that do not fit are refused.
Type wider(const Type& first, const Type& second) {
  if (first.kind == Kind::Unknown) return second;
  if (!first.is_nested() || first.kind != second.kind) {
    const bool whole = first.kind == Kind::Int || first.kind == Kind::Long;
    const bool fractional = second.kind == Kind::Double || second.kind == Kind::Decimal;
    return !first.is_nested() && (can_promote(first, second, 3) || (whole && fractional)) ? second : first;
  }
  Type type = first;
  const FieldIndex index(first.fields);
  for (const Field& field : second.fields) {
    if (const auto place = index.find(field.name)) {
      type.fields[*place].type = wider(first.fields[*place].type, field.type);
    } else {
      type.fields.push_back(field);
    }
  }
  return type;
}

// Later files may have nulls, and only version 3 has the type unknown.
Type loosened(Type type) {
  if (type.kind == Kind::Unknown) return {Kind::String};
  for (Field& field : type.fields) {
    const bool is_key = type.kind == Kind::Map && &field == type.fields.data();
    field = {.name = field.name, .type = loosened(field.type), .required = is_key};
  }
  return type;
}

}  // namespace

Shape& Shape::member(std::string_view member_name, const Field* member_declared) {
  // No folded name starts with a space.
  const auto [entry, added] =
      places_.try_emplace(member_declared != nullptr ? ' ' + member_declared->name : fold(member_name), members.size());
  if (!added) return members[entry->second];
  if (members.size() == kMaxColumns) throw too_many_columns();
  Shape& shape = members.emplace_back();
  shape.name = member_declared != nullptr ? member_declared->name : strip(member_name);
  shape.declared = member_declared;
  return shape;
}

void Shape::merge(const Shape& other) {
  if (other.stored) stored = stored ? wider(*stored, *other.stored) : other.stored;
  profile.merge(other.profile);
  has_objects |= other.has_objects;
  for (const Shape& shape : other.members) member(shape.name, shape.declared).merge(shape);
  if (other.element.empty()) return;
  element.resize(1);
  element[0].merge(other.element[0]);
}

bool Shape::is_mixed() const { return int{has_objects} + int{!element.empty()} + int{profile.values > 0} > 1; }

Field Shape::to_field() const {
  if (declared != nullptr) return *declared;
  Field field{.name = name, .type = {Kind::String}};
  if (stored && stored->kind != Kind::Unknown) {
    field.type = loosened(*stored);
  } else if (is_mixed()) {
    return field;
  } else if (!element.empty()) {
    field.type = list_type(0, element[0].to_field().type);
  } else if (!members.empty()) {
    field.type.kind = Kind::Struct;
    for (const Shape& shape : members) field.type.fields.push_back(shape.to_field());
  } else if (!has_objects) {
    field.type = profile.type();
  }
  return field;
}

}  // namespace bergy::load
