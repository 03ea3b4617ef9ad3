// The one table of procedures. CALL and the command line both bind their arguments through it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/changes.h"
#include "bergy/frontend/procedures.h"
#include "bergy/rows.h"
#include "commit/refs.h"
#include "lake/backup/place.h"
#include "sql/workspace/workspace.h"

namespace bergy {

// One run of a procedure. An argument that was not given, or is null, reads as nullopt or as empty.
class Invocation {
 public:
  Invocation(Workspace& workspace, const Procedure& procedure, Arguments arguments)
      : workspace(workspace), procedure_(procedure), arguments_(std::move(arguments)) {}

  Workspace& workspace;
  // Thrown once the procedure's rows have been shown, for work that was done only in part.
  std::optional<Error> failure;
  // In place of the rows that it returns, for a procedure whose rows stream or whose columns vary.
  std::optional<Result> result;
  std::string footnote;

  std::optional<std::string> text(const std::string& name) const;
  std::optional<int64_t> integer(const std::string& name) const;  // also a duration, in milliseconds
  std::optional<bool> boolean(const std::string& name) const;
  std::optional<Millis> time(const std::string& name) const;
  Value::List list(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;
  Properties map(const std::string& name) const;
  bool flag(const std::string& name) const { return boolean(name).value_or(false); }

  bool dry_run() const { return flag("dry_run"); }
  // Of the argument `table`, or else the current one.
  std::string catalog_name() const;
  // What the argument `table` names, which may be a namespace, or may have been dropped.
  Scope scope() const;
  // The argument `table`.
  Table table() const;
  // The same to commit to: in a dry run, a stand-in that changes nothing.
  Table target() const;
  // What a Point that was given means. Null for a branch without a snapshot.
  const Snapshot* snapshot(const Table& table, const std::string& name) const;
  // A backup's folder, reached with the storage settings that `store` and `store_options` give.
  BackupPlace backup_place(const std::string& folder) const;
  // From `expected_snapshot_id` and `check`.
  Guard guard() const;
  OnConflict on_conflict() const;
  // Tells the user what was done, or in a dry run what would be.
  void report(const std::string& text) const;

 private:
  const Value* find(const std::string& name) const;

  const Procedure& procedure_;
  Arguments arguments_;
};

std::string_view to_string(MergeMethod method);
[[noreturn]] void fail_no_branch(const Scope& scope, const std::string& branch);

// Throws the error once the rows have been read.
Result ending_in(Result result, Error error);

const Procedure& require_procedure(std::string_view name);

Result invoke(Workspace& workspace, const Procedure& procedure, const Arguments& arguments);
Result invoke(Workspace& workspace, const Call& call);
Result invoke(Workspace& workspace, const Execute& statement);

// The parts of procedures().
inline constexpr Param kTableParam = {"table", ParamType::Text, "The table", true};
inline constexpr Param kCheckParam = {
    "check", ParamType::Text,
    "A query that must return true; in it, `candidate` is the table as it would be published"};
inline constexpr Param kRolledBackParam = {"allow_rolled_back", ParamType::Boolean,
                                           "Also bring back commits that main was rolled back from"};
inline constexpr Param kRevertConflictParam = {
    "on_conflict", ParamType::Text,
    "For rows that have changed again since: `fail`, `skip` them, or `overwrite` the later change; `fail`"};
inline constexpr Param kMergeConflictParam = {
    "on_conflict", ParamType::Text,
    "For rows that both sides have changed: `fail`, or take those of the `source` or of the `target`; `fail`"};
inline constexpr Param kLakeIdentifiersParam = {
    "identifier_columns", ParamType::Texts,
    "The columns that identify a row, in each table that has them and no identifier fields; `shop.orders.id` for one"};
inline constexpr Param kDuplicatesParam = {
    "allow_duplicates", ParamType::Boolean,
    "Without identifiers, restore a row even if a later commit has added an equal one"};
inline constexpr Param kStoreParam = {"store", ParamType::Text,
                                      "The configured catalog whose storage settings reach the backup; the one in use"};
inline constexpr Param kStoreOptionsParam = {"store_options", ParamType::Map,
                                             "Storage settings for the backup, such as `s3.endpoint`, on top of those"};
inline constexpr std::string_view kTableColumns = "the table's columns";  // in a result
constexpr Param idle_param(std::string_view name, ParamType type) {
  return {name, type, "Only in CALL, as in Spark; it has no effect", false, true};
}
// In place of the function, for a procedure that reads or writes rows. procedures/rows/runs.cc has it under its name.
inline constexpr decltype(Procedure::run) kNeedsRows = nullptr;
std::vector<Procedure> status_procedures();
std::vector<Procedure> history_procedures();
std::vector<Procedure> branch_procedures();
std::vector<Procedure> ref_procedures();
std::vector<Procedure> change_procedures();
std::vector<Procedure> health_procedures();
std::vector<Procedure> rewrite_procedures();
std::vector<Procedure> cleanup_procedures();
std::vector<Procedure> import_procedures();
std::vector<Procedure> stream_procedures();
std::vector<Procedure> copy_procedures();

}  // namespace bergy
