// What statements run in: the catalogs, the current namespace, the settings, and the tables that a statement has seen.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/transformed.h"
#include "bergy/undo.h"
#include "bergy/util/time_zone.h"
#include "commit/transaction.h"
#include "lake/branch/guard.h"
#include "rows/writes.h"
#include "scan/history.h"
#include "sql/syntax/statement.h"
#include "sql/workspace/catalogs.h"

namespace bergy {

class Engine;

// Whether the namespace is `top`, or lies in it at any depth.
inline bool is_under(const Namespace& space, const Namespace& top) {
  return space.size() >= top.size() && std::equal(top.begin(), top.end(), space.begin());
}

struct NamespaceRef {
  std::string catalog_name;
  std::shared_ptr<Catalog> catalog;
  Namespace space;
};

struct EntryRef : NamespaceRef {
  std::string leaf;
  Name name() const { return {space, leaf}; }
};

// A table as a statement names it.
struct TableRef {
  Table table;
  std::string suffix;  // of `t.snapshots`, "t$snapshots" or `t.branch_x`; otherwise empty
  bool trino = false;  // the suffix came after a dollar sign
};

// The settings that bergy itself reads.
inline constexpr const char* kWapBranch = "spark.wap.branch";
inline constexpr const char* kWapId = "spark.wap.id";
inline constexpr const char* kAllowMainChanges = "allow_main_changes";
inline constexpr const char* kLabel = "label";
inline constexpr const char* kDialectSetting = "dialect";
inline constexpr const char* kAsOf = "as_of";
inline constexpr const char* kOverwriteMode = "spark.sql.sources.partitionOverwriteMode";

class Workspace {
 public:
  explicit Workspace(const SessionOptions& options);
  // Knows only this table, by its own name, and works in UTC.
  explicit Workspace(const Table& table);
  // Knows only this catalog, and works in UTC.
  explicit Workspace(const Scope& catalog);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  const std::shared_ptr<Runtime> runtime;
  const std::string warehouse;
  const std::optional<std::string> config;  // the file of catalogs, if one was chosen
  const KnownCatalogs known;
  const decltype(SessionOptions::connect_ray) connect_ray;
  NamespaceRef current;
  Properties settings;
  std::map<std::string, ViewVersion> temporary_views;  // by their names in lower case

  std::optional<Table> committed;  // by the last write() or transaction that made a commit
  RowsWritten written;             // by the last write()

  // "duckdb", "spark" or "trino".
  std::string dialect() const { return settings.contains(kDialectSetting) ? settings.at(kDialectSetting) : "duckdb"; }
  void set_dialect(const std::string& name);

  // DuckDB is opened only for statements that need it.
  Engine& engine();
  const TimeZone& time_zone() const { return zone_; }
  void set_time_zone(TimeZone zone);
  // For paths outside any table: storage with the settings of the current catalog.
  std::shared_ptr<Storage> storage() const;
  // Forgets what the statement has seen, so that the next one sees the tables as they then are.
  void end_statement();
  // The same within a statement.
  void forget_tables() { moments_.clear(); }

  // Names match exactly if they can, and else ignoring case. The require_ forms throw NotFound with a suggestion.
  std::vector<std::string> catalog_names() const;
  // As the session sees it: at its time, on its branch, and with the changes of its transaction.
  NamespaceRef catalog(const std::string& name);
  // For a server: puts its own catalog in the place of the current one.
  void reach_through(std::shared_ptr<Catalog> catalog);
  NamespaceRef place_namespace(const DottedName& name);  // it need not exist
  NamespaceRef require_namespace(const DottedName& name);
  EntryRef place_entry(const DottedName& name);  // it need not exist
  std::optional<EntryType> type_of(const DottedName& name);
  EntryRef require_entry(const DottedName& name, EntryType type);
  // As "namespace.table", in the current catalog.
  std::vector<std::string> entry_names();

  // Within a statement or a transaction, always the same state of the table.
  Table load(const DottedName& name);
  TableRef load_with_suffix(const DottedName& name);
  View load_view(const EntryRef& entry) { return moment(entry.catalog).view(entry.name()); }
  // The state that a read without a version sees: main, or the write-audit-publish branch.
  TableState default_state(const Table& table) const;

  // Runs a statement, and starts it again if require_one_moment() finds that its tables are of different moments.
  void at_one_moment(const std::function<void()>& statement);
  // Comes after a query's names have been looked up, and before it runs. `shows_rows` is for one whose rows the user
  // sees.
  void require_one_moment(bool shows_rows);

  // From now on, a write of the statement or the transaction fails if others have changed what was read.
  void track(std::shared_ptr<const TableRead> read);
  // That a write read this region of the target as it was when the statement or the transaction began.
  ReadSet read_set(const Table& table, const Target& target, Expr region, Forbid forbid) const;
  // The step that fails if others have changed what the statement's queries have read of the target.
  Step verify_reads(const Table& table, const Target& target) const;
  // Where a write to the table goes: to the branch that it names, or where the session's settings send it.
  Destination destination(const TableRef& target) const;

