#include "files/cache/column_cache.h"

#include <arrow/memory_pool.h>

namespace bergy {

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
  statement_ = other.statement_ + 1;
}

void ColumnCache::count_engine(int64_t bytes) {
  engine_ += bytes;
  if (bytes <= 0 || held_ == 0 || held_ <= allowance()) return;
  const std::lock_guard lock(mutex_);
  if (entries_.empty()) return;
  // More than is needed now, because handing memory back to the system is slow.
  const int64_t goal = allowance() - memory_limit_ / 32;
  while (!entries_.empty() && held_ > goal) evict(entries_.begin());
  arrow::default_memory_pool()->ReleaseUnused();
}

std::shared_ptr<const KeptChunk> ColumnCache::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  found->second->last_used = statement_;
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
  return true;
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

void ColumnCache::evict(Entries::iterator entry) {
  held_ -= entry->bytes;
  by_name_.erase(entry->name);
  entries_.erase(entry);
}

}  // namespace bergy
