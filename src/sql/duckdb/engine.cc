#include "sql/duckdb/engine.h"

#include <arrow/builder.h>
#include <unicode/uloc.h>

#include <condition_variable>
#include <duckdb/execution/executor.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/main/valid_checker.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/where_binder.hpp>
#include <thread>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "files/cache/cached_input.h"
#include "format/clones.h"
#include "format/types.h"
#include "sql/duckdb/cache.h"
#include "sql/duckdb/duck.h"
#include "sql/duckdb/stores.h"
#include "sql/plan/relation.h"

namespace bergy {
namespace {

// The first use of ICU's locales and of Arrow's allocator takes milliseconds, which another core can spend meanwhile.
void warm_up() {
  UErrorCode ignored = U_ZERO_ERROR;
  uloc_minimizeSubtags(uloc_getDefault(), nullptr, 0, &ignored);
  std::ignore = arrow::AllocateBuffer(1);
}

duckdb::DuckDB open_database(const Runtime& runtime, Bridge& bridge, Stores*& stores) {
  const std::jthread helper = runtime.threads > 1 ? std::jthread(warm_up) : std::jthread();
  duckdb::DBConfig config;
  config.SetOptionByName("autoinstall_known_extensions", false);
  config.SetOptionByName("autoload_known_extensions", false);
  config.SetOptionByName("threads", runtime.threads);
  // The other half is for the readers and writers of files.
  config.SetOptionByName("memory_limit", fmt::format("{}B", runtime.memory_limit / 2));
  use_pacing_allocator(config);
  use_temporary_files(config, bridge, *runtime.random);
  stores = &use_stores(config, bridge, *runtime.random);
  return duckdb::DuckDB(nullptr, &config);
}

Error translate(const duckdb::ErrorData& error) {
  using Type = duckdb::ExceptionType;
  std::string message = error.RawMessage().substr(0, error.RawMessage().find("\n\nLINE "));
  switch (error.Type()) {
    case Type::INTERRUPT: return {Interrupted, "interrupted"};
    case Type::OUT_OF_MEMORY:
      return {Unavailable, "the query needs more memory than it may use", "raise --memory-limit, or lower --threads"};
    case Type::IO: return {message.starts_with("No files found") ? NotFound : Unavailable, message};
    case Type::PERMISSION: return {Denied, message};
    case Type::NOT_IMPLEMENTED: return {Unsupported, message};
    case Type::MISSING_EXTENSION:
      if (!message.starts_with("File ") || message.find("://") == std::string::npos) return {Unsupported, message};
      return {Unsupported, "files at http:// and https:// addresses are not read", "download the file first"};
    default: break;
  }
  if (const size_t at = message.rfind(kHintMark); at != std::string::npos)
    return {InvalidInput, message.substr(0, at), message.substr(at + kHintMark.size())};
  const auto& facts = error.ExtraInfo();
  if (error.Type() == Type::CATALOG && facts.contains("name") &&
      message.find("Function with name") != std::string::npos) {
    for (const Dialect dialect : {Dialect::Spark, Dialect::Trino}) {
      if (std::ranges::count(function_names(dialect), lower(facts.at("name"))) == 0) continue;
      return {InvalidInput, "DuckDB's dialect has no function " + facts.at("name"),
              fmt::format("{}'s has; to write in that,  SET dialect = '{}'", title_of(dialect), name_of(dialect))};
    }
  }
  if (facts.contains("name") && facts.contains("error_subtype") && facts.at("error_subtype") == "COLUMN_NOT_FOUND") {
    auto candidates = split(facts.contains("candidates") ? facts.at("candidates") : "", ',');
    std::erase_if(candidates,
                  [](const std::string& name) { return name.empty() || name.find('$') != std::string::npos; });
    return {NotFound, "there is no column " + facts.at("name"), suggest(facts.at("name"), candidates)};
  }
  if (const size_t at = message.find("\n\nCandidate bindings"); at != std::string::npos) {
    const auto quoted = split(message.substr(at), '"');
    return {NotFound, message.substr(0, at), quoted.size() > 1 ? "did you mean " + quoted[1] + "?" : ""};
  }
  return {InvalidInput, std::string(trim(message))};
}

std::vector<Field> natural_fields(const std::vector<std::string>& names,
                                  const std::vector<duckdb::LogicalType>& types) {
  std::vector<Field> fields;
  fields.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) fields.push_back(optional_field(0, names[i], from_duck(types[i])));
  int last_id = 0;
  assign_fresh_ids(fields, last_id);
  return fields;
}

// DuckDB takes `K` for the first of the columns `k` and `K`, so only that one may be named, and only as it is spelled.
// Returns the true names of the others, by those under which `*` gives them.
std::map<std::string, std::string> check_case_twins(const Sql& sql, const std::vector<Field>& columns) {
  const std::vector<std::string> names = distinct_names(columns);
  std::map<std::string, std::string> true_names;
  std::vector<Token> tokens;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& name = columns[i].name;
    if (names[i] == name) continue;
    if (tokens.empty()) tokens = tokenize(sql.text());
    const std::string& first =
        *std::ranges::find_if(names, [&](const std::string& other) { return equal_ignoring_case(other, name); });
    true_names[names[i]] = name;
    for (const Token& token : tokens) {
      if (token.is_name() && equal_ignoring_case(token.text, names[i])) true_names.erase(names[i]);
      if (!token.is_name() || token.text == first || !equal_ignoring_case(token.text, name)) continue;
      throw Error(
          InvalidInput,
          fmt::format("the columns {} and {} differ only in case, and DuckDB cannot tell them apart", first, name),
          fmt::format("in an expression, write {} for {}; or rename one with ALTER TABLE ... RENAME COLUMN",
                      quote_name(names[i]), quote_name(name)));
    }
  }
  return true_names;
}

}  // namespace

