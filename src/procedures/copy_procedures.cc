// The procedures that clone, back up, relocate and erase.
#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/properties.h"
#include "lake/backup/backup.h"
#include "lake/copy/clone.h"
#include "lake/copy/relocate.h"
#include "procedures/procedure.h"
#include "sql/exec/ddl.h"
#include "sql/workspace/evaluator.h"
#include "sql/workspace/redirection.h"

namespace bergy {
namespace {

void refuse_unless_on_main(const Invocation& call, const std::string& change) {
  if (const auto& branch = call.workspace.branch(); branch && !call.workspace.allows_main_changes())
    refuse_on_branch(*branch, change);
}

std::vector<Row> rows_of_arrivals(const std::vector<Arrived>& arrived) {
  return transformed(arrived, [](const Arrived& one) {
    const bool is_view = one.type == EntryType::View;
    return Row{to_string(one.name), is_view ? "view" : "table", one.snapshot_id,
               is_view ? Value() : Value(one.snapshots)};
  });
}

// The catalog, and the parts of a name there that need not exist.
std::pair<std::string, Namespace> place_of_copy(Workspace& workspace, const std::string& text, bool of_entry) {
  const DottedName name = parse_name(text);
  if (!of_entry) {
    const NamespaceRef place = workspace.place_namespace(name);
    return {place.catalog_name, place.space};
  }
  const EntryRef entry = place_new(workspace, name);
  return {entry.catalog_name, parts_of(entry.name())};
}

std::vector<Row> run_clone_procedure(Invocation& call) {
  refuse_unless_on_main(call, "make a clone");
  Workspace& workspace = call.workspace;
  const DottedName source = parse_name(*call.text("source"));
  CloneRequest request{
      .source = off_branch(workspace.scope(source)), .redirect = redirected_view, .dry_run = call.dry_run()};
  const auto time = call.time("as_of");
  if (time && call.text("version")) fail(InvalidInput, "clone takes either version or as_of");
  const Namespace& name = request.source.name;
  const auto then = time && !workspace.type_of(source) ? catalog_as_of(request.source, *time) : request.source.catalog;
  const bool of_entry = name.size() > 1 && then->type_of({{name.begin(), name.end() - 1}, name.back()});
  const auto [catalog, parts] = place_of_copy(workspace, *call.text("table"), of_entry);
  if (name.empty() || parts.empty()) fail(InvalidInput, "a clone is of a table or a namespace, and not of a catalog");
  request.target = off_branch({workspace.catalog(catalog).catalog, workspace.runtime});
  if (!of_entry && request.target.catalog->namespace_properties(parts))
    throw Error(AlreadyExists, fmt::format("the namespace {} already exists", to_string(parts)), "choose another name");
  request.renaming = {
      of_entry ? workspace.place_entry(source).catalog_name : workspace.place_namespace(source).catalog_name, catalog,
      name, parts};
  if (time) request.version = AsOf{*time};
  if (const auto version = call.text("version"))
    request.version = of_entry ? Evaluator(workspace).version(workspace.load(source), *version) : Version(*version);
  const std::string files =
      choice_property({{"files", call.text("files").value_or("share")}}, "files", {"share", "copy", "link"});
  request.files = files == "share" ? CloneFiles::Share : files == "copy" ? CloneFiles::Copy : CloneFiles::Link;
  const std::vector<Arrived> arrived = clone(request);
  if (std::ranges::any_of(arrived, &Arrived::shares_files)) {
    call.report(
        fmt::format("{} shares the files of {}. Expiry and bergy's purge leave them alone, but another engine's purge "
                    "of either can delete them; DEEP CLONE and detach_clone give a clone files of its own",
                    to_string(parts), to_string(name)));
  }
  return rows_of_arrivals(arrived);
}

std::vector<Row> run_detach(Invocation& call) {
  refuse_unless_on_main(call, "detach a clone");
  call.workspace.operation.is_final = true;
  return {{detach_clone(call.table(), call.flag("link"), call.dry_run())}};
}

BackupPlace place_of_backup(const Invocation& call) { return call.backup_place(*call.text("place")); }

std::vector<Row> run_backup_create(Invocation& call) {
  const BackupPlace place = place_of_backup(call);
  const auto [moment, files, bytes] =
      create_backup(off_branch(call.scope()), call.catalog_name(), place, call.flag("recheck"), call.dry_run());
  call.report(call.dry_run() ? "copying " + format_size(bytes) : "backed up to " + place.folder);
  return {{call.dry_run() ? Value() : moment.id, moment.at * 1000, std::ssize(moment.tables), std::ssize(moment.views),
           files, bytes}};
}

std::vector<Row> run_backup_list(Invocation& call) {
  return transformed(read_moments(place_of_backup(call), true), [](const BackupMoment& moment) {
    const auto names = [](const auto& all) {
      return transformed(all, [](const auto& one) { return Value(to_string(one.name)); });
    };
    return Row{moment.id,
               moment.at * 1000,
               moment.catalog,
               moment.scope.empty() ? Value() : to_string(moment.scope),
               names(moment.tables),
               names(moment.views)};
  });
}

std::vector<Row> run_backup_verify(Invocation& call) {
  const BackupPlace place = place_of_backup(call);
  const Verified verified = verify_backup(place);
  if (verified.damage.empty()) {
    call.report(fmt::format("{} is whole: {}, with {} of {}", place.folder, counted(verified.moments, "backup"),
                            counted(verified.files, "file"), format_size(verified.bytes)));
  } else {
    call.failure =
        Error(CheckFailed, fmt::format("{} has {}", place.folder, counted(std::ssize(verified.damage), "problem")),
              "back up again with --recheck, which copies anew what the tables still have");
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  return transformed(verified.damage, [&](const Verified::Damage& damage) {
    return Row{or_null(damage.backup_id), or_null(damage.table), damage.problem};
  });
}

std::vector<Row> run_backup_prune(Invocation& call) {
  const auto [removed, kept, swept] =
      prune_backup(place_of_backup(call), {call.time("older_than"), call.integer("retain_last"), true, call.dry_run()});
  if (call.dry_run()) call.report("freeing " + format_size(swept.bytes));
  return {{removed, kept, swept.files, swept.bytes}};
}

std::vector<Row> run_backup_restore(Invocation& call) {
  refuse_unless_on_main(call, "restore a backup");
  Workspace& workspace = call.workspace;
  RestoreRequest request{.catalog_name = call.catalog_name(),
                         .as_of = call.time("as_of"),
                         .backup_id = call.text("backup_id"),
                         .redirect = redirected_view,
                         .replace = call.flag("replace"),
                         .dry_run = call.dry_run()};
  const auto parts_in = [&](const char* argument) {
    return call.text(argument) ? workspace.place_namespace(parse_name(*call.text(argument))).space : Namespace();
  };
  request.target = off_branch({workspace.catalog(request.catalog_name).catalog, workspace.runtime, parts_in("table")});
  request.new_name = parts_in("new_name");
  if (request.target.name.empty() && !request.new_name.empty())
    fail(InvalidInput, "new_name needs the table or namespace to restore");
  if (request.new_name.size() == 1 && request.target.name.size() > 1)  // as in RENAME
    request.new_name.insert(request.new_name.begin(), request.target.name.begin(), request.target.name.end() - 1);
  return rows_of_arrivals(restore_backup(place_of_backup(call), request));
}

std::vector<Row> run_relocate(Invocation& call) {
  refuse_unless_on_main(call, "relocate");
  call.workspace.operation.is_final = true;
  const Adoption adoption = relocate(off_branch(call.scope()), call.text("from"), call.dry_run());
  call.failure = adoption.failure;
  if (adoption.steps.empty() || call.dry_run())
    call.report(adoption.steps.empty() ? "every table is where its metadata says" : "adopting the warehouse");
  return transformed(adoption.steps, [](const UndoStep& step) { return Row{step.table, step.action}; });
}

constexpr Param kPlaceParam = {"place", ParamType::Text, "The backup's folder, local or in a store", true};
const decltype(Procedure::result) kArrivalColumns = {
    {"table", Kind::String}, {"type", Kind::String}, {"current_snapshot_id", Kind::Long}, {"snapshots", Kind::Long}};

std::vector<Procedure> backup_procedures() {
  using enum ParamType;
  return {
      {"backup_create",
       "Copy tables and views, as of one moment and with their history, to a backup; it copies only what is new",
       "'backups/lake'",
       Effect::Commits,
       {kPlaceParam,
        {"table", Text, "A table or a namespace; the whole catalog"},
        {"recheck", Boolean, "Read the copies that are there already, and replace those that are damaged"},
        kStoreParam,
        kStoreOptionsParam},
       {{"backup_id", Kind::String},
        {"at", Kind::TimestampTz},
        {"table_count", Kind::Long},
        {"view_count", Kind::Long},
        {"copied_files", Kind::Long},
        {"copied_bytes", Kind::Long}},
       run_backup_create},
      {"backup_list",
       "List the moments that a backup has, oldest first",
       "'backups/lake'",
       Effect::Reads,
       {kPlaceParam, kStoreParam, kStoreOptionsParam},
       {{"backup_id", Kind::String},
        {"at", Kind::TimestampTz},
        {"catalog", Kind::String},
        {"name", Kind::String},
        {"tables", Kind::List},
        {"views", Kind::List}},
       run_backup_list},
      {"backup_verify",
       "Read all of a backup, and compare it with its checksums",
       "'backups/lake'",
       Effect::Reads,
       {kPlaceParam, kStoreParam, kStoreOptionsParam},
       {{"backup_id", Kind::String}, {"table", Kind::String}, {"problem", Kind::String}},
       run_backup_verify},
      {"backup_prune",
       "Remove old moments from a backup, and the files that no other needs",
       "'backups/lake', retain_last => 7",
       Effect::Commits,
       {kPlaceParam,
        {"older_than", Timestamp, "Remove those from before this time"},
        {"retain_last", Integer, "Keep at least so many of each table, namespace or catalog; with older_than, 1"},
        kStoreParam,
        kStoreOptionsParam},
       {{"removed_backups", Kind::Long},
        {"kept_backups", Kind::Long},
        {"deleted_files", Kind::Long},
        {"deleted_bytes", Kind::Long}},
       run_backup_prune},
      {"backup_restore",
       "Bring tables and views from a backup into the catalog, with their snapshot ids",
       "'backups/lake', 'shop.orders', new_name => 'shop.restored'",
       Effect::Commits,
       {kPlaceParam,
        {"table", Text, "A table or a namespace; all that the backup has"},
        {"as_of", Timestamp, "Take the newest backup from before this time"},
        {"backup_id", Text, "Take this one"},
        {"new_name", Text, "Give the table or namespace this name"},
        {"replace", Boolean, "Drop what has the name now; its files are kept, and that can be undone"},
        kStoreParam,
        kStoreOptionsParam},
       kArrivalColumns,
       run_backup_restore},
  };
}

}  // namespace

std::vector<Procedure> copy_procedures() {
  using enum ParamType;
  std::vector<Procedure> all = {
      {"clone",
       "Make a table or a namespace that starts with another's rows, without copying them",
       "'shop.trial', 'shop.orders'",
       Effect::Commits,
       {{"table", Text, "The new table or namespace", true},
        {"source", Text, "The table or namespace to clone", true},
        {"version", Text, "A table's snapshot id or ref; the head of main"},
        {"as_of", Timestamp, "Clone it as it was at this time"},
        {"files", Text, "`share`, `copy`, or on a local disk `link`; `share`"}},
       kArrivalColumns,
       run_clone_procedure},
      {"detach_clone",
       "Give a clone its own copy of the files that it shares",
       "'shop.trial'",
       Effect::Commits,
       {kTableParam, {"link", Boolean, "Make hard links, on a local disk"}},
       {{"files", Kind::Long}},
       run_detach},
      {"relocate",
       "Adopt a warehouse that was moved or copied",
       "dry_run => true",
       Effect::Commits,
       {{"from", Text, "The warehouse's old folder, if the catalog is a database that has not moved with it"}},
       {{"table", Kind::String}, {"action", Kind::String}},
       run_relocate},
      {"erase",
       "Remove rows for good from all of a table's history, its clones and its backups",
       "'shop.orders', 'order_id = 3', confirm => true",
       Effect::DeletesFiles,
       {kTableParam,
        {"where", Text, "The rows; it may name columns that have been renamed or dropped", true},
        {"confirm", Boolean, "Do it; without this, it only shows what it would do"},
        {"backup", Texts, "The folders of backups to erase them from too"},
        {"give_up_history", Boolean,
         "If the catalog cannot keep the history, keep only the heads of branches and tags"},
        kStoreParam,
        kStoreOptionsParam},
       {{"table", Kind::String},
        {"place", Kind::String},
        {"current_rows", Kind::Long},
        {"stored_rows", Kind::Long},
        {"data_files", Kind::Long},
        {"delete_files", Kind::Long},
        {"orphan_files", Kind::Long},
        {"not_reached", Kind::String}},
       kNeedsRows},
  };
  std::ranges::move(backup_procedures(), std::back_inserter(all));
  return all;
}

}  // namespace bergy
