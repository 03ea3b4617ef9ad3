// Changes by key against a plain model, with other writers in between. BERGY_SEEDS=0-999 runs more seeds.
#include <filesystem>
#include <limits>

#include "bergy/session.h"
#include "format/types.h"
#include "format/values.h"
#include "ingest/stream/delivery.h"
#include "ingest/stream/loop.h"
#include "rows/table_writer.h"
#include "rows/upsert.h"
#include "support/refusal.h"

namespace bergy::stream {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;

struct Event {
  Op op;
  Row row;
  std::vector<int> lacking{};  // the places of fields, in the order of for_each_field()
  std::optional<Row> before{};
};

class Keyed : public ::testing::Test {
 protected:
  ~Keyed() override { fs::remove_all(folder); }

  void create(const std::string& columns, int version = 2, const std::string& layout = "") {
    session.reset();
    fs::remove_all(folder);
    session.emplace(SessionOptions{.warehouse = folder.string()});
    sql(fmt::format("CREATE NAMESPACE db; CREATE TABLE db.t ({}) {} TBLPROPERTIES ('format-version' = '{}')", columns,
                    layout, version));
    index = {};
    runtime->listener = [this](Severity, const std::string& text) { warnings.push_back(text); };
  }

  std::vector<Row> sql(const std::string& script) { return session->query(script); }
  int64_t number(const std::string& query) { return sql(query).at(0).at(0).integer(); }
  Table table() {
    Table loaded = session->table("db.t");
    loaded.runtime = runtime;
    return loaded;
  }

  static void add(KeyedChanges& changes, const Schema& schema, std::span<const Event> events) {
    size_t marks = 0;
    for_each_field(schema.fields, [&](const Field&) { ++marks; });
    RowEvents batch;
    std::vector<Row> rows, before;
    for (const Event& event : events) {
      if (event.before) {
        batch.moved.push_back(std::ssize(rows));
        before.push_back(*event.before);
      }
      rows.push_back(event.row);
      batch.ops.push_back(event.op);
      std::string& lacking = batch.lacking.emplace_back(event.lacking.empty() ? 0 : marks, '\0');
      for (const int place : event.lacking) lacking[place] = kLacking;
    }
    batch.rows = make_batch(schema.fields, rows);
    batch.before = make_batch(schema.fields, before);
    changes.add(schema, batch);
  }

  // `rival` runs between writing the files and the commit.
  RowsWritten land(KeyedChanges& changes, const std::function<void()>& rival = {}) {
    const Table base = table();
    NewFiles files(base.storage);
    RowsWritten written;
    Change change = changes.finish(base, base.metadata->head(), files, written);
    if (rival) rival();
    commit(base, write(std::move(change)), &files);
    return written;
  }

  RowsWritten deliver(const std::vector<Event>& events, const std::function<void()>& rival = {}) {
    KeyedChanges changes(index, runtime, key_ids, 1);
    const Table base = table();
    for (size_t at = 0; at < events.size(); at += 17)
      add(changes, base.metadata->schema(), std::span(events).subspan(at, std::min<size_t>(17, events.size() - at)));
    return land(changes, rival);
  }

  // As bytes, so that NaN equals NaN and the zeros differ.
  static std::multiset<std::string> bytes_of_rows(const std::vector<Row>& rows) {
    std::multiset<std::string> all;
    for (const Row& row : rows) all.insert(key_of(row));
    return all;
  }
  void expect_rows(const std::vector<Row>& expected) {
    EXPECT_EQ(bytes_of_rows(sql("SELECT * FROM db.t")), bytes_of_rows(expected));
  }

  const fs::path folder = fs::temp_directory_path() / ("bergy-keyed-" + system_random()->uuid());
  std::optional<Session> session;
  std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>();
  KeyIndex index;
  std::vector<int> key_ids = {1};
  std::vector<std::string> warnings;
};

Value n(int64_t number) { return number; }
Value s(const std::string& text) { return text; }

std::pair<uint64_t, uint64_t> chosen_seeds() {
  const char* chosen = std::getenv("BERGY_SEEDS");
  if (!chosen) return {0, 11};
  char* end = nullptr;
  const uint64_t first = std::strtoull(chosen, &end, 10);
  return {first, *end == '-' ? std::strtoull(end + 1, nullptr, 10) : first};
}

// A table (a, b, p, v, w) with the key (a, b), and a source that changes it.
class KeyedModel : public Keyed {
 protected:
  struct Kept {
    Row row;
    Value row_id;  // null until the table has given it one
  };
  using Rows = std::map<std::string, Kept>;

