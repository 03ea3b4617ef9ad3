// Where a topic is, and how librdkafka is to read it.
#pragma once

#include <string>
#include <vector>

#include "ingest/stream/source.h"

namespace bergy::kafka {

struct Setting {
  std::string name, value;
  std::string place{};  // in the user's file, for messages, which never show a value
};

struct Settings {
  std::string brokers, topic;
  std::vector<Setting> properties;  // a later one overrides an earlier
};

// What `properties` override. The queues share the memory for records that are fetched ahead.
std::vector<Setting> default_properties(int64_t memory_limit, size_t queues);

// From the address, and the file of --kafka-config.
Settings settings_of(const stream::SourceRequest& request);

}  // namespace bergy::kafka
