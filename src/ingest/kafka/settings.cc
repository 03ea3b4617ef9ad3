#include "ingest/kafka/settings.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "storage/paths.h"

namespace bergy::kafka {
namespace {

constexpr std::string_view kTopicLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
constexpr int64_t kQueueShare = 16;  // of the memory limit

// No message shows the address, in which someone may have put a password.
Settings parse_address(std::string_view address) {
  const std::string_view rest = address.substr(address.find("://") + 3);
  if (rest.find_first_of("@?") != std::string_view::npos) {
    throw Error(InvalidInput, "a Kafka address takes no user, password or options",
                "put them into a file, and give  --kafka-config FILE");
  }
  const size_t slash = std::min(rest.find('/'), rest.size());
  Settings settings{std::string(rest.substr(0, slash)), std::string(rest.substr(std::min(slash + 1, rest.size()))), {}};
  if (settings.brokers.empty() || settings.topic.empty() ||
      settings.topic.find_first_not_of(kTopicLetters) != std::string::npos) {
    throw Error(InvalidInput, "the address does not name a broker and one topic",
                "write it as  kafka://HOST:PORT/TOPIC,  with commas between several brokers");
  }
  return settings;
}

// What reading each record once rests on. The names with an empty value must not be set at all.
std::vector<Setting> fixed_properties(const std::string& brokers) {
  return {{"bootstrap.servers", brokers},        {"metadata.broker.list", brokers},
          {"isolation.level", "read_committed"}, {"auto.offset.reset", "error"},
          {"enable.partition.eof", "true"},      {"enable.auto.commit", "false"},
          {"auto.commit.enable", "false"},       {"enable.auto.offset.store", "false"},
          {"allow.auto.create.topics", "false"}, {"group.id", ""}};
}

std::vector<Setting> read_properties(const std::string& file) {
  std::vector<Setting> properties;
  int number = 0;
  for (const std::string& whole_line : split(local_storage()->read(absolute_location(file)), '\n')) {
    const std::string place = fmt::format("{}, line {}", file, ++number);
    const std::string_view line = trim(whole_line);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      throw Error(InvalidInput, place + " is no setting", "write one NAME=VALUE on each line");
    properties.push_back(
        {std::string(trim(line.substr(0, equals))), std::string(trim(line.substr(equals + 1))), place});
  }
  return properties;
}

void refuse_if_fixed(const Setting& given, const std::vector<Setting>& fixed) {
  for (const Setting& own : fixed) {
    if ((given.name != own.name && given.name != "topic." + own.name) || given.value == own.value) continue;
    throw Error(InvalidInput, fmt::format("{}: {} cannot be changed", given.place, own.name),
                "remove the line: the address names the brokers, and the table alone says which committed records are "
                "read next");
  }
}

}  // namespace

std::vector<Setting> default_properties(int64_t memory_limit, size_t queues) {
  const int64_t all_bytes = std::clamp<int64_t>(memory_limit / kQueueShare, 8 << 20, 32 << 20);
  const int64_t queue_bytes = std::max<int64_t>(all_bytes / static_cast<int64_t>(queues), 64 << 10);
  return {{"client.id", "bergy"},
          {"check.crcs", "true"},
          {"queued.max.messages.kbytes", std::to_string(queue_bytes / 1000)},
          // A response is unpacked at once, and may then be many times as large.
          {"fetch.max.bytes", std::to_string(all_bytes / 8)},
          {"max.partition.fetch.bytes", std::to_string(std::min<int64_t>(queue_bytes, 1 << 20))},
          {"fetch.queue.backoff.ms", "5"},
          // Our other requests wait behind a fetch, and so does a small queue that has run empty.
          {"fetch.wait.max.ms", queues == 1 ? "100" : "25"}};
}

Settings settings_of(const stream::SourceRequest& request) {
  Settings settings = parse_address(request.address);
  std::vector<Setting>& all = settings.properties;
  const std::vector<Setting> fixed = fixed_properties(settings.brokers);
  for (Setting& given : request.kafka_config ? read_properties(*request.kafka_config) : std::vector<Setting>()) {
    refuse_if_fixed(given, fixed);
    all.push_back(std::move(given));
  }
  // Our OpenSSL does not know where this system keeps its certificates.
  if (std::ranges::none_of(all, [](const Setting& setting) { return setting.name.starts_with("ssl.ca."); }))
    all.push_back({"ssl.ca.location", "probe"});
  std::ranges::copy_if(fixed, std::back_inserter(all), [](const Setting& own) { return !own.value.empty(); });
  return settings;
}

}  // namespace bergy::kafka
