#include "lake/branch/records.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/json.h"
#include "catalog/author.h"
#include "catalog/layout.h"
#include "catalog/rest/json.h"
#include "lake/branch/names.h"
#include "storage/paths.h"

namespace bergy {
namespace {

constexpr std::string_view kViews = "views", kShown = "shown";

// A branch's name may hold anything, so its folder has a hash for a name. Records say whose they are.
std::string folder_of(const Catalog::Warehouse& warehouse, std::string_view kind,
                      const std::optional<std::string>& branch) {
  const std::string all = join_path(warehouse.folder, fmt::format(".bergy/branches/{}", kind));
  return branch ? join_path(all, fmt::format("{:08x}", static_cast<uint32_t>(murmur3_32(*branch)))) : all;
}

std::vector<FileInfo> files_of(Catalog& catalog, std::string_view kind, const std::optional<std::string>& branch) {
  std::vector<FileInfo> files;
  if (const auto warehouse = catalog.warehouse())
    warehouse->storage->list(folder_of(*warehouse, kind, branch),
                             [&](const FileInfo& file) { return files.push_back(file), true; });
  return files;
}

// The folders go too, if they are empty then.
void remove_records(Catalog& catalog, const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  const Catalog::Warehouse warehouse = *catalog.warehouse();
  for (const auto& [path, reason] : warehouse.storage->remove(paths))
    fail(Unavailable, "cannot delete {}: {}", path, reason);
  std::string folder(parent_of(paths[0]));
  for (int level = 0; level < 4 && warehouse.storage->remove({&folder, 1}).empty(); ++level)
    folder = std::string(parent_of(folder));
}

HeldView read_record(Storage& storage, const std::string& path) {
  const std::string text = storage.read(path);
  return parsing("the record of a view", path, [&]() -> HeldView {
    const Json json = Json::parse(text);
    if (json["version"].integer() != 1) throw Error(Unsupported, "a later bergy has written it", "upgrade bergy");
    return {json["branch"].string(),
            {name_from_json(json["identifier"]), path, parse_view_metadata(json["metadata"].dump())},
            json["base-metadata-location"].string(),
            json["timestamp-ms"].integer()};
  });
}

// Oldest first.
std::vector<HeldView> all_records(Catalog& catalog, const std::optional<std::string>& branch) {
  std::vector<HeldView> records;
  for (const FileInfo& file : files_of(catalog, kViews, branch)) try {
      if (!file.path.ends_with(".json")) continue;
      HeldView held = read_record(*catalog.warehouse()->storage, file.path);
      if (!branch || held.branch == *branch) records.push_back(std::move(held));
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;
      return all_records(catalog, branch);  // a newer one has taken its place
    }
  std::ranges::sort(records, {}, [](const HeldView& held) { return std::tie(held.at, held.view.metadata_location); });
  return records;
}

std::vector<HeldView> records_of_view(Catalog& catalog, const std::string& branch, const Name& name) {
  std::vector<HeldView> records = all_records(catalog, branch);
  std::erase_if(records, [&](const HeldView& held) { return held.view.name != name; });
  return records;
}

const std::string& path_of_record(const HeldView& held) { return held.view.metadata_location; }

}  // namespace

bool can_hold_views(Catalog& catalog) { return catalog.warehouse() && catalog.atomicity() == Atomicity::Everything; }

std::vector<HeldView> held_views(Catalog& catalog, const std::optional<std::string>& branch) {
  if (!can_hold_views(catalog)) return {};
  std::map<std::pair<std::string, Name>, HeldView> newest;
  for (const HeldView& held : all_records(catalog, branch)) newest[{held.branch, held.view.name}] = held;
  return transformed(newest, [](const auto& entry) { return entry.second; });
}

View hold_view(Catalog& catalog, const Runtime& runtime, HeldView held) {
  const Catalog::Warehouse warehouse = *catalog.warehouse();
  const std::vector<HeldView> earlier = records_of_view(catalog, held.branch, held.view.name);
  held.at = std::max(runtime.clock->now(), earlier.empty() ? 0 : earlier.back().at + 1);
  held.view.metadata_location = join_path(folder_of(warehouse, kViews, held.branch), runtime.random->uuid() + ".json");
  const Json json = Json::Object{{"version", 1},
                                 {"branch", held.branch},
                                 {"identifier", to_json(held.view.name)},
                                 {"base-metadata-location", held.base_location},
                                 {"timestamp-ms", held.at},
                                 {"metadata", Json::Raw{held.view.metadata.json}}};
  warehouse.storage->replace(held.view.metadata_location, json.dump());
  warehouse.storage->sync();
  remove_records(catalog, transformed(earlier, path_of_record));
  return held.view;
}

void release_view(Catalog& catalog, const std::string& branch, const Name& name) {
  remove_records(catalog, transformed(records_of_view(catalog, branch, name), path_of_record));
}

std::optional<View> held_view_at(Catalog& catalog, const std::string& path) {
  const auto warehouse = catalog.warehouse();
  if (!warehouse || !is_within(path, folder_of(*warehouse, kViews, std::nullopt))) return std::nullopt;
  return read_record(*warehouse->storage, path).view;
}

bool have_same_definition(const ViewMetadata& a, const ViewMetadata& b) {
  const auto definition = [](const ViewMetadata& view) {
    const auto& [schema, representations, catalog, space] = view.current;
    const auto texts = transformed(representations, [](const auto& text) { return std::pair(text.dialect, text.sql); });
    return std::tuple(texts, schema.fields, catalog, space, view.properties);
  };
  return definition(a) == definition(b);
}

std::string shown_metadata_path(const Catalog::Warehouse& warehouse, const std::string& branch, const Table& real) {
  const std::string key = fmt::format("{}\n{}\n{}", branch, real.metadata->uuid, real.metadata_location);
  return join_path(folder_of(warehouse, kShown, branch),
                   fmt::format("{:05}-{}-{}.metadata.json", metadata_file_version(real.metadata_location).value_or(0),
                               operation_id_of(key, ""), operation_id_of(real.metadata->uuid, "")));
}

void remove_shown_metadata(Catalog& catalog, const std::optional<std::string>& branch) {
  remove_records(catalog, transformed(files_of(catalog, kShown, branch), &FileInfo::path));
}

int64_t tidy_branch_records(Catalog& catalog, Millis now, bool dry_run) {
  std::vector<std::string> doomed;
  for (const FileInfo& file : files_of(catalog, kShown, std::nullopt)) {
    if (file.modified < now - kDay) doomed.push_back(file.path);
  }
  for (const HeldView& held : all_records(catalog, std::nullopt)) {
    if (end_of_run(held.branch).value_or(now) < now) doomed.push_back(path_of_record(held));
  }
  if (!dry_run) remove_records(catalog, doomed);
  return std::ssize(doomed);
}

}  // namespace bergy
