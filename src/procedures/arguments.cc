// Binding arguments to a procedure's parameters: from CALL, from Trino's EXECUTE, and from text.
#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "procedures/procedure.h"
#include "procedures/procedure_calls.h"
#include "procedures/sweep.h"
#include "sql/workspace/evaluator.h"
#include "storage/paths.h"

namespace bergy {
namespace {

Type type_of(ParamType type) {
  switch (type) {
    case ParamType::Integer:
    case ParamType::Id: return {Kind::Long};
    case ParamType::Boolean: return {Kind::Boolean};
    case ParamType::Timestamp: return {Kind::TimestampTz};
    case ParamType::Ids: return list_type(1, {Kind::Long});
    case ParamType::Texts: return list_type(1, {Kind::String});
    case ParamType::Map: return map_type(1, {Kind::String}, 2, {Kind::String});
    default: return {Kind::String};
  }
}

// Trino's "7d", or what DuckDB reads as an interval.
Millis duration_of(Evaluator& evaluator, const std::string& text) {
  if (const auto plain = parse_duration(text)) return *plain;
  const Millis duration =
      evaluator.constant(tokenize("epoch_ms(CAST(" + quote_text(text) + " AS INTERVAL))"), {Kind::Long}).integer();
  if (duration < 0) fail(InvalidInput, "the interval {} is negative", text);
  return duration;
}

Value convert(Evaluator& evaluator, const Type& type, const Value& value) {
  if (value.is_null()) fail(InvalidInput, "it holds a null");
  if (type.is_nested()) {
    Value::List items;
    for (const Value& item : value.is<Value::List>() ? value.list() : Value::List{value}) {
      if (type.kind == Kind::List) {
        items.push_back(convert(evaluator, type.fields[0].type, item));
      } else if (const size_t equals = item.is<std::string>() ? item.bytes().find('=') : std::string::npos;
                 equals != std::string::npos) {
        items.emplace_back(Value::List{item.bytes().substr(0, equals), item.bytes().substr(equals + 1)});
      } else if (item.is<Value::List>() && item.list().size() == 2) {
        items.emplace_back(Value::List{convert(evaluator, {Kind::String}, item.list()[0]),
                                       convert(evaluator, {Kind::String}, item.list()[1])});
      } else {
        fail(InvalidInput, "expected key=value");
      }
    }
    return items;
  }
  if (!value.is<std::string>()) {
    if (type.kind == Kind::Boolean ? value.is<bool>() : type.kind != Kind::String && value.is<int64_t>()) return value;
    fail(InvalidInput, "expected a {}", to_string(type));
  }
  if (type.kind == Kind::TimestampTz) return evaluator.micros(value.bytes());
  if (auto parsed = from_text(type, value.bytes())) return *std::move(parsed);
  fail(InvalidInput, "{} is no {}", quote_text(value.bytes()),
       type.kind == Kind::Long ? "64-bit integer" : to_string(type));
}

// Puts the ids of refs in place of their names. What starts like a number is one, unless a ref has that name.
Value with_ids(Workspace& workspace, const Arguments& given, const Value& value) {
  if (value.is<Value::List>())
    return transformed(value.list(), [&](const Value& item) { return with_ids(workspace, given, item); });
  const auto name = given.find("table");
  if (!value.is<std::string>() || parse_integer(value.bytes()) || name == given.end() ||
      !name->second.is<std::string>())
    return value;
  const Table table = workspace.load(parse_name(name->second.bytes()));
  if (value.bytes().find_first_of("-0123456789") == 0 && !find_ref(*table.metadata, value.bytes())) return value;
  return table.metadata->refs.at(require_ref(table, value.bytes())).snapshot_id;
}

const Param& require_param(const Procedure& procedure, const std::string& name) {
  const auto names = names_of(procedure.params);
  if (const auto index = match_name(name, names)) return procedure.params[*index];
  throw Error(InvalidInput, fmt::format("{} has no argument {}", procedure.name, name), suggest(name, names));
}

Value evaluate(Evaluator& evaluator, const Param& param, Tokens tokens) {
  // Read as an integer, 1.5 would be rounded, and a large id that went through a double would be another id.
  const bool as_text =
      param.type == ParamType::Integer || param.type == ParamType::Id || param.type == ParamType::Point;
  if (as_text && tokens.size() == 2 && tokens[1].is("L")) tokens = tokens.first(1);
  const bool is_age = param.type == ParamType::Timestamp && tokens.size() == 1 && tokens[0].kind == Token::String;
  return evaluator.constant(tokens, as_text || is_age
                                        ? Type{Kind::String}
                                        : type_of(param.type == ParamType::Ids ? ParamType::Texts : param.type));
}

Arguments bind_arguments(Evaluator& evaluator, const Procedure& procedure, std::span<const Argument> given,
                         size_t first_position) {
  Arguments arguments;
  bool named = false;
  for (const Argument& argument : given) {
    try {
      const size_t position = first_position + arguments.size();
      if (!argument.name && named) fail(InvalidInput, "an argument without a name cannot follow one with a name");
      if (!argument.name && position >= procedure.params.size())
        fail(InvalidInput, "{} takes at most {} arguments", procedure.name, procedure.params.size());
      named = argument.name.has_value();
      const Param& param = named ? require_param(procedure, *argument.name) : procedure.params[position];
      if (!arguments.emplace(param.name, evaluate(evaluator, param, argument.value)).second)
        fail(InvalidInput, "the argument {} is given twice", param.name);
    } catch (const Error& error) {
      throw SqlError(error, argument.value[0].offset);
    }
  }
  return arguments;
}

// In `rewind [NAME] TIME`, one argument alone is the time.
Arguments with_time_in_place(const Procedure& procedure, Arguments arguments) {
  if (procedure.name == "rewind" && arguments.contains("table") && !arguments.contains("time"))
    arguments["time"] = arguments.extract("table").mapped();
  return arguments;
}

// Trino names the table by two arguments, its schema and its name.
bool names_table_as_trino(const Call& call, const Procedure& procedure) {
  if (call.arguments.size() < 2) return false;
  if (call.arguments[0].name)
    return std::ranges::any_of(call.arguments,
                               [](const Argument& a) { return a.name == "schema" || a.name == "schema_name"; });
  const auto is_text = [&](size_t i) {
    return !call.arguments[i].name && call.arguments[i].value.size() == 1 &&
           call.arguments[i].value[0].kind == Token::String;
  };
  if (!is_text(0) || !is_text(1)) return false;
  return procedure.name == "unregister_table" ||
         (procedure.name == "rollback_to_snapshot" && call.arguments.size() > 2 && !call.arguments[2].name &&
          !call.arguments[2].value[0].is_any({"TRUE", "FALSE"}) && !parse_integer(call.arguments[1].value[0].text));
}

// It is `ingest`, run once.
Result copy_into(Workspace& workspace, const Execute& statement) {
  workspace.refuse_in_transaction("COPY INTO");
  const Procedure& procedure = require_procedure("ingest");
  Evaluator evaluator(workspace);
  Arguments arguments = bind_arguments(evaluator, procedure, statement.call.arguments, 0);
  if (!arguments.emplace("into", quoted_name(statement.table.parts)).second || !arguments.emplace("once", true).second)
    throw Error(InvalidInput, "COPY INTO takes neither `into` nor `once`", "to keep running, use  bergy ingest");
  const Value& source = arguments.at("source");
  const std::string scheme = source.is_null() ? "" : lower(split_uri(source.bytes()).scheme);
  if (scheme == "kafka" || scheme.starts_with("postgres"))
    throw Error(InvalidInput, "COPY INTO reads only files", "for a database or a topic, use  bergy ingest");
  return invoke(workspace, procedure, arguments);
}

}  // namespace

Result ending_in(Result result, Error error) {
  result.ends_in_error = true;
  result.next = [next = result.next, error = std::move(error)] {
    std::vector<Row> rows = next();
    if (rows.empty()) throw Error(error);
    return rows;
  };
  return result;
}

Result invoke(Workspace& workspace, const Procedure& procedure, const Arguments& as_given) {
  if (procedure.effect != Effect::Reads) {
    if (procedure.name != "merge_branch") workspace.refuse_in_transaction(procedure.name);
    workspace.before_change();
  }
  const Arguments given = with_time_in_place(procedure, as_given);
  Evaluator evaluator(workspace);
  Arguments arguments;
  for (const auto& [name, value] : given) {
    const Param& param = require_param(procedure, name);
    try {
      const bool is_duration = param.type == ParamType::Duration;
      if (value.is_null()) continue;
      if (param.type == ParamType::Point && value.is<int64_t>()) {
        arguments.emplace(param.name, std::to_string(value.integer()));
        continue;
      }
      if (param.type == ParamType::Id || param.type == ParamType::Ids) {
        arguments.emplace(param.name, convert(evaluator, type_of(param.type), with_ids(workspace, given, value)));
        continue;
      }
      arguments.emplace(param.name,
                        is_duration && value.is<std::string>()
                            ? duration_of(evaluator, value.bytes())
                            : convert(evaluator, is_duration ? Type{Kind::Long} : type_of(param.type), value));
    } catch (const Error& error) {
      throw Error(error.kind, fmt::format("bad value for {}: {}", param.name, error.message), error.hint);
    }
  }
  // A guard that turns out null, as from a subquery that found nothing, must not mean that there is no guard.
  for (const char* guard : {"expected_snapshot_id", "check", "dry_run", "table", "to", "good", "bad", "operation_id",
                            "label", "since", "time", "version", "as_of", "backup", "backup_id"}) {
    if (given.contains(guard) && !arguments.contains(guard)) fail(InvalidInput, "the argument {} is null", guard);
  }
  for (const Param& param : procedure.params) {
    if (!param.required || arguments.contains(std::string(param.name))) continue;
    throw Error(InvalidInput, fmt::format("{} needs the argument {}", procedure.name, param.name),
                fmt::format("for example  CALL system.{}({})", procedure.name, procedure.example));
  }
  auto columns = transformed(procedure.result, [](const auto& column) {
    const auto& [name, kind] = column;
    const Type element{name == "tables" || name == "views" ? Kind::String : Kind::Long};
    return optional_field(0, std::string(name), kind == Kind::List ? list_type(1, element) : Type{kind});
  });
  Invocation invocation(workspace, procedure, arguments);
  if (procedure.effect == Effect::DeletesFiles && workspace.branch() && !workspace.allows_main_changes() &&
      !invocation.dry_run())
    refuse_on_branch(*workspace.branch(), fmt::format("run {}", procedure.name));
  const auto on_table = [&](const std::string& name) {
    arguments["table"] = name;
    return invoke(workspace, procedure, arguments);
  };
  if (auto all = procedure.sweeps ? for_each_table(workspace, invocation.text("table"), on_table) : std::nullopt)
    return *std::move(all);
  const auto complete_hint = [&](Error& error) {
    if (error.hint.find("  bergy ") != std::string::npos)
      error.hint = with_options(workspace, invocation.catalog_name(), error.hint);
  };
  std::vector<Row> returned;
  try {
    returned = procedure.run ? procedure.run(invocation) : procedure_calls().run(procedure.name, invocation);
  } catch (Error& error) {
    complete_hint(error);
    throw;
  }
  Result result = invocation.result ? *invocation.result : Result::of(std::move(columns), std::move(returned));
  result.footnote = invocation.footnote;
  if (!invocation.failure) return result;
  complete_hint(*invocation.failure);
  return ending_in(std::move(result), *invocation.failure);
}

Result invoke(Workspace& workspace, const Call& call) {
  const auto& parts = call.procedure.parts;
  const Procedure* procedure = nullptr;
  std::optional<std::string> catalog;
  try {
    procedure = &require_procedure(parts.back());
    if (parts.size() > 3 || (parts.size() > 1 && !equal_ignoring_case(parts[parts.size() - 2], "system")))
      fail(NotFound, "procedures are in the namespace system");
    if (parts.size() == 3) {
      const auto catalogs = workspace.catalog_names();
      const auto index = match_name(parts[0], catalogs);
      if (!index) throw Error(NotFound, "there is no catalog " + parts[0], suggest(parts[0], catalogs));
      catalog = catalogs[*index];
    }
  } catch (const Error& error) {
    throw SqlError(error, call.procedure.offset);
  }

  Evaluator evaluator(workspace);
  Arguments arguments;
  if (names_table_as_trino(call, *procedure)) {
    std::vector<std::string> name(2);
    std::vector<Argument> rest;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Argument& argument = call.arguments[i];
      const size_t part = !argument.name                         ? i
                          : argument.name->starts_with("schema") ? 0
                          : argument.name->starts_with("table")  ? 1
                                                                 : 2;
      if (part > 1) rest.push_back(argument);
      if (part <= 1) name[part] = to_text({Kind::String}, evaluator.constant(argument.value, {Kind::String}));
    }
    arguments = bind_arguments(evaluator, *procedure, rest, 1);
    arguments["table"] = quoted_name(name);
  } else {
    arguments = bind_arguments(evaluator, *procedure, call.arguments, 0);
  }
  if (!catalog || catalog == workspace.current.catalog_name) return invoke(workspace, *procedure, arguments);
  arguments = with_time_in_place(*procedure, arguments);
  if (!arguments.contains("table") && !require_param(*procedure, "table").required) {
    arguments["table"] = quote_name(*catalog);  // all of it
  } else if (arguments.contains("table") && !arguments["table"].is_null()) {
    std::vector<std::string> name = parse_name(arguments["table"].bytes()).parts;
    if (!equal_ignoring_case(name[0], *catalog)) name.insert(name.begin(), *catalog);
    arguments["table"] = quoted_name(name);
  }
  return invoke(workspace, *procedure, arguments);
}

