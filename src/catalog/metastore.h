// What a catalog needs from a database: a map from names to metadata files, with an atomic compare-and-swap.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bergy/catalog.h"
#include "bergy/error.h"
#include "catalog/journal.h"

namespace bergy {

// The write has landed, but a concurrent writer may still overwrite it, so reloading cannot settle the outcome.
struct Unsettled : Error {
  explicit Unsettled(std::string message)
      : Error(ErrorKind::CommitUnknown, std::move(message),
              "no file was deleted; once other writers have finished, look at the table before you try again") {}
};

// The server refused a swap. A proxy may have sent the request twice, so the swap may have landed all the same.
struct RefusedOnArrival : Error {
  RefusedOnArrival()
      : Error(ErrorKind::CommitUnknown, "the catalog refused it, perhaps because it had arrived before") {}
};

// Safe to use from several threads. A write that may or may not have happened throws CommitUnknown; any other
// exception means that it has not.
class Metastore {
 public:
  struct Traits {
    std::string product;            // as messages name it
    bool nested_namespaces = true;  // if false, the store is only given namespaces of one level
    bool views = true;
    std::optional<std::string> why_files_are_shared;
    bool swaps_together = false;
  };

  struct Entry {
    std::optional<EntryType> type;  // nullopt if the name belongs to something that is not Iceberg's
    std::string metadata_location;
  };

  // Some stores keep a summary of the metadata beside the pointer.
  struct Swap {
    Name name;
    std::string expected;                        // empty if the name must not exist yet
    std::string next;                            // in swap_together(), the same as `expected` only requires that
    std::shared_ptr<const TableMetadata> table;  // the content of `next`; either this or `view` is set
    std::shared_ptr<const ViewMetadata> view;
    Properties old_properties;  // those in `expected`, as far as they are known

    EntryType type() const { return view ? EntryType::View : EntryType::Table; }
  };

  virtual ~Metastore() = default;

  virtual Traits traits() const { return {}; }
  // How the store spells a new table, view or namespace level. Throws InvalidInput if it cannot hold the name.
  virtual std::string admit(const std::string& name) const { return name; }

  // The namespaces that were created or that hold an entry. Their parents may be left out.
  virtual std::vector<Namespace> namespaces() = 0;
  // Nullopt unless namespaces() has this namespace or one inside it.
  virtual std::optional<Properties> namespace_properties(const Namespace& space) = 0;
  // Returns false if it exists.
  virtual bool create_namespace(const Namespace& space, const Properties& properties) = 0;
  // The namespace must exist. No key is in both `set` and `remove`.
  virtual void update_namespace(const Namespace& space, const Properties& set,
                                const std::vector<std::string>& remove) = 0;
  virtual void drop_namespace(const Namespace& space) = 0;

  virtual std::vector<std::string> list(const Namespace& space, EntryType type) = 0;
  virtual std::optional<Entry> find(const Name& name) = 0;

  // Each of these returns false, and changes nothing, if the entries are not as it expects. None of them touches an
  // entry that is not Iceberg's.
  virtual bool swap(const Swap& swap) = 0;
  // Makes the moves and then the swaps, or nothing. The swaps are for different tables, and sorted by name. Needs
  // `Traits::swaps_together`.
  virtual bool swap_together(const std::vector<Swap>& /*swaps*/, std::span<const Move> /*moves*/) {
    throw Error(ErrorKind::Unsupported, "this catalog cannot commit to several tables at once");
  }
  virtual bool rename(const Name& from, const Name& to) = 0;
  virtual bool erase(const Name& name) = 0;
  // Erases the entry only if it still points to that file. This default checks first, and so is not atomic.
  virtual bool erase_at(const Name& name, const std::string& metadata_location) {
    return find(name).value_or(Entry()).metadata_location == metadata_location && erase(name);
  }

  // As Catalog::pointers().
  virtual std::optional<std::vector<std::pair<Name, std::string>>> pointers() { return std::nullopt; }

  // As Catalog::freeze().
  virtual Catalog::Lookup freeze() { return {}; }

  // As Catalog::journal().
  virtual Journal* journal() { return nullptr; }
  // Tells a store that has a journal whose its changes are. The author outlives every write.
  virtual void write_as(Author& /*author*/, const std::shared_ptr<Runtime>& /*runtime*/) {}

  // A store that is a file can be copied or moved. To detect that, it records each location at which it was written.
  struct Place {
    std::string file, warehouse;
    bool operator==(const Place&) const = default;
  };
  // Empty if the store is not a file.
  virtual std::string file() { return {}; }
  virtual std::vector<Place> places() { return {}; }
  virtual void add_place(const Place& /*place*/) {}
};

// For a store that reads all its entries at once.
Catalog::Lookup lookup_in(std::map<Name, Catalog::Entry> entries);

// For a store that keeps the properties of a namespace as one record.
Properties updated_properties(Properties properties, const Properties& set, const std::vector<std::string>& remove);

std::shared_ptr<Metastore> memory_metastore();

// The catalog that keeps its pointers in `metastore` and writes the metadata files itself. With an empty `warehouse`,
// tables can be created only in namespaces that have a location.
std::shared_ptr<Catalog> metastore_catalog(std::shared_ptr<Metastore> metastore, std::shared_ptr<Storage> storage,
                                           std::string warehouse, std::shared_ptr<Runtime> runtime);

}  // namespace bergy
