// Branches of the lake: listing, publishing and dropping them.
#include "bergy/publish.h"

#include "api/shop.h"

namespace bergy {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::SizeIs;

const Name kFresh = {{"shop"}, "fresh"};

// On the branch `fix`, order 1 has become a return.
class Publishing : public Shop {
 protected:
  Publishing() {
    LakeTransaction work(catalog, {"fix"});
    work.append(kReturns, work.scan(kOrders, {column("id") == 1}));
    work.delete_where(kOrders, column("id") == 1);
    work.commit();
  }

  void create_on_branch() {
    LakeTransaction work(catalog, {"fix"});
    work.create(kFresh, {.columns = columns});
    work.append(kFresh, rows({{20, "west"}}));
    work.commit();
  }

  static std::vector<MergeMethod> methods(const std::vector<Published>& published) {
    std::vector<MergeMethod> all(published.size());
    std::ranges::transform(published, all.begin(), &Published::method);
    return all;
  }

  const Scope lake{catalog, std::make_shared<Runtime>()};
};

TEST_F(Publishing, BranchesAreListedWithTheirTables) {
  const Table newest = append(returns, rows({{11, "west"}}), {"audit"});
  const std::vector<LakeBranch> all = branches(lake);
  ASSERT_THAT(all, SizeIs(2));
  EXPECT_THAT(all[0], FieldsAre("audit", ElementsAre(kReturns), IsEmpty(), newest.metadata->head("audit")->timestamp,
                                std::nullopt));
  EXPECT_THAT(all[1].tables, ElementsAre(kOrders, kReturns));
  EXPECT_THAT(branches({catalog, lake.runtime, {"shop", "orders"}}), SizeIs(1));
}

TEST_F(Publishing, EveryTableIsFastForwardedAndTheBranchGoes) {
  expect_main({1, 2, 3}, {10});
  const SnapshotId head = orders.refreshed().metadata->head("fix")->id;
  const std::vector<Published> published = publish(lake, "fix");
  EXPECT_THAT(methods(published), ElementsAre(MergeMethod::FastForward, MergeMethod::FastForward));
  EXPECT_THAT(published.at(0), FieldsAre(kOrders, EntryType::Table, MergeMethod::FastForward, head, 0, 0));
  expect_main({2, 3}, {1, 10});
  EXPECT_THAT(branches(lake), IsEmpty());
  EXPECT_THAT(publish(lake, "fix"), IsEmpty());
  EXPECT_REFUSED(publish(lake, "main"), InvalidInput, "published to");
}

TEST_F(Publishing, WhatMainGainedMeanwhileIsKept) {
  append(orders, rows({{4, "west"}}));
  append(returns, rows({{11, "west"}}));
  const std::vector<Published> published = publish(lake, "fix", {.keep_branch = true});
  const auto head = [](const Table& table) { return table.refreshed().metadata->head()->id; };
  EXPECT_THAT(published,
              ElementsAre(FieldsAre(kOrders, EntryType::Table, MergeMethod::Rows, head(orders), 0, 1),
                          FieldsAre(kReturns, EntryType::Table, MergeMethod::CherryPicks, head(returns), 1, 0)));
  EXPECT_THAT(methods(publish(lake, "fix")), ElementsAre(MergeMethod::NothingNew, MergeMethod::NothingNew));
  expect_main({2, 3, 4}, {1, 10, 11});
}

TEST_F(Publishing, AConflictInOneTablePublishesNone) {
  upsert(orders, rows({{1, "east"}}));
  EXPECT_REFUSED(publish(lake, "fix"), Conflict, "shop.orders");
  expect_main({1, 2, 3}, {10});
  EXPECT_THAT(branches(lake).at(0).tables, SizeIs(2));
}

TEST_F(Publishing, AFailedCheckAndADryRunChangeNothing) {
  append(orders, rows({{4, "west"}}));
  const int before = count_files();
  const auto refuse = [](const std::shared_ptr<Catalog>& candidate) {
    EXPECT_EQ(ids(scan(candidate->load(kOrders))), (Ids{2, 3, 4}));
    EXPECT_EQ(ids(scan(candidate->load(kReturns))), (Ids{1, 10}));
    throw Error(CheckFailed, "too few");
  };
  EXPECT_REFUSED(publish(lake, "fix", {.check = refuse}), CheckFailed, "too few");
  EXPECT_REFUSED(publish(lake, "fix", {.check = refuse, .dry_run = true}), CheckFailed, "too few");
  EXPECT_THAT(methods(publish(lake, "fix", {.dry_run = true})),
              ElementsAre(MergeMethod::Rows, MergeMethod::FastForward));
  expect_main({1, 2, 3, 4}, {10});
  EXPECT_EQ(count_files(), before);
}

TEST_F(Publishing, TheCheckRunsAgainIfATableThatItLoadedChanges) {
  const Table other = create("other", {.columns = columns});
  for (const Table& table : {other, returns}) {
    append(orders, rows({{table.name == kReturns ? 5 : 4, "west"}}), {"fix"});
    append(returns, rows({{table.name == kReturns ? 5 : 4, "west"}}), {"fix"});
    std::vector<Ids> seen;
    const auto check = [&](const std::shared_ptr<Catalog>& candidate) {
      seen.push_back(ids(scan(candidate->load(table.name), {column("id") == 30})));
      if (seen.size() == 1) append(table, rows({{30, "west"}}));
    };
    publish(lake, "fix", {.check = check});
    EXPECT_THAT(seen, ElementsAre(Ids{}, Ids{30})) << table.name.name;
  }
  expect_main({2, 3, 4, 5}, {1, 4, 5, 10, 30});
}

TEST_F(Publishing, AWriteThatReachesTheBranchDuringTheCheckIsNotLost) {
  int checks = 0;
  publish(lake, "fix", {.check = [&](const auto&) {
            if (++checks == 1) append(returns, rows({{11, "west"}}), {"fix"});
          }});
  EXPECT_EQ(checks, 2);
  expect_main({2, 3}, {1, 10, 11});
}

TEST_F(Publishing, AScopeTakesOnlyItsOwnTables) {
  EXPECT_THAT(publish({catalog, lake.runtime, {"shop", "returns"}}, "fix"), SizeIs(1));
  expect_main({1, 2, 3}, {1, 10});
  EXPECT_THAT(branches(lake).at(0).tables, ElementsAre(kOrders));
}

TEST_F(Publishing, ANewTableIsEmptyOnMainUntilThen) {
  create_on_branch();
  EXPECT_EQ(ids(scan(catalog->load(kFresh))), Ids{});
  EXPECT_THAT(publish(lake, "fix"), SizeIs(3));
  EXPECT_THAT(drop_branch(lake, "fix"), IsEmpty());
  EXPECT_EQ(ids(scan(catalog->load(kFresh))), Ids{20});
}

TEST_F(Publishing, WhatMainWouldShowAtOnceIsRefusedOnABranch) {
  LakeTransaction work(catalog, {"fix"});
  EXPECT_REFUSED(work.drop(kOrders), Denied, "drop shop.orders");
  EXPECT_REFUSED(work.rename(kOrders, kFresh), Denied, "rename shop.orders");
  EXPECT_REFUSED(work.alter(kOrders, {AddColumn{.field = optional_field(0, "note", Kind::String)}}), Denied, "columns");
  EXPECT_EQ(ids(work.scan(kOrders)), (Ids{2, 3}));
}

TEST_F(Publishing, DroppingABranchTakesTheTablesThatOnlyItHasWritten) {
  create_on_branch();
  EXPECT_THAT(drop_branch(lake, "fix", true), SizeIs(3));
  EXPECT_THAT(branches(lake).at(0).tables, SizeIs(3));
  EXPECT_THAT(drop_branch(lake, "fix").at(0), FieldsAre("shop.fresh", testing::StartsWith("drop the table")));
  EXPECT_THAT(branches(lake), IsEmpty());
  EXPECT_EQ(catalog->type_of(kFresh), std::nullopt);
  expect_main({1, 2, 3}, {10});

  create_on_branch();
  append(catalog->load(kFresh), rows({{21, "west"}}));
  EXPECT_THAT(drop_branch(lake, "fix").at(0).action, testing::StartsWith("drop its branch"));
  EXPECT_EQ(ids(scan(catalog->load(kFresh))), Ids{21});
}

}  // namespace
}  // namespace bergy
