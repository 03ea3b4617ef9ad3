// Reading one topic through librdkafka. It joins no group, and stores nothing in Kafka.
#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <vector>

#include "ingest/kafka/position.h"
#include "ingest/kafka/record.h"
#include "ingest/kafka/settings.h"

namespace bergy::kafka {

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};
template <class T, auto destroy>
using Handle = std::unique_ptr<T, Destroy<destroy>>;

// Must not outlive its consumer.
struct Fetched {
  std::vector<Record> records;  // in the order of each partition
  size_t bytes = 0;
  // Partitions, each with an offset before which it has nothing more to give.
  std::vector<std::pair<int32_t, int64_t>> ends;
  std::vector<Handle<rd_kafka_message_t, rd_kafka_message_destroy>> messages;  // hold the records' bytes

  bool is_full() const;
};

// Every function throws Unavailable if the brokers are away, and Denied if they refuse us or we them.
class Consumer {
 public:
  // Both outlive it.
  Consumer(const Settings& settings, const Runtime& runtime);
  ~Consumer();

  // Throws NotFound if there is no such topic.
  TopicState describe();
  // Starts to fetch in the background. Call it once.
  void start(const Position& position, const TopicState& topic);
  // Adds what has arrived, until it is full. False if nothing came within a moment. Throws NotFound if a partition no
  // longer has what follows.
  bool take(Fetched& fetched);

 private:
  using Partitions = Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

  static void on_error(rd_kafka_t* client, int code, const char* reason, void* self);
  void throw_if_cut_off();
  [[noreturn]] void raise(rd_kafka_resp_err_t code, std::string_view reason);
  Handle<rd_kafka_event_t, rd_kafka_event_destroy> ask_for_topic();
  std::vector<int64_t> offsets(size_t partitions, int64_t which);

  const Settings& settings_;
  const Runtime& runtime_;
  std::optional<Error> cut_off_;
  std::string last_trouble_;
  int32_t started_ = 0;  // partitions
  Handle<rd_kafka_t, rd_kafka_destroy> client_;
  Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  Handle<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
};

}  // namespace bergy::kafka
