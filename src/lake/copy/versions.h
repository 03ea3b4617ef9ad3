// Puts a rewritten history in the place of a table's own: in its holds, its catalog and its earlier metadata files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <set>
#include "maintenance/gc/grace.h"

namespace bergy {

// The table with only some of its snapshots, and the refs to those. It has no statistics.
Table with_snapshots(Table table, const std::function<bool(const Snapshot&)>& wanted);
// The same for those that have all their files.
Table intact_part(const Table& table);

// A table, and the records of its holds: all that names files which must be kept.
struct Versions {
  // Other engines know nothing of holds, so a held snapshot that has lost a file is left out. With `is_dropped`, so is
  // any other.
  explicit Versions(const Table& table, bool is_dropped = false);

  std::vector<Table> all;   // the table first
  std::vector<Hold> holds;  // of the others

  // Rewrites each of them, and writes new records for the holds. Adds every rewritten snapshot to `snapshots`.
  TableMetadata rewrite(const std::function<TableMetadata(const Table&)>& rewritten, NewFiles& files,
                        Snapshots& snapshots) const;
};

// Changes every path that the metadata itself holds.
void move_paths(TableMetadata& metadata, const std::function<std::string(const std::string&)>& moved);
// Replaces each snapshot by the one with its id, if there is one. Returns whether that has changed any.
bool take_snapshots(TableMetadata& metadata, const Snapshots& rewritten);

// Whether the catalog lets a client say which metadata file a name means.
bool can_swap_history(const Table& table);
// `next` must have the next_uuid(), so that no writer which has loaded the table can commit. Returns the table
// with it, or nullopt if another commit came first; then `files` still holds its files.
std::optional<Table> swap_history(const Table& table, TableMetadata next, NewFiles& files);

// Gives the rewritten snapshots to the table's other metadata files, in place, so that its history still reads. `edit`
// is called for each that changes. Files whose names are in `spared` stay as they are. Returns the metadata files in
// its folder that are of other tables.
std::vector<std::string> update_other_versions(const Table& now, const Snapshots& rewritten,
                                               const std::function<void(TableMetadata&)>& edit,
                                               const std::set<std::string>& spared = {});
void replace_metadata(Storage& storage, const std::string& path, const TableMetadata& metadata);

}  // namespace bergy
