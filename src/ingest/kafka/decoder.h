// Turning records into the rows and changes that they stand for.
#pragma once

#include <span>
#include <vector>

#include "ingest/kafka/record.h"
#include "ingest/keyed/changes.h"
#include "ingest/values/convert.h"

namespace bergy::kafka {

// What the records of a topic mean.
struct Format {
  std::vector<std::string> key;  // columns; none if rows are appended
  bool is_debezium = false;
  bool has_one_partition = false;
  load::LocalToUtc local_to_utc;
  bool has_other_keys = false;  // see Position
};

// Of some consecutive records.
struct Decoded {
  bool truncates = false;  // before its events
  bool has_other_keys = false;
  stream::RowEvents events;
  std::vector<Failure> failures;  // which have no event
};

// Works on all the runtime's threads. The parts are in the order of the records.
std::vector<Decoded> decode(std::span<const Record> records, const Schema& schema, const Format& format,
                            const Runtime& runtime);

}  // namespace bergy::kafka
