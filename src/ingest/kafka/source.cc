// A topic as the source of a stream, and the entry of libbergy_kafka.so.
#include "ingest/stream/source.h"

#include "base/errors.h"
#include "bergy/util/text.h"
#include "ingest/kafka/consumer.h"
#include "ingest/kafka/filler.h"
#include "ingest/messages.h"

namespace bergy::kafka {
namespace {

constexpr int kPatience = 40;  // takes that bring nothing, before we ask whether the topic is still there

void check_options(const stream::SourceRequest& request) {
  if (request.envelope && *request.envelope != "debezium") {
    throw Error(InvalidInput, "there is no envelope " + load::shown(*request.envelope),
                "give  --envelope debezium,  or leave it out if each record is a row");
  }
  if (request.input.decimal || request.input.date_order || !request.input.null_values.empty()) {
    throw Error(InvalidInput, "--decimal, --date-order and --null are for files, and not for a topic",
                "read such values into a STRING column");
  }
}

class KafkaSource final : public stream::Source {
 public:
  explicit KafkaSource(const stream::SourceRequest& request)
      : request_(request), runtime_(*request.context.runtime), settings_(settings_of(request)) {
    check_options(request);
  }

  std::string name() const override { return "kafka." + settings_.topic; }
  std::vector<Name> tables() const override { return {table()}; }

  void seek(const stream::Positions& positions) override {
    const Json& stored = positions.at(table());
    stored_ = stored.is_null() ? std::nullopt : std::optional(parse_position(stored));
    delivered_ = stored_;
    bad_record_.reset();
    connect(stored_);
    if (const int64_t dropped = distance({}, topic_.starts); !stored_ && dropped > 0) {
      runtime_.warn(fmt::format("starting at the oldest record that {} has; Kafka has dropped {} before it",
                                settings_.topic, counted(dropped, "offset")));
    }
    goal_ = topic_.ends;
  }

  bool read(stream::Delivery& delivery) override {
    if (bad_record_) delivery.reject(*bad_record_);
    if (!request_.once) {
      look();
      if (topic_.ends.size() > position_.cursors.size()) connect(position_);
      goal_ = topic_.ends;
    }
    Filler filler(request_, table(), position_.cursors.size(), delivery);
    const Position before = position_;
    while (!has_caught_up() && !bad_record_) {
      const Fetched fetched = fetch(delivery);
      use(fetched, filler, delivery);
      // The old rows are to be replaced in one commit.
      if (delivery.is_due(std::ssize(fetched.records)) && (!request_.afresh || runtime_.finishing)) break;
    }
    // librdkafka goes on without a word in a topic that was made again under the same name.
    if (position_ != before) look();
    if (delivery.find(table()) && position_ != stored_) {
      delivery.feed(table());
      delivered_ = position_;
    }
    delivery.position = to_json(position_);
    return has_caught_up() && !bad_record_;
  }

  void acknowledge() override { stored_ = delivered_; }

  stream::Lag lag() override { return {distance(position_, topic_.ends), "record"}; }

 private:
  Name table() const { return {request_.space, request_.table}; }
  bool has_caught_up() const { return distance(position_, goal_) == 0; }

  // A new client has nothing left over from the last one.
  void connect(const std::optional<Position>& from) {
    consumer_.reset();
    consumer_.emplace(settings_, runtime_);
    topic_ = consumer_->describe();
    position_ = from ? continued(*from, topic_) : start_of(topic_);
    if (!request_.dry_run) consumer_->start(position_, topic_);
  }

  void look() {
    topic_ = consumer_->describe();
    check_identity(position_, topic_);
  }

  Fetched fetch(stream::Delivery& delivery) {
    Fetched fetched;
    if (!take(fetched)) {
      if (++idle_takes_ % kPatience == 0) look();
      return fetched;
    }
    // A new table gets its columns from as many records as can be had.
    for (int idle = 0; idle < kPatience && !delivery.find(table()) && !fetched.is_full();) {
      if (distance(moved_past(fetched, fetched.records.size()), goal_) == 0) break;
      if (!take(fetched)) ++idle;
    }
    return fetched;
  }

  bool take(Fetched& fetched) {
    try {
      return consumer_->take(fetched);
    } catch (const Error& error) {
      // Retention may overtake a stream as it starts, and nothing is then missing from the table.
      if (error.kind == NotFound && !stored_) throw Error(Unavailable, error.message);
      throw;
    }
  }

  // The position after the first `count` records.
  Position moved_past(const Fetched& fetched, size_t count) const {
    Position position = position_;
    for (const Record& record : std::span(fetched.records).first(count)) {
      Cursor& cursor = position.cursors.at(record.partition);
      if (record.offset < cursor.next) {
        throw Error(NotFound,
                    fmt::format("{} is new at an offset that was passed: the log was truncated", place(record)),
                    stream::kAfreshHint);
      }
      cursor = {record.offset + 1, record.offset, record.epoch};
    }
    if (count < fetched.records.size()) return position;
    for (const auto& [partition, end] : fetched.ends)
      position.cursors.at(partition).next = std::max(position.cursors.at(partition).next, end);
    return position;
  }

  void use(const Fetched& fetched, Filler& filler, stream::Delivery& delivery) {
    size_t used = fetched.records.size();
    for (Failure& failure : used == 0 ? std::vector<Failure>() : filler.add(fetched.records)) {
      const Record& record = fetched.records[failure.index];
      stream::Reject reject{place(record), std::move(failure.cause), std::optional<std::string>(record.key),
                            std::optional<std::string>(record.value)};
      if (request_.keeps_rejects || request_.afresh) {
        delivery.reject(std::move(reject));
        continue;
      }
      bad_record_ = std::move(reject);
      used = failure.index;
      break;
    }
    position_ = moved_past(fetched, used);
  }

  std::string place(const Record& record) const {
    return fmt::format("{}/{}@{}", settings_.topic, record.partition, record.offset);
  }

  stream::SourceRequest request_;
  const Runtime& runtime_;
  Settings settings_;
  std::optional<Consumer> consumer_;
  TopicState topic_;                            // when we last looked
  std::vector<int64_t> goal_;                   // the ends at which it has caught up
  Position position_;                           // after all that was handed over
  std::optional<Position> stored_, delivered_;  // in the table, now and after the next commit
  std::optional<stream::Reject> bad_record_;    // stops the stream, once the records before it are committed
  int idle_takes_ = 0;
};

std::unique_ptr<stream::Source> open_topic(const stream::SourceRequest& request) {
  return std::make_unique<KafkaSource>(request);
}

}  // namespace
}  // namespace bergy::kafka

extern "C" const void* bergy_module() {
  static const bergy::stream::SourceModule module = {bergy::kafka::open_topic};
  return &module;
}
