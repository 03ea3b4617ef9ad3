// Cancelling, matching and pairing rows must equal plain counting, in any order and with any memory.
#include <gmock/gmock.h>

#include <atomic>
#include <map>

#include "format/types.h"
#include "format/values.h"
#include "history/match/net_rows.h"
#include "history/match/row_matcher.h"
#include "history/match/update_pairs.h"
#include "support/generators.h"

namespace bergy {
namespace {

using Counts = std::map<std::string, int64_t>;
using Picks = std::vector<int64_t>;  // rows of a Sample

// Rows of random types, from which both sides are drawn.
struct Sample {
  explicit Sample(uint64_t seed) : random(seed) {
    runtime->memory_limit = random.pick({40'000, 400'000, 1 << 30});
    runtime->threads = random.pick({1, 3});
    fields = {optional_field(1000, "id", Kind::Long), random.field(), random.field(1)};
    const int ids = random.pick({2, 400, 1'000'000});
    std::vector<Row> values(random.pick({3, 100, 1500}));
    for (Row& row : values) {
      row = {int64_t{random.below(ids)}, random.value(fields[1]), random.value(fields[2])};
      keys.push_back(key_of(row));
    }
    rows = make_batch(fields, values);
  }

  int64_t any_row() { return random.below(keys.size()); }

  Picks some_rows() {
    Picks picks(random.pick({0, 5, 1500, 1500}));
    const bool in_order = random.one_in(2);
    for (size_t i = 0; i < picks.size(); ++i) picks[i] = in_order ? i % keys.size() : any_row();
    return picks;
  }

