// Erases rows from all of a table's history, and from the copies of it that can be reached.
#pragma once

#include <string>
#include <vector>

#include "bergy/undo.h"
#include "lake/backup/place.h"
#include "lake/erase/eraser.h"

namespace bergy {

struct EraseRequest {
  Scope table;  // it may have been dropped
  Condition condition;
  std::vector<BackupPlace> backups;
  bool confirm = false;          // else it only plans
  bool give_up_history = false;  // where the catalog cannot swap in a rewritten one
};

// Of one table, in the catalog or in a backup. It never has a value of the rows.
struct Erased {
  std::string table, place;
  Eraser::Plan plan{};
  int64_t current_rows = 0;  // that main shows
  int64_t orphans = 0;
  std::vector<std::string> unreached{};
};

// Throws CheckFailed if a search afterwards still finds such rows. It can be run again after it was cut short.
std::vector<Erased> erase(const EraseRequest& request);

}  // namespace bergy