  // Runs `prepare` and commits its step, or adds it to the open transaction. If the commit loses a race, all runs
  // again.
  using Prepare = std::function<PreparedWrite(const Table&, const Destination&, NewFiles&)>;
  int64_t write(const TableRef& target, const Prepare& prepare);
  // Runs `work`, which commits to the target, and again on fresh tables whenever that loses a race.
  void rerun_on_conflict(const Table& table, const Target& target, const std::function<void(const Table&)>& work);
  // Commits the steps, or adds them to the open transaction. They must own what they use.
  Table commit(const Table& table, std::span<const Step> steps, NewFiles* files = nullptr);

  // The branch of the lake that the session works on, if any.
  const std::optional<std::string>& branch() const { return branch_; }
  // For SET. Nullopt goes back to the branch that the session was given.
  void set_branch(const std::optional<std::string>& name);
  // Gives the session a branch that no SET can leave. With `only_in`, from identity_of(), other catalogs are read-only.
  void give_branch(const std::optional<std::string>& name, std::optional<std::string> only_in = {});
  bool allows_main_changes() const { return allows_main_changes_; }
  void allow_main_changes(bool allowed);
  // Runs `work` as if the session had no branch. With `stand_in`, the name `catalog_name` means that catalog meanwhile.
  void on_main(const std::function<void()>& work, const std::string& catalog_name = {},
               const std::shared_ptr<Catalog>& stand_in = nullptr);

  // Runs `work` as one operation of the history, and then tells the user its id. `statement` has no literals.
  Result as_operation(std::string statement, const std::function<Result()>& work);
  // Comes before every change. The first time, it says where changes go, if a file or a variable chose the catalog.
  void before_change();
  struct {
    std::string statement;
    bool has_begun = false;
    bool is_final = false;  // it has deleted files, so no undo is offered
  } operation;
  // Reads the catalogs as they were at that time, or as they are.
  void read_as_of(std::optional<Millis> time);
  // For the history: a table or a namespace, which need not exist. No name is the current catalog.
  Scope scope(const DottedName& name);

  // With `only`, the transaction takes that state of the table, and costs nothing for the rest of the catalog.
  void begin(const Table* only = nullptr);
  void end_transaction(bool keep);
  bool in_transaction() const { return in_transaction_; }
  void refuse_in_transaction(std::string_view what) const;

 private:
  // As it is today, whatever time is read, and outside the transaction.
  std::shared_ptr<Catalog> connection(const std::string& name);
  std::shared_ptr<Catalog> on_branch(const std::string& name);
  std::shared_ptr<OpenTransaction> transaction_in(const std::string& name);
  // Null if the table is not of the open transaction.
  OpenTransaction* transaction_of(const Table& table) const;
  // After a change to what catalog() goes by.
  void forget_catalogs();
  void use_branch(const std::optional<std::string>& name);
  Moment& moment(const std::shared_ptr<Catalog>& catalog) {
    return moments_.try_emplace(catalog.get(), catalog).first->second;
  }
  void begin_operation(Catalog& catalog) const;
  void end_operation();

  // Listing is slow over a network, and may be denied, so names are first tried as they are spelled.
  NamespaceRef spelled_namespace(const DottedName& name);
  EntryRef spelled_entry(const DottedName& name);
  std::optional<EntryType> type_of(const EntryRef& entry) { return moment(entry.catalog).type_of(entry.name()); }
  const Table* try_load(const EntryRef& entry) { return moment(entry.catalog).table(entry.name()); }

  TimeZone zone_;
  std::map<std::string, std::shared_ptr<Catalog>> catalogs_;
  std::map<std::string, std::shared_ptr<Catalog>> given_;  // by the program, in the place of a connection
  std::map<const Catalog*, Moment> moments_;               // of the statement
  std::vector<std::shared_ptr<const TableRead>> reads_;    // of a statement outside a transaction
  bool can_restart_ = false;
  std::optional<std::string> branch_, given_branch_, only_in_;
  bool allows_main_changes_ = false;
  std::map<std::string, std::shared_ptr<Catalog>> branch_catalogs_;
  bool announced_ = false;
  std::optional<Millis> as_of_;
  std::map<std::string, std::shared_ptr<Catalog>> past_catalogs_;
  std::string statements_;  // of the transaction
  bool in_transaction_ = false;
  std::map<std::string, std::shared_ptr<OpenTransaction>> transactions_;  // for each catalog that it has used
  std::shared_ptr<Engine> engine_;
};

// "2 inserted, 3 updated, 0 deleted".
std::string describe(const RowsWritten& written);

// Advice that is pasted must reach the table that it was given for, and no namesake in another catalog or warehouse. So
// this puts the catalog in front of the name, if there is more than one.
Name full_name(Workspace& workspace, const std::string& catalog, Name name);
// And this gives each `  bergy COMMAND` in the text the options that lead to the catalog.
std::string with_options(Workspace& workspace, const std::string& catalog, std::string text);

// Ends the statement however it ends.
class StatementScope {
 public:
  explicit StatementScope(Workspace& workspace) : workspace_(workspace) {}
  StatementScope(const StatementScope&) = delete;
  StatementScope& operator=(const StatementScope&) = delete;
  ~StatementScope() { workspace_.end_statement(); }

 private:
  Workspace& workspace_;
};

}  // namespace bergy
