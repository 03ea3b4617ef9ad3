#include "maintenance/deletion.h"

#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "catalog/hadoop.h"
#include "format/properties.h"
#include "maintenance/grace.h"
#include "storage/paths.h"

namespace bergy {
namespace {

// A table that we may not read, or cannot, still lives around its metadata file.
std::optional<Table> unreadable_table(Catalog& catalog, const Name& name) try {
  const auto pointer = catalog.pointer(name);
  if (!pointer) return std::nullopt;
  const std::string folder(parent_of(pointer->metadata_location));
  TableMetadata metadata{.location = std::string(file_name_of(folder) == "metadata" ? parent_of(folder) : folder)};
  return Table{.name = name, .metadata = std::make_shared<const TableMetadata>(std::move(metadata))};
} catch (const Error& error) {
  if (error.kind == Unavailable || error.kind == Interrupted) throw;
  return std::nullopt;
}

std::vector<Table> other_tables(const Table& table) {
  std::vector<Table> others;
  if (!table.catalog) return others;
  for (const Namespace& space : table.catalog->namespaces()) {
    for (const std::string& name : table.catalog->list(space, EntryType::Table)) {
      if (Name{space, name} == table.name) continue;
      try {
        others.push_back(table.catalog->load({space, name}));
        // Only where it lives matters here, and a catalog may hold thousands of long histories.
        const TableMetadata& full = *others.back().metadata;
        others.back().metadata = std::make_shared<const TableMetadata>(
            TableMetadata{.uuid = full.uuid, .location = full.location, .properties = full.properties});
      } catch (const Error& error) {
        if (error.kind == Unavailable || error.kind == Interrupted) throw;
        if (auto other = error.kind == NotFound ? std::nullopt : unreadable_table(*table.catalog, {space, name}))
          others.push_back(*std::move(other));
      }
    }
  }
  return others;
}

int64_t size_of(Storage& storage, const ReachedFile& file) {
  try {
    return file.size > 0 ? file.size : storage.open(file.path)->size();
  } catch (const Error&) {
    return 0;  // the deletion reports whatever is wrong with the file
  }
}

}  // namespace

void require_gc_enabled(const Table& table, std::string_view action) {
  if (const auto why = table.catalog ? table.catalog->why_files_are_shared() : std::nullopt) {
    throw Error(Unsupported, fmt::format("cannot {} {}: {}", action, to_string(table.name), *why),
                "leave the deletion of files to the catalog's own garbage collector, which sees all that needs them");
  }
  if (!boolean_property(table.metadata->properties, "gc.enabled").value_or(true)) {
    throw Error(InvalidInput,
                fmt::format("cannot {} {}: gc.enabled is false, which means that its files may belong to another table",
                            action, to_string(table.name)),
                "if no other table uses them, set the table property 'gc.enabled' to true");
  }
}

std::vector<Table> require_sole_ownership(const Table& table, std::string_view action) {
  const TableMetadata& metadata = *table.metadata;
  require_gc_enabled(table, action);
  std::vector<Table> others = other_tables(table);
  for (const Table& other : others) {
    const bool same_uuid = !metadata.uuid.empty() && other.metadata->uuid == metadata.uuid;
    if (!same_uuid && !may_be_same_place(other.metadata->location, metadata.location)) continue;
    throw Error(InvalidInput,
                fmt::format("cannot {} {}: {} has the same {}, and may need its files", action, to_string(table.name),
                            to_string(other.name), same_uuid ? "UUID" : "location"),
                "drop one of the two without PURGE; that deletes no file");
  }
  return others;
}

void Deletion::throw_if_incomplete() const {
  if (failures.empty()) return;
  std::string message = counted(std::ssize(failures), "file") + " could not be deleted";
  for (size_t i = 0; i < std::min<size_t>(failures.size(), 10); ++i)
    message += fmt::format("\n  {}: {}", failures[i].path, failures[i].reason);
  throw Error(Unavailable, message,
              "the table is whole; once the cause is gone, another expiry or remove_orphan_files deletes what is left");
}

Deletion delete_files(const Table& table, const FileList& files, int concurrency) {
  Deletion result;
  std::mutex mutex;
  size_t done = 0;
  // Deleting waits on the disk or the network, so it gains from more threads than there are cores.
  int threads = table.runtime->threads == 1 ? 1 : 4 * table.runtime->threads;
  // A remote store overlaps the requests of one large batch by itself.
  const int requests = concurrency > 0 ? 0 : table.storage->requests_in_flight(table.metadata->location);
  const size_t batch_size = requests > 0 ? 4000 : 250;
  if (concurrency > 0 || requests > 0) threads = std::clamp(concurrency, 1, 256);
  parallel_for(threads, (files.size() + batch_size - 1) / batch_size, [&](size_t batch) {
    if (table.runtime->interrupted) {
      throw Error(Interrupted, "interrupted while deleting files that are no longer needed",
                  "the table is whole; another expiry or remove_orphan_files deletes what is left");
    }
    const size_t begin = batch * batch_size;
    std::vector<ReachedFile> chosen;
    std::vector<std::string> paths;
    for (size_t i = begin; i < std::min(files.size(), begin + batch_size); ++i) chosen.push_back(files[i]);
    parallel_for(requests, chosen.size(), [&](size_t i) { chosen[i].size = size_of(*table.storage, chosen[i]); });
    paths.reserve(chosen.size());
    for (ReachedFile& file : chosen) paths.push_back(std::move(file.path));
    const auto failures = table.storage->remove(paths);
    const std::lock_guard lock(mutex);
    done += paths.size();
    if (table.runtime->progress)
      table.runtime->progress("deleting", static_cast<double>(done) / static_cast<double>(files.size()));
    result.failures.insert(result.failures.end(), failures.begin(), failures.end());
    for (size_t i = 0; i < paths.size(); ++i) {
      if (std::ranges::count(failures, paths[i], &RemoveFailure::path) > 0) continue;
      ++result.counts.at(static_cast<size_t>(chosen[i].kind));
      result.bytes += chosen[i].size;
    }
  });
  return result;
}

Deletion purge_table(const Table& loaded) {
  if (!loaded.catalog) fail(Denied, "cannot purge {}: it is in no catalog", to_string(loaded.name));
  const Table table = loaded.refreshed();  // it may have more files by now, and its name may mean another table
  require_sole_ownership(table, "purge");
  FileList files;
  const auto doom = [&](const ReachedFile& file) { files.push_back(file); };
  Reach reach;
  reach.add_table(table, doom);
  add_held(reach, table, doom);
  files.erase_if(
      [&](const ReachedFile& file) { return file.kind == FileKind::Metadata && !table.storage->exists(file.path); });
  drop_for_purge(table);
  return delete_files(table, files);
}

}  // namespace bergy
