// Puts a view's query in the place of its name, so that it means what it meant to its author.
#include <algorithm>

#include "base/errors.h"
#include "bergy/util/json.h"
#include "bergy/util/text.h"
#include "sql/dialect/translation.h"
#include "sql/dialect/view_text.h"
#include "sql/duckdb/engine.h"
#include "sql/plan/planner.h"
#include "sql/plan/relation.h"

namespace bergy {
namespace {

constexpr int kMaxViewDepth = 64;
constexpr int kMaxViewsInAQuery = 10'000;
// Starts a line that lists the columns of each table in the query, as they were when the view was made.
constexpr std::string_view kColumnsComment = "-- columns of its tables: ";
constexpr const char* kCreateAgain = "create it again with CREATE OR REPLACE VIEW";

bool is_ours(const ViewRepresentation& sql) { return sql.dialect == kDialect || lower(sql.dialect) == "duckdb"; }

const ViewRepresentation& best_of(const std::vector<ViewRepresentation>& all) {
  return *std::ranges::min_element(all, {}, [](const ViewRepresentation& sql) {
    return sql.dialect == kDialect ? 0 : is_ours(sql) ? 1 : dialect_named(sql.dialect) ? 2 : 3;
  });
}

// DuckDB names a column after its expression, in which each table has its number within the statement.
std::string without_scan_numbers(std::string name) {
  constexpr std::string_view kScan = "bergy_scan(";
  for (size_t at = 0; (at = name.find(kScan, at)) != std::string::npos;) {
    at += kScan.size();
    name.erase(at, name.find(')', at) - at);
  }
  return name;
}

bool is_exact_number(const Type& type) {
  return type.kind == Kind::Int || type.kind == Kind::Long || type.kind == Kind::Decimal;
}

// Engines differ in the type of a sum, and of a literal.
bool takes_declared_type(const Type& given, const Type& declared) {
  return given != declared && ((is_exact_number(given) && is_exact_number(declared) && given.scale <= declared.scale) ||
                               (given.kind == Kind::Timestamp && declared.kind == Kind::TimestampTz));
}

// A view has the columns that it was created with, also after `*` has come to mean more, or another order. `sources`
// are their names in its query, or none if the query lists them.
Sql project(const Sql& body, const std::vector<Field>& given, const std::vector<Field>& declared,
            const std::vector<std::string>& sources, bool foreign) {
  if (sources.empty() && given.size() != declared.size())
    fail(InvalidInput, "it has {}, and its query gives {}", counted(std::ssize(declared), "column"), given.size());
  const std::vector<std::string> names = transformed(names_of(given), without_scan_numbers);
  std::vector<std::string> columns;
  for (size_t i = 0; i < declared.size(); ++i) {
    const std::string source = sources.empty() ? names[i] : without_scan_numbers(sources[i]);
    const auto place = i < names.size() && names[i] == source ? i : match_name(source, names);
    if (!place) throw Error(NotFound, "its query has lost the column " + source, kCreateAgain);
    std::string value = fmt::format("#{}", *place + 1);
    if (foreign && takes_declared_type(given[*place].type, declared[i].type))
      value = fmt::format("CAST({} AS {})", value, sql_type(declared[i].type));
    columns.push_back(value + " AS " + quote_name(declared[i].name));
  }
  return "(SELECT " + join(columns, ", ") + " FROM " + body + ")";
}

// Spark keeps a list of aliases outside the SQL.
std::vector<std::string> names_in_query(const ViewMetadata& view, std::optional<Dialect> dialect) {
  const std::vector<Field>& declared = view.current.schema.fields;
  const auto recorded = view.properties.find("spark.query-column-names");
  if (dialect != Dialect::Spark || recorded == view.properties.end()) return names_of(declared);
  std::vector<std::string> names = split(recorded->second, ',');
  return names.size() == declared.size() ? names : names_of(declared);
}

void require_columns_only_appended(const Table& table) {
  const std::vector<std::string> current = names_of(table.metadata->schema().fields);
  for (const Schema& schema : table.metadata->schemas) {
    const std::vector<std::string> earlier = names_of(schema.fields);
    if (std::ranges::mismatch(earlier, current).in1 == earlier.end()) continue;
    throw Error(InvalidInput,
                fmt::format("it goes by the order of the columns of {}, which has changed", to_string(table.name)),
                kCreateAgain);
  }
}

}  // namespace

std::optional<Planner::NamedView> Planner::find_view(const DottedName& name) {
  const auto temporary = workspace_.temporary_views.find(name.parts.size() == 1 ? lower(name.parts[0]) : "");
  if (temporary != workspace_.temporary_views.end()) {
    if (!allow_temporary_views) fail(InvalidInput, "a stored view cannot use the temporary view {}", name.parts[0]);
    return NamedView{name.parts[0], {.current = temporary->second}, workspace_.current, true};
  }
  if (workspace_.type_of(name) != EntryType::View) return std::nullopt;
  const EntryRef entry = workspace_.place_entry(name);
  return NamedView{to_string(entry.name()), workspace_.load_view(entry).metadata, entry};
}

std::string Planner::view_sql(const std::string& query) {
  const std::vector<Token> tokens = tokenize(query);
  if (!depends_on_column_order(tokens)) return query;
  Json::Array tables;
  rewrite_query(tokens, [&](const TableReference& reference) {
    auto table = resolve(reference);
    if (table) tables.push_back(json_array(names_of(workspace_.engine().describe("FROM " + table->source))));
    return table;
  });
  return fmt::format("{}{}\n{}", kColumnsComment, Json(std::move(tables)).dump(), query);
}

Sql Planner::rewrite_our_view(Tokens tokens, std::string_view sql) {
  if (!depends_on_column_order(tokens)) return rewrite(tokens);
  if (!sql.starts_with(kColumnsComment)) {
    return rewrite_query(tokens, [&](const TableReference& reference) {
      auto table = resolve(reference);
      if (!reference.arguments && !workspace_.temporary_views.contains(lower(join(reference.name.parts, "."))) &&
          workspace_.type_of(reference.name) == EntryType::Table)
        require_columns_only_appended(workspace_.load(reference.name));
      return table;
    });
  }
  const Json tables = Json::parse(sql.substr(0, sql.find('\n')).substr(kColumnsComment.size()));
  return rewrite_query(tokens, [&, next = tables.array().begin()](const TableReference& reference) mutable {
    auto table = resolve(reference);
    if (!table || next == tables.array().end()) return table;
    std::vector<Field> columns;
    for (const Json& name : (next++)->array()) columns.push_back({.name = name.string()});
    const std::vector<Field> given = workspace_.engine().describe("FROM " + table->source);
    // Only if it must be, since this hides columns such as _file.
    if (names_of(given) != names_of(columns))
      table->source = project(table->source, given, columns, names_of(columns), false);
    return table;
  });
}

Sql Planner::rewrite_translated(Tokens query, Dialect dialect) {
  workspace_.engine().expect_translation(dialect, false);
  return rewrite(translated_query(query, dialect));
}

Sql Planner::expand(const NamedView& named) {
  const auto& [name, metadata, home, temporary] = named;
  const ViewVersion& view = metadata.current;
  if (view.representations.empty()) fail(Unsupported, "the view {} has no SQL", name);
  if (view_depth_ >= kMaxViewDepth)
    fail(InvalidInput, "the view {} refers to itself, or views are nested deeper than {} levels", name, kMaxViewDepth);
  if (++views_expanded_ > kMaxViewsInAQuery)
    fail(InvalidInput, "the query uses views more than {} times", kMaxViewsInAQuery);
  const ViewRepresentation& chosen = best_of(view.representations);
  const std::optional<Dialect> dialect = dialect_named(chosen.dialect);

  // Its names mean what they meant where it was created. A stored view knew no temporary one, and no `candidate`.
  const auto catalogs = workspace_.catalog_names();
  NamespaceRef scope = match_name(view.default_catalog, catalogs)
                           ? workspace_.catalog(catalogs[*match_name(view.default_catalog, catalogs)])
                           : home;
  scope.space = view.default_namespace;
  struct Restore {
    Planner& planner;
    NamespaceRef outer;
    decltype(workspace_.temporary_views) hidden;
    decltype(defined_) defined;
    ~Restore() {
      planner.workspace_.current = std::move(outer);
      planner.workspace_.temporary_views.merge(hidden);
      planner.defined_.merge(defined);
      --planner.view_depth_;
    }
  } restore{*this, std::exchange(workspace_.current, std::move(scope))};
  if (!temporary) {
    restore.hidden.swap(workspace_.temporary_views);
    restore.defined.swap(defined_);
  }
  ++view_depth_;
  try {
    if (!is_ours(chosen) && !dialect) fail(Unsupported, "bergy knows only the dialects of Spark and Trino");
    const std::vector<Token> tokens = tokenize(chosen.sql, dialect == Dialect::Spark);
    if (!dialect && !tokens.empty() && closing(tokenize("(" + Sql(tokens).text() + ")"), 0) != tokens.size() + 1)
      fail(InvalidInput, "its brackets do not match");
    const Sql body =
        "(" + (dialect ? rewrite_translated(tokens, *dialect) : rewrite_our_view(tokens, chosen.sql)) + ")";
    const bool by_name = !dialect || has_star(tokens);
    return project(body, workspace_.engine().describe("FROM " + body), view.schema.fields,
                   by_name ? names_in_query(metadata, dialect) : std::vector<std::string>(), dialect.has_value());
  } catch (const Error& error) {
    if (error.kind == Interrupted || error.kind == Conflict) throw;
    if (!temporary && !is_ours(chosen) && !error.message.starts_with("the view ")) {
      throw Error(Unsupported,
                  fmt::format("the view {} has SQL only in the dialect {}: {}", name, chosen.dialect, error.message),
                  "read it with that engine, or create a view of the same rows in bergy");
    }
    if (view_depth_ > 1) throw;
    throw Error(error.kind, fmt::format("cannot read the view {}: {}", name, error.message), error.hint);
  }
}

}  // namespace bergy
