#include "catalog/layout.h"

#include "base/errors.h"
#include "base/text.h"
#include "format/properties.h"
#include "storage/paths.h"

namespace bergy {

std::string metadata_folder(const std::string& location, const Properties& properties) {
  return string_property(properties, "write.metadata.path").value_or(join_path(location, "metadata"));
}

std::string data_folder(const TableMetadata& metadata) {
  return string_property(metadata.properties, "write.data.path").value_or(join_path(metadata.location, "data"));
}

bool is_metadata_file(std::string_view path) {
  return path.ends_with(".metadata.json") || path.ends_with(".metadata.json.gz");
}

std::optional<int64_t> metadata_file_version(std::string_view path) {
  std::string_view name = file_name_of(path);
  if (name.starts_with('v')) name.remove_prefix(1);
  return parse_integer(name.substr(0, name.find_first_of("-.")));
}

std::shared_ptr<const TableMetadata> read_table_metadata(Storage& storage, const std::string& path) {
  const std::string bytes = storage.read(path);
  return parsing("the metadata file", path,
                 [&] { return std::make_shared<const TableMetadata>(parse_table_metadata(bytes)); });
}

}  // namespace bergy
