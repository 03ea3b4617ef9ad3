#include "catalog/connect.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/module.h"
#include "bergy/util/text.h"
#include "catalog/hadoop/hadoop.h"
#include "catalog/jdbc/jdbc.h"
#include "catalog/metastores.h"
#include "format/properties.h"
#include "net/settings.h"
#include "storage/paths.h"
#include "storage/stores.h"

namespace bergy {
namespace {

std::string required(const Properties& properties, std::string_view key, std::string_view example) {
  if (auto value = string_property(properties, key); value && !value->empty()) return *std::move(value);
  throw Error(InvalidInput, fmt::format("the setting {} is missing", key), fmt::format("add  {}: {}", key, example));
}

// Without a warehouse, tables can still be read, changed, and created in a namespace that has a location.
std::shared_ptr<Catalog> catalog_over(std::shared_ptr<Metastore> store, const Properties& properties,
                                      std::shared_ptr<Runtime> runtime) {
  const auto warehouse = first_property(properties, {"warehouse"});
  auto storage = any_storage(properties, runtime);
  return metastore_catalog(std::move(store), std::move(storage), warehouse ? absolute_location(*warehouse) : "",
                           std::move(runtime));
}

std::shared_ptr<Catalog> connect_sql(const std::string& name, const Properties& properties,
                                     std::shared_ptr<Runtime> runtime) {
  const std::string uri = required(properties, "uri", "sqlite:///catalog.db");
  if (uri.starts_with("postgres") || uri.starts_with("jdbc:postgresql:"))
    return catalog_over(jdbc_metastore(remote_module().catalogs.postgres(properties), name), properties,
                        std::move(runtime));
  const auto file = sqlite_file(uri);
  if (!file) {
    throw Error(Unsupported, "the database of the setting uri is not supported",
                "write postgresql://host/database, sqlite:///relative/path or sqlite:////absolute/path");
  }
  required(properties, "warehouse", "s3://bucket/folder");
  return catalog_over(jdbc_metastore(sqlite_database(*file), name), properties, std::move(runtime));
}

template <auto kMetastore>
std::shared_ptr<Catalog> connect_metastore(const std::string& /*name*/, const Properties& properties,
                                           std::shared_ptr<Runtime> runtime) {
  auto store = (remote_module().catalogs.*kMetastore)(properties, runtime);
  return catalog_over(std::move(store), properties, std::move(runtime));
}

std::shared_ptr<Catalog> connect_hadoop(const std::string& /*name*/, const Properties& properties,
                                        std::shared_ptr<Runtime> runtime) {
  const std::string warehouse = absolute_location(required(properties, "warehouse", "hdfs://host:8020/folder"));
  auto storage = any_storage(properties, runtime);
  return hadoop_catalog(std::move(storage), warehouse, std::move(runtime));
}

std::shared_ptr<Catalog> connect_rest(const std::string& /*name*/, const Properties& properties,
                                      std::shared_ptr<Runtime> runtime) {
  return remote_module().catalogs.rest(properties, std::move(runtime));
}

struct CatalogType {
  std::string_view name;
  std::shared_ptr<Catalog> (*connect)(const std::string& name, const Properties&, std::shared_ptr<Runtime>);
};

constexpr std::array kTypes = {
    CatalogType{"rest", connect_rest},
    CatalogType{"sql", connect_sql},
    CatalogType{"hive", connect_metastore<&CatalogCalls::hive>},
    CatalogType{"glue", connect_metastore<&CatalogCalls::glue>},
    CatalogType{"nessie", connect_metastore<&CatalogCalls::nessie>},
    CatalogType{"hadoop", connect_hadoop},
};

std::string stated_type(const Properties& properties) {
  if (const auto type = string_property(properties, "type")) return lower(*type);
  for (const char* key : {"catalog-impl", "py-catalog-impl"}) {
    const auto implementation = string_property(properties, key);
    if (!implementation) continue;
    std::string name = lower(split(*implementation, '.').back());  // such as org.apache.iceberg.hive.HiveCatalog
    if (name.ends_with("catalog")) name.resize(name.size() - 7);
    return name.empty() ? *implementation : name;
  }
  return "";
}

}  // namespace

std::string catalog_type(const Properties& properties) {
  if (const std::string type = stated_type(properties); !type.empty()) return type == "jdbc" ? "sql" : type;
  const auto uri = string_property(properties, "uri");
  if (!uri) return "";
  if (uri->starts_with("http")) return "rest";
  if (uri->starts_with("thrift")) return "hive";
  if (uri->starts_with("sqlite") || uri->starts_with("postgres") || uri->starts_with("jdbc:")) return "sql";
  throw Error(InvalidInput, "the setting uri does not show the catalog's type",
              "start it with https://, http://, thrift://, postgresql:// or sqlite:///, or set  type");
}

std::shared_ptr<Catalog> open_catalog(const std::string& name, const Properties& properties,
                                      std::shared_ptr<Runtime> runtime) try {
  const std::string type = catalog_type(properties);
  const auto* found = std::ranges::find(kTypes, type, &CatalogType::name);
  if (found != kTypes.end()) return found->connect(name, properties, std::move(runtime));
  const std::string hint = "set  type  to one of " + join(names_of(kTypes), ", ");
  if (type.empty()) throw Error(InvalidInput, "it has neither a type nor a uri", hint);
  throw Error(Unsupported, fmt::format("the type {} is not supported", type), hint);
} catch (const Error& error) {
  throw Error(error.kind, fmt::format("cannot use the catalog {}: {}", name, error.message), error.hint);
}

}  // namespace bergy
