// A store of pointers to metadata files with an atomic swap: all that a catalog needs from a database.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// Safe to use from several threads. A write that may or may not have happened throws CommitUnknown; any other
// exception means that it has not.
class Metastore {
 public:
  struct Entry {
    EntryType type;
    std::string metadata_location;
  };

  virtual ~Metastore() = default;

  // Those that were created or that hold an entry; their parents need not be among them.
  virtual std::vector<Namespace> namespaces() = 0;
  virtual Properties namespace_properties(const Namespace& space) = 0;
  virtual void create_namespace(const Namespace& space, const Properties& properties) = 0;
  virtual void drop_namespace(const Namespace& space) = 0;

  virtual std::vector<std::string> list(const Namespace& space, EntryType type) = 0;
  virtual std::optional<Entry> find(const Name& name) = 0;

  // Each of these returns false, and changes nothing, if the entries are not as it expects.
  virtual bool insert(const Name& name, const Entry& entry) = 0;
  virtual bool swap(const Name& name, const std::string& expected, const std::string& next) = 0;
  virtual bool rename(const Name& from, const Name& to) = 0;
  virtual bool erase(const Name& name) = 0;
};

std::shared_ptr<Metastore> memory_metastore();

// The catalog that keeps its pointers in `metastore` and writes the metadata files itself.
std::shared_ptr<Catalog> metastore_catalog(std::shared_ptr<Metastore> metastore, std::shared_ptr<Storage> storage,
                                           std::string warehouse, std::shared_ptr<Runtime> runtime);

}  // namespace bergy
