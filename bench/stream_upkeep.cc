// Measures whether a stream's table stays level: a commit's cost, a reader's time, and the files, early and late.
//
// Usage: stream_upkeep [COMMITS [partitioned]]. The clock skips five seconds for each commit, so the hours pass as in a
// real stream.
#include <fmt/format.h>

#include <ctime>
#include <filesystem>

#include "bergy/scan.h"
#include "bergy/util/text.h"
#include "support/step_source.h"

namespace bergy {
namespace {

constexpr Millis kPace = 5'000;

class SkippingClock final : public Clock {
 public:
  Millis now() override { return system_clock()->now() + skipped_; }
  void sleep(Millis duration) override { skipped_ += duration; }

 private:
  std::atomic<Millis> skipped_ = 0;
};

double processor_ms() { return 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// Sums over the commits of a stretch. A table swings between two rounds of upkeep, so one look would mislead.
struct Stretch {
  double commit_ms = 0, read_ms = 0;
  double metadata_bytes = 0, snapshots = 0, live_files = 0, all_files = 0;
  double commits = 0, looks = 0;

  // As a new process would: it finds the rows of one id.
  void look(const std::string& warehouse, const Name& name) {
    const double start = processor_ms();
    const Table table = sqlite_catalog(warehouse, "lake", std::make_shared<Runtime>())->load(name);
    scan(table, {.where = column("id") == 0}).all();
    read_ms += processor_ms() - start;
    const Snapshot& head = *table.metadata->head();
    metadata_bytes += static_cast<double>(table.storage->open(table.metadata_location)->size());
    snapshots += static_cast<double>(table.metadata->snapshots.size());
    live_files += static_cast<double>(*head.count("total-data-files") + *head.count("total-delete-files"));
    table.storage->list(table.metadata->location, [&](const FileInfo&) { return ++all_files > 0; });
    ++looks;
  }
};

void measure(std::string_view title, const tiny::StepShape& shape, int64_t commits) {
  constexpr int64_t kLookEvery = 37;  // no multiple of a round of upkeep
  const std::string warehouse = std::filesystem::temp_directory_path() / ("bergy-upkeep-" + system_random()->uuid());
  const auto runtime = std::make_shared<Runtime>();
  runtime->clock = std::make_shared<SkippingClock>();
  runtime->listener = [](Severity, const std::string& text) { fmt::print(stderr, "{}\n", text); };
  const Scope scope{sqlite_catalog(warehouse, "lake", runtime), runtime};
  scope.catalog->create_namespace({"db"}, {});
  const Name name = {{"db"}, "t"};

  // The second and the last tenth: in the first, the window of whole commits is still filling.
  const int64_t tenth = commits / 10;
  Stretch early, late;
  double last = 0;
  tiny::StepSource source({name}, shape, commits + 1);
  source.before_step = [&](int64_t step) {
    const int64_t part = (step - 2) / tenth;  // of the commit that has just been made
    if (Stretch* stretch = part == 1 ? &early : part == 9 ? &late : nullptr) {
      stretch->commit_ms += processor_ms() - last;
      ++stretch->commits;
      if (step % kLookEvery == 0) stretch->look(warehouse, name);
    }
    runtime->clock->sleep(kPace);
    last = processor_ms();
  };
  source.run(scope);
  std::filesystem::remove_all(warehouse);

  const auto both = [&](double Stretch::* sum, double Stretch::* count, double unit, int digits) {
    const double first = early.*sum / early.*count / unit, second = late.*sum / late.*count / unit;
    return fmt::format("{:.{}f} → {:.{}f} ({:.2f}×)", first, digits, second, digits, second / first);
  };
  fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", title, both(&Stretch::commit_ms, &Stretch::commits, 1, 1),
             both(&Stretch::read_ms, &Stretch::looks, 1, 1), both(&Stretch::metadata_bytes, &Stretch::looks, 1000, 0),
             both(&Stretch::snapshots, &Stretch::looks, 1, 0), both(&Stretch::live_files, &Stretch::looks, 1, 0),
             both(&Stretch::all_files, &Stretch::looks, 1, 0));
  std::fflush(stdout);
}

}  // namespace
}  // namespace bergy

int main(int count, char** arguments) {
  const int64_t commits = count > 1 ? bergy::parse_integer(arguments[1]).value_or(0) : 10'000;
  if (commits < 500) {
    fmt::print(stderr, "usage: stream_upkeep [COMMITS, at least 500 [partitioned]]\n");
    return 2;
  }
  fmt::print("Means over the second → the last tenth of {} commits. Times are processor time, with upkeep.\n\n",
             commits);
  fmt::print("| Stream | A commit, ms | A lookup, ms | Metadata file, kB | Snapshots | Live files | All files |\n");
  fmt::print("|---|---|---|---|---|---|---|\n");
  bergy::measure("Appends of 100 rows", {.rows = 100}, commits);
  bergy::measure("Upserts of 100 among 50,000 keys", {.rows = 100, .keys = 50'000}, commits);
  if (count < 3) return 0;
  bergy::measure("Appends, to 8 partitions", {.rows = 100, .partitions = 8}, commits);
  bergy::measure("Upserts, to 8 partitions", {.rows = 100, .keys = 50'000, .partitions = 8}, commits);
}
