// Spares an expiry some waits for a remote store.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <unordered_map>

#include "bergy/catalog.h"
#include "storage/adapters.h"

namespace bergy {

// The table's storage, for reading the deletion journal once, and then these snapshots in their order. Their first
// manifest lists are fetched along with the journal. Nothing records a list's size, so that is noted as it is read.
class ExpiryReads final : public ForwardingStorage {
 public:
  ExpiryReads(const Table& table, const std::string& journal, std::span<const Snapshot* const> snapshots);

  std::string read(const std::string& path) override;
  // 0 for any other file than a list that has been read.
  int64_t size_of_list(const std::string& path) const;

 private:
  std::unordered_map<std::string_view, std::atomic<int64_t>> sizes_;  // the snapshots must outlive this
};

}  // namespace bergy
