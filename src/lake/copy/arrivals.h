// Creates copies of tables and views in a catalog, for a clone or a restore. None appears before all have their files.
#pragma once

#include <list>

#include "format/clones.h"
#include "lake/copy/contents.h"
#include "storage/new_files.h"

namespace bergy {

struct Arrived {
  Name name;
  EntryType type = EntryType::Table;
  std::optional<SnapshotId> snapshot_id{};  // of main
  int64_t snapshots = 0;
  bool shares_files = false;
};

class Arrivals {
 public:
  // Throws AlreadyExists for a name that is taken, unless that is to be replaced. Else it creates the namespaces.
  Arrivals(Scope target, const Contents& contents, Renaming renaming, bool replace, bool dry_run);
  Arrivals(const Arrivals&) = delete;
  Arrivals& operator=(const Arrivals&) = delete;
  // If nothing has arrived, it takes the files and the namespaces away again.
  ~Arrivals();

  // Is given the new table, whose snapshots are still those of the source, and returns its metadata with files of its
  // own.
  using Fill = std::function<TableMetadata(const Table& home, NewFiles& files)>;
  // Writes the copy. It has a UUID of its own, and none of the source's holds and pins. Null in a dry run.
  const Table* add(const Table& source, bool shares_files, const Fill& fill);
  std::vector<Arrived> finish(RedirectView redirect);

 private:
  struct Arrival {
    Table table;
    std::unique_ptr<NewFiles> files;
  };

  void make_namespace(const Namespace& space, Properties properties);
  void make_room(const Name& name);

  Scope target_;
  const Contents& contents_;
  Renaming renaming_;
  bool replace_, dry_run_;
  std::vector<Namespace> made_;
  std::list<Arrival> arrivals_;
  std::vector<Arrived> arrived_;
};

}  // namespace bergy