struct Engine::State {
  explicit State(std::shared_ptr<Runtime> given)
      : runtime(std::move(given)), database(open_database(*runtime, bridge, stores)), connection(database) {
    bridge.context = connection.context.get();
    duckdb::ExtensionLoader loader(*database.instance, "bergy");
    share_memory(duckdb::DBConfig::GetConfig(*database.instance), cache);
    register_times(loader, bridge);
    register_variants(loader, bridge);
    register_assignment(loader, bridge);
    register_guards(loader, bridge);
    register_dialects(loader);
    register_scan(loader, bridge);
    register_rereads(loader, *cache);
    register_parameters(loader, bridge);
    register_pacing(loader, *runtime);
    run("CREATE MACRO parse_json(text) AS CAST(CAST(text AS JSON) AS ICEBERG_VARIANT)");
    // DuckDB's own would name its database. The planner binds these values for each query.
    for (const std::string name : {"current_catalog", "current_database", "current_schema"}) {
      bridge.parameters["bergy " + name] = "";
      run(fmt::format("CREATE MACRO \"{0}\"() AS bergy_parameter('bergy {0}')", name));
    }
    bridge.parameters.clear();
    watcher = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  // A signal handler can only set a flag, so a thread passes it on. It also ages the cache, so that an idle session
  // does not hold on to rows that have been erased.
  void watch(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kTick(50);
    constexpr int64_t kTicksUntilIdle = std::chrono::minutes(5) / kTick;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    for (int64_t tick = 1; !never.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); }); ++tick) {
      if (runtime->interrupted && !parked) connection.Interrupt();
      if (tick % kTicksUntilIdle == 0) cache->drop_idle();
    }
  }

  [[noreturn]] void raise(const duckdb::ErrorData& error, const Sql& sql) {
    if (auto failure = std::exchange(bridge.failure, nullptr)) std::rethrow_exception(failure);
    if (error.Type() == duckdb::ExceptionType::INTERRUPT && !runtime->interrupted)
      throw Error(InvalidInput, "the query failed on another thread, and the cause was lost",
                  "run it again, with --threads 1");
    const auto position = error.ExtraInfo().find("position");
    const auto at = position == error.ExtraInfo().end() ? std::nullopt : parse_integer(position->second);
    // The parser counts characters, and the binder bytes.
    const bool in_characters = error.Type() == duckdb::ExceptionType::PARSER;
    throw SqlError(translate(error),
                   !at ? kNowhere : sql.origin(in_characters ? first_code_points(sql.text(), *at).size() : *at));
  }

  // Runs code that may throw DuckDB's exceptions.
  template <class Work>
  auto calling(const Sql& sql, Work&& work) {
    try {
      return work();
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      raise(duckdb::ErrorData(error), sql);
    }
  }

  void run(const Sql& sql) {
    if (const auto result = connection.Query(sql.text()); result->HasError()) raise(result->GetErrorObject(), sql);
  }

  // A transaction is what fixes now(). An error spoils it, and then a new one has to do.
  void begin(bool storing = false) {
    runtime->throw_if_interrupted();
    bridge.failure = nullptr;
    bridge.storing = storing;
    stores->discard_written();
    if (connection.HasActiveTransaction() && is_spoiled()) connection.Query("ROLLBACK");
    if (connection.HasActiveTransaction()) return;
    calling({}, [&] { connection.context->transaction.SetAutoCommit(false); });
  }

  // As statements, BEGIN and COMMIT would take half as long as a small INSERT does.
  void commit() {
    connection.context->CancelTransaction();  // only stops a query that was not read to its end
    if (!connection.HasActiveTransaction()) return;
    if (is_spoiled()) return void(connection.Query("ROLLBACK"));
    connection.context->transaction.Commit();  // it holds at most a macro, and has no rival
  }

  bool is_spoiled() const { return duckdb::ValidChecker::IsInvalidated(connection.context->ActiveTransaction()); }

  // Of the relations that the query scans.
  std::map<std::string, std::string> check_names(const Sql& sql) const {
    std::map<std::string, std::string> true_names;
    for (const auto& [scan, relation] : with_case_twins) {
      if (sql.text().find(scan) != std::string::npos) true_names.merge(check_case_twins(sql, relation->columns));
    }
    return true_names;
  }

  Batch fetch(duckdb::QueryResult& result, const std::vector<Field>& fields, const std::set<size_t>& given,
              const Sql& sql) {
    constexpr int64_t kBatchRows = 32768;
    constexpr int64_t kBatchBytes = 4 << 20;
    const auto builders =
        transformed(fields, [](const Field& field) { return check(arrow::MakeBuilder(to_arrow(field.type))); });
    int64_t rows = 0;
    for (int64_t bytes = 0; rows < kBatchRows && bytes < kBatchBytes && is_open(result);) {
      const auto chunk = next_chunk(result, sql);
      if (!chunk || chunk->size() == 0) break;
      bytes += static_cast<int64_t>(bytes_of(*chunk));
      for (size_t i = 0; i < fields.size(); ++i)
        append(*builders[i], fields[i], chunk->data[i], chunk->size(), given.contains(i));
      rows += static_cast<int64_t>(chunk->size());
    }
    auto columns = transformed(builders, [](const auto& builder) { return check(builder->Finish()); });
    return rows == 0 ? nullptr : arrow::RecordBatch::Make(to_arrow(fields), rows, std::move(columns));
  }

  // A worker that fails stops the others by an interrupt. Fetch() would report that, and throw the cause away; so the
  // work is driven from here, where the cause can still be had.
  duckdb::unique_ptr<duckdb::DataChunk> next_chunk(duckdb::QueryResult& result, const Sql& sql) {
    if (result.type == duckdb::QueryResultType::STREAM_RESULT) {
      auto& stream = result.Cast<duckdb::StreamQueryResult>();
      try {
        for (auto step = stream.ExecuteTask(); !duckdb::StreamQueryResult::IsChunkReady(step);
             step = stream.ExecuteTask()) {
          if (step == duckdb::StreamExecutionResult::BLOCKED) stream.WaitForTask();
        }
      } catch (const duckdb::InterruptException&) {
        duckdb::Executor& executor = connection.context->GetExecutor();
        const duckdb::ErrorData cause = executor.HasError() ? executor.GetError() : duckdb::ErrorData();
        result.Fetch();  // ends the query
        raise(cause.HasError() ? cause : result.GetErrorObject(), sql);
      }
    }
    auto chunk = result.HasError() ? nullptr : result.Fetch();
    if (result.HasError()) raise(result.GetErrorObject(), sql);
    return chunk;
  }

  static bool is_open(duckdb::QueryResult& result) {
    return result.type != duckdb::QueryResultType::STREAM_RESULT || result.Cast<duckdb::StreamQueryResult>().IsOpen();
  }

  void append(arrow::ArrayBuilder& builder, const Field& field, duckdb::Vector& source, size_t count,
              bool is_parameter) const {
    duckdb::Vector converted(to_duck(field.type), count);
    if (source.GetType() == converted.GetType()) {
      converted.Reference(source);
      flatten(converted, count);
    } else {
      cast_for_column(*connection.context, source, converted, count,
                      is_parameter || (bridge.storing && bridge.statement.has_given_rows),
                      fmt::format("the {} column {}", to_string(field.type), field.name));
    }
    if (!bridge.was_given_extremes && holds_extremes(converted, count)) {
      throw Error(
          InvalidInput,
          fmt::format("Iceberg has no infinite date or timestamp, and no time 24:00, as in the column {}", field.name),
          "use NULL, or a real value such as 9999-12-31");
    }
    append_vector(builder, field.type, converted, 0, count);
  }

  std::shared_ptr<Runtime> runtime;
  std::atomic<bool> parked = false;  // detached, and not being read: an interrupt is meant for other work
  Bridge bridge;
  std::shared_ptr<ColumnCache> cache = std::make_shared<ColumnCache>(runtime->memory_limit);
  std::map<std::string, std::shared_ptr<Relation>> with_case_twins;  // by what stands for them in a query
  // The statements that changed a setting or made a macro, with their parameters.
  std::vector<std::pair<std::string, std::map<std::string, duckdb::Value>>> definitions;
  Stores* stores = nullptr;
  duckdb::DuckDB database;
  duckdb::Connection connection;
  std::jthread watcher;
};

