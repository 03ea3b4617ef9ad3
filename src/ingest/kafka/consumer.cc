#include "ingest/kafka/consumer.h"

#include <array>
#include <queue>
#include <span>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"

namespace bergy::kafka {
namespace {

constexpr int kRequestMillis = 10'000;
constexpr int kMomentMillis = 50;
constexpr size_t kMostRecords = 16'384;
constexpr size_t kMostBytes = 8 << 20;

using Reason = std::array<char, 512>;

// A line that is no setting may be a piece of a secret.
bool looks_like_a_name(std::string_view name) {
  return name.find('.') != name.npos && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") == name.npos;
}

void apply(rd_kafka_conf_t* conf, const Setting& setting) {
  Reason reason{};  // quotes the value
  if (rd_kafka_conf_set(conf, setting.name.c_str(), setting.value.c_str(), reason.data(), reason.size()) ==
      RD_KAFKA_CONF_OK)
    return;
  throw Error(InvalidInput,
              fmt::format("{}: librdkafka does not take {}, or its value", setting.place,
                          looks_like_a_name(setting.name) ? setting.name : "that setting"),
              "use librdkafka's settings and not Java's, such as sasl.username, sasl.password and ssl.ca.location");
}

bool mentions(std::string_view text, std::string_view words) { return text.find(words) != std::string_view::npos; }

// A connection that breaks during a handshake has the same codes as a refusal.
bool is_refusal(int code, std::string_view reason) {
  if (code == RD_KAFKA_RESP_ERR__SSL) return mentions(reason, "certificate") || mentions(reason, "alert");
  return code == RD_KAFKA_RESP_ERR__AUTHENTICATION && !mentions(reason, "Local: ");
}

std::optional<std::string_view> bytes_at(const void* start, size_t size) {
  return start ? std::optional(std::string_view(static_cast<const char*>(start), size)) : std::nullopt;
}

std::string id_text(const rd_kafka_Uuid_t* id) {
  const auto high = static_cast<uint64_t>(rd_kafka_Uuid_most_significant_bits(id));
  const auto low = static_cast<uint64_t>(rd_kafka_Uuid_least_significant_bits(id));
  return high == 0 && low == 0 ? "" : fmt::format("{:016x}{:016x}", high, low);
}

}  // namespace

bool Fetched::is_full() const { return records.size() >= kMostRecords || bytes >= kMostBytes; }

Consumer::Consumer(const Settings& settings, const Runtime& runtime, size_t lanes)
    : settings_(settings), runtime_(runtime) {
  Handle<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  for (const Setting& setting : default_properties(runtime.memory_limit, lanes)) apply(conf.get(), setting);
  for (const Setting& setting : settings.properties) apply(conf.get(), setting);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_error_cb(conf.get(), on_error);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  Reason reason{};
  client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), reason.data(), reason.size()));
  if (!client_)
    throw Error(InvalidInput, fmt::format("cannot set up Kafka's client: {}", reason.data()), "check --kafka-config");
  std::ignore = conf.release();  // the client has it now
  while (lanes_.size() < lanes) lanes_.push_back({Queue(rd_kafka_queue_new(client_.get()))});
}

Consumer::~Consumer() {
  for (int32_t partition = 0; partition < started_; ++partition) rd_kafka_consume_stop(topic_.get(), partition);
}

void Consumer::on_error(rd_kafka_t*, int code, const char* reason, void* self) {
  Consumer& consumer = *static_cast<Consumer*>(self);
  if (is_refusal(code, reason)) {
    consumer.cut_off_ = Error(Denied, fmt::format("cannot sign in to Kafka: {}", reason),
                              "check the credentials and certificates in the file of --kafka-config");
  } else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    consumer.last_trouble_ = reason;
  } else if (!consumer.cut_off_) {
    consumer.cut_off_ =
        Error(Unavailable,
              fmt::format("cannot reach Kafka: {}", consumer.last_trouble_.empty() ? reason : consumer.last_trouble_),
              "check the address; a broker that wants TLS or SASL needs  --kafka-config FILE");
  }
}

void Consumer::throw_if_cut_off() {
  runtime_.throw_if_interrupted();
  rd_kafka_poll(client_.get(), 0);
  if (cut_off_) throw Error(*cut_off_);
}

