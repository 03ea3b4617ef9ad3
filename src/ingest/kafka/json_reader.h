// Parsing one record after another with the same buffers.
#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

#include "base/errors.h"
#include "ingest/kafka/record.h"

namespace bergy::kafka {

class JsonReader {
 public:
  // Calls `visit` with the name and the value of each member of an object. The strings that it takes from them last
  // until the next call. Throws InvalidInput for any other text.
  template <class Visit>
  void for_each_member(std::string_view text, Visit&& visit) try {
    refuse_binary(text);
    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text);
    simdjson::ondemand::document document = parser_.iterate(padded_.data(), text.size(), padded_.capacity());
    auto object = document.get_object();
    if (object.error() == simdjson::INCORRECT_TYPE) fail(InvalidInput, "it is not a JSON object");
    for (simdjson::ondemand::field member : object.value()) {
      std::string_view name = member.escaped_key();
      if (name.find('\\') != std::string_view::npos) name = member.unescaped_key();
      visit(name, member.value());
    }
    if (!document.at_end()) fail(InvalidInput, "invalid JSON: more text follows the object");
  } catch (const simdjson::simdjson_error& error) {
    fail(InvalidInput, "invalid JSON: {}", error.what());
  }

 private:
  simdjson::ondemand::parser parser_;
  std::string padded_;
};

}  // namespace bergy::kafka
