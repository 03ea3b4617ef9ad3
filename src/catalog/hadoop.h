// The catalog that is only folders, in the layout of Iceberg's HadoopCatalog.
#pragma once

#include <memory>
#include <string>

#include "bergy/catalog.h"

namespace bergy {

// Reads on any storage, and commits on one that can publish a file atomically.
std::shared_ptr<Catalog> hadoop_catalog(std::shared_ptr<Storage> storage, std::string warehouse,
                                        std::shared_ptr<Runtime> runtime);

// A catalog that stands in front of another, which drop_for_purge must reach.
class WrappingCatalog : public Catalog {
 public:
  virtual Catalog& wrapped() = 0;
};

// Takes a table out of its catalog, for a caller that goes on to delete its files. A Hadoop catalog refuses a plain
// drop(), since there the entry is the metadata files themselves.
void drop_for_purge(const Table& table);

}  // namespace bergy
