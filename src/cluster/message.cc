#include "cluster/message.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "catalog/connect.h"
#include "format/metadata_json.h"
#include "format/properties.h"
#include "format/schema_json.h"
#include "scan/overlap.h"
#include "sql/plan/planner.h"
#include "storage/stores.h"

namespace bergy {
namespace {

// A list of what may travel, so that a new kind of secret stays behind without anyone thinking of it.
// clang-format off
constexpr std::array kStorageSettings = {
    "io.requests-in-flight", "client.region",
    "s3.endpoint", "s3.region", "s3.signing-region", "s3.path-style-access", "s3.force-virtual-addressing",
    "s3.anonymous", "s3.acl", "s3.write.storage-class", "s3.delete-enabled",
    "s3.sse.type", "s3.server-side-encryption",
    "gcs.service.host", "gcs.no-auth", "gcs.user-project",
    "adls.account-name", "adls.account-host", "adls.blob-storage-authority", "adls.blob-storage-scheme", "adls.anon",
    "hdfs.host", "hdfs.user", "hdfs.authentication"};
constexpr std::array kRestSettings = {
    "uri", "warehouse", "prefix", "oauth2-server-uri", "scope", "audience", "resource",
    "rest.sigv4-enabled", "rest.signing-name", "rest.signing-region", "header.x-iceberg-access-delegation"};
// clang-format on

std::string without_sign_in(const std::string& value) {
  if (!lower(value).starts_with("http")) return value;
  std::vector<std::string> urls = split(value, ',');  // as of NameNodes
  if (!std::ranges::all_of(urls, [](const std::string& url) { return lower(trim(url)).starts_with("http"); }))
    urls = {value};
  for (std::string& url : urls) {
    const size_t host = url.find("://");
    const size_t at = url.rfind('@');
    if (host != std::string::npos && at != std::string::npos && at > host) url.erase(host + 3, at - host - 2);
    url.resize(std::min(url.size(), url.find('?')));
  }
  return join(urls, ",");
}

Properties public_settings(const Properties& all) {
  const bool rest = catalog_type(all) == "rest";
  const bool names_a_kms_key = lower(string_property(all, "s3.sse.type").value_or("")) != "custom";
  Properties settings;
  if (rest) settings["type"] = "rest";
  for (const auto& [key, value] : all) {
    const auto is_in = [&](const auto& keys) { return std::ranges::count(keys, lower(key)) > 0; };
    if (is_in(kStorageSettings) || (rest && is_in(kRestSettings)) || key.starts_with("hdfs.webhdfs-url") ||
        key.ends_with(".connect-timeout") || key.ends_with(".request-timeout") ||
        (names_a_kms_key && (key == "s3.sse.key" || key == "s3.sse-kms-key-id")))
      settings[key] = without_sign_in(value);
  }
  return settings;
}

TableMetadata layout_of(const TableMetadata& metadata) {
  TableMetadata layout{.format_version = metadata.format_version,
                       .uuid = metadata.uuid,
                       .location = metadata.location,
                       .last_updated = metadata.last_updated,
                       .last_column_id = metadata.last_column_id,
                       .schemas = metadata.schemas,
                       .current_schema_id = metadata.current_schema_id,
                       .specs = metadata.specs,
                       .default_spec_id = metadata.default_spec_id,
                       .last_partition_id = metadata.last_partition_id,
                       .sort_orders = metadata.sort_orders,
                       .default_sort_order_id = metadata.default_sort_order_id,
                       .properties = metadata.properties};
  // People keep all sorts of things in properties.
  std::erase_if(layout.properties, [](const auto& property) {
    return !property.first.starts_with("write.") && !property.first.starts_with("schema.name-mapping.");
  });
  return layout;
}

Properties own_settings(const std::string& catalog_name) {
  const char* file = std::getenv("BERGY_CONFIG");
  Configuration own = read_configuration(file && *file ? std::optional<std::string>(file) : std::nullopt);
  for (auto& [name, settings] : own.catalogs) {
    if (equal_ignoring_case(name, catalog_name)) return std::move(settings);
  }
  return {};
}

}  // namespace

Json new_message(std::string_view type) { return Json::Object{{"version", kMessageVersion}, {"type", type}}; }

void require_message(const Json& message, std::string_view type) {
  if (const int64_t given = message["version"].integer(); given != kMessageVersion) {
    throw Error(Unsupported,
                fmt::format("a {} has version {}, and bergy {} reads {}", type, given, version(), kMessageVersion),
                "install the same version of bergy on the driver and on every worker");
  }
  if (message["type"].string() != type) fail(Corrupt, "expected a {}, and got a {}", type, message["type"].string());
}

TableHome home_of(const Workspace& workspace, const NamespaceRef& place) {
  return {place.catalog_name, workspace.known.by_name.at(place.catalog_name).properties};
}

std::string time_zone_name(Workspace& workspace) {
  if (!workspace.time_zone().name().empty()) return workspace.time_zone().name();
  const Value setting = Planner(workspace).constant(tokenize("current_setting('TimeZone')"), {Kind::String});
  return TimeZone(setting.bytes()).name();
}

Json table_to_json(const Table& table, const TableHome& home) {
  Json json;
  json.add("catalog", home.catalog_name).add("settings", to_json(public_settings(home.settings)));
  json.add("namespace", json_array(table.name.space)).add("name", table.name.name);
  json.add("metadata", Json::Raw{serialize(layout_of(*table.metadata))});
  return json;
}

Table table_from_json(const Json& json, const std::shared_ptr<Runtime>& runtime) {
  Table table{.name = {transformed(json["namespace"].array(), &Json::string), json["name"].string()},
              .metadata = std::make_shared<const TableMetadata>(table_metadata_from_json(json["metadata"])),
              .runtime = runtime};
  const std::string& catalog = json["catalog"].string();
  Properties given = properties_from_json(json.find("settings"));
  const bool vends = given.contains("type");
  Properties settings = own_settings(catalog);
  settings.merge(given);
  table.storage =
      vends ? open_catalog(catalog, settings, runtime)->load(table.name).storage : any_storage(settings, runtime);
  return table;
}

void require_visible(const Table& table, std::span<const ContentFile> files) {
  parallel_requests(table, files.size(), [&](size_t i) {
    try {
      if (table.storage->open(files[i].path)->size() == files[i].size) return;
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;
    }
    throw Error(Unavailable, fmt::format("a worker wrote {}, and the driver does not find it there", files[i].path),
                "the driver and all workers must share the table's storage, and nothing may remove new files");
  });
}

}  // namespace bergy
