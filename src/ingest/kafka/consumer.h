// Reading one topic through librdkafka. It joins no group, and stores nothing in Kafka.
#pragma once

#include <librdkafka/rdkafka.h>

#include <deque>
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
using Message = Handle<rd_kafka_message_t, rd_kafka_message_destroy>;

// Must not outlive its consumer.
struct Fetched {
  std::vector<Record> records;  // in the order of each partition
  size_t bytes = 0;
  // Partitions, each with an offset before which it has nothing more to give.
  std::vector<std::pair<int32_t, int64_t>> ends;
  std::vector<Message> messages;  // hold the records' bytes

  bool is_full() const;
};

// What compaction does with a topic's tombstones.
struct Tombstones {
  std::optional<Millis> lifetime;  // none if the topic is not compacted
  bool is_assumed = false;         // the brokers do not tell, so it is Kafka's default for a compacted topic
};

// Every function throws Unavailable if the brokers are away, and Denied if they refuse us or we them.
class Consumer {
 public:
  // The settings and the runtime outlive it. With one lane, the partitions' records come as they arrive. With a lane
  // for each partition, they are merged by their timestamps.
  Consumer(const Settings& settings, const Runtime& runtime, size_t lanes = 1);
  ~Consumer();

  // Throws NotFound if there is no such topic.
  TopicState describe();
  Tombstones tombstones();
  // Starts to fetch in the background. Call it once.
  void start(const Position& position, const TopicState& topic);
  // Adds what has arrived, until it is full. False if nothing came within a moment. Throws NotFound if a partition no
  // longer has what follows. A merge stops at `ends`, since only up to them is it known which partitions to wait for.
  bool take(Fetched& fetched, const std::vector<int64_t>& ends);

 private:
  using Partitions = Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

  using Queue = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;
  using Reply = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;

  struct Lane {
    Queue queue;
    std::deque<Message> arrived{};
    int64_t next = 0;  // in a merge, the offset after all that was taken
  };

  static void on_error(rd_kafka_t* client, int code, const char* reason, void* self);
  void throw_if_cut_off();
  [[noreturn]] void raise(rd_kafka_resp_err_t code, std::string_view reason);
  Reply await(const Queue& replies);
  Reply ask_for_topic();
  std::vector<int64_t> offsets(size_t partitions, int64_t which);
  static bool refill(Lane& lane, bool waits);
  void take_first(Lane& lane, Fetched& fetched);
  void merge(Fetched& fetched, const std::vector<int64_t>& ends);

  const Settings& settings_;
  const Runtime& runtime_;
  std::optional<Error> cut_off_;
  std::string last_trouble_;
  int32_t started_ = 0;  // partitions
  Handle<rd_kafka_t, rd_kafka_destroy> client_;
  Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  std::deque<Lane> lanes_;
};

}  // namespace bergy::kafka
