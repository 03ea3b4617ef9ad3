#include "format/properties.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/name_mapping.h"

namespace bergy {
namespace {

[[noreturn]] void refuse(std::string_view key, std::string_view value, std::string_view wanted) {
  throw Error(InvalidInput, fmt::format("'{}' cannot be '{}'", key, value), fmt::format("set it to {}", wanted));
}

}  // namespace

std::optional<std::string> string_property(const Properties& properties, std::string_view key) {
  const auto found = properties.find(key);
  return found == properties.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> integer_property(const Properties& properties, std::string_view key, int64_t least) {
  const auto text = string_property(properties, key);
  if (!text) return std::nullopt;
  const auto number = parse_integer(trim(*text));
  if (!number || *number < least) refuse(key, *text, fmt::format("a whole number of at least {}", least));
  return number;
}

std::optional<bool> boolean_property(const Properties& properties, std::string_view key) {
  if (!properties.contains(key)) return std::nullopt;
  return choice_property(properties, key, {"true", "false"}) == "true";
}

std::string choice_property(const Properties& properties, std::string_view key,
                            std::initializer_list<std::string> choices) {
  const auto text = string_property(properties, key);
  if (!text) return *choices.begin();
  std::string choice = lower(trim(*text));
  if (std::ranges::find(choices, choice) == choices.end()) refuse(key, *text, "one of " + join(choices, ", "));
  return choice;
}

void validate_properties(const Properties& properties) {
  for (const char* key : {"gc.enabled", "write.wap.enabled", "write.metadata.delete-after-commit.enabled",
                          "commit.manifest-merge.enabled", "bergy.upkeep.enabled"}) {
    boolean_property(properties, key);
  }
  for (const char* key :
       {"commit.retry.num-retries", "commit.retry.min-wait-ms", "commit.retry.max-wait-ms",
        "commit.retry.total-timeout-ms", "commit.manifest.min-count-to-merge", "write.metadata.previous-versions-max",
        "history.expire.max-snapshot-age-ms", "history.expire.max-ref-age-ms", "history.expire.grace-period-ms",
        "write.summary.partition-limit", "bergy.upkeep.grace-period-ms"}) {
    integer_property(properties, key);
  }
  for (const char* key :
       {"history.expire.min-snapshots-to-keep", "write.target-file-size-bytes", "write.parquet.row-group-size-bytes",
        "write.parquet.page-size-bytes", "commit.manifest.target-size-bytes", "bergy.upkeep.keep-commits"}) {
    integer_property(properties, key, 1);
  }
  for (const char* command : {"delete", "update", "merge"}) {
    choice_property(properties, fmt::format("write.{}.mode", command), {"copy-on-write", "merge-on-read"});
    choice_property(properties, fmt::format("write.{}.isolation-level", command), {"serializable", "snapshot"});
  }
  choice_property(properties, "write.format.default", {"parquet", "orc", "avro"});
  choice_property(properties, "write.metadata.compression-codec", {"none", "gzip"});
  name_mapping_of(properties);
  if (properties.contains("encryption.key-id")) fail(Unsupported, "encrypted tables are not supported");
}

}  // namespace bergy
