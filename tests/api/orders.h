// A small table in memory, made through the public headers alone.
#pragma once

#include <algorithm>

#include "bergy/changes.h"
#include "bergy/maintenance.h"
#include "bergy/write.h"
#include "support/refusal.h"

namespace bergy {

class Orders : public testing::Test {
 protected:
  Orders() {
    catalog->create_namespace({"shop"}, {});
    orders = append(create("orders", {.columns = columns, .identifier = {{"id"}}}),
                    rows({{1, "north"}, {2, "south"}, {3, {}}}));
  }

  Table create(const std::string& name, const TableDefinition& definition) {
    return create_table(*catalog, {{"shop"}, name}, definition);
  }
  RowStream rows(const std::vector<Row>& values) const { return {columns, values}; }

  // The first column, in order.
  static std::vector<int64_t> ids(RowStream stream) {
    std::vector<int64_t> found;
    for (const Row& row : stream.all()) found.push_back(row[0].integer());
    std::ranges::sort(found);
    return found;
  }
  std::vector<int64_t> committed_ids() const { return ids(scan(orders.refreshed())); }
  int count_files() const {
    int count = 0;
    storage->list("/lake", [&](const FileInfo&) { return ++count > 0; });
    return count;
  }

  const std::vector<Field> columns = {required_field(1, "id", Kind::Long), optional_field(2, "region", Kind::String)};
  std::shared_ptr<Storage> storage = memory_storage();
  std::shared_ptr<Catalog> catalog = memory_catalog(storage, "/lake", std::make_shared<Runtime>());
  Table orders;
};

using Ids = std::vector<int64_t>;

}  // namespace bergy
