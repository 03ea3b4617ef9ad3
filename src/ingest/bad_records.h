// The records that a reading leaves out because they are bad, where it would otherwise fail.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "bergy/error.h"

namespace bergy::load {

struct RecordPlace {
  std::string file;
  int64_t line = 0;
  int64_t rank = 0;  // among the records that start on that line
  auto operator<=>(const RecordPlace&) const = default;
};

struct BadRecord {
  std::string cause, text;
};

// A file is read several times, so a record may be added again. Safe to use from several threads.
class BadRecords {
 public:
  explicit BadRecords(int64_t most_bytes) : room_(most_bytes) {}

  // Throws the error itself if it is no fault of the input, or if there is no room left.
  void add(const RecordPlace& place, const Error& error, std::string_view text);
  bool contains(const RecordPlace& place) const;
  std::map<RecordPlace, BadRecord> take();

 private:
  mutable std::mutex mutex_;
  std::map<RecordPlace, BadRecord> records_;
  int64_t room_;
};

}  // namespace bergy::load
