// A catalog for work on a branch of the lake. It holds views back, and refuses what would show on main at once.
#pragma once

#include <memory>
#include <string>

#include "bergy/undo.h"

namespace bergy {

struct OnBranch {
  std::string name;
  bool allow_main_changes = false;
  std::string refusal{};  // if it is not empty, nothing may be changed, and this says why
};

// It redirects no write: its users name the branch in each.
std::shared_ptr<Catalog> catalog_on_branch(const Scope& catalog, OnBranch branch);
// The reverse. Any other catalog stays as it is.
Scope off_branch(Scope scope);

// `change` completes "cannot ...".
[[noreturn]] void refuse_on_branch(const std::string& branch, const std::string& change);

}  // namespace bergy