Engine::Engine(std::shared_ptr<Runtime> runtime) try : state_(std::make_unique<State>(std::move(runtime))) {
} catch (const duckdb::Exception& error) {
  throw translate(duckdb::ErrorData(error));
}

Engine::~Engine() = default;

std::string Engine::add(std::shared_ptr<Relation> relation) {
  Bridge& bridge = state_->bridge;
  std::string scan = fmt::format("{}({})", kScanName, bridge.relations.size());
  if (distinct_names(relation->columns) != names_of(relation->columns)) state_->with_case_twins[scan] = relation;
  bridge.statement.has_given_rows |= relation->is_given;
  if (auto* read = dynamic_cast<TableRelation*>(relation.get())) {
    const std::string id = table_id(*read->table.metadata);
    state_->cache->note_table(id, read->table.metadata->uuid);
    read->table.storage = caching_storage(read->table.storage, state_->cache, id);
  }
  bridge.relations.push_back(std::move(relation));
  return scan;
}

std::string Engine::bind(const std::string& name, const Type& type, const Value& value) {
  Bridge& bridge = state_->bridge;
  state_->calling({}, [&] {
    duckdb::Vector vector(bridge.parameters[name] = to_duck(type, value));
    flatten(vector, 1);
    if (holds_extremes(vector, 1)) bridge.was_given_extremes = true;
  });
  bridge.statement.has_given_rows |= type.kind == Kind::List && type.fields[0].type.kind == Kind::Struct;
  return fmt::format("bergy_parameter({})", quote_text(name));
}

