#include "serving/branch_as_main.h"

#include <algorithm>
#include <ranges>

#include "catalog/forwarding.h"
#include "catalog/recent.h"
#include "catalog/requirements.h"
#include "commit/change.h"
#include "format/compatibility.h"
#include "format/summary_keys.h"
#include "lake/branch/members.h"
#include "lake/branch/names.h"
#include "lake/branch/records.h"
#include "maintenance/gc/purge.h"
#include "scan/history.h"
#include "scan/manifests.h"

namespace bergy::server {
namespace {

const Properties kNoDeleting = {{"gc.enabled", "false"}, {"write.metadata.delete-after-commit.enabled", "false"}};

TableMetadata shown_metadata(const Table& real, const std::string& branch) {
  TableMetadata shown = *real.metadata;
  for (const auto& [key, value] : kNoDeleting) shown.properties[key] = value;
  shown.metadata_log.push_back({shown.last_updated, real.metadata_location});
  if (const Snapshot* head = shown.head())
    shown.refs[kRealMain] = {head->id, RefType::Branch, {.max_ref_age = INT64_MAX}};
  if (!has_branch(shown, branch)) return shown;
  shown.refs[kMainBranch].snapshot_id = shown.head(branch)->id;
  shown.snapshot_log.clear();
  const auto line = ancestors(shown, shown.head());
  for (const Snapshot* commit : std::views::reverse(line)) {
    const Millis after = shown.snapshot_log.empty() ? 0 : shown.snapshot_log.back().timestamp;
    shown.snapshot_log.push_back({std::max(after, commit->timestamp), commit->id});
  }
  return shown;
}

template <class... Kinds>
bool is_one_of(const Update& update) {
  return (std::holds_alternative<Kinds>(update) || ...);
}

class BranchAsMain final : public ForwardingCatalog {
 public:
  BranchAsMain(const Scope& scope, const OnBranch& branch, Warehouse warehouse)
      : ForwardingCatalog(catalog_on_branch(scope, branch)),
        real_(scope),
        branch_(branch.name),
        warehouse_(std::move(warehouse)) {}

  // NOLINTNEXTLINE(bugprone-parent-virtual-call)
  bool is_current(const Table& table) override { return Catalog::is_current(table); }
  Lookup freeze() override { return {}; }
  // The real file would show the real main.
  std::optional<Pointer> pointer(const Name& /*name*/) override { return std::nullopt; }

  std::optional<EntryType> type_of(const Name& name) override {
    const auto type = base_->type_of(name);
    return type == EntryType::Table && is_left_over(base_->load(name)) ? std::nullopt : type;
  }
  Table load(const Name& name) override {
    Table table = base_->load(name);
    if (is_left_over(table)) fail(NotFound, "there is no table {}", to_string(name));
    return adopt(std::move(table));
  }
  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    std::vector<std::string> leaves = base_->list(space, type);
    std::erase_if(leaves, [&](const std::string& leaf) { return type == EntryType::Table && !type_of({space, leaf}); });
    return leaves;
  }
  Table stage(const Name& name) override {
    if (base_->type_of(name) && !type_of(name)) drop_keeping_files(*real_.catalog, *real_.runtime, name);
    return ForwardingCatalog::stage(name);
  }

  void vet(const Table& before, const Table* after) override {
    if (!after) refuse("drop " + to_string(before.name));
  }
  void drop(const Name& name) override { refuse("drop " + to_string(name)); }
  std::optional<std::string> drop_loaded(const Table& table) override { refuse("drop " + to_string(table.name)); }
  void drop_namespace(const Namespace& space) override { refuse("drop the namespace " + to_string(space)); }

  CommitOutcome commit(const Table& base, const Commit& commit) override { return commit_together({{{base, commit}}}); }

  CommitOutcome commit_together(const JointCommit& joint) override {
    JointCommit real;
    for (const auto& [shown, commit, naming] : joint.tables) {
      const bool creates = shown.metadata_location.empty();
      Table table = creates ? shown : base_->load(shown.name);
      table.catalog = base_;
      if (!creates && shown_metadata_path(warehouse_, branch_, table) != shown.metadata_location)
        return Stale{"another commit came first"};
      std::vector<Update> updates = translated(table, shown, commit);
      real.tables.push_back({table, {requirements_for(*table.metadata, updates), std::move(updates)}});
    }
    const auto& [first, commit, naming] = real.tables.at(0);
    if (std::ranges::none_of(real.tables, &JointCommit::OfTable::changes)) return Committed{adopt(first)};
    const CommitOutcome outcome = real.tables.size() == 1 ? base_->commit(first, commit) : base_->commit_together(real);
    try {
      return adopted(outcome);
    } catch (const Error& error) {  // a client that hears of a refusal deletes its files
      return OutcomeUnknown{error.message};
    }
  }

 private:
  struct Shown {
    std::string location;
    std::shared_ptr<const TableMetadata> metadata;
  };

  void permit(const std::string& /*change*/) override {}  // the catalog below decides

  bool is_left_over(const Table& table) const { return bergy::is_left_over(*table.metadata, branch_); }

  [[noreturn]] void refuse(const std::string& change) const {
    throw Error(Denied, fmt::format("cannot {} in the warehouse of the branch {}", change, branch_),
                "do that in the real warehouse");
  }

