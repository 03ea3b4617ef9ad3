#include "catalog/copies.h"

#include <algorithm>

#include "base/errors.h"
#include "catalog/layout.h"
#include "storage/adapters.h"
#include "storage/paths.h"

namespace bergy {
namespace {

Error refusal_of_copy(const Name& name, const std::string& original) {
  return {Denied,
          fmt::format("{} is read-only here: it was copied or moved, and its paths still lead to {}", to_string(name),
                      original),
          "to make the tables of this warehouse its own, run  bergy relocate"};
}

bool exists_locally(const std::string& path) { return is_same_local_file(path, path); }

bool is_same_folder(const std::string& a, const std::string& b) {
  return (is_surely_within(a, b) && is_surely_within(b, a)) || is_same_local_file(a, b);
}

// A file of the same name may be another table's, as every Hadoop table has a v1.metadata.json.
bool is_copy_of(const std::string& copy, const std::string& original) try {
  if (!exists_locally(copy) || is_same_local_file(copy, original)) return false;
  const auto metadata = read_table_metadata(*local_storage(), copy);
  return is_within(original, metadata_folder(metadata->location, metadata->properties));
} catch (const Error&) {
  return false;
}

}  // namespace

std::string folder_around(const std::string& metadata_file, const TableMetadata& metadata) {
  const std::string recorded = metadata_folder(metadata.location, metadata.properties);
  const std::string_view folder = parent_of(metadata_file);
  const Uri here = split_uri(metadata_file), there = split_uri(recorded);
  if (normal_path(folder) == normal_path(recorded) && here.scheme == there.scheme && here.authority == there.authority)
    return metadata.location;
  const std::string inside =
      is_within(recorded, metadata.location) ? moved_path(recorded, metadata.location, "") : "/metadata";
  if (folder.ends_with(inside)) return std::string(folder.substr(0, folder.size() - inside.size()));
  return folder.ends_with("/metadata") ? std::string(parent_of(folder)) : metadata.location;
}

Table as_copy(Table table, const std::string& from, const std::string& to) {
  table.read_only = std::make_shared<const Error>(refusal_of_copy(table.name, from));
  table.storage = relocated_storage(std::move(table.storage), from, to, *table.read_only);
  return table;
}

Table where_it_lies(Table table) {
  const TableMetadata& metadata = *table.metadata;
  const std::string& file = table.metadata_location;
  const auto is_at = [](std::string_view a, std::string_view b) {
    return (may_be_same_place(a, b) && is_local(a) == is_local(b)) || is_same_local_file(a, b);
  };
  if (file.empty() || is_at(parent_of(file), metadata_folder(metadata.location, metadata.properties))) return table;
  const std::string folder = folder_around(file, metadata);
  if (is_at(folder, metadata.location)) return table;
  // A metadata file that lies elsewhere by itself, as after a repair by hand, is no copy.
  const std::string list = metadata.snapshots.empty() ? "" : metadata.snapshots.end()[-1]->manifest_list;
  if (!list.empty() &&
      (!is_within(list, metadata.location) || !table.storage->exists(moved_path(list, metadata.location, folder))))
    return table;
  return as_copy(std::move(table), metadata.location, folder);
}

// For a store that records no place: an entry whose metadata file is also in this warehouse shows where that came from.
std::optional<Metastore::Place> Home::infer_place() const {
  if (!is_local(warehouse_)) return std::nullopt;
  const auto pointers = store_.pointers();
  for (const auto& [name, file] : *pointers) {
    if (!is_local(file) || is_within(file, warehouse_)) continue;
    for (std::string_view from = parent_of(parent_of(file)); from.size() > 1; from = parent_of(from)) {
      if (!is_copy_of(moved_path(file, from, warehouse_), file)) continue;
      return Metastore::Place{join_path(split_uri(from).path, file_name_of(file_)), std::string(from)};
    }
  }
  return std::nullopt;
}

const std::vector<Metastore::Place>& Home::places() {
  if (places_) return *places_;
  file_ = store_.file();
  places_ = file_.empty() ? std::vector<Metastore::Place>() : store_.places();
  if (const auto place = !file_.empty() && places_->empty() ? infer_place() : std::nullopt) {
    places_->push_back(*place);
    inferred_ = true;
  }
  return *places_;
}

void Home::settle() {
  const std::lock_guard lock(mutex_);
  if (settled_) return;
  const bool known = std::ranges::count(places(), Metastore::Place{store_.file(), warehouse_}) > 0;
  try {
    if (inferred_) store_.add_place(places_->front());
    if (!known && !file_.empty()) store_.add_place({file_, warehouse_});
  } catch (const Error& error) {
    throw Error(error.kind == CommitUnknown ? Unavailable : error.kind, error.message, error.hint);
  }
  settled_ = true;
}

std::optional<Home::Origin> Home::origin_of(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const bool here = is_surely_within(path, warehouse_);
  bool has_original = false;
  std::optional<Origin> origin;
  for (const Metastore::Place& place : places()) {
    if (is_same_local_file(place.file, file_)) continue;
    const bool copied = exists_locally(place.file);
    has_original = has_original || copied;
    if (!is_surely_within(path, place.warehouse)) continue;
    // One warehouse may lie inside the other. A path belongs to the inner one.
    const bool ours =
        is_same_folder(place.warehouse, warehouse_) ? !copied : here && is_within(warehouse_, place.warehouse);
    if (!ours && (!origin || is_within(place.warehouse, origin->from))) origin = {place.warehouse, warehouse_};
  }
  // A table outside the warehouse stays with the catalog that was copied.
  if (!origin && has_original && !here) origin = {path, path};
  return origin;
}

void Home::require_own(const Name& name, const std::string& path) {
  if (const auto origin = origin_of(path)) throw refusal_of_copy(name, origin->from);
}

}  // namespace bergy
