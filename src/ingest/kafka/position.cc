#include "ingest/kafka/position.h"

#include <algorithm>

#include "base/errors.h"
#include "ingest/stream/source.h"

namespace bergy::kafka {
namespace {

constexpr int kPositionVersion = 1;

template <class... Args>
[[noreturn]] void cannot_go_on(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(NotFound, fmt::format(message, std::forward<Args>(args)...), stream::kAfreshHint);
}

bool differ(const std::string& id, const std::string& other) { return !id.empty() && !other.empty() && id != other; }

}  // namespace

Json to_json(const Position& position) {
  const auto triple = [](const Cursor& cursor) { return Json::Array{cursor.next, cursor.last, cursor.epoch}; };
  return Json::Object{{"version", kPositionVersion},          {"cluster", position.cluster_id},
                      {"topic", position.topic_id},           {"partitions", json_array(position.cursors, triple)},
                      {"complete-at", position.complete_at},  {"skipped", position.skipped},
                      {"other-keys", position.has_other_keys}};
}

Position parse_position(const Json& json) {
  if (json["version"].integer() != kPositionVersion)
    throw Error(Unsupported, "a newer bergy has stored the position of this stream", "upgrade bergy");
  Position position{json["cluster"].string(),      json["topic"].string(),    {},
                    json["complete-at"].integer(), json["skipped"].integer(), json["other-keys"].boolean()};
  for (const Json& partition : json["partitions"].array()) {
    const Json::Array& triple = partition.array();
    if (triple.size() != 3 || triple[0].integer() < 0)
      throw Error(Corrupt, "the stored position of this stream is damaged", stream::kAfreshHint);
    position.cursors.push_back({triple[0].integer(), triple[1].integer(), triple[2].int32()});
  }
  return position;
}

Position start_of(const TopicState& topic) {
  Position position{topic.cluster_id, topic.id, {}, topic.time};
  for (const int64_t start : topic.starts) position.cursors.push_back({start});
  position.skipped = offsets_passed(position);
  return position;
}

void check_identity(const Position& position, const TopicState& topic) {
  if (differ(position.cluster_id, topic.cluster_id)) {
    cannot_go_on("the table was filled from the topic {} of the cluster {}, and this is the cluster {}", topic.name,
                 position.cluster_id, topic.cluster_id);
  }
  if (differ(position.topic_id, topic.id))
    cannot_go_on("the topic {} was deleted and made again since the table was filled from it", topic.name);
  // Just after partitions are added, one broker may know of them before another does.
  if (topic.ends.size() < position.cursors.size())
    fail(Unavailable, "the topic {} shows fewer partitions than it had", topic.name);
}

Position continued(Position position, const TopicState& topic, const std::function<void(const std::string&)>& on_gap) {
  check_identity(position, topic);
  position.topic_id = topic.id;
  position.cursors.resize(topic.ends.size());
  for (size_t partition = 0; partition < topic.ends.size(); ++partition) {
    const int64_t next = position.cursors[partition].next;
    if (next < topic.starts[partition]) {
      on_gap(fmt::format("Kafka has dropped the offsets {} to {} of {}/{}, which the table lacks", next,
                         topic.starts[partition] - 1, topic.name, partition));
      position.cursors[partition] = {topic.starts[partition]};
    }
    if (next > topic.ends[partition]) {
      cannot_go_on("the log of {}/{} was truncated: it ends at offset {}, and the table was filled up to {}",
                   topic.name, partition, topic.ends[partition], next);
    }
  }
  return position;
}

bool is_same_place(const Position& position, const Position& other) {
  return position.topic_id == other.topic_id && position.cursors == other.cursors;
}

int64_t offsets_passed(const Position& position) {
  int64_t sum = 0;
  for (const Cursor& cursor : position.cursors) sum += cursor.next;
  return sum;
}

int64_t distance(const Position& position, const std::vector<int64_t>& ends) {
  int64_t sum = 0;
  for (size_t partition = 0; partition < ends.size(); ++partition) {
    const int64_t next = partition < position.cursors.size() ? position.cursors[partition].next : 0;
    sum += std::max<int64_t>(ends[partition] - next, 0);
  }
  return sum;
}

}  // namespace bergy::kafka
