#include "procedures/maintain.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "data/compact.h"
#include "data/rewrite_deletes.h"
#include "format/properties.h"
#include "maintenance/expire.h"
#include "maintenance/grace.h"
#include "maintenance/manifests.h"
#include "maintenance/orphans.h"
#include "procedures/on_ray.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

constexpr int64_t kManyDeleteFiles = 10;  // on one data file
constexpr int64_t kManySmallManifests = 20;

// Rewrites come first, so that a failure among them stops the run before anything is deleted.
class Maintainer {
 public:
  Maintainer(const Invocation& call, const Table& table, Dispatch dispatch, std::vector<Row>& rows)
      : call_(call),
        real_(table),
        table_(call.dry_run() ? rehearsal(table) : table),
        dispatch_(std::move(dispatch)),
        rows_(rows) {}

  void run() {
    compact_files();
    merge_deletes();
    merge_manifests();
    if (const auto why = real_.catalog->why_files_are_shared())
      return real_.runtime->note(fmt::format("no file of {} is deleted: {}", to_string(real_.name), *why));
    if (!boolean_property(real_.metadata->properties, "gc.enabled").value_or(true)) return;
    expire();
    if (call_.boolean("remove_orphans").value_or(false)) remove_orphans();
  }

 private:
  void did(const char* step, std::string reason, std::string result) {
    rows_.push_back({to_string(table_.name), step, std::move(reason), std::move(result)});
  }

  void compact_files() {
    CompactionOptions options = compaction_options(*table_.metadata, {});
    options.delete_file_threshold = kManyDeleteFiles;
    options.max_commits = 10;
    const SortOrder& order = table_.metadata->sort_order();
    if (std::ranges::none_of(order.fields,
                             [](const SortField& field) { return field.transform.kind == Transform::Unknown; }))
      options.order = order;
    const auto tasks = plan_compaction(table_, options);
    if (tasks.empty()) return;
    int64_t files = 0;
    for (const RewriteTask& task : tasks) files += std::ssize(task.inputs);
    const Compaction done = compact(table_, options, dispatch_);
    table_ = done.table;
    did("rewrite_data_files",
        fmt::format("{} in {} too small, too large or much deleted from", counted(files, "file"),
                    counted(std::ssize(tasks), "group")),
        fmt::format("{} became {}; {} dropped", counted(done.rewritten_files, "file"), with_commas(done.added_files),
                    counted(done.removed_delete_files, "delete file")));
  }

  void merge_deletes() {
    const SizeRules rules = delete_rewrite_options(*table_.metadata, {});
    const int64_t count = count_rewritable_deletes(table_, rules);
    if (count == 0) return;
    const DeleteRewrite done = rewrite_position_deletes(table_, rules);
    table_ = done.table;
    did("rewrite_position_delete_files", counted(count, "delete file") + " can be merged, dropped or made vectors",
        fmt::format("{} became {}", counted(done.removed_files, "delete file"), with_commas(done.added_files)));
  }

  void merge_manifests() {
    const Snapshot* head = table_.metadata->head();
    const int64_t target =
        integer_property(table_.metadata->properties, "commit.manifest.target-size-bytes", 1).value_or(8 << 20);
    std::map<int, int64_t> small;
    for (const ManifestFile& manifest : head ? read_manifest_list(table_, *head) : std::vector<ManifestFile>())
      small[manifest.spec_id] += manifest.length < target / 2 ? 1 : 0;
    for (const auto& [spec_id, count] : small) {
      if (count < kManySmallManifests) continue;
      const ManifestRewrite done = rewrite_manifests(table_, spec_id);
      table_ = done.table;
      did("rewrite_manifests", counted(count, "small manifest"),
          fmt::format("{} became {}", counted(done.rewritten, "manifest"), with_commas(done.added)));
    }
  }

  void expire() {
    const int64_t keep =
        integer_property(table_.metadata->properties, "history.expire.min-snapshots-to-keep", 1).value_or(1);
    const ExpireOptions options{.retain_last = static_cast<int>(std::clamp<int64_t>(keep, 2, INT32_MAX)),
                                .at_least = 2};
    const Millis now = table_.runtime->clock->now();
    const ExpiryPlan plan = plan_expiry(*table_.metadata, options, now);
    const auto ended =
        std::ranges::count_if(holds_of(*table_.metadata), [&](const Hold& hold) { return hold.until <= now; });
    if (plan.snapshots.empty() && plan.refs.empty() && ended == 0) return;
    if (call_.dry_run()) require_sole_ownership(real_, "expire the snapshots of");
    const Expiry done = expire_snapshots(table_, options);
    did("expire_snapshots",
        fmt::format("{} and {} past their retention{}", counted(std::ssize(plan.snapshots), "snapshot"),
                    counted(std::ssize(plan.refs), "ref"), ended > 0 ? "; a grace period has ended" : ""),
        fmt::format("{} expired; {} deleted", counted(std::ssize(done.plan.snapshots), "snapshot"),
                    format_size(done.deletion.bytes)));
    done.deletion.throw_if_incomplete();
  }

  void remove_orphans() {
    const Orphans done = remove_orphan_files(real_, {.dry_run = call_.dry_run()});
    if (done.paths.empty()) return;
    did("remove_orphan_files", counted(std::ssize(done.paths), "old file") + " that nothing refers to",
        format_size(done.deletion.bytes) + " deleted");
    done.deletion.throw_if_incomplete();
  }

  const Invocation& call_;
  Table real_, table_;
  Dispatch dispatch_;
  std::vector<Row>& rows_;
};

}  // namespace

std::vector<Row> run_maintain(Invocation& call) {
  std::vector<Row> rows;
  const DottedName name = parse_name(*call.text("table"));
  NamespaceRef place = call.workspace.place_namespace(name);
  std::vector<Name> tables;
  if (call.workspace.type_of(name) || (!place.space.empty() && !place.catalog->namespace_properties(place.space))) {
    const Table table = call.table();
    tables = {table.name};
    place = {call.workspace.place_entry(name).catalog_name, table.catalog};
  } else {
    for (const Namespace& space : place.catalog->namespaces()) {
      if (space.size() < place.space.size() || !std::equal(place.space.begin(), place.space.end(), space.begin()))
        continue;
      for (const std::string& leaf : place.catalog->list(space, EntryType::Table)) tables.push_back({space, leaf});
    }
  }
  const OnRay ray(call);
  for (const Name& table : tables) {
    try {
      Maintainer(call, place.catalog->load(table), ray.dispatch(place), rows).run();
    } catch (const Error& error) {
      if (error.kind == Interrupted) throw;
      rows.push_back({to_string(table), "failed", error.message, Value()});
      if (!call.failure)
        call.failure =
            Error(error.kind, fmt::format("cannot maintain {}: {}", to_string(table), error.message), error.hint);
    }
  }
  if (rows.empty()) call.report("nothing is due");
  return rows;
}

}  // namespace bergy
