// Measures a stream's upserts without a source: it fills a table, and then commits rounds of upserts to random keys.
//
//   key_index FOLDER ROWS MEMORY_LIMIT_MB [FORMAT_VERSION [UPSERTS_PER_ROUND [ROUNDS]]]
#include <fmt/format.h>
#include <sys/resource.h>

#include <numeric>

#include "bergy/session.h"
#include "columnar/arrow.h"
#include "ingest/keyed/changes.h"
#include "rows/writes.h"

namespace {

using namespace bergy;

constexpr int64_t kBatchRows = 16384;
constexpr int64_t kFileRows = 5'000'000;

struct Usage {
  double seconds;  // of the processor
  int64_t peak_megabytes;
};

Usage usage() {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  const auto seconds = [](timeval time) { return time.tv_sec + time.tv_usec / 1e6; };
  return {seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss / 1024};
}

Batch rows_with(const Table& table, std::vector<int64_t> ids, int64_t value) {
  const int64_t count = std::ssize(ids);
  return arrow::RecordBatch::Make(to_arrow(table.metadata->schema().fields), count,
                                  {int64_array(std::move(ids)), int64_array(std::vector(count, value))});
}

Table fill(Table table, int64_t rows) {
  for (int64_t next = 0; next < rows;) {
    const int64_t end = std::min(rows, next + kFileRows);
    const BatchReader batches = [&] {
      std::vector<int64_t> ids(std::min(kBatchRows, end - next));
      std::iota(ids.begin(), ids.end(), std::exchange(next, next + std::ssize(ids)));
      return ids.empty() ? Batch() : rows_with(table, ids, 0);
    };
    NewFiles files(table.storage);
    table = commit(table, append_rows(table, batches, {}, files).step, &files);
  }
  return table;
}

Table upsert(const Table& table, stream::KeyIndex& index, int64_t rows, int64_t upserts) {
  stream::KeyedChanges changes(index, table.runtime, {1}, 1);
  const auto random = seeded_random(table.metadata->last_sequence_number);
  for (int64_t done = 0; done < upserts; done += kBatchRows) {
    std::vector<int64_t> ids(std::min(kBatchRows, upserts - done));
    for (int64_t& id : ids) id = static_cast<int64_t>(random->next() % rows);
    changes.add(table.metadata->schema(), {rows_with(table, ids, 1), std::vector(ids.size(), stream::Op::Upsert)});
  }
  NewFiles files(table.storage);
  RowsWritten written;
  Change change = changes.finish(table, table.metadata->head(), files, written);
  if (written.updated == 0 || written.inserted + written.deleted > 0) throw std::runtime_error("a key was not found");
  return commit(table, write(std::move(change)), &files);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    fmt::print(stderr, "usage: key_index FOLDER ROWS MEMORY_LIMIT_MB [FORMAT_VERSION [UPSERTS_PER_ROUND [ROUNDS]]]\n");
    return 2;
  }
  const auto argument = [&](int place, int64_t otherwise) { return place < argc ? std::stol(argv[place]) : otherwise; };
  const int64_t rows = argument(2, 0);
  const int64_t upserts = argument(5, 1'000'000);
  const SessionOptions options{.warehouse = argv[1]};
  options.runtime->memory_limit = argument(3, 0) << 20;
  Session session(options);
  session.execute(fmt::format(
      "CREATE NAMESPACE db; CREATE TABLE db.t (id BIGINT NOT NULL, v BIGINT) TBLPROPERTIES ('format-version' = '{}')",
      argument(4, 2)));
  Table table = fill(session.table("db.t"), rows);
  fmt::print("filled {} rows; peak {} MB\n", rows, usage().peak_megabytes);

  stream::KeyIndex index;
  for (int64_t round = 1; round <= argument(6, 6); ++round) {
    const double start = usage().seconds;
    table = upsert(table, index, rows, upserts);
    const auto [end, peak] = usage();
    fmt::print("round {}: {:.3f} s of processor time, {:.2f} us an upsert; peak {} MB{}\n", round, end - start,
               (end - start) * 1e6 / static_cast<double>(upserts), peak, round == 1 ? "; it built the index" : "");
  }
  const int64_t left = session.query("SELECT count(*) FROM db.t")[0][0].integer();
  if (left != rows) throw std::runtime_error(fmt::format("the table has {} rows", left));
}