  int64_t below(int64_t end) { return static_cast<int64_t>(random->next() % end); }
  static std::string key(const Row& row) { return key_of(std::span(row).first(2)); }
  Row any_row() {
    return {n(below(keys)), below(3) == 0 ? Value() : s(below(2) == 0 ? "x" : "y"), n(below(3)), n(below(1'000'000)),
            s(std::to_string(below(1000)))};
  }

  // Makes `row` an update of `old`, which may leave values as they were without saying them.
  Event update(const Kept& old, Kept& next) {
    Event event{Op::Upsert, next.row};
    for (const int place : {3, 4}) {
      if (!may_lack || below(3) != 0) continue;
      next.row[place] = old.row[place];
      event.row[place] = {};
      event.lacking.push_back(place);
    }
    next.row_id = old.row_id;
    if (key(old.row) != key(next.row)) event.before = Row{old.row[0], old.row[1], {}, {}, {}};
    return event;
  }

  void add_event(std::vector<Event>& events) {
    Kept one{any_row()}, other{any_row()};
    const std::string first = key(one.row), second = key(other.row);
    const int64_t choice = below(10);
    if (choice < 2) {
      events.push_back({Op::Delete, {one.row[0], one.row[1], {}, {}, {}}});
      model.erase(first);
    } else if (!model.contains(first)) {
      events.push_back({choice < 6 ? Op::Insert : Op::Upsert, one.row});
      model[first] = one;
    } else if (choice < 7 || first == second) {
      events.push_back(update(model[first], one));
      model[first] = one;
    } else {  // a move, or a swap
      events.push_back(update(model[first], other));
      model.erase(first);
      if (model.contains(second)) {
        events.push_back(update(model[second], one));
        model[first] = one;
      }
      model[second] = other;
    }
  }

  void delete_as_a_rival() {
    const int64_t rest = below(7);
    sql(fmt::format(
        "ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode' = '{}', 'write.delete.granularity' = '{}');"
        "DELETE FROM db.t WHERE v % 7 = {}",
        below(2) == 0 ? "merge-on-read" : "copy-on-write", below(2) == 0 ? "file" : "partition", rest));
    std::erase_if(model, [&](const auto& kept) { return kept.second.row[3].integer() % 7 == rest; });
  }

  // As Flink does.
  void delete_by_equality() {
    const Table base = table();
    const std::vector<Field> fields = {base.metadata->schema().fields[0]};
    const Value a = n(below(keys));
    NewFiles files(base.storage);
    Change change;
    for (int64_t p = 0; p < (base.metadata->spec().is_unpartitioned() ? 1 : 3); ++p) {
      TableWriter writer(base, files, {.fields = fields, .partition = Row{n(p)}, .equality_ids = {1}});
      writer.write(make_batch(fields, std::vector<Row>(1, Row(1, a))));
      change.append(writer.finish());
    }
    commit(base, write(std::move(change)), &files);
    std::erase_if(model, [&](const auto& kept) { return kept.second.row[0] == a; });
  }

  void roll_back() {
    past.resize(below(std::ssize(past)) + 1);
    sql(fmt::format("CALL rollback_to_snapshot('db.t', {})", past.back().first));
    model = past.back().second;
  }

  void disturb() {
    switch (below(9)) {
      case 0: sql("CALL rewrite_data_files('db.t', options => map('rewrite-all', 'true'))"); break;
      case 1: delete_as_a_rival(); break;
      case 2: delete_by_equality(); break;
      case 3: roll_back(); break;
      case 4: sql("CALL rewrite_position_delete_files('db.t', options => map('rewrite-all', 'true'))"); break;
      case 5: index = {}; break;
      default: break;
    }
  }

  void deliver_some() {
    const Rows before = model;
    may_lack = below(2) == 0;
    std::vector<Event> events;
    for (int64_t count = 1 + below(below(3) == 0 ? 4 : 600); count > 0; --count) add_event(events);
    if (below(6) == 0) {
      EXPECT_REFUSED(deliver(events, [] { fail(Unavailable, "away"); }), Unavailable, "away");
      model = before;
      return;
    }
    const RowsWritten written = deliver(events);
    EXPECT_EQ(written.inserted - written.deleted, std::ssize(model) - std::ssize(before));
  }

