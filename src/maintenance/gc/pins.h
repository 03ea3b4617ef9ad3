// Keeps a clone's pin for as long as the clone exists, or could be brought back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bergy/catalog.h"
#include "format/clones.h"

namespace bergy {

// The table with that table_id(), whatever it is called by now. It first tries `former_name`, and then every table.
std::optional<Table> find_table(Catalog& catalog, const std::string& id,
                                const std::vector<std::string>& former_name = {});

Table add_pin(const Table& source, const Pin& pin, SnapshotId snapshot);
Table remove_pins(const Table& source, const std::vector<Pin>& pins);

// Those whose clone is in the catalog, or still has a metadata file. `source` may have been dropped.
std::vector<Pin> needed_pins(Catalog& catalog, const Table& source);
// Removes the others.
Table release_pins(const Table& source);

// "the clone dev.t", or "the clones dev.t, qa.t".
std::string clones_named(const std::vector<Pin>& pins);

}  // namespace bergy
