// Typed writes and transactions.
#include "api/orders.h"
#include "bergy/frontend/cursor.h"
#include "bergy/session.h"

namespace bergy {
namespace {

TEST_F(Orders, EachWriteReturnsTheTableThatItCommitted) {
  const std::vector<Field> only_id = {columns[0]};
  orders = upsert(orders, rows({{2, "east"}, {4, "west"}}));
  orders = upsert(orders, {only_id, {{1}, {5}}});
  orders = delete_where(orders, column("id") == 3);
  EXPECT_EQ(orders.metadata_location, orders.refreshed().metadata_location);
  EXPECT_THAT(scan(orders).all(),
              testing::UnorderedElementsAre(Row{1, "north"}, Row{2, "east"}, Row{4, "west"}, Row{5, {}}));
  EXPECT_EQ(ids(scan(overwrite(orders, rows({{9, "north"}})))), Ids{9});
}

TEST_F(Orders, AWriteToAnOutdatedTableKeepsWhatOthersDid) {
  append(orders, rows({{4, "south"}, {5, "west"}}));
  EXPECT_EQ(ids(scan(delete_where(orders, column("region") == "south"))), (Ids{1, 3, 5}));
  EXPECT_THAT(scan(upsert(orders, rows({{5, "east"}})), {column("id") == 5}).all(),
              testing::ElementsAre(Row{5, "east"}));
}

TEST_F(Orders, AChangeThatAnOutdatedTableDoesNotNeedIsStillMade) {
  const SnapshotId first = orders.metadata->head()->id;
  append(orders, rows({{4, "west"}, {5, "west"}}));
  delete_where(orders, column("id") == 4);
  Transaction work(orders);
  work.delete_where(column("id") == 5);
  work.commit();
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3}));
  append(orders, rows({{6, "west"}}));
  rollback_to_snapshot(orders, first);
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3}));
}

TEST_F(Orders, AStreamThatWasUsedIsNotTakenForNoRows) {
  const RowStream once = rows({{4, "west"}});
  overwrite(rehearsal(orders), once);
  EXPECT_REFUSED(overwrite(orders, once), InvalidInput, "read or written before");
  RowStream peeked = scan(orders);
  peeked.next();
  EXPECT_REFUSED(overwrite(orders, peeked), InvalidInput, "read or written before");
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3}));
}

TEST_F(Orders, AStreamThatFailedNeverSeemsToEnd) {
  Session session({.warehouse = testing::TempDir() + "never-written"});
  RowStream failing =
      open_cursor(session, "SELECT if(range = 500000, error('boom'), range) FROM range(1000000)", {})->read();
  EXPECT_REFUSED(failing.all(), InvalidInput, "boom");
  EXPECT_REFUSED(failing.next(), InvalidInput, "boom");
}

TEST_F(Orders, TheTableThatADryRunReturnsIsTheRealOne) {
  append(compact(orders, {.options = {{"rewrite-all", "true"}}, .dry_run = true}).table, rows({{4, "west"}}));
  append(expire(orders, {.dry_run = true}).table, rows({{5, "west"}}));
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3, 4, 5}));
}

TEST_F(Orders, WhatDoesNotFitIsRefusedAndNothingIsWritten) {
  const std::vector<Field> narrow = {required_field(0, "id", Kind::Int), optional_field(0, "region", fixed_type(2))};
  EXPECT_REFUSED(rows({{4}}), InvalidInput, "1 value for 2 columns");
  EXPECT_REFUSED(rows({{"4", "west"}}), InvalidInput, "in row 1, the value of id is no long");
  EXPECT_REFUSED(RowStream(narrow, {{int64_t{1} << 40, "ab"}}), InvalidInput, "is no int");
  EXPECT_REFUSED(RowStream(narrow, {{4, "a"}}), InvalidInput, "is no fixed");
  EXPECT_REFUSED(append(orders, rows({{4, "\xff"}})), InvalidInput, "region is no string");
  EXPECT_REFUSED(append(orders, {{optional_field(0, "id", Kind::Long)}, {Row{Value()}}}), InvalidInput, "id");
  EXPECT_REFUSED(append(orders, {{optional_field(0, "id", Kind::Double)}, {{1.5}}}), InvalidInput,
                 "without changing it");
  EXPECT_REFUSED(append(orders, {{optional_field(0, "idd", Kind::Long)}, {{4}}}), NotFound, "idd");
  EXPECT_REFUSED(upsert(orders, rows({{4, "a"}, {4, "b"}})), InvalidInput, "more than once");
  EXPECT_REFUSED(create("orders", {.columns = columns}), AlreadyExists, "shop.orders");
  EXPECT_REFUSED(create_table(*catalog, {{"shoq"}, "t"}, {.columns = columns}), NotFound, "shoq");
  EXPECT_EQ(orders.refreshed().metadata_location, orders.metadata_location);
}

