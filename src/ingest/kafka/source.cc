// A topic as the source of a stream, and the entry of libbergy_kafka.so.
#include "ingest/stream/source.h"

#include <ranges>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "ingest/kafka/consumer.h"
#include "ingest/kafka/filler.h"
#include "ingest/messages.h"
#include "scan/stream_positions.h"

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
    milestone_ = topic_;
  }

  bool read(stream::Delivery& delivery) override {
    if (bad_record_) delivery.reject(*bad_record_);
    if (!request_.once) {
      look();
      if (topic_.ends.size() > position_.cursors.size()) connect(position_);
      goal_ = topic_.ends;
      if (has_passed_milestone()) milestone_ = topic_;
    }
    if (const Table* found = delivery.find(table()); found && !stored_ && !request_.afresh) check_new_start(*found);
    Filler filler(request_, table(), position_, delivery);
    const Position before = position_;
    while (!has_caught_up() && !bad_record_) {
      const Fetched fetched = fetch(delivery);
      check_tombstones(fetched);
      use(fetched, filler, delivery);
      // The old rows are to be replaced in one commit.
      if (delivery.is_due(std::ssize(fetched.records)) && (!request_.afresh || runtime_.finishing)) break;
    }
    // librdkafka goes on without a word in a topic that was made again under the same name.
    if (!is_same_place(position_, before)) look();
    if (has_passed_milestone()) position_.complete_at = milestone_.time;
    if (delivery.find(table()) && is_worth_storing()) {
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
  bool has_passed_milestone() const { return distance(position_, milestone_.ends) == 0; }
  bool has_key() const { return !request_.layout.key.empty() || request_.envelope; }

  // On a quiet topic the stored time must move on too, or the next process would take the stream for long behind.
  bool is_worth_storing() const {
    if (!stored_ || !is_same_place(position_, *stored_)) return true;
    return tombstones_.lifetime &&
           position_.complete_at - stored_->complete_at > std::max(*tombstones_.lifetime / 2, kMinute);
  }

  // A new client has nothing left over from the last one.
  void connect(const std::optional<Position>& from) {
    consumer_.reset();
    consumer_.emplace(settings_, runtime_);
    topic_ = consumer_->describe();
    position_ = from ? continued(*from, topic_, std::bind_front(&KafkaSource::pass_gap, this)) : start_of(topic_);
    if (request_.dry_run) return;
    if (has_key()) tombstones_ = consumer_->tombstones();
    // Adding partitions moves keys between them, and then only their timestamps tell the order of a key's records.
    if (has_key() && topic_.ends.size() > 1) consumer_.emplace(settings_, runtime_, topic_.ends.size());
    consumer_->start(position_, topic_);
  }

  // With a key, what is lost may be a delete or a row's last value, so the table would stay wrong.
  void pass_gap(const std::string& gap) const {
    if (has_key()) throw Error(NotFound, gap, stream::kAfreshHint);
    if (request_.skips_missing) return runtime_.warn(gap);
    throw Error(NotFound, gap,
                fmt::format("to keep the table's rows and go on without those, run once with  --skip-missing;  or {}",
                            stream::kAfreshHint));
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
      return consumer_->take(fetched, goal_);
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

  // A table that was taken back to before the stream's first commit has no position, and yet is owed what it once had.
  void check_new_start(const Table& table) const {
    for (const auto& commit : std::views::reverse(table.metadata->snapshots)) {
      const auto stream = commit->summary.find(kStreamKey);
      if (stream == commit->summary.end() || stream->second != name()) continue;
      const StreamPositions all = positions_at(table, commit.get()).value_or(StreamPositions());
      if (!all.contains(name())) continue;
      const Position former = parse_position(Json::parse(all.at(name())));
      check_identity(former, topic_);
      if (position_.skipped <= former.skipped) return;
      throw Error(
          NotFound,
          fmt::format("{} was taken back to before its first record of {}, and Kafka has since dropped {}",
                      to_string(table.name), settings_.topic, counted(position_.skipped - former.skipped, "offset")),
          stream::kAfreshHint);
    }
  }

  // A tombstone that compaction has dropped leaves only an offset without a record.
  void check_tombstones(const Fetched& fetched) const {
    const auto& [lifetime, is_assumed] = tombstones_;
    if (!lifetime || runtime_.clock->now() - position_.complete_at <= *lifetime) return;
    const int64_t passed = offsets_passed(moved_past(fetched, fetched.records.size())) - offsets_passed(position_);
    if (passed == std::ssize(fetched.records)) return;
    throw Error(
        NotFound,
        fmt::format("Kafka may have dropped deletes that the table lacks: some offsets of {} have no record, the "
                    "stream last had all of it at {}, and {} tombstones for {}",
                    settings_.topic, format_instant(position_.complete_at),
                    is_assumed ? "a compacted topic by default keeps" : "it keeps", format_duration(*lifetime)),
        fmt::format("{}; {}", stream::kAfreshHint,
                    is_assumed ? "or give the user the right DescribeConfigs, so that bergy can tell if that applies"
                               : "to allow longer pauses, raise the topic's delete.retention.ms"));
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
  TopicState topic_;      // when we last looked
  TopicState milestone_;  // an earlier look, which a stream passes even if it never catches up
  Tombstones tombstones_;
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