  void compare(int version) {
    const auto rows = sql(fmt::format("SELECT *, {} FROM db.t", version >= 3 ? "_row_id" : "NULL"));
    ASSERT_EQ(rows.size(), model.size());
    std::set<std::string> seen, row_ids;
    for (const Row& row : rows) {
      ASSERT_TRUE(model.contains(key(row)) && seen.insert(key(row)).second);
      Kept& kept = model[key(row)];
      ASSERT_EQ(Row(row.begin(), row.end() - 1), kept.row);
      if (version < 3) continue;
      if (kept.row_id.is_null()) kept.row_id = row.back();
      ASSERT_EQ(row.back(), kept.row_id);
      ASSERT_TRUE(row_ids.insert(key_of({&row.back(), 1})).second);
    }
  }

  std::shared_ptr<Random> random;
  int64_t keys = 0;
  bool may_lack = false;
  Rows model;
  std::vector<std::pair<SnapshotId, Rows>> past;
};

TEST_F(KeyedModel, TheTableFollowsTheSource) {
  for (auto [seed, last] = chosen_seeds(); seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("BERGY_SEEDS={}", seed));
    random = seeded_random(seed);
    const int version = seed % 2 == 0 ? 2 : 3;
    create("a BIGINT NOT NULL, b STRING, p INT, v BIGINT NOT NULL, w STRING", version,
           below(2) == 0 ? "PARTITIONED BY (p)" : "");
    runtime->memory_limit = seed / 2 % 2 == 0 ? 8 << 10 : 1 << 30;
    key_ids = {1, 2};
    keys = below(3) == 0 ? 5 : 400;
    model.clear();
    past.clear();
    for (int round = 0; round < 14 && !HasFailure(); ++round) {
      deliver_some();
      compare(version);
      if (const Table now = table(); now.metadata->head()) past.emplace_back(now.metadata->head()->id, model);
      if (!past.empty()) disturb();
    }
    EXPECT_THAT(warnings, ::testing::IsEmpty());
  }
}

TEST_F(KeyedModel, ATableWithoutAKeyIsAMultiset) {
  const std::vector<Value> floats = {{}, 0.0, -0.0, std::numeric_limits<double>::quiet_NaN()};
  const std::vector<Value> lists = {{}, Value::List{}, Value::List{Value()}, Value::List{n(1), n(2)}};
  for (auto [seed, last] = chosen_seeds(); seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("BERGY_SEEDS={}", seed));
    random = seeded_random(seed);
    create("a INT, f DOUBLE, l ARRAY<INT>", seed % 2 == 0 ? 2 : 3);
    runtime->memory_limit = seed / 2 % 2 == 0 ? 8 << 10 : 1 << 30;
    key_ids.clear();
    std::vector<Row> rows;
    for (int round = 0; round < 6; ++round) {
      std::vector<Event> events;
      for (int64_t count = below(300) + 1; count > 0; --count) {
        Row row = {below(3) == 0 ? Value() : n(below(2)), floats[below(4)], lists[below(4)]};
        const int64_t choice = rows.empty() ? 0 : below(5);
        if (choice < 2) {
          events.push_back({Op::Insert, rows.emplace_back(row)});
          continue;
        }
        Row& old = rows[below(std::ssize(rows))];
        if (choice == 2) {
          events.push_back({Op::Delete, old});
          old = rows.back();
          rows.pop_back();
        } else if (choice == 3) {
          events.push_back({Op::Upsert, row, {}, std::exchange(old, row)});
        } else {
          events.push_back({Op::Upsert, {row[0], {}, row[2]}, {1}, std::exchange(old, Row{row[0], old[1], row[2]})});
        }
      }
      deliver(events);
      expect_rows(rows);
      if (below(3) == 0) sql("CALL rewrite_data_files('db.t', options => map('rewrite-all', 'true'))");
    }
    EXPECT_THAT(warnings, ::testing::IsEmpty());
  }
}

TEST_F(Keyed, ADataFileKeepsOneDeleteFileAndGoesWithItsLastRow) {
  for (const int version : {2, 3}) {
    create("id BIGINT, v BIGINT", version);
    sql("ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.granularity' = 'partition');"
        "INSERT INTO db.t VALUES (0, 0), (1, 0), (2, 0); INSERT INTO db.t VALUES (10, 0), (11, 0), (12, 0)");
    for (const int64_t i : {0, 1, 2}) {
      deliver({{Op::Delete, {n(i), {}}}, {Op::Delete, {n(10 + i), {}}}});
      const int64_t files = i < 2 ? 2 : 0;
      EXPECT_EQ(number("SELECT count(*) FROM db.t.data_files"), files);
      EXPECT_EQ(number("SELECT count(*) FROM db.t.delete_files"), files);
      EXPECT_EQ(number("SELECT count(*) FROM db.t.delete_files WHERE content = 1"), files);
    }
  }
}

