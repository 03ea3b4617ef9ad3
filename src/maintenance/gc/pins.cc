#include "maintenance/gc/pins.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "catalog/layout.h"
#include "commit/commit.h"
#include "scan/history.h"

namespace bergy {
namespace {

bool is_detached(const TableMetadata& clone) { return provenance_of(clone) && !shares_files(clone); }

// A purge deletes the table's last metadata file last. Another table may have the folder by now.
bool has_metadata_left(Storage& storage, const Pin& pin) {
  bool found = false;
  storage.list(pin.metadata_folder, [&](const FileInfo& file) {
    if (is_metadata_file(file.path) || is_dropped_metadata_file(file.path)) {
      const auto metadata = read_table_metadata(storage, file.path);
      found = table_id(*metadata) == pin.clone_id && !is_detached(*metadata);
    }
    return !found;
  });
  return found;
}

// In doubt it is.
bool is_needed(Catalog& catalog, Storage& storage, const Pin& pin) try {
  if (pin.metadata_folder.empty() || has_metadata_left(storage, pin)) return true;
  const auto clone = find_table(catalog, pin.clone_id);
  return clone && !is_detached(*clone->metadata);
} catch (const Error& error) {
  if (error.kind == Interrupted) throw;
  return true;
}

}  // namespace

std::optional<Table> find_table(Catalog& catalog, const std::string& id, const std::vector<std::string>& former_name) {
  const auto if_it_is = [&](const Name& name) -> std::optional<Table> {
    if (catalog.type_of(name) != EntryType::Table) return std::nullopt;
    Table table = catalog.load(name);
    return table_id(*table.metadata) == id ? std::optional(std::move(table)) : std::nullopt;
  };
  if (former_name.size() > 1) {
    if (auto table = if_it_is({{former_name.begin(), former_name.end() - 1}, former_name.back()})) return table;
  }
  for (const Namespace& space : catalog.namespaces()) {
    for (const std::string& leaf : catalog.list(space, EntryType::Table)) {
      if (auto table = if_it_is({space, leaf})) return table;
    }
  }
  return std::nullopt;
}

Table add_pin(const Table& source, const Pin& pin, SnapshotId snapshot) {
  return commit(source, [&](const Table& now, Attempt&) -> std::vector<Update> {
    require_snapshot(now, snapshot);
    return {SetRef{pin.name(), {snapshot, RefType::Tag, {.max_ref_age = INT64_MAX}}},
            SetProperties{{{pin.name(), pin.record()}}}};
  });
}

Table remove_pins(const Table& source, const std::vector<Pin>& pins) {
  return commit(source, [&](const Table& now, Attempt&) {
    std::vector<Update> updates;
    for (const Pin& pin : pins) {
      if (now.metadata->refs.contains(pin.name())) updates.emplace_back(RemoveRef{pin.name()});
      if (now.metadata->properties.contains(pin.name())) updates.emplace_back(RemoveProperties{{pin.name()}});
    }
    return updates;
  });
}

std::vector<Pin> needed_pins(Catalog& catalog, const Table& source) {
  std::vector<Pin> pins = pins_of(*source.metadata);
  std::erase_if(pins, [&](const Pin& pin) { return !is_needed(catalog, *source.storage, pin); });
  return pins;
}

Table release_pins(const Table& source) {
  std::vector<Pin> pins = source.catalog && !source.read_only ? pins_of(*source.metadata) : std::vector<Pin>();
  std::erase_if(pins, [&](const Pin& pin) { return is_needed(*source.catalog, *source.storage, pin); });
  if (pins.empty()) return source;
  source.runtime->note(
      fmt::format("{} no longer keeps files for {}, which is gone", to_string(source.name), clones_named(pins)));
  return remove_pins(source, pins);
}

std::string clones_named(const std::vector<Pin>& pins) {
  return (pins.size() == 1 ? "the clone " : "the clones ") + join(transformed(pins, &Pin::clone_name), ", ");
}

}  // namespace bergy
