#include "ingest/kafka/debezium.h"

#include <algorithm>
#include <array>

#include "bergy/util/text.h"
#include "ingest/kafka/connect.h"
#include "ingest/messages.h"

namespace bergy::kafka {
namespace {

// What stands for a large value that an update has left as it was, and its forms in columns of other types.
constexpr std::string_view kUnavailable = "__debezium_unavailable_value";
constexpr std::array<std::string_view, 6> kUnavailableForms = {
    kUnavailable,
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",                            // bytes
    "b68a35a7-17ad-35b3-af2a-ae46edb4545a",                                // a UUID
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",  // an hstore
    "AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==",                                // a geometry
    "AQEAACDmEAAADCHn/f9/ZkAYQs77/39WQA==",                                // a geography
};

// In an array of numbers, there is one for each letter.
bool is_letter_code(const Json& item, char letter) {
  return parse_double(item.is<std::string>() ? item.string() : item.dump()) == static_cast<double>(letter);
}

bool is_unavailable(const Json& value) {
  if (value.is<std::string>()) return std::ranges::count(kUnavailableForms, value.string()) > 0;
  if (value.is<Json::Object>())
    return value.find(kUnavailable) != nullptr || (value.find("wkb") != nullptr && is_unavailable(value["wkb"]));
  if (!value.is<Json::Array>()) return false;
  const Json::Array& items = value.array();
  return items.size() == 1 ? is_unavailable(items[0]) : std::ranges::equal(items, kUnavailable, is_letter_code);
}

void take_row(ChangeEvent& event, const Json& row) {
  event.row.reserve(row.object().size());
  for (const auto& [name, value] : row.object()) try {
      Json plain =
          event.schema && !is_unavailable(value) ? plain_value(field_schema(*event.schema, name), value) : value;
      if (is_unavailable(plain)) {
        event.unavailable.push_back(name);
      } else {
        event.row.emplace_back(name, std::move(plain));
      }
    } catch (const Error& error) {
      fail(error.kind, "column {}: {}", name, error.message);
    }
}

struct Envelope {
  Json op, before, after;

  void take(std::string_view name, Json value) {
    (name == "op" ? op : name == "before" ? before : after) = std::move(value);
  }
  static bool needs(std::string_view name) { return name == "op" || name == "before" || name == "after"; }
};

ChangeEvent event_of(Envelope envelope, const Json* schema) {
  if (!envelope.op.is<std::string>()) fail(InvalidInput, "it is no change event of Debezium's, since it has no \"op\"");
  const std::string& op = envelope.op.string();
  ChangeEvent event;
  if (op == "t") {
    event.op = ChangeEvent::Truncate;
    return event;
  }
  if (op != "c" && op != "r" && op != "u" && op != "d") fail(InvalidInput, "the op {} is unknown", load::shown(op));
  if (schema) event.schema = &field_schema(*schema, op == "d" ? "before" : "after");
  if (op == "d") {
    event.op = ChangeEvent::Delete;
    event.before = std::move(envelope.before);
    return event;
  }
  if (!envelope.after.is<Json::Object>()) fail(InvalidInput, "its \"after\" is not a row");
  take_row(event, envelope.after);
  if (op == "u") {
    event.before = std::move(envelope.before);
  } else if (!event.unavailable.empty()) {
    fail(InvalidInput,
         "it adds a row without the value of {}, as happens when a key changes; REPLICA IDENTITY FULL prevents that",
         event.unavailable[0]);
  }
  return event;
}

}  // namespace

ChangeEvent EventReader::read(std::string_view text) {
  Envelope envelope;
  bool has_schema = false;
  const auto take = [&](std::string_view name, simdjson::ondemand::value value) {
    if (Envelope::needs(name)) envelope.take(name, Json::parse(value.raw_json().value()));
  };
  reader_.for_each_member(text, [&](std::string_view name, simdjson::ondemand::value value) {
    if (name == "payload" && !value.is_null().value()) {
      for (simdjson::ondemand::field member : value.get_object()) {
        const std::string_view inner = member.escaped_key();
        take(inner, member.value());
      }
    } else if (name == "schema") {
      if (const std::string_view own = value.raw_json(); own != schema_text_) {
        schema_ = Json::parse(own);
        schema_text_ = own;
      }
      has_schema = !schema_.is_null();
    } else {
      take(name, value);
    }
  });
  return event_of(std::move(envelope), has_schema ? &schema_ : nullptr);
}

RecordKey parse_key(std::string_view bytes) {
  refuse_binary(bytes);
  if (!is_utf8(bytes)) fail(InvalidInput, "it is not text");
  if (!bytes.starts_with('{') && !bytes.starts_with('"')) return {bytes};
  Json key = Json::parse(bytes);
  const bool is_wrapped = key.is<Json::Object>() && key.object().size() == 2 && key.find("payload") != nullptr &&
                          key.find("schema") != nullptr && key["schema"].is<Json::Object>();
  return is_wrapped ? RecordKey{plain_value(key["schema"], key["payload"]), true} : RecordKey{std::move(key)};
}

}  // namespace bergy::kafka
