// A transaction: a catalog that shows another as it was at one moment, with changes that land together or not at all.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "catalog/forwarding.h"
#include "catalog/moment.h"
#include "commit/change.h"
#include "scan/history.h"

namespace bergy {

// A state of a table that a statement reads.
struct TableRead {
  Table table;
  TableState state;
  Expr region{Expr::False};  // the rows that its scans so far depended on
};

// What a query needs to give the same rows again.
inline constexpr Forbid kAnyChange = {.data_added = true, .deletes_added = true, .data_removed = true};

// Its tables are changed with add(), and not with bergy::commit(). For one thread at a time.
class OpenTransaction final : public ForwardingCatalog {
 public:
  struct Options {
    std::function<void()> before_change{};  // throws to refuse
    bool rehearses = false;                 // new files stay in memory
  };
  OpenTransaction(const Scope& catalog, Options options);

  // Fixes the moment now. Otherwise the first read does.
  void pin();
  // In place of that: takes this state of one table, which need not have a catalog.
  void start_from(const Table& table);

  std::vector<std::string> list(const Namespace& space, EntryType type) override;
  std::optional<EntryType> type_of(const Name& name) override;
  Table load(const Name& name) override;
  View load_view(const Name& name) override;
  bool is_current(const Table& /*table*/) override { return true; }
  Lookup freeze() override { return {}; }
  Table stage(const Name& name) override;
  void rename(const Name& from, const Name& to) override;
  void drop(const Name& name) override;
  void put_view(const Name& name, const ViewVersion& version, const Properties& properties, bool replace) override;
  std::optional<View> commit_view(const View& base, const ViewMetadata& next) override;

  // Throws if the catalog could not commit a change to this table together with those made so far.
  void admit(const Name& name);
  // `state` is from load() or stage(). Takes over `files`. The steps run again at the commit, so they must own what
  // they use.
  Table add(const Table& state, std::span<const Step> steps, NewFiles* files = nullptr);
  // The newest snapshot of the target that others can see too. A step's ReadSet must refer to that.
  std::optional<SnapshotId> start_of(const Table& state, const Target& target);
  bool has_begun() const { return !items_.empty(); }
  bool changes_anything() const;

  // The commit fails if others have changed what was read.
  void track(std::shared_ptr<const TableRead> read);
  // The same for main of every table that `work` loads.
  void track_all_loads(const std::function<void()>& work);
  // Throws Conflict if the tracked tables may show a part of someone's joint commit.
  void require_one_moment();
  // The same question for all tables that it has loaded.
  bool may_mix_moments();
  // Throws Conflict if others have changed what was read by now.
  void verify_reads();

  struct Landed {
    std::optional<Table> table;                                     // if the transaction has used just one
    std::vector<std::tuple<EntryType, Name, std::string>> dropped;  // each with its metadata file
  };
  // `also_verify` runs on each attempt. After a Conflict, rebase() may make it fit again.
  Landed land(const std::function<void()>& also_verify = {});
  // Moves to the present moment, forgets the reads, and runs the steps again. Throws Conflict if they no longer fit.
  void rebase();
  // Deletes the files that have not been committed. Its tables may outlive it, so the destructor would come too late.
  void discard();

 private:
  struct Item {
    Table base, state;  // unless it is a view. Only `base` has a catalog, and that is not this one.
    std::vector<Step> steps, checks;
    std::vector<std::shared_ptr<const TableRead>> reads;
    std::unique_ptr<NewFiles> data;
    std::unique_ptr<NewFiles> previews;  // manifests for reading our own writes; the commit writes its own
    std::optional<JointCommit::OfView> view;
    std::optional<Name> name;  // nullopt once it is dropped

    const Name& old_name() const { return view ? view->base.name : base.name; }
    bool is_new() const { return (view ? view->base.metadata_location : base.metadata_location).empty(); }
    bool changes() const;
    JointCommit::Naming naming() const;
    std::vector<Step> read_checks() const;
  };

  void permit(const std::string& change) override;
  void require_everything(std::string_view change);
  void require_free(const Name& name);
  Moment& moment();
  Item* find(const Name& name);
  Item& require(const Name& name, std::optional<EntryType> type = {});
  Item& add_item(const Table& base);
  Table preview(const Item& item, const Table& state, std::span<const Step> steps);

  std::shared_ptr<Runtime> runtime_;
  Options options_;
  std::optional<Moment> moment_;
  Moment tracked_;
  Millis began_ = 0;
  std::list<Item> items_;
  std::map<Name, Item*> names_;  // null for one that the transaction has freed
  bool tracks_loads_ = false;
};

}  // namespace bergy
