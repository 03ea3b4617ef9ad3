#include "procedures/procedure.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/properties.h"
#include "sql/workspace/evaluator.h"
#include "sql/workspace/sql_calls.h"
#include "storage/paths.h"
#include "storage/stores.h"

namespace bergy {
namespace {

void add_common_params(Procedure& procedure) {
  const auto add = [&](Param param) {
    if (std::ranges::count(procedure.params, param.name, &Param::name) == 0) procedure.params.push_back(param);
  };
  if (procedure.effect == Effect::MovesRef)
    add({"expected_snapshot_id", ParamType::Id, "Refuse unless the branch is at this snapshot"});
  if (procedure.effect != Effect::Reads)
    add({"dry_run", ParamType::Boolean, "Return what would happen, and change nothing"});
  if (procedure.name == "fast_forward" || procedure.name == "merge_branch" || procedure.name == "publish")
    add(kRolledBackParam);
}

}  // namespace

const std::vector<Procedure>& procedures() {
  static const std::vector<Procedure> all = [] {
    std::vector<Procedure> list;
    for (const auto group : {status_procedures, history_procedures, ref_procedures, change_procedures,
                             branch_procedures, health_procedures, rewrite_procedures, cleanup_procedures,
                             import_procedures, stream_procedures, copy_procedures})
      std::ranges::move(group(), std::back_inserter(list));
    std::ranges::for_each(list, add_common_params);
    return list;
  }();
  return all;
}

const Procedure& require_procedure(std::string_view name) {
  const auto names = names_of(procedures());
  if (const auto index = match_name(name, names)) return procedures()[*index];
  throw Error(NotFound, fmt::format("there is no procedure {}", name), suggest(name, names));
}

std::string_view to_string(ParamType type) {
  constexpr std::array kNames = {"text",      "integer",  "id",           "version",       "boolean",
                                 "timestamp", "interval", "array of ids", "array of text", "map"};
  return kNames.at(static_cast<size_t>(type));
}

std::string procedure_reference() {
  std::string page =
      "# Procedures\n\n"
      "Each runs as `CALL system.name(...)`, with arguments by name or by position, and as a subcommand with hyphens:\n"
      "`bergy expire-snapshots shop.orders --retain-last 2`. On the command line an array is `a,b` and a map is\n"
      "`key=value`, repeated. A version is a snapshot id, a ref or a timestamp. A ref can also stand for an id,\n"
      "and an age such as `2h` for a timestamp. This page is the output of `bergy "
      "reference`.\n";
  for (const Procedure& procedure : procedures()) {
    page += fmt::format("\n## {}\n\n{}.", procedure.name, procedure.summary);
    if (!procedure.short_name.empty()) page += fmt::format(" Also `bergy {}`.", procedure.short_name);
    page += fmt::format("\n\n```sql\nCALL system.{}({});\n```\n\n| Argument | Type | Meaning |\n|---|---|---|\n",
                        procedure.name, procedure.example);
    for (const Param& param : procedure.params)
      page += fmt::format("| `{}` | {}{} | {} |\n", param.name, to_string(param.type),
                          param.required ? ", required" : "", param.help);
    const auto columns = transformed(procedure.result, [](const auto& column) {
      return column.first == kTableColumns ? std::string(column.first) : fmt::format("`{}`", column.first);
    });
    page += fmt::format("\nReturns {}.\n", join(columns, ", "));
  }
  return page;
}

const Value* Invocation::find(const std::string& name) const {
  const auto found = arguments_.find(name);
  return found == arguments_.end() || found->second.is_null() ? nullptr : &found->second;
}

std::optional<std::string> Invocation::text(const std::string& name) const {
  return find(name) ? std::optional(find(name)->bytes()) : std::nullopt;
}
std::optional<int64_t> Invocation::integer(const std::string& name) const {
  return find(name) ? std::optional(find(name)->integer()) : std::nullopt;
}
std::optional<bool> Invocation::boolean(const std::string& name) const {
  return find(name) ? std::optional(find(name)->boolean()) : std::nullopt;
}
Value::List Invocation::list(const std::string& name) const { return find(name) ? find(name)->list() : Value::List(); }

std::optional<Millis> Invocation::time(const std::string& name) const {
  const auto micros = integer(name);
  return micros ? std::optional(floor_div<int64_t>(*micros, 1000)) : std::nullopt;
}

std::vector<std::string> Invocation::texts(const std::string& name) const {
  return transformed(list(name), &Value::bytes);
}

Properties Invocation::map(const std::string& name) const {
  Properties entries;
  for (const Value& entry : list(name)) entries[entry.list().at(0).bytes()] = entry.list().at(1).bytes();
  return entries;
}

std::string Invocation::catalog_name() const {
  if (!text("table")) return workspace.current.catalog_name;
  // Asking the catalog would cost a rollback several requests, so that is done only for a name of one part.
  const DottedName name = parse_name(*text("table"));
  const std::vector<std::string> catalogs = workspace.catalog_names();
  const auto named = match_name(name.parts[0], catalogs);
  if (!named) return workspace.current.catalog_name;
  return name.parts.size() > 1 ? catalogs[*named] : workspace.place_namespace(name).catalog_name;
}

Scope Invocation::scope() const { return workspace.scope(text("table") ? parse_name(*text("table")) : DottedName()); }

Table Invocation::table() const { return workspace.load(parse_name(*text("table"))); }

Table Invocation::target() const {
  if (!dry_run()) return table();
  return text("check") ? readable_rehearsal(table()) : rehearsal(table());
}

const Snapshot* Invocation::snapshot(const Table& table, const std::string& name) const {
  return resolve_version(table, Evaluator(workspace).version(table, *text(name))).snapshot;
}

BackupPlace Invocation::backup_place(const std::string& folder) const {
  const std::string store = text("store").value_or(workspace.current.catalog_name);
  if (!workspace.known.by_name.contains(store))
    throw Error(NotFound, "there is no catalog " + store, suggest(store, workspace.catalog_names()));
  Properties settings = map("store_options");
  settings.merge(Properties(workspace.known.by_name.at(store).properties));
  if (folder.empty()) fail(InvalidInput, "the place of the backup is empty");
  return {absolute_location(folder), any_storage(settings, workspace.runtime), workspace.runtime};
}

Guard Invocation::guard() const {
  Guard guard{integer("expected_snapshot_id")};
  guard.allow_rolled_back = flag("allow_rolled_back");
  if (!text("check")) return guard;
  guard.check = [&workspace = workspace, check = *text("check")](const Table& table, const Snapshot& candidate) {
    if (const auto failure = sql_calls().failure_of_check(workspace, check, table, candidate))
      fail(CheckFailed, "the check {}, so nothing was published: {}", *failure, check);
  };
  return guard;
}

OnConflict Invocation::on_conflict() const {
  const Properties given = {{"on_conflict", text("on_conflict").value_or("fail")}};
  const bool merges = std::ranges::count(procedure_.params, kMergeConflictParam.help, &Param::help) > 0;
  const std::string choice = merges ? choice_property(given, "on_conflict", {"fail", "source", "target"})
                                    : choice_property(given, "on_conflict", {"fail", "skip", "overwrite"});
  return choice == "fail"                         ? OnConflict::Fail
         : choice == "skip" || choice == "target" ? OnConflict::Keep
                                                  : OnConflict::Overwrite;
}

void Invocation::report(const std::string& text) const {
  workspace.runtime->note(dry_run() ? "dry run, nothing is changed: " + text : text);
}

}  // namespace bergy
