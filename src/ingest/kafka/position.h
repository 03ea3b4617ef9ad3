// How far a topic has been read, and whether it still has all that follows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bergy/runtime.h"
#include "bergy/util/json.h"

namespace bergy::kafka {

// What the brokers say of a topic. The vectors have an offset for each partition.
struct TopicState {
  std::string name, cluster_id;
  std::string id;               // empty before Kafka 2.8
  std::vector<int64_t> starts;  // the oldest that retention has left
  std::vector<int64_t> ends;    // of what is committed: an open transaction holds it back
  Millis time = 0;              // just before they were asked
};

// In one partition.
struct Cursor {
  int64_t next = 0;
  // The last record, by which a broker can tell that the log was cut and has grown again. The markers of transactions
  // may lie between it and `next`.
  int64_t last = -1;
  int32_t epoch = -1;

  bool operator==(const Cursor&) const = default;
};

struct Position {
  std::string cluster_id, topic_id;
  std::vector<Cursor> cursors;
  Millis complete_at = 0;       // all that the topic had then has been read
  int64_t skipped = 0;          // the offsets that Kafka had dropped when the stream began
  bool has_other_keys = false;  // a record's plain key was not that of its row, so tombstones cannot be trusted
};

Json to_json(const Position& position);
Position parse_position(const Json& json);

// Before the oldest records that the topic has.
Position start_of(const TopicState& topic);
// Throws unless the position is in this very topic.
void check_identity(const Position& position, const TopicState& topic);
// The same position, with the partitions that were added since. Throws if the log was truncated. It moves past
// the records that retention has dropped, unless `on_gap` throws.
Position continued(Position position, const TopicState& topic, const std::function<void(const std::string&)>& on_gap);
bool is_same_place(const Position& position, const Position& other);
// How many offsets lie before the position.
int64_t offsets_passed(const Position& position);
// How many offsets lie between the position and these ends.
int64_t distance(const Position& position, const std::vector<int64_t>& ends);

}  // namespace bergy::kafka
