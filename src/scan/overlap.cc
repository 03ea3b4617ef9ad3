#include "scan/overlap.h"

#include <algorithm>
#include <unordered_set>

#include "base/parallel.h"

namespace bergy {

Table reading_ahead(const Table& table, std::span<const ManifestFile> manifests) {
  return reading_ahead(table, manifests, Expect::Read, expected_manifest);
}

Table reading_ahead(const Table& table, std::span<const FileTask> tasks) {
  const auto expected = [](const auto& holder) { return ExpectedFile{holder.file.path, holder.file.size}; };
  const Table data = reading_ahead(table, tasks, Expect::Open, expected);
  if (data.storage == table.storage) return table;
  // They have a queue of their own, since some readers want only the deletes.
  std::vector<const ManifestEntry*> deletes;
  std::unordered_set<const ManifestEntry*> seen;
  for (const FileTask& task : tasks) {
    for (const DeleteFile& entry : task.deletes) {
      if (seen.insert(entry.get()).second) deletes.push_back(entry.get());
    }
  }
  return reading_ahead(data, deletes, Expect::Open, [&](const ManifestEntry* entry) { return expected(*entry); });
}

void parallel_requests(const Table& table, size_t count, const std::function<void(size_t)>& work) {
  const Runtime& runtime = *table.runtime;
  parallel_for(std::max(runtime.threads, table.storage->requests_in_flight(table.metadata->location)), count,
               [&](size_t i) {
                 runtime.throw_if_interrupted();
                 work(i);
               });
}

}  // namespace bergy
