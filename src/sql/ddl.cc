#include "sql/ddl.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "commit/refs.h"
#include "data/metrics.h"
#include "format/types.h"
#include "format/values.h"
#include "maintenance/deletion.h"
#include "sql/engine.h"
#include "sql/planner.h"
#include "storage/paths.h"

namespace bergy {
namespace {

EntryRef place_new(Workspace& workspace, const DottedName& name) {
  workspace.require_namespace({{name.parts.begin(), name.parts.end() - 1}, name.offset});
  EntryRef entry = workspace.place_entry(name);
  if (!entry.space.empty()) return entry;
  throw SqlError(Error(InvalidInput, entry.leaf + " needs a namespace",
                       fmt::format("name it as <namespace>.{}, or choose one with USE", entry.leaf)),
                 name.offset);
}

// Whether to go on.
bool check_mode(Workspace& workspace, const DottedName& name, CreateMode mode, EntryType type) {
  const auto existing = workspace.type_of(name);
  if (existing && mode == CreateMode::IfAbsent) return false;
  if (existing && mode == CreateMode::Create) {
    throw SqlError(Error(AlreadyExists, to_string(workspace.place_entry(name).name()) + " already exists",
                         "use IF NOT EXISTS or OR REPLACE, or another name"),
                   name.offset);
  }
  if (existing || mode == CreateMode::Replace) workspace.require_entry(name, type);
  return true;
}

// A ref's age counts from its snapshot, so RETAIN 7 DAYS can mean much less than seven days from now.
void report_ref(const Table& table, const std::string& name) {
  const TableMetadata& metadata = *table.metadata;
  const Snapshot& snapshot = *metadata.head(name);
  const std::string subject =
      fmt::format("{} {}", metadata.refs.at(name).type == RefType::Tag ? "tag" : "branch", name);
  const auto expires = ref_expires_at(metadata, name);
  table.runtime->note(
      fmt::format("{} is at snapshot {}, and {}", subject, snapshot.id,
                  expires ? "may expire after " + format_instant(*expires) : "is kept until it is dropped"));
  if (!expires) return;
  const Millis now = table.runtime->clock->now();
  const Millis promised = *expires - snapshot.timestamp;
  if (now - snapshot.timestamp <= std::min(promised / 100, kHour)) return;
  table.runtime->warn(
      fmt::format("{} {}, not in {}: its age counts from its snapshot, which is {} old", subject,
                  *expires < now ? "goes at the next expiry" : "expires in " + format_duration(*expires - now),
                  format_duration(promised), format_duration(now - snapshot.timestamp)));
}

}  // namespace

Table stage_table(Workspace& workspace, const DottedName& name) {
  const EntryRef entry = place_new(workspace, name);
  return entry.catalog->stage(entry.name());
}

int64_t create_table(const Table& table, const TableDefinition& definition, const Fill& fill) {
  if (definition.location && absolute_location(*definition.location) != table.metadata->location) {
    table.storage->list(
        join_path(absolute_location(*definition.location), "metadata"), [&](const FileInfo& file) -> bool {
          throw Error(AlreadyExists,
                      fmt::format("another table lives at {}, and two tables must not share a folder: it holds {}",
                                  *definition.location, file.path),
                      "choose another LOCATION, or bring that table back with register_table");
        });
  }
  std::vector<Step> steps = {define_table(table, definition)};
  const Table defined = commit(detached(table), steps);
  static_cast<void>(
      MetricsConfig(*defined.metadata, defined.metadata->schema().fields));  // refuses bad metrics modes now
  NewFiles files(table.storage);
  const PreparedWrite first_rows = fill ? fill(defined, files) : PreparedWrite();
  steps.push_back(first_rows.step);
  commit(table, steps, &files);
  return first_rows.rows;
}

void run_ddl(Workspace& workspace, const CreateNamespace& statement) {
  const NamespaceRef place = workspace.place_namespace(statement.name);
  const Namespace space = place.space.empty() ? statement.name.parts : place.space;
  Properties properties = statement.properties;
  if (properties.contains("location")) properties["location"] = absolute_location(properties["location"]);
  try {
    place.catalog->create_namespace(space, properties);
  } catch (const Error& error) {
    if (error.kind != AlreadyExists || !statement.if_absent) throw;
  }
}

void run_ddl(Workspace& workspace, const DropNamespace& statement) {
  const NamespaceRef place =
      statement.if_exists ? workspace.place_namespace(statement.name) : workspace.require_namespace(statement.name);
  Catalog& catalog = *place.catalog;
  if (statement.if_exists && !catalog.namespace_properties(place.space)) return;
  const auto all = catalog.namespaces();
  // Children sort after their parents, so they go first.
  for (auto space = all.rbegin(); statement.cascade && !place.space.empty() && space != all.rend(); ++space) {
    if (space->size() < place.space.size() || !std::equal(place.space.begin(), place.space.end(), space->begin()))
      continue;
    for (const EntryType type : {EntryType::View, EntryType::Table}) {
      for (const std::string& leaf : catalog.list(*space, type)) catalog.drop({*space, leaf});
    }
    if (catalog.namespace_properties(*space)) catalog.drop_namespace(*space);
  }
  if (!statement.cascade || place.space.empty()) catalog.drop_namespace(place.space);
}

void run_ddl(Workspace& workspace, const CreateTable& statement) {
  if (!check_mode(workspace, statement.name, statement.mode, EntryType::Table)) return;
  try {
    // A rival may have made the table since that check, and only a statement that says so may replace it.
    const bool may_replace = statement.mode == CreateMode::Replace || statement.mode == CreateMode::CreateOrReplace;
    const bool replaces = may_replace && workspace.type_of(statement.name);
    const Table table = replaces ? workspace.load(statement.name) : stage_table(workspace, statement.name);
    TableDefinition definition = statement.definition;
    Fill fill;
    Engine::Rows rows;
    if (!statement.query.empty()) {
      const Sql query = "FROM (" + Planner(workspace).rewrite(statement.query) + ")";
      rows = workspace.engine().query(query);
      definition.columns = rows.columns;
      fill = [&](const Table& defined, NewFiles& files) { return append_rows(defined, rows.next, {}, files); };
    }
    const int64_t count = create_table(table, definition, fill);
    if (fill) workspace.runtime->note("wrote " + counted(count, "row"));
  } catch (const Error& error) {
    if (error.kind != AlreadyExists || statement.mode != CreateMode::IfAbsent || !workspace.type_of(statement.name))
      throw;
  }
}

void run_ddl(Workspace& workspace, const CreateView& statement) {
  const std::string temporary_name = lower(join(statement.name.parts, "."));
  if (statement.temporary) {
    if (statement.name.parts.size() > 1) fail(InvalidInput, "a temporary view is in no namespace");
    if (workspace.temporary_views.contains(temporary_name) && statement.mode == CreateMode::IfAbsent) return;
    if (workspace.temporary_views.contains(temporary_name) && statement.mode == CreateMode::Create)
      fail(AlreadyExists, "the temporary view {} already exists", temporary_name);
  } else if (!check_mode(workspace, statement.name, statement.mode, EntryType::View)) {
    return;
  }
  Planner planner(workspace);
  planner.allow_temporary_views = statement.temporary;
  std::string sql = Sql(statement.query).text();
  const Sql query = "FROM (" + planner.rewrite(statement.query) + ")";
  ViewVersion version;
  version.schema.fields = workspace.engine().describe(query);
  version.default_catalog = workspace.current.catalog_name;
  version.default_namespace = workspace.current.space;
  if (!statement.columns.empty()) {
    if (statement.columns.size() != version.schema.fields.size()) {
      fail(InvalidInput, "the view names {}, and its query gives {}", counted(std::ssize(statement.columns), "column"),
           version.schema.fields.size());
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < statement.columns.size(); ++i) {
      names.push_back(quote_name(version.schema.fields[i].name = statement.columns[i].name));
      version.schema.fields[i].doc = statement.columns[i].doc;
    }
    sql = fmt::format("SELECT * FROM ({}) AS q({})", sql, join(names, ", "));
  }
  version.representations = {{kDialect, sql}};
  validate_schema(version.schema, 3);
  if (statement.temporary) {
    workspace.temporary_views[temporary_name] = std::move(version);
    return;
  }
  const EntryRef entry = place_new(workspace, statement.name);
  entry.catalog->put_view(entry.name(), version, statement.properties, statement.mode == CreateMode::CreateOrReplace);
}

void run_ddl(Workspace& workspace, const Drop& statement) {
  if (statement.type == EntryType::View && workspace.temporary_views.erase(lower(join(statement.name.parts, "."))) > 0)
    return;
  if (statement.if_exists && !workspace.type_of(statement.name)) return;
  const EntryRef entry = workspace.require_entry(statement.name, statement.type);
  if (statement.purge) {
    const Deletion deletion = purge_table(workspace.load(statement.name));
    workspace.runtime->note(
        fmt::format("dropped {}, and deleted {}", to_string(entry.name()), format_size(deletion.bytes)));
    return deletion.throw_if_incomplete();
  }
  std::string metadata_file;
  try {
    if (statement.type == EntryType::Table) metadata_file = workspace.load(statement.name).metadata_location;
  } catch (const Error& error) {
    if (error.kind != Corrupt && error.kind != Unsupported) throw;  // a table that cannot be read can still be dropped
  }
  entry.catalog->drop(entry.name());
  if (metadata_file.empty()) return;
  workspace.runtime->note(fmt::format("its files are kept; to undo, run  CALL system.register_table({}, {})",
                                      quote_text(to_string(entry.name())), quote_text(metadata_file)));
}

void run_ddl(Workspace& workspace, const Rename& statement) {
  const EntryRef from = workspace.require_entry(statement.from, statement.type);
  EntryRef to = statement.to.parts.size() == 1 ? from : place_new(workspace, statement.to);
  to.leaf = statement.to.parts.back();
  if (to.catalog != from.catalog) fail(Unsupported, "a table cannot be renamed into another catalog");
  from.catalog->rename(from.name(), to.name());
}

void run_ddl(Workspace& workspace, const AlterTable& statement) {
  if (statement.ref) workspace.refuse_in_transaction("changing a branch or tag");
  std::vector<Step> steps = statement.steps;
  steps.emplace_back([](const Table& altered, Attempt&) {
    static_cast<void>(
        MetricsConfig(*altered.metadata, altered.metadata->schema().fields));  // refuses bad metrics modes now
    return std::vector<Update>();
  });
  const Table before = workspace.load(statement.name);
  const Table after = workspace.commit(before, statement.ref ? statement.steps : steps);
  if (!statement.ref) return;
  const auto dropped = [&](const auto& ref) {
    return equal_ignoring_case(ref.first, *statement.ref) && !after.metadata->refs.contains(ref.first);
  };
  if (const auto gone = std::ranges::find_if(before.metadata->refs, dropped); gone != before.metadata->refs.end()) {
    workspace.runtime->note(fmt::format("dropped {}, which was at snapshot {}", gone->first, gone->second.snapshot_id));
  } else if (const auto name = find_ref(*after.metadata, *statement.ref)) {
    report_ref(after, *name);
  }
}

void run_ddl(Workspace& workspace, const SetColumnDefault& statement) {
  const Table table = workspace.load(statement.table);
  const Type& type = resolve_path(table.metadata->schema().fields, statement.column).back()->type;
  const Value value = Planner(workspace).constant(statement.value, type);
  const Step step = evolve(
      {SetWriteDefault{statement.column, value.is_null() ? std::nullopt : std::optional(to_json(type, value).dump())}});
  workspace.commit(table, {&step, 1});
}

}  // namespace bergy