void Consumer::raise(rd_kafka_resp_err_t code, std::string_view reason) {
  const std::string message =
      fmt::format("cannot read the topic {} at {}: {}", settings_.topic, settings_.brokers, reason);
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR__LOG_TRUNCATION: throw Error(NotFound, message, stream::kAfreshHint);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      throw Error(Denied, message, "the user needs the rights Describe and Read on the topic");
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION: throw Error(Corrupt, message);
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE: throw Error(Unsupported, message);
    default: throw_if_cut_off(); throw Error(Unavailable, message);
  }
}

Consumer::Reply Consumer::await(const Queue& replies) {
  for (int waited = 0; waited < kRequestMillis; waited += kMomentMillis) {
    Reply reply(rd_kafka_queue_poll(replies.get(), kMomentMillis));
    if (reply && rd_kafka_event_error(reply.get()))
      raise(rd_kafka_event_error(reply.get()), rd_kafka_event_error_string(reply.get()));
    if (reply) return reply;
    throw_if_cut_off();
  }
  raise(RD_KAFKA_RESP_ERR__TIMED_OUT, last_trouble_.empty() ? "no broker answers" : last_trouble_);
}

// Only this request gives the topic's id.
Consumer::Reply Consumer::ask_for_topic() {
  const char* name = settings_.topic.c_str();
  const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  const Queue replies(rd_kafka_queue_new(client_.get()));
  rd_kafka_DescribeTopics(client_.get(), names.get(), nullptr, replies.get());
  return await(replies);
}

std::vector<int64_t> Consumer::offsets(size_t partitions, int64_t which) {
  const Partitions list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions)));
  for (size_t i = 0; i < partitions; ++i)
    rd_kafka_topic_partition_list_add(list.get(), settings_.topic.c_str(), static_cast<int32_t>(i))->offset = which;
  if (const auto code = rd_kafka_offsets_for_times(client_.get(), list.get(), kRequestMillis))
    raise(code, rd_kafka_err2str(code));
  std::vector<int64_t> found(partitions);
  for (const rd_kafka_topic_partition_t& answer : std::span(list->elems, partitions)) {
    if (answer.err || answer.offset < 0)
      raise(answer.err,
            fmt::format("partition {} does not answer: {}", answer.partition, rd_kafka_err2str(answer.err)));
    found.at(answer.partition) = answer.offset;
  }
  return found;
}

TopicState Consumer::describe() {
  const Millis time = runtime_.clock->now();
  const auto reply = ask_for_topic();
  size_t count = 0;
  const rd_kafka_TopicDescription_t* topic =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply.get()), &count)[0];
  const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
    throw Error(NotFound, fmt::format("Kafka at {} has no topic {}", settings_.brokers, settings_.topic),
                "check its name, or create it first");
  }
  if (code) raise(code, rd_kafka_err2str(code));
  rd_kafka_TopicDescription_partitions(topic, &count);
  char* cluster = rd_kafka_clusterid(client_.get(), kRequestMillis);
  const std::string cluster_id = cluster ? cluster : "";
  rd_kafka_mem_free(client_.get(), cluster);
  return {settings_.topic,
          cluster_id,
          id_text(rd_kafka_TopicDescription_topic_id(topic)),
          offsets(count, RD_KAFKA_OFFSET_BEGINNING),
          offsets(count, RD_KAFKA_OFFSET_END),
          time};
}

Tombstones Consumer::tombstones() {
  const Tombstones assumed{kDay, true};
  const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> topic(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, settings_.topic.c_str()));
  rd_kafka_ConfigResource_t* asked = topic.get();
  const Queue replies(rd_kafka_queue_new(client_.get()));
  rd_kafka_DescribeConfigs(client_.get(), &asked, 1, nullptr, replies.get());
  Reply reply;
  try {
    reply = await(replies);
  } catch (const Error& error) {
    if (error.kind != Unsupported) throw;
    return assumed;
  }
  size_t count = 0;
  const auto** answers =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
  if (count != 1 || rd_kafka_ConfigResource_error(answers[0])) return assumed;
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(answers[0], &count);
  const auto setting = [&](std::string_view name) -> std::string_view {
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (value != nullptr && name == rd_kafka_ConfigEntry_name(entry)) return value;
    }
    return {};
  };
  if (!mentions(setting("cleanup.policy"), "compact")) return {};
  return {parse_integer(setting("delete.retention.ms")).value_or(kDay)};
}

