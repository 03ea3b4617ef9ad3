#include "maintenance/health/due.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/clones.h"
#include "format/properties.h"
#include "maintenance/gc/expiry_plan.h"
#include "maintenance/gc/grace.h"
#include "maintenance/rewrite/status_calls.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

constexpr int64_t kManySmallManifests = 20;

// Fewer than five files are compacted only if together they pass the target size.
bool is_too_small_to_rewrite(const TableMetadata& metadata) {
  const Snapshot* head = metadata.head();
  const int64_t target = integer_property(metadata.properties, "write.target-file-size-bytes", 1).value_or(512 << 20);
  return !head || (head->count("total-data-files").value_or(INT64_MAX) < 5 &&
                   head->count("total-delete-files").value_or(0) == 0 &&
                   head->count("total-files-size").value_or(INT64_MAX) <= target);
}

}  // namespace

std::map<int, int64_t> small_manifests(const Table& table) {
  const Snapshot* head = table.metadata->head();
  const int64_t target =
      integer_property(table.metadata->properties, "commit.manifest.target-size-bytes", 1).value_or(8 << 20);
  std::map<int, int64_t> small;
  for (const ManifestFile& manifest : head ? read_manifest_list(table, *head) : std::vector<ManifestFile>())
    small[manifest.spec_id] += manifest.length < target / 2 ? 1 : 0;
  std::erase_if(small, [](const auto& spec) { return spec.second < kManySmallManifests; });
  return small;
}

DueStep compaction_due(int64_t files) {
  return {"rewrite_data_files", counted(files, "file") + " far from the target size, or with many deleted rows"};
}

DueStep deletes_due(int64_t files) {
  return {"rewrite_position_delete_files", counted(files, "delete file") + " can be merged, dropped or made vectors"};
}

DueStep manifests_due(int64_t manifests) { return {"rewrite_manifests", counted(manifests, "small manifest")}; }

std::optional<DueStep> expiry_due(const TableMetadata& metadata, const ExpiryPlan& plan, Millis now) {
  const bool ended = std::ranges::any_of(holds_of(metadata), [&](const Hold& hold) { return hold.until <= now; });
  if (plan.snapshots.empty() && plan.refs.empty() && !ended) return std::nullopt;
  return DueStep{"expire_snapshots",
                 fmt::format("{} and {} past their retention{}", counted(std::ssize(plan.snapshots), "snapshot"),
                             counted(std::ssize(plan.refs), "ref"), ended ? "; a grace period has ended" : "")};
}

MaintenancePlan due_maintenance(const Table& table, bool by_summary) {
  MaintenancePlan plan;
  const TableMetadata& metadata = *table.metadata;
  const bool is_opened = !by_summary || !is_too_small_to_rewrite(metadata);
  if (is_opened) status_calls().plan_rewrites(table, plan);
  int64_t files = 0;
  for (const MaintenancePlan::Group& group : plan.groups) files += group.files;
  // A compaction changes what the next two would find.
  if (files > 0) plan.due.push_back(compaction_due(files));
  if (files == 0 && plan.rewritable_deletes > 0) plan.due.push_back(deletes_due(plan.rewritable_deletes));
  for (const auto& [spec, count] : is_opened&& plan.due.empty() ? small_manifests(table) : std::map<int, int64_t>())
    plan.due.push_back(manifests_due(count));
  if (!may_delete_files(metadata) || (table.catalog && table.catalog->why_files_are_shared())) return plan;
  const Millis now = table.runtime->clock->now();
  plan.expiry = plan_expiry(metadata, kRoutineExpiry, now);
  if (!plan.expiry.snapshots.empty())
    plan.expiry = plan_expiry(metadata, kRoutineExpiry, now, former_heads(table, now));
  if (auto step = expiry_due(metadata, plan.expiry, now)) plan.due.push_back(*std::move(step));
  return plan;
}

}  // namespace bergy
