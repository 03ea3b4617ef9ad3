#include "base/errors.h"
#include "base/text.h"
#include "bergy/catalog.h"

namespace bergy {

std::string to_string(const Namespace& space) { return join(space, "."); }

std::string to_string(const Name& name) {
  return name.space.empty() ? name.name : to_string(name.space) + "." + name.name;
}

Table Table::refreshed() const {
  if (!catalog) return *this;
  Table fresh = catalog->load(name);
  if (!metadata->uuid.empty() && fresh.metadata->uuid != metadata->uuid) {
    throw Error(Conflict, fmt::format("{} was dropped and created anew in the meantime", to_string(name)),
                "look at the new table before you try again");
  }
  return fresh;
}

}  // namespace bergy
