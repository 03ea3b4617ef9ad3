#include "ingest/bad_records.h"

#include <utility>

#include "base/errors.h"
#include "ingest/messages.h"

namespace bergy::load {

void BadRecords::add(const RecordPlace& where, const Error& error, std::string_view text) {
  if (error.kind != InvalidInput) throw Error(error);
  const std::lock_guard lock(mutex_);
  if (records_.contains(where)) return;
  room_ -= std::ssize(where.file) + std::ssize(error.message) + std::ssize(text) + int64_t{sizeof *records_.begin()};
  if (room_ < 0) throw Error(InvalidInput, "too many records are bad, such as " + error.message, error.hint);
  // The cause need not repeat the place.
  std::string_view cause = error.message;
  if (const std::string prefix = place(where.file, where.line); cause.starts_with(prefix))
    cause.remove_prefix(std::min(cause.find_first_not_of(",: ", prefix.size()), cause.size()));
  records_.emplace(where, BadRecord{std::string(cause), std::string(text)});
}

bool BadRecords::contains(const RecordPlace& where) const {
  const std::lock_guard lock(mutex_);
  return records_.contains(where);
}

std::map<RecordPlace, BadRecord> BadRecords::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(records_, {});
}

}  // namespace bergy::load