Result invoke(Workspace& workspace, const Execute& statement) {
  const std::map<std::string, std::string> spark_names = {{"optimize", "rewrite_data_files"},
                                                          {"optimize_manifests", "rewrite_manifests"},
                                                          {"analyze", "compute_table_stats"}};
  const std::string name = lower(join(statement.call.procedure.parts, "."));
  if (name == "copy into") return copy_into(workspace, statement);
  const Procedure& procedure = require_procedure(spark_names.contains(name) ? spark_names.at(name) : name);
  Evaluator evaluator(workspace);
  Arguments trino;
  std::vector<Argument> rest;
  Properties options;
  if (name == "optimize")
    options = {{"min-input-files", "2"}, {"delete-file-threshold", "1"}, {"min-file-size-bytes", "104857600"}};
  for (const Argument& argument : statement.call.arguments) {
    const std::string key =
        lower(argument.name.value_or(name == "optimize"                         ? "file_size_threshold"
                                     : procedure.effect == Effect::DeletesFiles ? "retention_threshold"
                                                                                : ""));
    const auto text = [&] { return to_text({Kind::String}, evaluator.constant(argument.value, {Kind::String})); };
    if (key == "retention_threshold") {
      trino["older_than"] = (workspace.runtime->clock->now() - duration_of(evaluator, text())) * 1000;
    } else if (key == "file_size_threshold") {
      const auto size = parse_size(text());
      if (!size) fail(InvalidInput, "file_size_threshold must be a size such as '100MB'");
      options["min-file-size-bytes"] = std::to_string(*size);
    } else {
      rest.push_back(argument);
    }
  }
  Arguments arguments = bind_arguments(evaluator, procedure, rest, 1);
  arguments.merge(trino);
  arguments["table"] = quoted_name(statement.table.parts);
  if (!statement.where.empty()) arguments["where"] = Sql(statement.where).text();
  Value::List entries;
  for (const auto& [key, value] : options) entries.emplace_back(Value::List{key, value});
  if (!entries.empty()) arguments.emplace("options", std::move(entries));
  return invoke(workspace, procedure, arguments);
}

}  // namespace bergy