void Consumer::start(const Position& position, const TopicState& topic) {
  topic_.reset(rd_kafka_topic_new(client_.get(), settings_.topic.c_str(), nullptr));
  if (!topic_) raise(rd_kafka_last_error(), rd_kafka_err2str(rd_kafka_last_error()));
  const Partitions checked(rd_kafka_topic_partition_list_new(0));
  for (const Cursor& cursor : position.cursors) {
    const int32_t partition = started_;
    Lane& lane = lanes_.at(lanes_.size() == 1 ? 0 : partition);
    lane.next = cursor.next;
    if (rd_kafka_consume_start_queue(topic_.get(), partition, cursor.next, lane.queue.get()) != 0)
      raise(rd_kafka_last_error(), rd_kafka_err2str(rd_kafka_last_error()));
    ++started_;
    if (cursor.epoch < 0 || cursor.last < topic.starts[partition]) continue;
    auto* place = rd_kafka_topic_partition_list_add(checked.get(), settings_.topic.c_str(), partition);
    place->offset = cursor.last + 1;
    rd_kafka_topic_partition_set_leader_epoch(place, cursor.epoch);
  }
  if (checked->cnt == 0) return;
  // A seek with an epoch makes librdkafka ask the leader whether its log still has that record.
  const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(
      rd_kafka_seek_partitions(client_.get(), checked.get(), kRequestMillis));
  if (error) raise(rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get()));
  for (const rd_kafka_topic_partition_t& answer : std::span(checked->elems, checked->cnt)) {
    if (answer.err) raise(answer.err, rd_kafka_err2str(answer.err));
  }
}

// False if the lane stays empty.
bool Consumer::refill(Lane& lane, bool waits) {
  if (!lane.arrived.empty()) return true;
  std::array<rd_kafka_message_t*, 256> messages{};
  ssize_t count = rd_kafka_consume_batch_queue(lane.queue.get(), 0, messages.data(), messages.size());
  // librdkafka would wait until the array is full.
  if (count <= 0 && waits) count = rd_kafka_consume_batch_queue(lane.queue.get(), kMomentMillis, messages.data(), 1);
  for (ssize_t i = 0; i < count; ++i) lane.arrived.emplace_back(messages[i]);
  return count > 0;
}

void Consumer::take_first(Lane& lane, Fetched& fetched) {
  const rd_kafka_message_t* message = fetched.messages.emplace_back(std::move(lane.arrived.front())).get();
  lane.arrived.pop_front();
  if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    fetched.ends.emplace_back(message->partition, message->offset);
    lane.next = std::max(lane.next, message->offset);
    return;
  }
  if (message->err)
    raise(message->err, fmt::format("partition {}: {}", message->partition, rd_kafka_message_errstr(message)));
  fetched.records.push_back({message->partition, rd_kafka_message_leader_epoch(message), message->offset,
                             bytes_at(message->key, message->key_len), bytes_at(message->payload, message->len)});
  fetched.bytes += message->key_len + message->len;
  lane.next = message->offset + 1;
}

void Consumer::merge(Fetched& fetched, const std::vector<int64_t>& ends) {
  using First = std::pair<int64_t, int32_t>;  // the timestamp of a partition's next record, and the partition
  std::priority_queue<First, std::vector<First>, std::greater<>> firsts;
  // False if that record has not arrived, and so may be the oldest.
  const auto line_up = [&](int32_t partition) {
    for (Lane& lane = lanes_[partition]; lane.next < ends.at(partition);) {
      if (!refill(lane, true)) return false;
      const rd_kafka_message_t* message = lane.arrived.front().get();
      if (message->err) {
        take_first(lane, fetched);
      } else if (message->offset >= ends[partition]) {
        fetched.ends.emplace_back(partition, lane.next = ends[partition]);
      } else {
        firsts.emplace(rd_kafka_message_timestamp(message, nullptr), partition);
        break;
      }
    }
    return true;
  };
  for (int32_t partition = 0; partition < started_; ++partition) {
    if (!line_up(partition)) return;
  }
  while (!firsts.empty() && !fetched.is_full()) {
    const int32_t partition = firsts.top().second;
    firsts.pop();
    take_first(lanes_[partition], fetched);
    if (!line_up(partition)) return;
  }
}

bool Consumer::take(Fetched& fetched, const std::vector<int64_t>& ends) {
  throw_if_cut_off();
  const auto taken = [&] { return fetched.records.size() + fetched.ends.size(); };
  const size_t before = taken();
  if (lanes_.size() > 1) {
    merge(fetched, ends);
  } else {
    while (!fetched.is_full() && refill(lanes_[0], taken() == before)) take_first(lanes_[0], fetched);
  }
  return taken() > before;
}

}  // namespace bergy::kafka
