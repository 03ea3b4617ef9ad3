// Finding what is on a branch of the lake.
#pragma once

#include <functional>
#include <vector>

#include "bergy/undo.h"
#include "lake/branch/records.h"

namespace bergy {

std::vector<Name> table_names_in(const Scope& scope);
// Any engine may have written a branch, so only loading every table tells. `visit` is called by one thread at a time.
void for_each_table_in(const Scope& scope, const std::function<void(const Table&)>& visit);

// Whether it has the branch, or was created on it.
bool is_on_branch(const TableMetadata& metadata, const std::string& branch);
// Sorted.
std::vector<Name> tables_on_branch(const Scope& scope, const std::string& branch);
std::vector<HeldView> views_on_branch(const Scope& scope, const std::optional<std::string>& branch);

// The newest commit of the branch that main has too; null if there is none.
const Snapshot* fork_of(const TableMetadata& metadata, const std::string& branch);

// A line for each commit that a main has got since that time, with its table and its writer.
std::vector<std::string> moves_of_main(const Scope& scope, Millis since);

}  // namespace bergy
