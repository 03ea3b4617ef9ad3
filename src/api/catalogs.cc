// The catalogs that a program opens. Under BERGY_BRANCH they refuse what main would show at once.
#include "bergy/connect.h"
#include "catalog/connect.h"
#include "lake/branch/guard.h"
#include "sql/workspace/branch.h"

namespace bergy {
namespace {

std::shared_ptr<Catalog> on_branch_of_process(const Scope& scope) {
  const auto branch = branch_of_process();
  return branch && branch != kMainBranch ? catalog_on_branch(scope, {*branch, main_changes_of_process()})
                                         : scope.catalog;
}

}  // namespace

std::shared_ptr<Catalog> connect_catalog(const std::string& name, const Properties& properties,
                                         std::shared_ptr<Runtime> runtime) {
  auto catalog = open_catalog(name, properties, runtime);
  return on_branch_of_process({std::move(catalog), std::move(runtime)});
}

std::shared_ptr<Catalog> sqlite_catalog(const std::string& warehouse, const std::string& name,
                                        std::shared_ptr<Runtime> runtime) {
  auto catalog = open_embedded_catalog(warehouse, name, runtime);
  return on_branch_of_process({std::move(catalog), std::move(runtime)});
}

}  // namespace bergy
