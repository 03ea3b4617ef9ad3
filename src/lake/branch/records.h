// The files that a branch of the lake keeps in `.bergy/branches` of the warehouse: the views that it holds back, and
// the metadata files that `bergy serve` shows for it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// Iceberg's views have no branches, so the new definition waits in a record.
struct HeldView {
  std::string branch;
  View view;                  // its metadata location is the record's path
  std::string base_location;  // of the view that it is to replace; empty if it is new
  Millis at = 0;              // it rises with each record of one view
};

// Views are published with the tables, so the catalog must be able to commit both at once.
bool can_hold_views(Catalog& catalog);
// The newest record of each view. Without a branch, those of all.
std::vector<HeldView> held_views(Catalog& catalog, const std::optional<std::string>& branch);
// Takes the place of the view's earlier records.
View hold_view(Catalog& catalog, const Runtime& runtime, HeldView held);
void release_view(Catalog& catalog, const std::string& branch, const Name& name);
// Nullopt if the path is not that of a record.
std::optional<View> held_view_at(Catalog& catalog, const std::string& path);
bool have_same_definition(const ViewMetadata& a, const ViewMetadata& b);

std::string shown_metadata_path(const Catalog::Warehouse& warehouse, const std::string& branch, const Table& real);
// Without a branch, that of all.
void remove_shown_metadata(Catalog& catalog, const std::optional<std::string>& branch);

// Removes the shown files that are a day old, which the server writes again if it is asked, and the views of runs that
// have expired. Returns how many files that is.
int64_t tidy_branch_records(Catalog& catalog, Millis now, bool dry_run);

}  // namespace bergy