TEST_F(Orders, ATypeOrATransformWithoutItsPartsIsRefused) {
  for (const Kind kind : {Kind::Decimal, Kind::Fixed, Kind::List, Kind::Map}) {
    const Field half = optional_field(0, "half", kind);
    EXPECT_REFUSED(alter(orders, {AddColumn{.field = half}}), InvalidInput, "");
    EXPECT_REFUSED(create("other", {.columns = {half}}), InvalidInput, "");
    EXPECT_REFUSED(RowStream({half}, {Row{Value()}}), InvalidInput, "");
  }
  for (const Transform& transform : {Transform{Transform::Bucket}, Transform{Transform::Truncate, -1}}) {
    EXPECT_REFUSED(alter(orders, {PartitionBy{{{{"id"}, transform}}}}), InvalidInput, "cannot apply");
    EXPECT_REFUSED(compact(orders, {.sort_by = {{{"id"}, transform}}}), InvalidInput, "cannot sort");
  }
  EXPECT_EQ(orders.refreshed().metadata_location, orders.metadata_location);
}

TEST(Rows, AreRefusedIfAValueWouldChangeOrIsNoneOfItsType) {
  const Value entry = Value::List{"k", 1};
  const Field map = optional_field(0, "m", map_type(0, {Kind::String}, 0, {Kind::Int}));
  EXPECT_EQ(RowStream({map}, {Row{Value(Value::List(1, entry))}}).all().size(), 1);
  EXPECT_REFUSED(RowStream({map}, {Row{Value(Value::List(2, entry))}}), InvalidInput, "m is no map");
  EXPECT_REFUSED(RowStream({optional_field(0, "f", Kind::Float)}, {Row{1e300}}), InvalidInput, "f is no float");
  EXPECT_REFUSED(RowStream({optional_field(0, "d", decimal_type(2, 0))}, {Row{Int128{100}}}), InvalidInput,
                 "d is no decimal");
  EXPECT_REFUSED(RowStream(static_cast<ArrowArrayStream*>(nullptr)), InvalidInput, "null");
}

TEST_F(Orders, ABranchIsWrittenAndMergedWithoutTouchingMainBefore) {
  orders = append(orders, rows({{4, "west"}}), {"fix"});
  orders = delete_where(orders, column("id") == 1, {"fix"});
  orders = append(orders, rows({{5, "west"}}));
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3, 5}));
  EXPECT_EQ(merge(orders, "fix", {.dry_run = true}).removed_rows, 1);
  const Guard has_five = {.check = [](const Table& table, const Snapshot& candidate) {
    if (ids(scan(table, {.version = candidate.id})).size() != 5) throw Error(CheckFailed, "too few");
  }};
  EXPECT_REFUSED(merge(orders, "fix", {.guard = has_five}), CheckFailed, "too few");
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3, 5}));
  EXPECT_EQ(ids(scan(merge(orders, "fix").move.table)), (Ids{2, 3, 4, 5}));
}

TEST_F(Orders, ATransactionSeesItsOwnWritesAndLandsWhole) {
  Transaction work(orders);
  work.alter({AddColumn{.field = optional_field(0, "note", Kind::String)}});
  EXPECT_EQ(work.append(rows({{4, "south"}})), 1);
  EXPECT_EQ(work.delete_where(column("region") == "south"), 2);
  EXPECT_EQ(ids(work.scan({column("note").is_null()})), (Ids{1, 3}));
  EXPECT_REFUSED(work.alter({RefEdit{.name = "b"}}), Unsupported, "inside a transaction");
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3}));
  EXPECT_EQ(work.commit().metadata->schema().fields.size(), 3);
  EXPECT_EQ(committed_ids(), (Ids{1, 3}));
  EXPECT_REFUSED(work.commit(), InvalidInput, "has ended");
}

TEST_F(Orders, ATransactionFailsIfWhatItReadHasChanged) {
  Transaction work(orders);
  EXPECT_EQ(ids(work.scan({column("region") == "west"})), Ids{});
  work.append(rows({{4, "west"}}));
  append(orders, rows({{5, "west"}}));
  EXPECT_REFUSED(work.commit(), Conflict, "shop.orders");
  EXPECT_EQ(committed_ids(), (Ids{1, 2, 3, 5}));
}

TEST_F(Orders, ATransactionThatIsDroppedLeavesNoFile) {
  const int before = count_files();
  Transaction(orders).append(rows({{4, "west"}}));
  EXPECT_EQ(count_files(), before);
}

}  // namespace
}  // namespace bergy