TEST_F(Keyed, OnlyFilesThatMayHoldTheKeysAreReadAndOnlyOnce) {
  create("id BIGINT, v BIGINT");
  for (const int first : {0, 100, 200})
    sql(fmt::format("INSERT INTO db.t SELECT i, 0 FROM range({0}, {0} + 9) r(i)", first));
  const auto hide = [&](const std::string& query) {
    for (const Row& row : sql(query)) {
      const std::string path = row[0].bytes().substr(row[0].bytes().find(folder.string()));
      if (fs::exists(path)) fs::rename(path, path + ".hidden");
    }
  };
  hide("SELECT DISTINCT _file FROM db.t WHERE id = 100");
  EXPECT_EQ(deliver({{Op::Delete, {n(1), {}}}, {Op::Delete, {n(201), {}}}}).deleted, 2);
  hide("SELECT file_path FROM db.t.files");
  EXPECT_EQ(deliver({{Op::Upsert, {n(1), n(1)}}, {Op::Upsert, {n(202), n(1)}}}).updated, 1);
}

TEST_F(Keyed, TheSchemaGrowsWithinADelivery) {
  create("id INT, v STRING");
  sql("INSERT INTO db.t VALUES (1, 'a'), (2, 'b')");
  deliver({{Op::Upsert, {n(2), s("c")}}});
  KeyedChanges changes(index, runtime, key_ids, 1);
  add(changes, table().metadata->schema(),
      std::vector<Event>{{Op::Upsert, {n(1), {}}, {1}}, {Op::Insert, {n(3), s("d")}}});
  sql("ALTER TABLE db.t ALTER COLUMN id TYPE BIGINT; ALTER TABLE db.t ADD COLUMN w INT FIRST");
  add(changes, table().metadata->schema(),
      std::vector<Event>{{Op::Upsert, {n(7), n(3), {}}, {2}},
                         {Op::Upsert, {n(8), n(1L << 40), {}}, {2}, Row{{}, n(2), {}}}});
  land(changes);
  expect_rows({{{}, n(1), s("a")}, {n(7), n(3), s("d")}, {n(8), n(1L << 40), s("c")}});
}

TEST_F(Keyed, AFieldOfAStructCanBeLacking) {
  create("id INT, s STRUCT<x: INT, y: INT>");
  deliver({{Op::Insert, {n(1), Value::List{n(2), n(3)}}}});
  deliver({{Op::Upsert, {n(1), Value::List{n(4), {}}}, {3}}});
  expect_rows({{n(1), Value::List{n(4), n(3)}}});
}

TEST_F(Keyed, NoValueIsInvented) {
  create("id INT, v STRING");
  EXPECT_REFUSED(deliver({{Op::Upsert, {n(5), {}}, {1}}}), NotFound, "the row with id = 5 and left v as it was");
  deliver({{Op::Upsert, {n(5), {}}, {1}}, {Op::Delete, {n(5), {}}}, {Op::Delete, {n(6), {}}}});
  deliver({{Op::Upsert, {n(7), {}}, {1}}, {Op::Upsert, {n(7), s("a")}}});
  expect_rows({{n(7), s("a")}});
}

TEST_F(Keyed, AllTwinsGoAndTheNewestGivesItsValues) {
  create("id INT, v STRING");
  sql("INSERT INTO db.t VALUES (1, 'old'), (2, 'a'), (2, 'b'); INSERT INTO db.t VALUES (1, 'new')");
  deliver({{Op::Upsert, {n(1), {}}, {1}}, {Op::Delete, {n(2), {}}}});
  expect_rows({{n(1), s("new")}});
  EXPECT_THAT(warnings, Contains(HasSubstr("2 rows too many")));
}