void Engine::end_statement() {
  state_->commit();
  state_->bridge.relations.clear();
  state_->bridge.parameters.clear();
  state_->bridge.statement = {};
  state_->bridge.was_given_extremes = false;
  state_->with_case_twins.clear();
  state_->cache->end_statement();
}

Engine::Rows Engine::query(const Sql& sql, const Shape& shape) {
  State& state = *state_;
  state.begin(shape != nullptr);
  const auto true_names = state.check_names(sql);
  const std::string text = lower(sql.text());
  state.bridge.explaining = text.starts_with("explain");
  state.bridge.has_count = text.find("count") != std::string::npos;
  const std::shared_ptr<duckdb::QueryResult> result(
      state.calling(sql, [&] { return state.connection.SendQuery(sql.text()).release(); }));
  if (result->HasError()) state.raise(result->GetErrorObject(), sql);
  state.stores->upload_written();
  if (text.starts_with("create ") || text.starts_with("reset ") ||
      (text.starts_with("set ") && !text.starts_with("set variable ")))
    state.definitions.emplace_back(sql.text(), state.bridge.parameters);
  if (result->properties.return_type == duckdb::StatementReturnType::NOTHING) return {{}, [] { return Batch(); }};
  if (state.bridge.statement.is_translated &&
      std::ranges::count(result->types, duckdb::LogicalTypeId::INTERVAL, &duckdb::LogicalType::id) > 0)
    fail(Unsupported, "an interval as a result is supported only in DuckDB's dialect");
  std::vector<Field> fields = natural_fields(result->names, result->types);
  for (Field& field : fields) {
    if (const auto found = true_names.find(field.name); found != true_names.end()) field.name = found->second;
  }
  if (shape) {
    fields = shape(std::move(fields));
    state.calling(sql, [&] {
      for (size_t i = 0; i < fields.size(); ++i) {
        check_assignable(result->types[i], to_duck(fields[i].type));
        if (const auto dialect = state.bridge.statement.dialect)
          check_stored_type(result->types[i], to_duck(fields[i].type), *dialect);
      }
    });
  }
  return {fields, [&state, result, fields, given = state.bridge.parameter_columns, sql] {
            const bool parked = state.parked.exchange(false);
            Batch batch = state.calling(sql, [&] { return state.fetch(*result, fields, given, sql); });
            state.parked = parked;
            return batch;
          }};
}

