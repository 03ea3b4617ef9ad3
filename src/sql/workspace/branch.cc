// Puts a session on a branch of the lake.
#include "sql/workspace/branch.h"

#include <cstdlib>

#include "catalog/author.h"
#include "catalog/connect.h"
#include "format/properties.h"
#include "lake/branch/names.h"
#include "net/settings.h"
#include "sql/workspace/workspace.h"

namespace bergy {

std::optional<std::string> branch_of_process() {
  const char* name = std::getenv(kBranchVariable);  // NOLINT(concurrency-mt-unsafe): bergy never changes it
  // Most often that is a shell variable which was not set, and the job must not write to main for it.
  if (name && *name == '\0')
    throw Error(InvalidInput, fmt::format("{} is empty", kBranchVariable), "name a branch, or main, or unset it");
  return name ? std::optional<std::string>(name) : std::nullopt;
}

bool main_changes_of_process() {
  return *boolean_property({{kAllowVariable, first_variable({kAllowVariable}).value_or("false")}}, kAllowVariable);
}

std::string identity_of(const std::string& name, const CatalogSettings& settings) {
  const bool is_sql = catalog_type(settings.properties) == "sql";  // one database holds many, by their names
  const std::string which = is_sql ? name : string_property(settings.properties, "warehouse").value_or("");
  return operation_id_of(fmt::format("{}\n{}", string_property(settings.properties, "uri").value_or(""), which), "");
}

std::shared_ptr<Catalog> Workspace::on_branch(const std::string& name) {
  if (!branch_) return connection(name);
  std::shared_ptr<Catalog>& catalog = branch_catalogs_[name];
  if (catalog) return catalog;
  OnBranch branch{*branch_, allows_main_changes_};
  const auto settings = only_in_ ? known.by_name.find(name) : known.by_name.end();
  const auto served = first_variable({kServedVariable});
  if (settings != known.by_name.end() && identity_of(name, settings->second) != only_in_ &&
      (!served || served != string_property(settings->second.properties, "uri"))) {
    branch.refusal =
        fmt::format("cannot change the catalog {} in {}: the run that made the branch {} publishes another", name,
                    settings->second.origin, *branch_);
  }
  return catalog = catalog_on_branch({connection(name), runtime}, std::move(branch));
}

void Workspace::use_branch(const std::optional<std::string>& name) {
  branch_ = name == kMainBranch ? std::nullopt : name;
  if (name) settings[kWapBranch] = *name;
  if (!name) settings.erase(kWapBranch);
  branch_catalogs_.clear();
  forget_catalogs();
}

void Workspace::give_branch(const std::optional<std::string>& name, std::optional<std::string> only_in) {
  refuse_in_transaction("changing the branch");
  if (name && *name != kMainBranch) check_branch_name(*name);
  given_branch_ = name == kMainBranch ? std::nullopt : name;
  only_in_ = given_branch_ ? std::move(only_in) : std::nullopt;
  use_branch(given_branch_);
}

void Workspace::set_branch(const std::optional<std::string>& name) {
  if (name && *name != kMainBranch) check_branch_name(*name);
  if (given_branch_ && name && name != given_branch_) {
    throw Error(Denied, fmt::format("cannot go to {}: the session was started on the branch {}", *name, *given_branch_),
                "to read or write another branch of one table, name it as  table.branch_<name>");
  }
  const std::optional<std::string> next = name ? name : given_branch_;
  if (next == string_property(settings, kWapBranch)) return;
  if (std::ranges::any_of(transactions_, [](const auto& open) { return open.second->has_begun(); }))
    refuse_in_transaction("changing the branch, once a table has been used,");
  transactions_.clear();
  use_branch(next);
}

void Workspace::allow_main_changes(bool allowed) {
  if (allowed == allows_main_changes_) return;
  refuse_in_transaction(fmt::format("changing {}", kAllowMainChanges));
  allows_main_changes_ = allowed;
  use_branch(string_property(settings, kWapBranch));
}

void Workspace::on_main(const std::function<void()>& work, const std::string& catalog_name,
                        const std::shared_ptr<Catalog>& stand_in) {
  const auto branch = string_property(settings, kWapBranch);
  const auto given = given_;
  const auto come_back = [&] {
    given_ = given;
    use_branch(branch);
  };
  try {
    if (stand_in) given_[catalog_name] = stand_in;
    use_branch(std::nullopt);
    work();
  } catch (...) {
    come_back();
    throw;
  }
  come_back();
}

}  // namespace bergy