TEST_F(Keyed, RivalsConflictOnlyWhereTheyMatter) {
  create("id INT, v STRING");
  sql("INSERT INTO db.t VALUES (1, 'a'), (2, 'b'); INSERT INTO db.t VALUES (3, 'c')");
  const std::vector<Event> events = {{Op::Upsert, {n(1), s("d")}}, {Op::Upsert, {n(9), s("e")}}};
  const auto after = [&](const std::string& script) { deliver(events, [&] { sql(script); }); };
  EXPECT_REFUSED(after("CALL rewrite_data_files('db.t', options => map('rewrite-all', 'true'))"), Conflict, "removed");
  EXPECT_REFUSED(after("INSERT INTO db.t VALUES (9, 'rival')"), Conflict, "added rows");
  after("INSERT INTO db.t VALUES (5, 'f')");
  expect_rows({{n(1), s("d")}, {n(2), s("b")}, {n(3), s("c")}, {n(5), s("f")}, {n(9), s("e")}});
}

TEST_F(Keyed, AnErasureMovesRows) {
  create("id INT, v STRING");
  sql("INSERT INTO db.t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')");
  deliver({{Op::Upsert, {n(4), s("e")}}});
  sql("CALL erase('db.t', 'id = 1', confirm => true)");
  deliver({{Op::Upsert, {n(2), s("f")}}, {Op::Delete, {n(1), {}}}});
  expect_rows({{n(2), s("f")}, {n(3), s("c")}, {n(4), s("e")}});
}

// Each function makes one delivery.
class Scripted final : public Source {
 public:
  std::string name() const override { return "script"; }
  std::vector<Name> tables() const override { return {{{"db"}, "t"}}; }
  void seek(const std::map<Name, Json>& /*positions*/) override { ++seeks; }
  bool read(Delivery& delivery) override {
    deliveries.at(done)(delivery);
    delivery.position = static_cast<int64_t>(done);
    return done + 1 == deliveries.size();
  }
  void acknowledge() override { ++done; }
  Lag lag() override { return {0, "record"}; }

  void delete_key(Delivery& delivery, int64_t id) const {
    TableFeed& feed = delivery.feed(tables()[0]);
    feed.change({1},
                {make_batch(feed.table().metadata->schema().fields, std::vector<Row>(1, Row(1, id))), {Op::Delete}});
  }
  void run_on(const Table& table) {
    const auto just_run = [](std::string_view, const std::function<void()>& work) { work(); };
    run(*this, {.once = true},
        {.catalog = {.catalog = table.catalog, .runtime = table.runtime}, .as_operation = just_run});
  }

  std::vector<std::function<void(Delivery&)>> deliveries;
  size_t done = 0;
  int seeks = 0;
};

TEST_F(Keyed, ACompactionDuringADeliveryIsNoReasonToReadItAgain) {
  create("id BIGINT");
  sql("INSERT INTO db.t VALUES (1), (2); INSERT INTO db.t VALUES (3)");
  Scripted source;
  source.deliveries = {[&](Delivery& delivery) {
    source.delete_key(delivery, 1);
    sql("CALL rewrite_data_files('db.t', options => map('rewrite-all', 'true'))");
  }};
  source.run_on(table());
  EXPECT_EQ(source.seeks, 1);
  EXPECT_EQ(number("SELECT sum(id)::BIGINT FROM db.t"), 5);
}

TEST_F(Keyed, AStreamOutlivesAnErasureAndItsIndexDoesNot) {
  const auto nameless_files = [] {
    return std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [](const fs::path& descriptor) {
      std::error_code ignored;
      return fs::read_symlink(descriptor, ignored).string().ends_with("(deleted)");
    });
  };
  create("id BIGINT");
  sql("INSERT INTO db.t SELECT * FROM range(100)");
  runtime->memory_limit = 8 << 10;
  const auto before = nameless_files();
  Scripted source;
  source.deliveries = {[&](Delivery& delivery) { source.delete_key(delivery, 1); },
                       [&](Delivery&) {
                         EXPECT_GT(nameless_files(), before);
                         sql("CALL erase('db.t', 'id = 2', confirm => true)");
                       },
                       [&](Delivery& delivery) {
                         EXPECT_EQ(nameless_files(), before);
                         source.delete_key(delivery, 3);
                         if (source.seeks == 1) sql("CALL erase('db.t', 'id = 0', confirm => true)");
                       }};
  source.run_on(Session({.warehouse = folder.string(), .runtime = runtime}).table("db.t"));
  EXPECT_EQ(number("SELECT min(id) FROM db.t"), 4);
  EXPECT_EQ(number("SELECT count(*) FROM db.t"), 96);
}

TEST_F(Keyed, VersionOneIsRefused) {
  create("id INT", 1);
  EXPECT_REFUSED(deliver({{Op::Insert, {n(1)}}}), Unsupported, "format version 1");
}

}  // namespace
}  // namespace bergy::stream
