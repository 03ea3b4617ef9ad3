// Learning from records which columns a table needs.
#pragma once

#include <span>
#include <vector>

#include "ingest/kafka/debezium.h"
#include "ingest/kafka/decoder.h"
#include "ingest/values/shape.h"

namespace bergy::kafka {

class Survey {
 public:
  // `existing` is empty for a new table. Both outlive it.
  Survey(std::span<const Field> existing, const Format& format) : existing_(existing), format_(format) {}

  // Returns why the record can become no row of any table, if that is so.
  std::optional<std::string> add(const Record& record);
  // Those that the records have. An existing one is widened as far as they need and the format version allows.
  std::vector<Field> columns(int format_version);

 private:
  void observe(const Record& record);
  void observe_row(const Json::Object& row);
  void observe_key(std::string_view bytes);
  void observe_schema(const Json& schema);
  load::Shape& column(load::Shape& row, std::string_view name) const;

  std::span<const Field> existing_;
  load::FieldIndex index_{existing_};
  const Format& format_;
  EventReader events_;
  load::Shape row_;
};

}  // namespace bergy::kafka
