// What is in a snapshot, and what differs between two: files and rows. Every cell is sent as text.
#include <algorithm>
#include <array>

#include "bergy/util/text.h"
#include "server/page/api.h"

namespace bergy::server::page {
namespace {

constexpr int64_t kPageSize = 100;  // files, sampled rows, changes of each type, and partitions
constexpr size_t kLongestCell = 500;
// A diff that reads more waits to be asked twice: nothing stops it when the person moves on.
constexpr int64_t kLargeDiff = int64_t{256} << 20;

Json cell_json(const Type& type, const Value& value) {
  if (value.is_null()) return {};
  const std::string text = type.kind == Kind::Variant ? variant_to_json(value.bytes()) : to_text(type, value);
  const std::string_view start = first_code_points(text, kLongestCell);
  return start.size() == text.size() ? text : std::string(start) + "…";
}

Json columns_json(const std::vector<Field>& fields) {
  return json_array(fields, [](const Field& field) {
    const bool numeric = field.type.kind >= Kind::Int && field.type.kind <= Kind::Decimal;
    return Json::Object{{"id", field.id}, {"name", field.name}, {"type", to_string(field.type)}, {"numeric", numeric}};
  });
}

Json file_json(const TableMetadata& metadata, const TableFile& file) {
  constexpr std::array kContents = {"data", "position deletes", "equality deletes", "deletion vector"};
  const auto partition = partition_text(metadata, file.spec_id, file.partition);
  return Json::Object{{"path", file.path},       {"content", kContents.at(file.holds)},
                      {"live", file.is_live},    {"partition", partition ? Json(*partition) : Json()},
                      {"records", file.records}, {"bytes", file.bytes}};
}

std::vector<std::string> identifier_columns(const Request& request) {
  const auto key = request.query("key");
  return key ? std::vector{*key} : std::vector<std::string>();
}

}  // namespace

Json cells_json(const std::vector<Field>& fields, const Row& row) {
  Json::Array cells;
  for (size_t i = 0; i < fields.size(); ++i) cells.push_back(cell_json(fields[i].type, row[i]));
  return cells;
}

Json snapshot_files(const Site& site, const Request& request) {
  const Table table = requested_table(site.lake, request);
  const Snapshot& snapshot = snapshot_named(table, request.required_query("snapshot"));
  const std::vector<TableFile> entries = list_files(table, snapshot, request.query("changed") == "true");
  const int64_t total = std::ssize(entries);
  const int64_t first = std::clamp<int64_t>(request.integer_query("offset").value_or(0), 0, total);
  const auto shown = std::span(entries).subspan(first, std::min(kPageSize, total - first));
  return Json::Object{{"total", total},
                      {"files", json_array(shown, std::bind_front(file_json, std::cref(*table.metadata)))}};
}

Json snapshot_rows(const Site& site, const Request& request) {
  const Table table = requested_table(site.lake, request);
  const Snapshot& snapshot = snapshot_named(table, request.required_query("snapshot"));
  const Sample sample = sample_rows(table, snapshot, kPageSize);
  return Json::Object{{"columns", columns_json(sample.columns)},
                      {"rows", json_array(sample.rows, std::bind_front(cells_json, std::cref(sample.columns)))},
                      {"is_all", std::ssize(sample.rows) < kPageSize}};
}

// Without `from`, what the commit `to` did.
Json diff(const Site& site, const Request& request) {
  Warnings warnings;
  const Table table = warnings.listen_to(site.lake, requested_table(site.lake, request));
  const std::vector<Field>& fields = table.metadata->schema().fields;
  const Snapshot& to = snapshot_named(table, request.required_query("to"));
  const auto from_id = request.query("from");
  const Snapshot* from = from_id        ? &snapshot_named(table, *from_id)
                         : to.parent_id ? table.metadata->snapshots.find(*to.parent_id)
                                        : nullptr;
  const std::vector<std::string> key = identifier_columns(request);
  const int64_t most_bytes = request.query("large") == "true" ? INT64_MAX : kLargeDiff;
  const DiffSample sample = sample_diff(table, {from_id ? from : nullptr, &to, key, kPageSize, most_bytes});

  Json json = Json::Object{{"files", sample.files}, {"bytes", sample.bytes}};
  if (from) {
    std::vector arguments = {std::to_string(from->id), std::to_string(to.id)};
    if (!key.empty()) arguments.insert(arguments.end(), {"--identifier-columns", key[0]});
    json.add("command", Commands(site.lake, table.name).procedure("diff", arguments));
  }
  if (sample.bytes > most_bytes) return json.add("large", true);
  const auto& [inserted, deleted, before, updated] = sample.counts;
  const auto change_json = [&](const auto& change) {
    return Json::Object{{"type", change.first}, {"cells", cells_json(fields, change.second)}};
  };
  json.add("inserted", inserted).add("deleted", deleted).add("updated", updated);
  json.add("columns", columns_json(fields)).add("changes", json_array(sample.first, change_json));
  return json.add("warnings", warnings.take());
}

Json diff_by_partition(const Site& site, const Request& request) {
  const Table table = requested_table(site.lake, request);
  const std::vector<std::string> key = identifier_columns(request);
  Arguments arguments = {{"table", site.lake.session_name(table.name)},
                         {"identifier_columns", Value::List(key.begin(), key.end())},
                         {"summary", true}};
  for (const char* side : {"from", "to"})
    arguments[side] = std::to_string(snapshot_named(table, request.required_query(side)).id);
  std::vector<Row> rows;
  site.lake.with_session([&](Session& session) { rows = session.call("diff", arguments).all(); });
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row[1].integer() + row[2].integer() + row[3].integer(); });
  const int64_t total = std::ssize(rows);
  rows.resize(std::min(total, kPageSize));
  const auto partition_json = [](const Row& row) {
    return Json::Object{{"partition", cell_json({Kind::String}, row[0])},
                        {"inserted", row[1].integer()},
                        {"deleted", row[2].integer()},
                        {"updated", row[3].integer()}};
  };
  return Json::Object{{"total", total}, {"partitions", json_array(rows, partition_json)}};
}