  Table adopt(Table table) override {
    if (table.metadata_location.empty()) return ForwardingCatalog::adopt(std::move(table));
    const std::string location = shown_metadata_path(warehouse_, branch_, table);
    auto shown = shown_.find(table.name);
    if (!shown || shown->location != location) {
      shown = std::make_shared<const Shown>(
          Shown{location, std::make_shared<const TableMetadata>(shown_metadata(table, branch_))});
      shown_.put(table.name, shown, 64'000 + 200 * table.metadata->snapshots.size());
    }
    if (!warehouse_.storage->exists(location)) warehouse_.storage->replace(location, serialize(*shown->metadata));
    table.metadata_location = location;
    table.metadata = shown->metadata;
    return ForwardingCatalog::adopt(std::move(table));
  }

  // Nullopt if nothing is left of it.
  std::optional<Update> translated(const Table& real, Update update) const {
    const std::string name = to_string(real.name);
    if (is_one_of<RemoveSnapshots, RemoveSchemas, RemoveSpecs>(update)) refuse("remove snapshots of " + name);
    if (auto* set = std::get_if<SetProperties>(&update); set && !real.metadata_location.empty()) {
      for (const auto& [key, value] : kNoDeleting) {
        if (const auto given = set->updates.extract(key); given && given.mapped() != value) refuse("set " + key);
      }
    }
    const auto* remove = std::get_if<RemoveRef>(&update);
    auto* set = std::get_if<SetRef>(&update);
    const std::string ref = remove ? remove->name : set ? set->name : "";
    if (ref == kRealMain || (remove && ref == branch_)) refuse(fmt::format("change the ref {} of {}", ref, name));
    const Snapshot* dropped = remove && ref != kMainBranch ? real.metadata->head(ref) : nullptr;
    if (dropped && !is_ancestor(*real.metadata, dropped->id, head_of(real, {branch_, true})))
      refuse(fmt::format("drop the ref {} of {}", ref, name));
    if (auto* add = std::get_if<AddSnapshot>(&update); add && !add->snapshot->parent_id) {
      auto root = std::make_shared<Snapshot>(*add->snapshot);
      if (!root->summary.empty()) root->summary[kBranchRootKey] = "true";
      add->snapshot = std::move(root);
    }
    if (ref != kMainBranch) return update;
    if (remove) return std::nullopt;
    SnapshotRef moved = has_branch(*real.metadata, branch_) ? real.metadata->refs.at(branch_) : SnapshotRef();
    moved.snapshot_id = set->ref.snapshot_id;
    return SetRef{branch_, moved};
  }

  std::vector<Update> translated(const Table& real, const Table& shown, const Commit& commit) const {
    std::vector<Update> updates;
    for (const Update& update : commit.updates) {
      if (auto own = translated(real, update)) updates.push_back(*std::move(own));
    }
    const TableMetadata& before = *shown.metadata;
    Table next = detached(shown);
    next.metadata = std::make_shared<const TableMetadata>(apply(before, commit, shown.runtime->clock->now()));
    const auto line = ancestors(*next.metadata, next.metadata->head());
    const auto is_old = [&](const Snapshot* snapshot) { return before.snapshots.find(snapshot->id) != nullptr; };
    if (before.head() && std::ranges::none_of(line, is_old)) return as_overwrite(real, next, std::move(updates));
    // Publishing takes back no commit of the real main.
    const Snapshot* fork =
        has_branch(*real.metadata, branch_) ? fork_of(*real.metadata, branch_) : real.metadata->head();
    if (fork && !is_ancestor(*next.metadata, fork->id, next.metadata->head()))
      refuse(fmt::format("roll {} back past the start of the branch", to_string(real.name)));
    return updates;
  }

  // A client replaces a table by starting a new history, which could not be merged. This commits its files as an
  // overwrite of the branch instead.
  std::vector<Update> as_overwrite(const Table& real, const Table& replaced, std::vector<Update> updates) const {
    std::erase_if(updates, is_one_of<AddSnapshot, SetRef, SetStatistics, SetPartitionStatistics>);
    const Table defined = bergy::commit(detached(real), [&](const Table&, Attempt&) { return updates; });
    base_->vet(real, &defined);
    if (const auto why = why_not_read_whole(real.metadata->schema(), defined.metadata->schema());
        why && !belongs_to(*real.metadata, branch_))
      refuse(fmt::format("replace {}, since for the rows of main {},", to_string(real.name), *why));
    Change change{.remove_where = Region(), .summary = {{kReplacesKey, "table"}}};
    if (const Snapshot* head = replaced.metadata->head()) {
      const auto any = [](const auto&) { return true; };
      for (ManifestEntry& entry : read_live_entries(replaced, *head, kAllStats, any, any)) {
        if (entry.file.content != Content::Data) refuse("replace a table by one that has delete files");
        entry.file.first_row_id.reset();
        change.add.push_back({std::move(entry.file)});
      }
    }
    Attempt attempt{NewFiles(real.storage)};
    std::ranges::move(write(std::move(change), {branch_, true})(defined, attempt), std::back_inserter(updates));
    attempt.files.release();
    return updates;
  }

  Scope real_;
  std::string branch_;
  Warehouse warehouse_;
  Recent<Shown> shown_{size_t{32} << 20};
};

}  // namespace

std::shared_ptr<Catalog> branch_as_main(const Scope& catalog, const OnBranch& branch) {
  check_branch_name(branch.name);
  const auto warehouse = catalog.catalog->warehouse();
  if (warehouse) return std::make_shared<BranchAsMain>(catalog, branch, *warehouse);
  throw Error(Unsupported,
              "cannot serve a branch: this catalog has no warehouse folder for the metadata that clients are shown",
              "in Spark, set spark.wap.branch instead");
}

}  // namespace bergy::server
