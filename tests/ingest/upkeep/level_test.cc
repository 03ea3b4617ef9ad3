// A stream's table stays small, and loses only what it may.
#include "bergy/changes.h"
#include "bergy/status.h"
#include "bergy/util/text.h"
#include "bergy/write.h"
#include "commit/evolve.h"
#include "commit/refs.h"
#include "commit/snapshot_builder.h"
#include "ingest/upkeep/fixture.h"
#include "maintenance/gc/grace.h"
#include "scan/manifests.h"

namespace bergy::tiny {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

struct Variant {
  int64_t keys, partitions;
  const char* format;
};

class Shapes : public StreamFixture, public testing::WithParamInterface<Variant> {};

TEST_P(Shapes, StayLevelOverManyShortRuns) {
  shape.keys = GetParam().keys;
  shape.partitions = GetParam().partitions;
  shape.properties["format-version"] = GetParam().format;
  pace = 30'000;
  std::map<SnapshotId, int64_t> rewritten;
  for (int64_t last = 7; last <= 560; last += 7) {
    stream_to(last);
    const Table table = load();
    const Snapshot& now = *table.metadata->head();
    const int64_t most_files = 16 * shape.rows + 12 * std::max<int64_t>(1, shape.partitions);
    ASSERT_LE(now.count("total-data-files"), shape.partitions > 0 ? most_files : 28);
    ASSERT_LE(now.count("total-delete-files"), most_files);
    ASSERT_LE(read_manifest_list(table, now).size(), 70);
    ASSERT_LE(table.metadata->snapshots.size(), 45);
    for (const auto& commit : table.metadata->snapshots) {
      if (commit->operation() == "replace") rewritten[commit->id] = commit->count("added-records").value_or(0);
    }
  }
  int64_t total = 0;
  for (const auto& [id, count] : rewritten) total += count;
  EXPECT_LE(total, 560 * shape.rows * 5);  // each merge makes a row's file four times as large
  EXPECT_EQ(step_of(load()), 560);
  EXPECT_EQ(hour_tags(load()).size(), 4);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(status(load()).alerts, IsEmpty());
  expect_every_state_right();
  expect_exact_files();
}

INSTANTIATE_TEST_SUITE_P(Upkeep, Shapes,
                         testing::Values(Variant{0, 0, "2"}, Variant{0, 3, "2"}, Variant{600, 0, "2"},
                                         Variant{600, 3, "3"}));

class Upkeep : public StreamFixture {
 protected:
  void expect_whole(int64_t steps, const char* branch = kMainBranch) const {
    const Table table = load();
    const auto line = ancestors(*table.metadata, table.metadata->head(branch));
    EXPECT_GE(std::ranges::count(line, "append", &Snapshot::operation), steps);
    EXPECT_THAT(hour_tags(table), IsEmpty());
    EXPECT_THAT(warnings, IsEmpty());
  }
};

TEST_F(Upkeep, AnOccasionalLoadKeepsAllItsHistory) {
  pace = 2 * kHour;  // so most of it is past retention too
  for (int64_t last = 1; last <= 100; ++last) stream_to(last);
  expect_whole(100);
  EXPECT_LE(load().metadata->head()->count("total-data-files"), 20);
}

TEST_F(Upkeep, CanBeTurnedOff) {
  shape.properties["bergy.upkeep.enabled"] = "false";
  stream_to(60);
  EXPECT_EQ(load().metadata->snapshots.size(), 60);
}

TEST_F(Upkeep, ThinsNothingWithoutLeaveToDeleteFiles) {
  shape.properties["gc.enabled"] = "false";
  stream_to(60);
  expect_whole(60);
}

TEST_F(Upkeep, OnlyCompactsABranch) {
  stream_to(60, {"audit", true});
  expect_whole(60, "audit");
  EXPECT_LE(load().metadata->head("audit")->count("total-data-files"), 20);
}

TEST_F(Upkeep, LeavesAllThatAnotherEnginesStreamNeeds) {
  stream_to(5);
  commit(load(), write(Change{.summary = {{"flink.job-id", "a"}}}));
  stream_to(80);
  expect_whole(75);
}

TEST_F(Upkeep, KeepsTagsAndLetsAnOldBranchBeMerged) {
  stream_to(40);
  commit(load(), edit_ref({.type = RefType::Tag, .name = "june"}));
  stream_to(50);
  append(load(), RowStream(load().metadata->schema().fields, {{int64_t{-1}, int64_t{0}, int64_t{0}}}), {"fix"});
  stream_to(150);
  EXPECT_LE(load().metadata->snapshots.size(), 80);
  EXPECT_EQ(rows(load(), "june"), shape.after(40));
  merge(load(), "fix");
  Steps expected = shape.after(150);
  expected[-1] = 0;
  EXPECT_EQ(rows(load()), expected);
  EXPECT_EQ(merge(load(), "fix").method, MergeMethod::NothingNew);
}

TEST_F(Upkeep, KeepsTheStateBeforeAChangeOfTheColumns) {
  stream_to(10);
  const SnapshotId before = head();
  alter(load(), {SchemaEdit{RenameColumn{{"step"}, "batch"}}});
  stream_to(80);
  EXPECT_EQ(rows(load(), AsOf{time_after.at(15)}), shape.after(10));
  EXPECT_TRUE(load().metadata->snapshots.find(before));
}

TEST_F(Upkeep, AQueryHasAnHourToEnd) {
  shape.properties.erase("bergy.upkeep.grace-period-ms");
  pace = 30'000;
  stream_to(10);
  const Table read = load();
  stream_to(130);
  ASSERT_FALSE(load().metadata->snapshots.find(read.metadata->head()->id));
  EXPECT_EQ(rows(read), shape.after(10));
  stream_to(400);
  EXPECT_FALSE(read.storage->exists(read.metadata->head()->manifest_list));
  EXPECT_LE(holds_of(*load().metadata).size(), 30);
}

TEST_F(Upkeep, AnOldCommitOfAnotherWriterAgesFromWhenTheStreamFollowedIt) {
  const Table made = create_table(*catalog, tables[0], shape.definition());
  const SnapshotId old = commit(made, write(Change())).metadata->head()->id;
  clock->sleep(30 * kDay);
  stream_to(100);
  expire(load());
  EXPECT_TRUE(load().metadata->snapshots.find(old));
}

TEST_F(Upkeep, AllThatIsKeptEndsWithRetention) {
  use_journal();
  shape.properties = {{"bergy.upkeep.keep-commits", "110"},
                      {"history.expire.max-snapshot-age-ms", std::to_string(12 * kHour)},
                      {kGracePeriodProperty, "0"}};
  pace = 4 * kMinute;
  stream_to(700);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_LE(hour_tags(load()).size(), 9);
  EXPECT_LE(load().metadata->snapshots.size(), 190);
  EXPECT_LE(catalog->journal()->from(0).size(), 260);
  EXPECT_LE(std::ranges::count_if(files(), [](const auto& path) { return path.ends_with(".metadata.json"); }), 200);
  expect_exact_files();
}

TEST_F(Upkeep, OrdinaryExpiryDeletesExactlyAndDropsTheGuardLast) {
  stream_to(150);
  const auto expire_all = [&] { expire(load(), {.older_than = clock->now(), .grace_period = 0}); };
  expire_all();
  EXPECT_EQ(load().metadata->refs.at(kGuardTag).retention.max_ref_age, INT64_MAX);
  expect_every_state_right();
  expect_exact_files();
  clock->sleep(6 * kDay);
  expire_all();
  EXPECT_EQ(load().metadata->refs.size(), 1);
  EXPECT_EQ(load().metadata->snapshots.size(), 1);
  expect_exact_files();
  stream_to(220);
  expect_every_state_right();
}

TEST_F(Upkeep, OrdinaryExpiryKeepsThePositionBehindAnotherEnginesCommits) {
  stream_to(3);
  const SnapshotId last = head();
  for (int i = 0; i < 2; ++i) {
    commit(load(), [](const Table& table, Attempt& attempt) {
      std::vector<Update> updates = write(Change())(table, attempt);
      auto& added = std::get<AddSnapshot>(updates[0]).snapshot;
      auto foreign = std::make_shared<Snapshot>(*added);
      foreign->summary.erase(kPositionsKey);
      added = foreign;
      return updates;
    });
  }
  const Table after = expire(load(), {.older_than = clock->now() + kDay}).table;
  EXPECT_EQ(after.metadata->snapshots.size(), 3);
  EXPECT_TRUE(after.metadata->snapshots.find(last));
}

TEST_F(Upkeep, AFailureIsOnlyAWarning) {
  hooks->before = [](Call call, const std::string& path) {
    const bool reads_rows = call == Call::Open && path.ends_with(".parquet");
    if (reads_rows || (call == Call::Create && path.find("/held-") != path.npos)) fail(Denied, "not today");
  };
  stream_to(60);
  EXPECT_THAT(warnings, Contains(HasSubstr("could not compact db.t: ")));
  EXPECT_THAT(warnings, Contains(HasSubstr("could not thin db.t: ")));
  hooks->before = Hooks().before;
  stream_to(80);
  EXPECT_LE(load().metadata->snapshots.size(), 40);
  expect_every_state_right();
  expect_exact_files();
}

// BERGY_SEEDS chooses what is run: `1234` for one seed, or `0-99` for a range.
std::pair<int, int> chosen_seeds() {
  const char* text = std::getenv("BERGY_SEEDS");
  const auto ends = split(text ? text : "0-2", '-');
  return {std::stoi(ends.front()), std::stoi(ends.back()) + 1};
}

class Simulation : public StreamFixture, public testing::WithParamInterface<int> {};

// Calls fail, answers are lost, and others compact, expire and roll back just before the stream's commits land.
TEST_P(Simulation, EveryKeptStateIsRight) {
  const auto random = seeded_random(GetParam());
  const auto one_in = [&](uint64_t count) { return random->next() % count == 0; };
  shape.keys = one_in(2) ? 0 : 200;
  shape.partitions = one_in(2) ? 0 : 2;
  shape.properties["format-version"] = one_in(2) ? "2" : "3";
  stream_to(1);
  const auto interfere = [&] {
    if (one_in(2)) return void(compact(load(), {.options = {{"rewrite-all", "true"}}}));
    if (one_in(2)) return void(expire(load(), {.older_than = clock->now() - 3 * kHour, .grace_period = 0}));
    if (clock->now() > time_after.at(0) + kHour) rollback_to_time(load(), clock->now() - 50 * kMinute);
  };
  bool is_rival = false;
  hooks->before = [&](Call, const std::string&) {
    if (!is_rival && one_in(500)) fail(Unavailable, "the store is away");
  };
  hooks->swap = [&](const Hooks::Swap& real, const std::string&) {
    if (is_rival) return real();
    if (one_in(40)) {
      is_rival = true;
      interfere();
      is_rival = false;
    }
    const bool landed = real();
    if (one_in(50)) fail(CommitUnknown, "the answer was lost");
    return landed;
  };
  stream_to(200);
  *hooks = {};
  EXPECT_EQ(rows(load()), shape.after(200));
  EXPECT_TRUE(load().metadata->properties.contains(kThinnedProperty));
  expect_every_state_right();
}

INSTANTIATE_TEST_SUITE_P(Upkeep, Simulation, testing::Range(chosen_seeds().first, chosen_seeds().second));

}  // namespace
}  // namespace bergy::tiny