// The body's `key` maps columns to cells as the page was sent them. They are bound, and never become SQL.
Json row_history(const Site& site, const Request& request) {
  const Table table = requested_table(site.lake, request);
  const std::vector<Field>& fields = table.metadata->schema().fields;
  std::vector<std::string> conditions;
  Value::List names;
  Parameters parameters;
  request.read_json([&](const Json& body) {
    for (const auto& [name, cell] : body["key"].object()) {
      const auto field = std::ranges::find(fields, name, &Field::name);
      if (field == fields.end()) throw Error(NotFound, fmt::format("{} has no column {}", to_string(table.name), name));
      names.emplace_back(name);
      const std::string place = std::to_string(parameters.size() + 1);
      conditions.push_back(quote(name, '"') + (cell.is_null() ? " IS NULL" : " = $" + place));
      if (cell.is_null()) continue;
      const auto value = from_text(field->type, cell.string());
      if (!value || first_code_points(cell.string(), kLongestCell).size() < cell.string().size())
        throw Error(InvalidInput, fmt::format("a row cannot be found by this cell of {}", name),
                    "choose another column");
      parameters[place] = {field->type, *value};
    }
  });
  if (names.empty()) throw Error(InvalidInput, "the key has no column");
  Arguments arguments = {{"table", site.lake.session_name(table.name)},
                         {"where", join(conditions, " AND ")},
                         {"identifier_columns", names}};
  if (const auto to = request.query("to")) arguments["to"] = std::to_string(snapshot_named(table, *to).id);
  Json json;
  site.lake.with_session([&](Session& session) {
    const Result result = session.call_with("row_history", arguments, parameters);
    std::vector<Row> rows = result.all();
    json.add("total", std::ssize(rows)).add("columns", columns_json(result.columns));
    size_t first = rows.size() - std::min<size_t>(rows.size(), 2 * kPageSize);
    if (first > 0 && rows[first].back().bytes() == "UPDATE_AFTER") --first;
    json.add("rows",
             json_array(std::span(rows).subspan(first), std::bind_front(cells_json, std::cref(result.columns))));
  });
  return json;
}

}  // namespace bergy::server::page