std::unique_ptr<Engine> Engine::detach_query() {
  auto other = std::make_unique<Engine>(state_->runtime);
  State& fresh = *other->state_;
  for (const auto& [text, parameters] : state_->definitions) {
    fresh.bridge.parameters = parameters;
    fresh.connection.Query(text);  // what fails here named a table, and so was of no use beyond its statement
  }
  fresh.cache->inherit(*state_->cache);
  fresh.definitions = state_->definitions;
  fresh.connection.context->config.user_variables = state_->connection.context->config.user_variables;
  if (!state_->bridge.zone.name().empty()) other->set_time_zone(state_->bridge.zone);
  state_->parked = true;
  std::swap(state_, other->state_);
  return other;
}

std::vector<Field> Engine::describe(const Sql& sql) {
  state_->begin();
  state_->check_names(sql);
  state_->bridge.has_count = false;
  const auto prepared = state_->connection.Prepare(sql.text());
  if (prepared->HasError()) state_->raise(prepared->GetErrorObject(), sql);
  return natural_fields(prepared->GetNames(), prepared->GetTypes());
}

void Engine::expect_translation(Dialect dialect, bool is_whole) {
  state_->bridge.statement.dialect = dialect;
  state_->bridge.statement.is_translated |= is_whole;
}

Expr Engine::bind_filter(const Sql& condition, const std::vector<Field>& columns, const std::string& alias) {
  state_->begin(true);
  check_case_twins(condition, columns);
  duckdb::vector<std::string> names;
  duckdb::vector<duckdb::LogicalType> types;
  std::ranges::move(distinct_names(columns), std::back_inserter(names));
  for (const Field& column : columns) types.push_back(to_duck(column.type));
  const Sql query = "SELECT (" + condition + ")";
  return state_->calling(query, [&] {
    duckdb::Parser parser;
    parser.ParseQuery(query.text());
    auto* select =
        dynamic_cast<duckdb::SelectNode*>(parser.statements.at(0)->Cast<duckdb::SelectStatement>().node.get());
    if (!select || select->select_list.size() != 1)
      fail(InvalidInput, "expected a condition, found {}", condition.text());
    duckdb::ClientContext& context = *state_->connection.context;
    const auto binder = duckdb::Binder::CreateBinder(context);
    const duckdb::idx_t table = binder->GenerateTableIndex();
    binder->bind_context.AddGenericBinding(table, alias, names, types);
    auto bound = duckdb::WhereBinder(*binder, context).Bind(select->select_list[0]);
    guard_condition(state_->bridge, bound);
    return translate_filter(context, *bound, [&](const duckdb::ColumnBinding& binding) {
      return binding.table_index == table && columns.at(binding.column_index).id < reserved::kFirst
                 ? &columns[binding.column_index]
                 : nullptr;
    });
  });
}

void Engine::use_storage(std::shared_ptr<Storage> storage) { state_->stores->use(std::move(storage)); }

void Engine::set_time_zone(const TimeZone& zone) {
  state_->run(zone.name().empty() ? "RESET TimeZone" : "SET TimeZone = " + quote_text(zone.name()));
  state_->bridge.zone = zone;
}

bool is_reserved_word(const std::string& word) {
  const duckdb::KeywordCategory category = duckdb::Parser::IsKeyword(lower(word));
  return category == duckdb::KeywordCategory::KEYWORD_RESERVED ||
         category == duckdb::KeywordCategory::KEYWORD_TYPE_FUNC ||
         is_one_of(lower(word),
                   {"interval", "current_catalog", "current_date", "current_role", "current_schema", "current_time",
                    "current_timestamp", "current_user", "localtime", "localtimestamp", "session_user"});
}

}  // namespace bergy
