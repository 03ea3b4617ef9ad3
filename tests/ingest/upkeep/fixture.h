// A stream of steps into a catalog whose clock the test moves.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "base/errors.h"
#include "bergy/maintenance.h"
#include "bergy/scan.h"
#include "bergy/util/time.h"
#include "scan/reach.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"
#include "support/seams.h"
#include "support/step_source.h"

namespace bergy::tiny {

// Time passes whenever it is looked at, as it does between the parts of a real commit.
class TickingClock final : public Clock {
 public:
  Millis now() override { return time += 2; }
  void sleep(Millis duration) override { time += duration; }

  std::atomic<Millis> time = FakeClock().time.load();
};

class StreamFixture : public testing::Test {
 protected:
  using Steps = std::map<int64_t, int64_t>;  // by id

  StreamFixture() {
    runtime->listener = [this](Severity severity, const std::string& text) {
      if (severity == Severity::Warning) warnings.push_back(text);
    };
    catalog->create_namespace({"db"}, {});
  }
  ~StreamFixture() override {
    if (!folder_.empty()) std::filesystem::remove_all(folder_);
  }

  // The usual catalog has no journal, and so goes by the metadata logs.
  void use_journal() {
    folder_ = testing::TempDir() + "bergy-upkeep-" + system_random()->uuid();
    catalog = sqlite_catalog(folder_, "lake", runtime);
    catalog->create_namespace({"db"}, {});
  }

  // One run of a new process.
  void stream_to(int64_t last, const Target& target = {}) {
    StepSource source(tables, shape, last);
    source.before_step = [&](int64_t step) {
      time_after[step - 1] = clock->time + pace / 2;
      clock->sleep(pace);
    };
    source.run({catalog, runtime}, target);
    clock->sleep(100);
  }

  Scope scope(std::vector<std::string> name = {}) const { return {catalog, runtime, std::move(name)}; }
  Table load() const { return catalog->load(tables[0]); }
  SnapshotId head() const { return load().metadata->head()->id; }

  static Steps rows(const Table& table, const Version& version = {}) {
    Steps found;
    for (const Row& row : scan(table, {.version = version}).all())
      EXPECT_TRUE(found.emplace(row[0].integer(), row[1].integer()).second) << "an id is there twice";
    return found;
  }

  static int64_t step_of(const Table& table, const Snapshot* snapshot) {
    return std::stoll(positions_at(table, snapshot).value().at("steps"));
  }
  static int64_t step_of(const Table& table) { return step_of(table, table.metadata->head()); }

  static std::vector<std::string> hour_tags(const Table& table) {
    std::vector<std::string> names;
    for (const auto& [name, ref] : table.metadata->refs) {
      if (name.starts_with(kHourTagPrefix)) names.push_back(name);
    }
    return names;
  }

  void expect_every_state_right() const {
    const Table table = load();
    for (const auto& snapshot : table.metadata->snapshots)
      ASSERT_EQ(rows(table, snapshot->id), shape.after(step_of(table, snapshot.get()))) << snapshot->id;
  }

  // But for the metadata files, the folder has just what the snapshots need.
  void expect_exact_files() const {
    const Table table = load();
    std::set<std::string> needed, there;
    Reach().add(table, all_snapshots(*table.metadata), [&](const ReachedFile& file) { needed.insert(file.path); });
    for (const std::string& path : files()) {
      if (!path.ends_with(".metadata.json")) there.insert(path);
    }
    EXPECT_EQ(there, needed);
  }

  std::vector<std::string> files() const {
    const Table table = load();
    std::vector<std::string> paths;
    table.storage->list(table.metadata->location,
                        [&](const FileInfo& file) { return paths.push_back(file.path), true; });
    return paths;
  }

  std::shared_ptr<TickingClock> clock = std::make_shared<TickingClock>();
  std::shared_ptr<Runtime> runtime = seeded_runtime(clock, 1);
  std::shared_ptr<Hooks> hooks = std::make_shared<Hooks>();
  std::shared_ptr<Catalog> catalog =
      metastore_catalog(hooked(memory_metastore(), hooks), hooked(memory_storage(), hooks), "/w", runtime);
  std::vector<Name> tables = {{{"db"}, "t"}};
  StepShape shape{.properties = {{"bergy.upkeep.keep-commits", "20"}, {"bergy.upkeep.grace-period-ms", "0"}}};
  Millis pace = 2 * kMinute;
  std::map<int64_t, Millis> time_after;  // by step: a time at which it was the last that was committed
  std::vector<std::string> warnings;

 private:
  std::string folder_;
};

}  // namespace bergy::tiny
