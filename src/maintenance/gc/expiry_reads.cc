#include "maintenance/gc/expiry_reads.h"

#include "storage/read_ahead.h"

namespace bergy {

ExpiryReads::ExpiryReads(const Table& table, const std::string& journal, std::span<const Snapshot* const> snapshots)
    : ForwardingStorage(table.storage) {
  const int width = base_->requests_in_flight(journal);
  std::vector<ExpectedFile> first = {{journal}};
  for (const Snapshot* snapshot : snapshots) {
    if (snapshot->manifest_list.empty()) continue;
    sizes_.try_emplace(snapshot->manifest_list, 0);
    if (std::ssize(first) < width) first.push_back({snapshot->manifest_list});
  }
  if (first.size() > 1) base_ = read_ahead_storage(base_, std::move(first), Expect::Read);
}

std::string ExpiryReads::read(const std::string& path) {
  std::string bytes = base_->read(path);
  if (const auto list = sizes_.find(path); list != sizes_.end()) list->second = std::ssize(bytes);
  return bytes;
}

int64_t ExpiryReads::size_of_list(const std::string& path) const {
  const auto list = sizes_.find(path);
  return list == sizes_.end() ? 0 : list->second.load();
}

}  // namespace bergy
