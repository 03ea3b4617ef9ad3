// Transactions over several tables.
#include "api/shop.h"
#include "catalog/forwarding.h"

namespace bergy {
namespace {

using testing::ElementsAre;

class Limited final : public ForwardingCatalog {
 public:
  Limited(std::shared_ptr<Catalog> base, Atomicity most) : ForwardingCatalog(std::move(base)), most_(most) {}
  Atomicity atomicity() override { return most_; }

 private:
  void permit(const std::string& /*change*/) override {}

  Atomicity most_;
};

TEST_F(Shop, WritesToSeveralTablesShowOnlyOnceTheyAreCommitted) {
  LakeTransaction work(catalog);
  EXPECT_EQ(work.append(kReturns, work.scan(kOrders, {column("id") >= 2})), 2);
  EXPECT_EQ(work.delete_where(kOrders, column("id") >= 2), 2);
  EXPECT_EQ(work.upsert(kOrders, rows({{1, "east"}, {4, "west"}})), 2);
  work.alter(kReturns, {AddColumn{.field = optional_field(0, "reason", Kind::String)}});
  EXPECT_EQ(ids(work.scan(kReturns, {column("reason").is_null()})), (Ids{2, 3, 10}));
  expect_main({1, 2, 3}, {10});
  work.commit();
  expect_main({1, 4}, {2, 3, 10});
  EXPECT_EQ(catalog->load(kReturns).metadata->schema().fields.size(), 3);
  EXPECT_REFUSED(work.scan(kOrders), InvalidInput, "has ended");
  EXPECT_REFUSED(work.commit(), InvalidInput, "has ended");
}

TEST_F(Shop, ATransactionSeesEachTableAsItWasAtTheFirstRead) {
  LakeTransaction work(catalog);
  append(orders, rows({{4, "west"}}));
  EXPECT_EQ(ids(work.scan(kOrders)), (Ids{1, 2, 3, 4}));
  append(returns, rows({{11, "west"}}));
  create("later", {.columns = columns});
  EXPECT_EQ(ids(work.scan(kReturns)), Ids{10});
  EXPECT_REFUSED(work.scan({{"shop"}, "later"}), NotFound, "later");
  work.commit();
}

TEST_F(Shop, AConflictInOneTableCommitsNoneAndLeavesNoFile) {
  LakeTransaction work(catalog);
  const int at_first = count_files();
  work.append(kOrders, rows({{4, "west"}}));
  work.overwrite(kReturns, work.scan(kReturns));
  const int own = count_files() - at_first;
  delete_where(returns, column("id") == 10);
  const int before = count_files();
  EXPECT_REFUSED(work.commit(), Conflict, "shop.returns");
  expect_main({1, 2, 3}, {});
  EXPECT_EQ(count_files(), before - own);
}

TEST_F(Shop, ATableThatWasOnlyReadStopsTheCommitIfThoseRowsChanged) {
  LakeTransaction of_west(catalog), of_north(catalog);
  EXPECT_EQ(ids(of_west.scan(kOrders, {column("region") == "west"})), Ids{});
  EXPECT_EQ(ids(of_north.scan(kOrders, {column("region") == "north"})), Ids{1});
  of_west.append(kReturns, rows({{11, "west"}}));
  of_north.append(kReturns, rows({{12, "north"}}));
  append(orders, rows({{4, "west"}}));
  EXPECT_REFUSED(of_west.commit(), Conflict, "shop.orders");
  of_north.commit();
  expect_main({1, 2, 3, 4}, {10, 12});
}

TEST_F(Shop, TablesAreCreatedReplacedRenamedAndDroppedAtOnce) {
  const Name fresh = {{"shop"}, "fresh"};
  LakeTransaction work(catalog);
  work.create(fresh, {.columns = columns});
  work.append(fresh, work.scan(kOrders, {column("id") == 2}));
  work.drop(kOrders);
  EXPECT_REFUSED(work.scan(kOrders), NotFound, "orders");
  work.rename(fresh, kOrders);
  work.replace(kReturns, {.columns = {columns[0]}});
  work.append(kReturns, {{columns[0]}, {{20}}});
  expect_main({1, 2, 3}, {10});
  work.commit();
  expect_main({2}, {20});
  EXPECT_THAT(catalog->list({"shop"}, EntryType::Table), ElementsAre("orders", "returns"));
  EXPECT_EQ(ids(scan(returns.refreshed(), {.version = returns.metadata->head()->id})), Ids{10});
  EXPECT_EQ(ids(scan(orders)), (Ids{1, 2, 3}));  // the dropped table's files are kept
}

TEST_F(Shop, TwoTablesSwapTheirNames) {
  const Name aside = {{"shop"}, "aside"};
  LakeTransaction work(catalog);
  work.rename(kOrders, aside);
  work.rename(kReturns, kOrders);
  work.rename(aside, kReturns);
  work.append(kOrders, rows({{11, "west"}}));
  work.commit();
  expect_main({10, 11}, {1, 2, 3});
}

TEST_F(Shop, ANameThatARivalTookFirstStopsTheCommit) {
  LakeTransaction work(catalog);
  work.append(kOrders, rows({{4, "west"}}));
  work.create({{"shop"}, "fresh"}, {.columns = columns});
  create("fresh", {.columns = columns});
  EXPECT_REFUSED(work.commit(), Conflict, "shop.fresh");
  expect_main({1, 2, 3}, {10});
}

TEST_F(Shop, ARefusedCallLeavesTheRestOfTheTransaction) {
  LakeTransaction work(catalog);
  work.append(kOrders, rows({{4, "west"}}));
  EXPECT_REFUSED(work.append({{"shop"}, "retorns"}, rows({{11, "west"}})), NotFound, "retorns");
  EXPECT_REFUSED(work.append(kReturns, {{optional_field(0, "idd", Kind::Long)}, {{11}}}), NotFound, "idd");
  EXPECT_REFUSED(work.create(kReturns, {.columns = columns}), AlreadyExists, "shop.returns");
  EXPECT_REFUSED(work.create({{"shoq"}, "t"}, {.columns = columns}), NotFound, "shoq");
  EXPECT_REFUSED(work.rename(kOrders, kReturns), AlreadyExists, "shop.returns");
  EXPECT_REFUSED(work.alter(kOrders, {RefEdit{.name = "b"}}), Unsupported, "inside a transaction");
  LakeTransaction(std::move(work)).commit();
  expect_main({1, 2, 3, 4}, {10});
  EXPECT_REFUSED(LakeTransaction(nullptr), InvalidInput, "needs a catalog");
  EXPECT_REFUSED(LakeTransaction(catalog, {""}), InvalidInput, "name of a branch");
}

TEST_F(Shop, ATransactionOverSeveralTablesThatIsDroppedLeavesNoFile) {
  const int before = count_files();
  {
    LakeTransaction work(catalog);
    work.create({{"shop"}, "fresh"}, {.columns = columns});
    work.append({{"shop"}, "fresh"}, rows({{20, "west"}}));
    work.delete_where(kOrders, column("id") == 1);
    work.drop(kReturns);
    EXPECT_GT(count_files(), before);
  }
  EXPECT_EQ(count_files(), before);
  expect_main({1, 2, 3}, {10});
}

TEST_F(Shop, WhatTheCatalogCannotCommitTogetherIsRefusedBeforeAnyWork) {
  LakeTransaction one(std::make_shared<Limited>(catalog, Atomicity::OneTable));
  one.append(kOrders, one.scan(kReturns));
  const int before = count_files();
  EXPECT_REFUSED(one.append(kReturns, rows({{11, "west"}})), Unsupported, "shop.returns as well as shop.orders");
  EXPECT_EQ(count_files(), before);
  one.commit();

  LakeTransaction several(std::make_shared<Limited>(catalog, Atomicity::Tables));
  several.delete_where(kOrders, column("id") == 1);
  several.append(kReturns, rows({{1, "north"}}));
  EXPECT_REFUSED(several.drop(kReturns), Unsupported, "drop shop.returns");
  EXPECT_REFUSED(several.rename(kReturns, {{"shop"}, "other"}), Unsupported, "rename shop.returns");
  several.commit();
  expect_main({2, 3, 10}, {1, 10});
}

}  // namespace
}  // namespace bergy
