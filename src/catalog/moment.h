// The tables and views that a statement or a transaction has read of one catalog, and whether they are of one moment.
#pragma once

#include <map>
#include <set>

#include "bergy/catalog.h"

namespace bergy {

// Each name is looked up once.
class Moment {
 public:
  explicit Moment(std::shared_ptr<Catalog> catalog) : catalog_(std::move(catalog)) {}

  // From now on, reads the catalog as it is now, if it can tell. Call it before the first read.
  void pin() { pinned_ = catalog_->freeze(); }
  bool is_pinned() const { return static_cast<bool>(pinned_); }

  std::optional<EntryType> type_of(const Name& name);
  const Table* table(const Name& name);  // null if there is none
  const View& view(const Name& name);
  void put(const Table& table);

  // Those that have changed since they were read, so that a joint commit may have been seen in part. The catalog is
  // asked only if there are several, and one of them is new since the last empty answer.
  std::vector<Name> changed();
  // Those that are new since then.
  std::vector<Name> unconfirmed() const;
  void confirm();
  // Reads all of them again, at one moment. Throws Conflict if writers leave none.
  void renew(const Runtime& runtime);

 private:
  Table load_pinned(const Name& name, const std::string& file);
  bool is_current(const Name& name) const;
  std::vector<Name> names() const;

  std::shared_ptr<Catalog> catalog_;
  Catalog::Lookup pinned_;
  std::map<Name, EntryType> types_;
  std::map<Name, Table> tables_;
  std::map<Name, View> views_;
  std::set<Name> confirmed_;
  std::optional<Name> newest_;  // all are of the moment of its load, if the others have not changed
};

}  // namespace bergy
