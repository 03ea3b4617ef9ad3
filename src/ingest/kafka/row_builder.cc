#include "ingest/kafka/row_builder.h"

#include <algorithm>

#include "ingest/messages.h"

namespace bergy::kafka {
namespace {

using simdjson::ondemand::json_type;

// Whether the nearest double is right for the number: it is neither tiny, nor a whole number with too many digits.
bool suits_a_double(std::string_view token) {
  bool has_point = false;
  for (const char c : token) {
    if (c == 'e' || c == 'E') return false;
    has_point |= c == '.';
  }
  return token.size() <= (has_point ? 100U : 15U);
}

// The converter takes a blank string for null, as in a file of text. JSON has a null of its own.
void refuse_if_blank(const Type& type, std::string_view text) {
  if (type.kind != Kind::String && type.kind != Kind::Binary && type.kind != Kind::Variant && load::strip(text).empty())
    fail(InvalidInput, "{} cannot be read as {}", load::shown(text), to_string(type));
}

bool has_blanks(const Json& value) {
  if (value.is<Json::Array>()) return std::ranges::any_of(value.array(), has_blanks);
  if (value.is<Json::Object>())
    return std::ranges::any_of(value.object(), has_blanks, &Json::Object::value_type::second);
  return value.is<std::string>() && load::strip(value.string()).empty();
}

void refuse_blanks(const Type& type, const Json& value) {
  if (!has_blanks(value)) return;
  if (value.is<std::string>()) {
    refuse_if_blank(type, value.string());
  } else if (value.is<Json::Array>() && type.kind == Kind::List) {
    for (const Json& item : value.array()) refuse_blanks(type.fields[0].type, item);
  } else if (value.is<Json::Object>() && type.is_nested()) {
    const load::FieldIndex index(type.fields);
    for (const auto& [name, member] : value.object()) {
      if (const auto place = type.kind == Kind::Map ? 1 : index.find(name))
        refuse_blanks(type.fields[*place].type, member);
    }
  }
}

}  // namespace

RowBuilder::RowBuilder(std::span<const Field> fields, const load::LocalToUtc& local_to_utc)
    : fields_(fields), index_(fields), cells_(fields.size()) {
  converters_.reserve(fields.size());
  for (const Field& field : fields) converters_.emplace_back(field, load::Conventions(), local_to_utc);
}

template <class Work>
void RowBuilder::in_column(size_t place, Work&& work) const {
  try {
    work();
  } catch (const Error& error) {
    fail(error.kind, "column {}: {}", fields_[place].name, error.message);
  }
}

void RowBuilder::clear() {
  for (Cell& cell : cells_) cell.state = Cell::Absent;
}

std::optional<size_t> RowBuilder::place_of(std::string_view name, bool is_null) const {
  const auto place = index_.find(name);
  if (place || is_null) return place;
  fail(InvalidInput, "it has a field {} that the table lacks; --evolve-schema adds such columns", load::shown(name));
}

RowBuilder::Cell& RowBuilder::claim(size_t place) {
  if (has(place)) throw load::repeated_name(fields_[place].name);
  cells_[place].state = Cell::InValue;
  return cells_[place];
}

void RowBuilder::read_object(std::string_view text) {
  size_t next = 0;  // records tend to have the table's order
  reader_.for_each_member(text, [&](std::string_view name, simdjson::ondemand::value value) {
    const bool is_expected = next < fields_.size() && fields_[next].name == name;
    const auto place = is_expected ? next : place_of(name, value.type() == json_type::null && value.is_null());
    if (!place) return;
    in_column(*place, [&] { read_member(*place, value); });
    next = *place + 1;
  });
}

// The common values go without a Json. Each must come out as the converter would give it.
void RowBuilder::read_member(size_t place, simdjson::ondemand::value value) {
  Cell& cell = claim(place);
  const Kind kind = fields_[place].type.kind;
  const json_type type = value.type();
  if (type == json_type::string && kind == Kind::String) {
    cell.state = Cell::InText;
    cell.text = value.get_string();
  } else if (type == json_type::string && kind < Kind::Variant) {
    const std::string_view text = value.get_string();
    refuse_if_blank(fields_[place].type, text);
    cell.value = converters_[place].from_text(text);
  } else if (type == json_type::boolean && kind == Kind::Boolean) {
    cell.value = value.get_bool().value();
  } else if (type == json_type::null && value.is_null()) {
    cell.value = converters_[place].from_null();
  } else if (type != json_type::number || !read_number(place, value)) {
    cell.value = from_json(place, Json::parse(value.raw_json().value()));
  }
}

// False if it has left the value unread.
bool RowBuilder::read_number(size_t place, simdjson::ondemand::value value) {
  const Kind kind = fields_[place].type.kind;
  Value& out = cells_[place].value;
  const std::string_view token = value.raw_json_token();
  if (int64_t whole = 0;
      (kind == Kind::Long || kind == Kind::Int) && value.get_int64().get(whole) == simdjson::SUCCESS) {
    out = kind == Kind::Long || std::in_range<int32_t>(whole) ? Value(whole) : converters_[place].from_json(whole);
    return true;
  }
  if (kind < Kind::Int || kind > Kind::Decimal) return false;
  const double real = value.get_double();  // checks its form
  out = kind == Kind::Double && suits_a_double(token) ? Value(real) : converters_[place].from_text(token);
  return true;
}

Value RowBuilder::from_json(size_t place, const Json& value) const {
  refuse_blanks(fields_[place].type, value);
  return converters_[place].from_json(value);
}

void RowBuilder::set(size_t place, const Json& value) {
  in_column(place, [&] { claim(place).value = from_json(place, value); });
}

void RowBuilder::leave_out(size_t place) { claim(place).value = {}; }

void RowBuilder::complete() {
  for (size_t place = 0; place < cells_.size(); ++place) {
    if (!has(place)) in_column(place, [&] { claim(place).value = converters_[place].from_nothing(); });
  }
}

Value RowBuilder::value(size_t place) const {
  const Cell& cell = cells_[place];
  return cell.state == Cell::InText ? Value(cell.text) : cell.state == Cell::InValue ? cell.value : Value();
}

void RowBuilder::append_to(BatchBuilder& batch) const {
  static const Value null;
  for (size_t place = 0; place < cells_.size(); ++place) {
    const Cell& cell = cells_[place];
    if (cell.state == Cell::InText) {
      batch.append_string(place, cell.text);
    } else {
      batch.append(place, cell.state == Cell::InValue ? cell.value : null);
    }
  }
}

}  // namespace bergy::kafka
