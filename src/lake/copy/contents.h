// All that a table, a namespace or a catalog holds at one moment, and the names that a copy of it gets.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bergy/undo.h"

namespace bergy {

struct Contents {
  std::map<Namespace, Properties> spaces;  // those in the scope, and the one that holds it
  std::vector<Table> tables;
  std::vector<View> views;
};
// Throws NotFound if the scope names nothing.
Contents contents_of(const Scope& scope);

std::vector<std::string> parts_of(const Name& name);

// A name that starts with the parts `from` starts with `to` instead.
struct Renaming {
  std::string from_catalog, to_catalog;
  std::vector<std::string> from, to;

  Namespace of(Namespace parts) const;
  Name of(const Name& name) const;
};

// Makes a view read the copies of these tables and views. That takes SQL, which is known only further up.
using RedirectView = ViewVersion (*)(ViewVersion, const Renaming&, const std::vector<Name>&);

}  // namespace bergy
