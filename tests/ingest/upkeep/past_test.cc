// Reading, judging and taking back the past of a table that a stream has thinned.
#include <fmt/ranges.h>

#include "bergy/changes.h"
#include "bergy/status.h"
#include "bergy/write.h"
#include "ingest/upkeep/fixture.h"

namespace bergy::tiny {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

// With a journal and without. A step takes two minutes, so the hours begin just before steps 30, 60, 90 and so on.
class ThinnedPastTest : public StreamFixture, public testing::WithParamInterface<bool> {
 protected:
  ThinnedPastTest() {
    if (GetParam()) use_journal();
    shape.properties["bergy.upkeep.keep-commits"] = "110";  // beyond the metadata log, so that its files go too
  }

  // Of half the rows. Returns the operation's id.
  std::string bad_delete() {
    delete_where(load(), column("id") < 100);
    return history(scope(), {.limit = 1})[0].id;
  }
  std::string notices() { return fmt::format("{}", fmt::join(std::exchange(warnings, {}), "\n")); }
};

TEST_P(ThinnedPastTest, AThinnedTimeGivesTheKeptStateBeforeItAndSaysSo) {
  stream_to(330);
  EXPECT_EQ(rows(load(), "bergy-hour-2026-01-01T02"), shape.after(59));
  for (const auto& [asked, kept] : {std::pair(75, 59), {59, 59}, {10, 1}, {100, 89}, {300, 300}}) {
    const Millis time = time_after.at(asked);
    EXPECT_EQ(rows(load(), AsOf{time}), shape.after(kept)) << asked;
    EXPECT_EQ(notices().find("newest kept state") != std::string::npos, asked != kept) << asked;
    EXPECT_EQ(rows(catalog_as_of(scope(), time)->load(tables[0])), shape.after(kept)) << asked;
    EXPECT_EQ(notices().find("newest kept state") != std::string::npos, asked != kept) << asked;
  }
  EXPECT_THROW(rows(load(), AsOf{time_after.at(0)}), Error);
}

TEST_P(ThinnedPastTest, ARewindTakesThePositionBackAndCanBeUndoneLater) {
  stream_to(330);
  const auto tags = hour_tags(load());
  const Millis before_rewind = clock->now();
  EXPECT_THAT(rewind(scope({"db"}), time_after.at(75)),
              Contains(Field(&UndoStep::action, HasSubstr("newest kept state"))));
  EXPECT_EQ(rows(load()), shape.after(59));
  EXPECT_EQ(hour_tags(load()), tags);
  EXPECT_TRUE(load().metadata->properties.contains(kStreamsSinceProperty));
  stream_to(260);
  EXPECT_EQ(rows(load()), shape.after(260));
  EXPECT_EQ(rows(load(), AsOf{before_rewind}), shape.after(330));
  rewind(scope({"db"}), before_rewind);
  EXPECT_EQ(rows(load()), shape.after(330));
}

TEST_P(ThinnedPastTest, ARollbackCrossesTheGaps) {
  stream_to(260);
  rollback_to_time(load(), time_after.at(75));
  EXPECT_THAT(notices(), HasSubstr("newest kept state"));
  EXPECT_EQ(step_of(load()), 59);
  rollback_to_snapshot(load(), load().metadata->head("bergy-hour-2026-01-01T01")->id);
  stream_to(40);
  EXPECT_EQ(rows(load()), shape.after(40));
}

TEST_P(ThinnedPastTest, TheTablesOfOneStreamGoBackToOneMoment) {
  tables.push_back({{"db"}, "u"});
  stream_to(20);
  // An hour begins between the snapshots of one commit.
  const Millis hour = FakeClock().time + kHour;
  hooks->before = [&](Call call, const std::string& path) {
    if (call == Call::Create && path.find("/u/metadata/") != path.npos && clock->time > hour - 2 * pace)
      clock->time = std::max(clock->time.load(), hour);
  };
  stream_to(45);
  delete_where(catalog->load(tables[1]), column("id") == 0);  // keeps a state of u alone
  stream_to(260);
  const Table other = catalog->load(tables[1]);
  EXPECT_GE(hour_tags(other).size(), 3);
  EXPECT_EQ(hour_tags(load()), hour_tags(other));
  for (const std::string& tag : hour_tags(other))
    EXPECT_EQ(step_of(other, other.metadata->head(tag)), step_of(load(), load().metadata->head(tag))) << tag;
  const auto past = catalog_as_of(scope(), time_after.at(50));
  const int64_t step = step_of(past->load(tables[1]));
  EXPECT_LT(step, 30);
  EXPECT_EQ(step_of(past->load(tables[0])), step);
  rewind(scope({"db"}), time_after.at(50));
  for (const Name& name : tables) EXPECT_EQ(rows(catalog->load(name)), shape.after(step));
}

TEST_P(ThinnedPastTest, AnotherWritersDeleteAlertsAndIsUndone) {
  stream_to(50);
  const std::string operation = bad_delete();
  const SnapshotId bad = head();
  stream_to(500);
  ASSERT_LT(load().metadata->snapshots.size(), 210);
  const std::vector<Alert> alerts = status(load()).alerts;
  ASSERT_EQ(alerts.size(), 1);
  EXPECT_THAT(alerts[0].command, ElementsAre("revert", "db.t", std::to_string(bad)));
  undo(scope(), {.operation_id = operation});
  EXPECT_EQ(rows(load()), shape.after(500));
  stream_to(700);
  EXPECT_THAT(status(load()).alerts, IsEmpty());
  EXPECT_THROW(revert(load(), bad), Error);
  EXPECT_EQ(rows(load()), shape.after(700));
}

TEST_F(StreamFixture, ARevertAmongUpsertsRestoresOnlyWhatTheStreamHasNot) {
  shape.keys = 4001;
  stream_to(50);
  delete_where(load(), column("id") < 2000);
  const SnapshotId bad = head();
  stream_to(1020);
  EXPECT_THROW(revert(load(), bad), Error);
  revert(load(), bad, {.on_conflict = OnConflict::Keep});
  EXPECT_EQ(rows(load()), shape.after(1020));
}

INSTANTIATE_TEST_SUITE_P(Upkeep, ThinnedPastTest, testing::Bool());

TEST_F(StreamFixture, APlainUndoPassesOverUpkeep) {
  use_journal();
  stream_to(16);
  ASSERT_EQ(history(scope(), {.limit = 1})[0].kind, "upkeep");
  undo(scope());
  EXPECT_EQ(rows(load()), shape.after(15));
}

}  // namespace
}  // namespace bergy::tiny
