#include "bergy/frontend/commands.h"

#include <algorithm>

#include "bergy/util/text.h"
#include "procedures/procedure.h"
#include "scan/metadata_tables.h"
#include "session/api_calls.h"

namespace bergy {
namespace {

// Its dialect is not known here, and a string of Spark's may not end where DuckDB's would.
std::vector<Token> first_statement(std::string_view script) try {
  return Tokenizer(script).next_statement().value_or(std::vector<Token>());
} catch (const SqlError&) {
  return Tokenizer(script, true).next_statement().value_or(std::vector<Token>());
}

}  // namespace

SessionState state_of(const Session& session) {
  const Workspace& w = workspace_of(session);
  return {w.warehouse, w.current.catalog_name, w.current.space, w.settings, w.time_zone(), w.runtime};
}

Result plan_table(Session& session, const PlanRequest& request) {
  return as_statement(session, [&](Workspace& workspace) { return with_edge(run_plan(workspace, request)); });
}

Result log_table(Session& session, const LogRequest& request) {
  return as_statement(session, [&](Workspace& workspace) { return run_log(workspace, request); });
}

Result load_files(Session& session, const LoadRequest& request) {
  return as_statement(session, [&](Workspace& workspace) {
    return workspace.as_operation("bergy load", [&] { return api_calls().run_load(workspace, request); });
  });
}

// No statement ends here, so the call that takes the id sees the same table, and does not load it again.
std::string expand_snapshot_id(Session& session, const std::string& table, const std::string& text) {
  return at_edge([&] { return full_snapshot_id(workspace_of(session), table, text); });
}

std::vector<std::string> name_parts(std::string_view name) { return parse_name(name).parts; }

std::vector<std::string> find_table(Session& session, std::string_view name) {
  return as_statement(session, [&](Workspace& workspace) {
    const EntryRef entry = workspace.require_entry(parse_name(name), EntryType::Table);
    std::vector<std::string> parts = {entry.catalog_name};
    parts.insert(parts.end(), entry.space.begin(), entry.space.end());
    parts.push_back(entry.leaf);
    return parts;
  });
}

std::vector<std::string> entry_names(Session& session) {
  return as_statement(session, [](Workspace& workspace) { return workspace.entry_names(); });
}

std::vector<std::string> complete_name(Session& session, const std::string& word) {
  const Workspace& workspace = workspace_of(session);
  std::vector<std::string> names;
  const std::string catalog = workspace.current.catalog_name + ".";
  const std::string space = to_string(workspace.current.space) + ".";
  for (const std::string& name : entry_names(session)) {
    names.push_back(name);
    if (word.starts_with(catalog)) names.push_back(catalog + name);
    if (name.starts_with(space)) names.push_back(name.substr(space.size()));
  }
  for (const std::string& table : std::vector(names)) {
    for (const std::string& suffix :
         lower(word).starts_with(lower(table) + ".") ? metadata_table_names() : std::span<const std::string>())
      names.push_back(fmt::format("{}.{}", table, suffix));
  }
  for (const Procedure& procedure : procedures()) {
    if (word.find("system.") != std::string::npos)
      names.push_back(fmt::format("{}system.{}", word.starts_with(catalog) ? catalog : "", procedure.name));
  }
  std::erase_if(names, [&](const std::string& name) { return !lower(name).starts_with(lower(word)); });
  std::ranges::sort(names);
  return names;
}

bool has_statement(std::string_view script) { return !first_statement(script).empty(); }

bool may_have_changed(std::string_view statement, bool gave_rows) {
  const std::vector<Token> tokens = first_statement(statement);
  if (tokens.empty()) return false;
  const auto word = [&](size_t at, std::initializer_list<std::string_view> words) {
    return at < tokens.size() && tokens[at].is_any(words);
  };
  if (!gave_rows) {
    const bool temporary = word(word(1, {"OR"}) ? 3 : 1, {"TEMP", "TEMPORARY"});
    return !temporary && !word(0, {"SET", "RESET", "USE", "ROLLBACK", "ABORT"});
  }
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (word(at, {"dry_run"}) && !word(at + 2, {"false"})) return false;
  }
  if (!word(0, {"CALL"})) return word(0, {"ALTER", "ANALYZE"});
  return require_procedure((std::ranges::find_if(tokens, &Token::opens) - 1)->text).effect != Effect::Reads;
}

}  // namespace bergy
