#include "serving/protocol.h"

#include <algorithm>

#include "base/bytes.h"
#include "catalog/file_catalogs.h"
#include "catalog/rest/json.h"
#include "format/properties.h"
#include "storage/paths.h"

namespace bergy::server {
namespace {

constexpr int64_t kDefaultPageSize = 1000;

const char* noun(EntryType type) { return type == EntryType::Table ? "table" : "view"; }
const char* title(EntryType type) { return type == EntryType::Table ? "Table" : "View"; }

RestAnswer rename_entry(Catalog& catalog, EntryType type, const RestRequest& request) {
  Name from, to;
  request.read_json([&](const Json& body) {
    from = name_from_json(body["source"]);
    to = name_from_json(body["destination"]);
  });
  require_entry(catalog, from, type);
  if (from == to) return {};
  require_namespace(catalog, to.space);
  if (const auto taken = catalog.type_of(to))
    fail(AlreadyExists, "Cannot rename {} to {}. {} already exists", to_string(from), to_string(to), title(*taken));
  catalog.rename(from, to);
  return {};
}

RestAnswer list_entries(Catalog& catalog, EntryType type, const RestRequest& request) {
  const Namespace& space = request.name.space;
  require_namespace(catalog, space);
  return listing(request, catalog.list(space, type), "identifiers",
                 [&](const std::string& leaf) { return to_json(Name{space, leaf}); });
}

RestAnswer entry_exists(Catalog& catalog, EntryType type, const RestRequest& request) {
  require_entry(catalog, request.name, type);
  return {};
}

}  // namespace

RestOperations rest_operations(Lake& lake, const std::shared_ptr<Catalog>& catalog) {
  RestOperations all = namespace_operations(*catalog);
  for (const EntryType type : {EntryType::Table, EntryType::View}) {
    const auto on = [&](auto* handle) { return std::bind_front(handle, std::ref(*catalog), type); };
    const std::string entries = fmt::format("/namespaces/{{namespace}}/{}s", noun(type));
    all.push_back({"GET", entries, Reads, on(list_entries)});
    all.push_back({"HEAD", fmt::format("{}/{{{}}}", entries, noun(type)), Reads, on(entry_exists)});
    all.push_back({"POST", fmt::format("/{}s/rename", noun(type)), Writes, on(rename_entry)});
  }
  std::ranges::move(table_operations(lake, *catalog), std::back_inserter(all));
  std::ranges::move(view_operations(*catalog, *lake.runtime()), std::back_inserter(all));
  for (RestOperation& operation : all)
    operation.run = [catalog, run = std::move(operation.run)](const RestRequest& request) { return run(request); };
  return all;
}

std::optional<std::string> location_in(const Json& body) {
  auto location = body.find_string("location");
  if (!location || location->empty()) return std::nullopt;
  if (split_uri(*location).scheme.empty() && !location->starts_with('/'))
    fail(InvalidInput, "the location {} is not absolute", *location);
  while (location->size() > 1 && location->ends_with('/')) location->pop_back();
  return location;
}

void fail_missing(const Name& name, EntryType type) {
  throw TypedError{{NotFound, fmt::format("{} does not exist: {}", title(type), to_string(name))},
                   fmt::format("NoSuch{}Exception", title(type))};
}

void require_entry(Catalog& catalog, const Name& name, EntryType type) {
  if (catalog.type_of(name) != type) fail_missing(name, type);
}

Properties require_namespace(Catalog& catalog, const Namespace& space) {
  if (auto properties = catalog.namespace_properties(space)) return *std::move(properties);
  throw TypedError{{NotFound, "Namespace does not exist: " + to_string(space)}, "NoSuchNamespaceException"};
}

void require_free(Catalog& catalog, const Name& name, EntryType type) {
  check_name(name.name, noun(type));
  require_namespace(catalog, name.space);
  if (const auto taken = catalog.type_of(name))
    fail(AlreadyExists, "{} {}already exists: {}", title(*taken), taken == type ? "" : "with same name ",
         to_string(name));
}

// A token is the last name that was given, so that names which come and go meanwhile shift no others.
RestAnswer listing(const RestRequest& request, std::vector<std::string> names, const char* key,
                   const std::function<Json(const std::string&)>& describe) {
  const auto token = string_property(request.queries, "pageToken");
  const int64_t size = request.integer_query("pageSize").value_or(token ? kDefaultPageSize : INT64_MAX);
  const auto after = from_hex(token.value_or(""));
  if (size < 1) fail(InvalidInput, "pageSize must be at least 1");
  if (!after) fail(InvalidInput, "the pageToken is not one that this server gave");
  std::ranges::sort(names);
  const std::span<const std::string> rest(std::ranges::upper_bound(names, *after), names.end());
  const auto page = rest.first(std::min<size_t>(size, rest.size()));
  return json_answer(Json::Object{{key, json_array(page, describe)},
                                  {"next-page-token", page.size() < rest.size() ? to_hex(page.back()) : Json()}});
}

RestAnswer load_result(const std::string& metadata_location, std::string_view metadata) {
  std::string body;
  body.reserve(metadata.size() + metadata_location.size() + 64);
  body += '{';
  if (!metadata_location.empty()) body += fmt::format(R"("metadata-location":{},)", Json(metadata_location).dump());
  body.append(R"("metadata":)").append(metadata).append(R"(,"config":{}})");
  return {std::move(body)};
}

}  // namespace bergy::server
