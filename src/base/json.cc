#include "bergy/util/json.h"

#include <simdjson.h>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/json_stream.h"
#include "bergy/util/text.h"

namespace bergy {
namespace {

namespace ondemand = simdjson::ondemand;

template <class Source>
Json convert(Source&& source, int depth) {
  if (depth > kMaxJsonDepth) fail(Corrupt, "JSON is nested deeper than {} levels", kMaxJsonDepth);
  switch (static_cast<ondemand::json_type>(source.type())) {
    case ondemand::json_type::array: {
      Json::Array array;
      for (ondemand::value element : source.get_array()) array.push_back(convert(element, depth + 1));
      return array;
    }
    case ondemand::json_type::object: {
      Json::Object object;
      object.reserve(8);
      for (ondemand::field member : source.get_object()) {
        std::string key(member.unescaped_key().value());
        object.emplace_back(std::move(key), convert(member.value(), depth + 1));
      }
      return object;
    }
    case ondemand::json_type::number: {
      const std::string_view token = trim(std::string_view(source.raw_json_token()));
      if (int64_t integer = 0; source.get_int64().get(integer) == simdjson::SUCCESS) return integer;
      static_cast<void>(source.get_double().value());  // validates the token
      return Json::Raw{std::string(token)};
    }
    case ondemand::json_type::string: return source.get_string().value();
    case ondemand::json_type::boolean: return source.get_bool().value();
    default:
      if (!source.is_null().value()) fail(Corrupt, "invalid JSON: unknown word");
      return {};
  }
}

// Whether all eight bytes are ASCII that a string holds without an escape. It may miss some that are.
bool are_plain(uint64_t bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  return ((bytes | (bytes - 0x20 * kOnes) | ((bytes ^ '"' * kOnes) - kOnes) | ((bytes ^ '\\' * kOnes) - kOnes)) &
          0x80 * kOnes) == 0;
}

Json parse_with(std::string_view text, const std::function<Json(ondemand::document&)>& read) {
  try {
    ondemand::parser parser;
    const simdjson::padded_string padded(text);
    ondemand::document document = parser.iterate(padded);
    Json json = read(document);
    if (!document.at_end()) fail(Corrupt, "invalid JSON: more text follows the value");
    return json;
  } catch (const simdjson::simdjson_error& error) {
    fail(Corrupt, "invalid JSON: {}", error.what());
  }
}

}  // namespace

Json Json::parse(std::string_view text) {
  return parse_with(text, [](ondemand::document& document) { return convert(document, 0); });
}

Json parse_json_streaming(std::string_view text, std::string_view key, const std::function<void(const Json&)>& visit) {
  return parse_with(text, [&](ondemand::document& document) {
    Json::Object object;
    bool seen = false;  // of two members with one name, the first counts
    for (ondemand::field member : document.get_object()) {
      std::string name(member.unescaped_key().value());
      ondemand::value value = member.value();
      const bool streams =
          name == key && !std::exchange(seen, true) && value.type().value() == ondemand::json_type::array;
      if (streams) {
        for (ondemand::value element : value.get_array()) visit(convert(element, 2));
      }
      object.emplace_back(std::move(name), streams ? Json::Array() : convert(value, 1));
    }
    return object;
  });
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const auto plain = [](unsigned char c) { return c >= 0x20 && c < 0x80 && c != '"' && c != '\\'; };
    while (at + 8 <= text.size() && are_plain(load_le<uint64_t>(&text[at]))) at += 8;
    while (at < text.size() && plain(text[at])) ++at;
    out += text.substr(start, at - start);
    if (at == text.size()) break;
    switch (const char32_t point = next_code_point(text, at).value_or(0xfffd)) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default:
        if (point < 0x20) {
          out += fmt::format("\\u{:04x}", static_cast<int>(point));
        } else {
          append_utf8(out, point);
        }
    }
  }
  out += '"';
}

void Json::dump(std::string& out) const {
  std::visit(Overloaded{
                 [&](std::monostate) { out += "null"; },
                 [&](bool value) { out += value ? "true" : "false"; },
                 [&](int64_t value) { out += fmt::format_int(value).c_str(); },
                 [&](const Raw& value) { out += value.text; },
                 [&](const std::string& value) { append_json_string(out, value); },
                 [&](const Array& array) {
                   out += '[';
                   for (const Json& element : array) {
                     if (&element != array.data()) out += ',';
                     element.dump(out);
                   }
                   out += ']';
                 },
                 [&](const Object& object) {
                   out += '{';
                   for (const auto& member : object) {
                     if (&member != object.data()) out += ',';
                     append_json_string(out, member.first);
                     out += ':';
                     member.second.dump(out);
                   }
                   out += '}';
                 },
             },
             value_);
}

std::string Json::dump() const {
  std::string out;
  dump(out);
  return out;
}

template <class T>
const T& Json::expect(std::string_view what) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  fail(Corrupt, "expected {}, found {}", what, first_code_points(dump(), 60));
}

bool Json::boolean() const { return expect<bool>("true or false"); }
int64_t Json::integer() const { return expect<int64_t>("a 64-bit integer"); }
const std::string& Json::string() const { return expect<std::string>("a string"); }
const Json::Array& Json::array() const { return expect<Array>("an array"); }
const Json::Object& Json::object() const { return expect<Object>("an object"); }

int32_t Json::int32() const {
  const int64_t value = integer();
  if (!std::in_range<int32_t>(value)) fail(Corrupt, "expected a 32-bit integer, found {}", value);
  return static_cast<int32_t>(value);
}

double Json::number() const {
  if (is<int64_t>()) return static_cast<double>(integer());
  const auto value = parse_double(expect<Raw>("a number").text);
  if (!value) fail(Corrupt, "the number {} is out of range", dump());
  return *value;
}

const Json* Json::find(std::string_view key) const {
  for (const auto& [name, value] : object()) {
    if (name == key) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  if (const Json* member = find(key)) return *member;
  fail(Corrupt, "the field \"{}\" is missing", key);
}

std::optional<int64_t> Json::find_integer(std::string_view key) const {
  const Json* member = find(key);
  return member ? std::optional(member->integer()) : std::nullopt;
}

std::optional<int32_t> Json::find_int32(std::string_view key) const {
  const Json* member = find(key);
  return member ? std::optional(member->int32()) : std::nullopt;
}

std::optional<std::string> Json::find_string(std::string_view key) const {
  const Json* member = find(key);
  return member ? std::optional(member->string()) : std::nullopt;
}

const Json::Array& Json::elements(std::string_view key) const {
  static const Array none;
  const Json* member = find(key);
  return member ? member->array() : none;
}

Json& Json::add(std::string key, Json value) {
  if (is_null()) value_.emplace<Object>().reserve(8);
  std::get<Object>(value_).emplace_back(std::move(key), std::move(value));
  return *this;
}

}  // namespace bergy
