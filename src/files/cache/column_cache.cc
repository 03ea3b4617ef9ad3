#include "files/cache/column_cache.h"

#include <arrow/memory_pool.h>

#include <utility>

namespace bergy {
namespace {

// A server or a Python program has many sessions, and one that is idle does not give way to the others.
std::atomic<int64_t> held_by_all = 0;

}  // namespace

void ColumnCache::end_statement() {
  const std::lock_guard lock(mutex_);
  ++statement_;
  rereads_.clear();
}

void ColumnCache::inherit(ColumnCache& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  for (const Entry& entry : other.entries_) {
    held_ += entry.bytes;
    other.held_ -= entry.bytes;
  }
  entries_.splice(entries_.end(), other.entries_);
  by_name_.merge(other.by_name_);
  decoded_.merge(other.decoded_);
  uuids_.merge(other.uuids_);
  statement_ = other.statement_ + 1;
}

void ColumnCache::count_engine(int64_t bytes) {
  engine_ += bytes;
  if (bytes <= 0 || held_ == 0 || held_ <= allowance()) return;
  const std::lock_guard lock(mutex_);
  const int64_t goal = allowance() - memory_limit_ / 32;  // less than it may hold, so that this is seldom needed
  evict_while([&] { return held_ > goal; });
}

void ColumnCache::drop_idle() {
  const std::lock_guard lock(mutex_);
  evict_while([&] { return entries_.front().is_idle; });
  for (Entry& entry : entries_) entry.is_idle = true;
}

void ColumnCache::note_table(const std::string& id, const std::string& uuid) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(uuids_.try_emplace(id, uuid).first->second, uuid) != uuid) evict_while([] { return true; });
}

std::shared_ptr<const KeptChunk> ColumnCache::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  found->second->last_used = statement_;
  found->second->is_idle = false;
  return found->second->chunk;
}

std::optional<int64_t> ColumnCache::last_decoded(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = decoded_.find(std::hash<std::string>()(name));
  return found == decoded_.end() || found->second == statement_ ? std::nullopt : std::optional(found->second);
}

void ColumnCache::note_decoded(const std::string& name) {
  constexpr int64_t kLimitPerNote = 4096;  // so they take about a hundredth of it
  const std::lock_guard lock(mutex_);
  if (std::ssize(decoded_) >= memory_limit_ / kLimitPerNote) decoded_.clear();
  decoded_[std::hash<std::string>()(name)] = statement_;
}

void ColumnCache::expect_reread(const Column& column) {
  const std::lock_guard lock(mutex_);
  rereads_.insert(column);
}

bool ColumnCache::will_reread(const Column& column) {
  const std::lock_guard lock(mutex_);
  return rereads_.contains(column);
}

bool ColumnCache::reserve(int64_t bytes, int64_t unused_since) {
  const std::lock_guard lock(mutex_);
  while (held_ + bytes > allowance()) {
    if (entries_.empty() || entries_.front().last_used >= unused_since) return false;
    evict(entries_.begin());
  }
  held_ += bytes;
  held_by_all += bytes;
  return true;
}

void ColumnCache::release(int64_t bytes) {
  held_ -= bytes;
  held_by_all -= bytes;
}

void ColumnCache::keep(const std::string& name, std::shared_ptr<const KeptChunk> chunk, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) evict(found->second);
  const auto entry = entries_.insert(entries_.end(), {name, std::move(chunk), bytes, statement_});
  by_name_.emplace(entry->name, entry);
}

void ColumnCache::forget(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) evict(found->second);
}

int64_t ColumnCache::allowance() const {
  return std::min(memory_limit_ / 4 - (held_by_all - held_), memory_limit_ / 2 - engine_);
}

void ColumnCache::evict(Entries::iterator entry) {
  release(entry->bytes);
  by_name_.erase(entry->name);
  entries_.erase(entry);
}

void ColumnCache::evict_while(const std::function<bool()>& is_needed) {
  const size_t before = entries_.size();
  while (!entries_.empty() && is_needed()) evict(entries_.begin());
  if (entries_.size() < before) arrow::system_memory_pool()->ReleaseUnused();
}

}  // namespace bergy
