// `ingest`: from its arguments to a source and the loop.
#include "base/errors.h"
#include "base/module.h"
#include "bergy/frontend/input_options.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/author.h"
#include "format/properties.h"
#include "format/types.h"
#include "ingest/folder/folder.h"
#include "ingest/stream/loop.h"
#include "procedures/rows/runs.h"
#include "scan/stream_properties.h"
#include "sql/exec/ddl.h"
#include "storage/paths.h"

namespace bergy {
namespace {

constexpr Millis kCommitEvery = 5'000;
constexpr Millis kWaitOnce = 30'000;

enum class SourceKind { Folder, Postgres, Kafka };

SourceKind kind_of_source(const std::string& address) {
  const std::string scheme = lower(split_uri(address).scheme);
  if (scheme == "postgres" || scheme == "postgresql") return SourceKind::Postgres;
  return scheme == "kafka" ? SourceKind::Kafka : SourceKind::Folder;
}

void refuse_options_of_others(const Invocation& call, SourceKind kind) {
  const auto require = [&](SourceKind own, std::string_view source, std::string_view flag, bool is_given) {
    if (is_given && kind != own) fail(InvalidInput, "--{} is only for a stream from {}", flag, source);
  };
  require(SourceKind::Folder, "a folder", "settle", call.integer("settle").has_value());
  require(SourceKind::Folder, "a folder or Kafka", "skip-missing",
          kind != SourceKind::Kafka && call.flag("skip_missing"));
  require(SourceKind::Postgres, "PostgreSQL", "tables", !call.texts("tables").empty());
  require(SourceKind::Postgres, "PostgreSQL", "release", call.flag("release"));
  require(SourceKind::Kafka, "Kafka", "envelope", call.text("envelope").has_value());
  require(SourceKind::Kafka, "Kafka", "kafka-config", call.text("kafka_config").has_value());
}

std::unique_ptr<stream::Source> open_source(SourceKind kind, const stream::SourceRequest& request) {
  const char* module = kind == SourceKind::Kafka ? "libbergy_kafka.so" : "libbergy_postgres.so";
  return static_cast<const stream::SourceModule*>(load_module(module))->open(request);
}

InputOptions input_options_of(const Invocation& call) {
  InputOptions input;
  for (const InputOption& option : kInputOptions) {
    const std::string name(option.name);
    std::visit(Overloaded{[&](InputOption::Flag member) { input.*member = call.flag(name); },
                          [&](InputOption::Text member) { input.*member = call.text(name); },
                          [&](InputOption::Texts member) { input.*member = call.texts(name); },
                          [&](InputOption::Count member) {
                            if (const auto count = call.integer(name))
                              input.*member = static_cast<int>(std::clamp<int64_t>(*count, -1, INT32_MAX));
                          }},
               option.member);
  }
  return input;
}

stream::SourceRequest request_of(const Invocation& call, const Namespace& space, const std::string& table) {
  Workspace& workspace = call.workspace;
  stream::SourceRequest request{.address = *call.text("source"), .space = space, .table = table};
  request.afresh = call.flag("afresh");
  request.release = call.flag("release");
  request.once = call.flag("once") || request.afresh || request.release;
  request.dry_run = call.dry_run();
  request.keeps_rejects = call.text("rejects").has_value();
  request.skips_missing = call.flag("skip_missing");
  request.layout.key = call.texts("key");
  if (const auto terms = call.text("partition_by")) request.layout.partitioning = parse_partitioning(*terms);
  request.input = input_options_of(call);
  request.input.evolve_schema = call.flag("evolve_schema");
  request.context = {workspace.runtime,
                     [zone = workspace.time_zone()](int64_t micros) { return zone.to_utc(micros, kMicrosPerSecond); },
                     [](double) {}, workspace.storage()};
  request.tables = call.texts("tables");
  request.envelope = call.text("envelope");
  request.kafka_config = call.text("kafka_config");
  request.settle = call.integer("settle");
  return request;
}

// A run that appended where the others upsert would double keys.
std::vector<std::string> last_key(const EntryRef& place) {
  if (!place.catalog->type_of(place.name())) return {};
  return streams_key(place.catalog->load(place.name()).metadata->properties);
}

Table create_for_stream(Workspace& workspace, const NamespaceRef& place, const Name& name,
                        const TableDefinition& definition) {
  try {
    if (!place.catalog->namespace_properties(name.space)) place.catalog->create_namespace(name.space, {});
  } catch (const Error& error) {
    if (error.kind != AlreadyExists) throw;
  }
  Table table = define_and_commit(place.catalog->stage(name), definition).table;
  workspace.runtime->note(
      fmt::format("created {} with the columns {}", to_string(name), to_string(struct_type(definition.columns))));
  return table;
}

stream::LoopOptions loop_options(const Invocation& call, const NamespaceRef& place, bool once,
                                 std::vector<Author::Made>& last_commit) {
  Workspace& workspace = call.workspace;
  if (workspace.settings.contains(kWapId))
    throw Error(Unsupported, "a stream cannot stage its writes", fmt::format("RESET {}, or use a branch", kWapId));
  stream::LoopOptions options{.catalog = {place.catalog, workspace.runtime}};
  if (const auto branch = string_property(workspace.settings, kWapBranch)) options.target = {*branch, true};
  options.create = [&workspace, place](const Name& name, const TableDefinition& definition) {
    return create_for_stream(workspace, place, name, definition);
  };
  // Each commit is an operation, so that an undo of one does not take back days of the stream.
  options.as_operation = [&workspace, &last_commit, once, &author = place.catalog->author()](std::string_view what,
                                                                                             const auto& work) {
    author.end();
    author.begin(
        what.empty() ? workspace.operation.statement : fmt::format("{}: {}", workspace.operation.statement, what),
        string_property(workspace.settings, kLabel));
    if (!once) author.declare("stream", {});
    work();
    if (auto made = author.end(); what.empty()) last_commit = std::move(made);
  };
  options.commit_every = call.integer("commit_every").value_or(kCommitEvery);
  options.wait = call.integer("wait");
  if (once && !options.wait) options.wait = kWaitOnce;
  if (const auto file = call.text("metrics_file")) options.metrics_file = absolute_location(*file);
  if (const auto name = call.text("rejects")) {
    const EntryRef entry = workspace.place_entry(parse_name(*name));
    if (entry.catalog != place.catalog)
      fail(InvalidInput, "the table of rejects must be in the catalog {}", place.catalog_name);
    options.rejects = entry.name();
  }
  return options;
}

}  // namespace

std::vector<Row> run_ingest(Invocation& call) try {
  const SourceKind kind = kind_of_source(*call.text("source"));
  refuse_options_of_others(call, kind);
  const DottedName into = parse_name(*call.text("into"));
  EntryRef place =
      kind == SourceKind::Postgres ? EntryRef{call.workspace.place_namespace(into)} : call.workspace.place_entry(into);
  if (place.space.empty() && kind == SourceKind::Postgres) place.space = into.parts;
  stream::SourceRequest request = request_of(call, place.space, place.leaf);
  if (kind != SourceKind::Postgres && request.layout.key.empty()) request.layout.key = last_key(place);
  std::vector<Author::Made> last_commit;
  const stream::LoopOptions options = loop_options(call, place, request.once, last_commit);
  const auto source = kind == SourceKind::Folder ? stream::open_folder(request, {place.catalog, options.target})
                                                 : open_source(kind, request);
  const stream::Progress done = stream::run(*source, request, options);
  // So that the statement ends by saying how to undo it, as a load does.
  if (kind == SourceKind::Folder && request.once && done.commits == 1 && last_commit.size() == 1) {
    place.catalog->author().begin(call.workspace.operation.statement, std::nullopt);
    place.catalog->author().made(last_commit[0]);
  }
  if (request.dry_run) call.report("the source is " + describe(done.lag) + " ahead");
  return transformed(done.tables, [&](const auto& entry) {
    const auto& [rows, snapshot_id, rejected] = entry.second;
    return Row{to_string(entry.first), rows.inserted, rows.updated,
               rows.deleted,           rejected,      snapshot_id ? Value(*snapshot_id) : Value()};
  });
} catch (Error& error) {
  error.message = without_url_secrets(error.message);
  error.hint = without_url_secrets(error.hint);
  throw;
}

}  // namespace bergy
