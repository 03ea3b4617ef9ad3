// Debezium's change events, and the keys of records.
#pragma once

#include <string>
#include <vector>

#include "bergy/util/json.h"
#include "ingest/kafka/json_reader.h"

namespace bergy::kafka {

// If it has a schema, its values are plain, as in connect.h.
struct ChangeEvent {
  enum Op { Upsert, Delete, Truncate };

  Op op = Upsert;
  Json::Object row;                      // after an upsert
  std::vector<std::string> unavailable;  // columns that have not changed, and are not in `row`
  Json before;                           // if the database gave it; not plain, since only its key counts
  const Json* schema = nullptr;          // of both rows; lasts until the next event is read
};

class EventReader {
 public:
  // Throws InvalidInput or Corrupt if the text is no event.
  ChangeEvent read(std::string_view text);

 private:
  JsonReader reader_;
  // Events repeat their schema, which is most of their text.
  std::string schema_text_;
  Json schema_;
};

struct RecordKey {
  Json value;  // an object of columns, or one value; text that is not JSON is a string
  bool had_schema = false;
};
RecordKey parse_key(std::string_view bytes);

}  // namespace bergy::kafka