  // As writers leave them: rows dropped and changed, and then two parts mixed, or everything.
  Picks rewritten(const Picks& before) {
    const int rarity = random.pick({2, 50, 100'000});
    Picks after;
    for (const int64_t row : before) {
      if (!random.one_in(rarity)) after.push_back(row);
      if (random.one_in(rarity)) after.push_back(any_row());
    }
    const int run = random.pick({0, 0, 1, 100});
    for (int at = 0; run > 0 && at + 2 * run < std::ssize(after); at += run) {
      const int other = at + run + random.below(after.size() - at - 2 * run);
      std::swap_ranges(after.begin() + at, after.begin() + at + run, after.begin() + other);
    }
    return after;
  }

  // Slices of one batch, which carries each row's number in the sample along.
  std::vector<Batch> batches(const Picks& picks) {
    const Batch all = append_column(take_rows(rows, picks), int64_array(picks));
    std::vector<Batch> slices;
    const int most = random.pick({40, 300});
    for (int64_t at = 0; at < all->num_rows(); at += slices.back()->num_rows())
      slices.push_back(all->Slice(at, 1 + random.below(most)));
    return slices;
  }

  void add_sources(const Picks& picks, int sign, std::vector<RowSource>& sources) {
    const std::vector<Batch> all = batches(picks);
    const int most = random.pick({1, 4, 1000});
    for (size_t at = 0, end = 0; at < all.size(); at = end) {
      end = std::min(all.size(), at + 1 + random.below(most));
      sources.push_back(source_of(sign, {all.begin() + at, all.begin() + end}));
      sources.back().file_rows = random.pick({-1, 0, 100, 100'000});
    }
  }

  RowSource source_of(int sign, const std::vector<Batch>& batches) {
    return {sign, [this, batches]() -> BatchReader {
              return [this, batches, at = size_t{0}]() mutable {
                if (at == batches.size()) return Batch();
                rows_read += batches[at]->num_rows();
                return batches[at++];
              };
            }};
  }

  // Checks that the carried column still belongs to its row.
  std::vector<std::string> keys_in(const Batch& batch) const {
    std::vector<std::string> found;
    for (const Row& row : rows_of(fields, batch)) {
      const int64_t number = batch->column_data(3)->GetValues<int64_t>(1)[found.size()];
      EXPECT_EQ(found.emplace_back(key_of(row)), keys[number]);
    }
    return found;
  }

  Counts counts_of(const Picks& picks) const {
    Counts counts;
    for (const int64_t row : picks) ++counts[keys[row]];
    return counts;
  }

  Generator random;
  std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>();
  std::vector<Field> fields;
  std::vector<std::string> keys;
  Batch rows;
  std::atomic<int64_t> rows_read = 0;
};

Counts surplus(Counts counts, const Counts& other) {
  for (const auto& [key, count] : other) counts[key] -= count;
  std::erase_if(counts, [](const auto& entry) { return entry.second <= 0; });
  return counts;
}

TEST(NetRows, AreWhatCountingLeaves) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Sample sample(seed);
    Picks before = sample.some_rows(), after = sample.rewritten(before);
    if (seed % 2 == 0) std::swap(before, after);
    std::vector<RowSource> sources;
    sample.add_sources(before, -1, sources);
    sample.add_sources(after, 1, sources);
    Counts went, came;
    const NetReader next = net_rows(sample.runtime, sources, 3);
    for (SignedRows some = next(); some.rows; some = next()) {
      for (const std::string& key : sample.keys_in(some.rows)) ++(some.sign < 0 ? went : came)[key];
    }
    ASSERT_EQ(went, surplus(sample.counts_of(before), sample.counts_of(after))) << seed;
    ASSERT_EQ(came, surplus(sample.counts_of(after), sample.counts_of(before))) << seed;
  }
}

TEST(NetRows, KeepTheirOrderAndAreReadTwiceAtMost) {
  Sample sample(0);
  sample.runtime->memory_limit = 4 << 20;
  const auto numbers = [](int64_t step) {
    std::vector<Batch> batches;
    for (int64_t first = 0; first < 200'000; first += 2000 * step) {
      Picks values;
      for (int64_t i = 0; i < 2000; ++i) values.push_back(first + i * step);
      batches.push_back(append_column(make_batch({}, std::vector<Row>(2000)), int64_array(values)));
    }
    return batches;
  };
  std::vector<RowSource> sources = {sample.source_of(-1, numbers(1)), sample.source_of(1, numbers(2))};
  sources[0].file_rows = 200'000;
  sources[1].file_rows = 100'000;
  Picks went;
  const NetReader next = net_rows(sample.runtime, sources, 1);
  for (SignedRows some = next(); some.rows; some = next()) {
    const auto* values = some.rows->column_data(0)->GetValues<int64_t>(1);
    went.insert(went.end(), values, values + some.rows->num_rows());
  }
  ASSERT_EQ(went.size(), 100'000);
  EXPECT_TRUE(std::is_sorted(went.begin(), went.end() - 2000));
  EXPECT_LE(sample.rows_read, 200'000 + 2 * 100'000);
}

TEST(RowMatcher, TellsRowsWithOneHashApart) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Sample sample(seed);
    std::array<Picks, 2> sides;
    for (int i = 0; i < 120; ++i) sides.at(sample.random.below(2)).push_back(sample.any_row() % 40);
    HashParts parts(sample.runtime, sample.runtime->memory_limit / 16, 0);
    for (const int side : {0, 1}) {
      for (const Batch& batch : sample.batches(sides.at(side))) parts.add(side, with_hashes(batch, 0));
    }
    std::array<Counts, 2> left;
    RowMatcher matcher(std::move(parts), 3);
    for (RowMatcher::Outcome some = matcher.next(); some.hashed; some = matcher.next()) {
      for (const std::string& key : sample.keys_in(rows_without(some.hashed, some.matched))) ++left.at(some.side)[key];
    }
    ASSERT_EQ(left[0], surplus(sample.counts_of(sides[0]), sample.counts_of(sides[1]))) << seed;
    ASSERT_EQ(left[1], surplus(sample.counts_of(sides[1]), sample.counts_of(sides[0]))) << seed;
  }
}

TEST(RowHashes, TakeEveryNanForOneAndTheZerosForTwo) {
  const std::vector<Field> fields = {optional_field(1, "f", Kind::Float), optional_field(2, "d", Kind::Double)};
  const double nan = std::nan("");
  const Batch rows =
      with_hashes(make_batch(fields, std::vector<Row>{{nan, nan}, {-nan, -nan}, {0.0, 0.0}, {0.0, -0.0}}), 2);
  EXPECT_EQ(hashes_in(rows)[0], hashes_in(rows)[1]);
  EXPECT_THAT(equal_rows(rows, rows, 2, std::vector<RowPair>{{0, 1}, {2, 3}}), testing::ElementsAre(1, 0));
}

TEST(UpdatePairs, DecideOnlyKeysThatEachSideHasOnceAtMost) {
  int64_t all_updates = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Sample sample(seed);
    std::map<int, Counts> given, returned;              // by sign
    std::map<int64_t, std::map<int, int64_t>> with_id;  // by id, then by sign
    const auto count_rest = [&](const SignedRows& some) {
      for (const Row& row : rows_of(sample.fields, some.rows)) ++returned[some.sign][key_of(row)];
    };
    UpdatePairs pairs(sample.runtime, sample.fields, {1000}, sample.runtime->memory_limit / 4, 0, count_rest);
    for (const int sign : {-1, 1}) {
      for (const Batch& batch : sample.batches(sample.some_rows())) {
        pairs.add({slice_columns(batch, 0, 3), sign});
        for (const Row& row : rows_of(sample.fields, batch)) {
          ++given[sign][key_of(row)];
          ++with_id[row[0].integer()][sign];
        }
      }
    }
    for (UpdatePairs::Paired some = pairs.next(); some.rows; some = pairs.next()) {
      const std::vector<Row> rows = rows_of(sample.fields, some.rows);
      all_updates += some.updates;
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        const bool is_update = i < 2 * some.updates;
        const int sign = (is_update ? i % 2 == 0 : i < 2 * some.updates + some.removed) ? -1 : 1;
        ++returned[sign][key_of(rows[i])];
        ASSERT_EQ(with_id[rows[i][0].integer()][sign], 1) << seed;
        ASSERT_EQ(with_id[rows[i][0].integer()][-sign], is_update ? 1 : 0) << seed;
        ASSERT_TRUE(!is_update || rows[i][0] == rows[i ^ 1][0]) << seed;
      }
    }
    ASSERT_EQ(returned, given) << seed;
  }
  EXPECT_GT(all_updates, 0);
}

}  // namespace
}  // namespace bergy
