#include "catalog/jdbc/jdbc.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "catalog/batcher.h"
#include "catalog/jdbc/journal_sql.h"

namespace bergy {
namespace {

const char* const kTables = "iceberg_tables";
const char* const kNamespaces = "iceberg_namespace_properties";
constexpr std::string_view kEntryKey = "catalog_name = ? AND table_namespace = ? AND table_name = ?";

bool has_table(const std::vector<std::string>& columns, std::string_view table) {
  return match_name(fmt::format("{}.catalog_name", table), columns).has_value();
}

class JdbcMetastore final : public Metastore {
 public:
  JdbcMetastore(std::unique_ptr<SqlDatabase> database, std::string name)
      : database_(std::move(database)), name_(std::move(name)), journal_(sql_journal(journal_host())) {}

  Traits traits() const override { return {.swaps_together = true}; }

  std::vector<Namespace> namespaces() override {
    std::vector<Namespace> all;
    for (const auto& row : read("SELECT table_namespace FROM iceberg_tables WHERE catalog_name = ? UNION "
                                "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = ?",
                                {name_, name_})) {
      all.push_back(split(row[0], '.'));
    }
    return all;
  }

  // A namespace exists if it or one under it has a row in either table. Such a row reads as the property `exists`.
  std::optional<Properties> namespace_properties(const Namespace& space) override {
    const std::string name = to_string(space);
    if (split(name, '.') != space) return std::nullopt;
    const std::string prefix = name + ".";
    const auto rows = read(
        "SELECT property_key, property_value FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = "
        "? "
        "UNION ALL SELECT 'exists', 'true' WHERE EXISTS (SELECT 1 FROM iceberg_namespace_properties "
        "WHERE catalog_name = ? AND substr(namespace, 1, length(?)) = ?) OR EXISTS (SELECT 1 FROM iceberg_tables "
        "WHERE catalog_name = ? AND substr(table_namespace || '.', 1, length(?)) = ?)",
        {name_, name, name_, prefix, prefix, name_, prefix, prefix});
    if (rows.empty()) return std::nullopt;
    Properties properties;
    for (const auto& row : rows) properties[row[0]] = row[1];
    properties.erase(kExistsKey);
    return properties;
  }

  bool create_namespace(const Namespace& space, const Properties& given) override {
    Properties properties = given;
    properties[kExistsKey] = "true";  // a namespace is only its rows, so it needs one
    std::vector<std::string> parameters;
    for (const auto& [key, value] : properties)
      parameters.insert(parameters.end(), {name_, to_string(space), key, value});
    const std::vector<std::string> tuples(properties.size(), "(?, ?, ?, ?)");
    return write(
        "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES " +
            join(tuples, ", "),
        parameters);
  }

  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    constexpr const char* kUpsert =
        "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES "
        "(?, ?, ?, ?) ON CONFLICT (catalog_name, namespace, property_key) DO UPDATE SET property_value = ?";
    const std::string name = to_string(space);
    Properties rows = set;
    rows[kExistsKey] = "true";  // or removing its last property would drop it
    const bool done = change([&](Signature& signature) {
      for (const std::string& key : remove) {
        run(signature,
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ? AND property_key = ?",
            {name_, name, key});
      }
      return std::ranges::all_of(rows, [&](const auto& row) {
        return run(signature, kUpsert, {name_, name, row.first, row.second, row.second});
      });
    });
    if (!done) throw Error(Conflict, fmt::format("someone else has just changed the namespace {}", name), "try again");
  }

  void drop_namespace(const Namespace& space) override {
    write("DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ?",
          {name_, to_string(space)});
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    std::vector<std::string> names;
    for (const auto& row :
         read(fmt::format(
                  "SELECT table_name, {} FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? ORDER BY 1",
                  type_column()),
              {name_, to_string(space)})) {
      if (type_from(row[1]) == type) names.push_back(row[0]);
    }
    return names;
  }

  std::optional<Entry> find(const Name& name) override {
    const auto rows =
        read(fmt::format("SELECT {}, metadata_location FROM iceberg_tables WHERE {}", type_column(), kEntryKey),
             keyed({}, name));
    return rows.empty() ? std::nullopt : std::optional(Entry{type_from(rows[0][0]), rows[0][1]});
  }

  bool swap(const Swap& swap) override {
    const bool typed = swap.expected.empty() && is_typed_for(swap.type());
    if (swap.expected.empty() || !database_->is_embedded())
      return change([&](Signature& signature) { return run(signature, swap, typed); }, false);
    // Commits to different tables share a transaction, and so its several syncs. Each still stands or falls alone.
    PendingSwap own{&swap, sign()};
    swaps_.submit(own, [&](const std::vector<PendingSwap*>& all) {
      transact([&] {
        for (PendingSwap* pending : all) pending->swapped = run(pending->signature, *pending->swap, typed);
        return true;
      });
    });
    return landed(own.signature, own.swapped);
  }

  bool swap_together(const std::vector<Swap>& swaps, std::span<const Move> moves) override {
    const bool has_views = std::ranges::count(moves, Move::OfView, &Move::subject) > 0 ||
                           std::ranges::count(swaps, EntryType::View, &Swap::type) > 0;
    const bool typed = is_typed_for(has_views ? EntryType::View : EntryType::Table);
    return change([&](Signature& signature) {
      return std::ranges::all_of(moves, [&](const Move& move) { return run(signature, move, typed); }) &&
             std::ranges::all_of(swaps, [&](const Swap& swap) { return run(signature, swap, typed); });
    });
  }

  bool rename(const Name& from, const Name& to) override {
    return write(fmt::format("UPDATE iceberg_tables SET table_namespace = ?, table_name = ? WHERE {}", kEntryKey),
                 keyed({to_string(to.space), to.name}, from));
  }

  bool erase(const Name& name) override {
    return write(fmt::format("DELETE FROM iceberg_tables WHERE {}", kEntryKey), keyed({}, name));
  }

  bool erase_at(const Name& name, const std::string& metadata_location) override {
    return change([&](Signature& signature) { return run(signature, {.before = {{name, metadata_location}}}, false); },
                  false);
  }

  // Also those of the other catalogs in the database, with the catalog's name in front.
  std::optional<std::vector<std::pair<Name, std::string>>> pointers() override {
    std::vector<std::pair<Name, std::string>> all;
    const std::string sql = fmt::format(
        "SELECT {}, catalog_name, table_namespace, table_name, metadata_location FROM iceberg_tables", type_column());
    for (const auto& row : read(sql, {})) {
      if (type_from(row[0]) == EntryType::Table)
        all.emplace_back(Name{split(row[1] == name_ ? row[2] : row[1] + "." + row[2], '.'), row[3]}, row[4]);
    }
    return all;
  }

  Catalog::Lookup freeze() override {
    std::map<Name, Catalog::Entry> all;
    const std::string sql = fmt::format(
        "SELECT {}, table_namespace, table_name, metadata_location FROM iceberg_tables WHERE catalog_name = ?",
        type_column());
    for (auto& row : read(sql, {name_})) all[{split(row[1], '.'), row[2]}] = {type_from(row[0]), std::move(row[3])};
    return lookup_in(std::move(all));
  }

  Journal* journal() override { return journal_.get(); }

  void write_as(Author& author, const std::shared_ptr<Runtime>& runtime) override {
    author_ = &author;
    runtime_ = runtime;
  }

  std::string file() override {
    if (!database_->is_embedded()) return {};
    const std::lock_guard lock(mutex_);
    return database_->run("SELECT file FROM pragma_database_list WHERE name = 'main'", {}).rows.at(0).at(0);
  }

  std::vector<Place> places() override {
    std::vector<Place> places;
    if (read("SELECT 1 FROM sqlite_master WHERE name = 'bergy_places'", {}).empty()) return places;
    for (const auto& row : read("SELECT version, file, warehouse FROM bergy_places WHERE catalog_name = ?", {name_})) {
      if (row[0] != "1") throw Error(Unsupported, "a later bergy has written to this catalog", "upgrade bergy");
      places.push_back({row[1], row[2]});
    }
    return places;
  }

  void add_place(const Place& place) override {
    const bool has_views = layout(true) == Layout::V1;
    const Millis now = runtime_->clock->now();
    transact([&] {
      // A write follows, which would start the journal in a transaction of its own.
      for (const std::string& sql : journal_statements(*database_, has_views, now)) database_->run(sql, {});
      database_->run(
          "CREATE TABLE IF NOT EXISTS bergy_places (version INTEGER NOT NULL, catalog_name TEXT NOT NULL, "
          "file TEXT NOT NULL, warehouse TEXT NOT NULL, PRIMARY KEY (catalog_name, file, warehouse))",
          {});
      database_->run("INSERT OR IGNORE INTO bergy_places VALUES (1, ?, ?, ?)", {name_, place.file, place.warehouse});
      return true;
    });
  }

 private:
  enum class Layout { None, V0, V1 };

  struct PendingSwap {
    const Swap* swap;
    Signature signature;
    bool swapped = false;
  };

  // Trino leaves the type null.
  static EntryType type_from(std::string_view text) { return text == "VIEW" ? EntryType::View : EntryType::Table; }
  std::string_view type_column() { return layout(false) == Layout::V1 ? "iceberg_type" : "'TABLE'"; }

  std::vector<std::string> keyed(std::vector<std::string> parameters, const Name& name) const {
    parameters.insert(parameters.end(), {name_, to_string(name.space), name.name});
    return parameters;
  }

  bool is_typed_for(EntryType type) {
    const bool typed = layout(true) == Layout::V1;
    if (!typed && type == EntryType::View) {
      throw Error(Unsupported, "this catalog's database has the layout V0, which cannot hold views",
                  "upgrade it with  ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)");
    }
    return typed;
  }

  JournalHost journal_host() {
    return {name_, std::bind_front(&JdbcMetastore::read, this),
            [this](const auto& work) { transact([&] { return work(*database_), true; }); },
            [this] {
              const std::lock_guard lock(mutex_);
              return database_->catalog_columns();
            },
            std::bind_front(&JdbcMetastore::start_journal, this)};
  }

  void start_journal() {
    const bool has_views = layout(true) == Layout::V1;
    const Millis now = runtime_->clock->now();
    const auto statements = [&] { return journal_statements(*database_, has_views, now); };
    if (const std::lock_guard lock(mutex_); statements().empty()) return;
    transact([&] {
      for (const std::string& sql : statements()) database_->run(sql, {});
      return true;
    });
  }

  // Comes before each write.
  Signature sign() {
    if (layout_ == Layout::None) layout(true);
    if (database_->is_embedded() && journaled_ != layout_) try {
        start_journal();
        journaled_ = layout_.load();
      } catch (const Error& error) {
        throw Error(error.kind == CommitUnknown ? Unavailable : error.kind, error.message, error.hint);
      }
    if (!author_) return {};
    const auto [id, stamp] = author_->stamp(*runtime_->random);
    return {id, stamp.json(), runtime_->clock->now()};
  }

  bool landed(const Signature& signature, bool done) const {
    if (done && signature.recorded && author_) author_->made({signature.operation_id});
    return done;
  }

  // Commits what `work` runs, if it returns true. In PostgreSQL, one statement needs no transaction around it.
  bool change(const std::function<bool(Signature&)>& work, bool several = true) {
    Signature signature = sign();
    if (several || database_->is_embedded()) return landed(signature, transact([&] { return work(signature); }));
    const std::lock_guard lock(mutex_);
    return landed(signature, work(signature));
  }

  // These run with the lock held, and say whether they have changed a row.
  bool run(Signature& signature, const std::string& sql, std::vector<std::string> parameters) {
    return run_signed(*database_, signature, sql, std::move(parameters));
  }

  bool run(Signature& signature, const Swap& swap, bool typed) {
    if (swap.next == swap.expected) {
      const std::string sql = fmt::format("SELECT 1 FROM iceberg_tables WHERE metadata_location = ? AND {}{}",
                                          kEntryKey, database_->is_embedded() ? "" : " FOR SHARE");
      return !database_->run(sql, keyed({swap.expected}, swap.name)).rows.empty();
    }
    const auto before = swap.expected.empty() ? std::nullopt : std::optional(Move::Side{swap.name, swap.expected});
    return run(signature, {swap.view ? Move::OfView : Move::OfTable, before, Move::Side{swap.name, swap.next}}, typed);
  }

  bool run(Signature& signature, const Move& move, bool typed) {
    const auto& [subject, before, after] = move;
    if (subject == Move::OfNamespace) {
      return (!before || run(signature,
                             "DELETE FROM iceberg_namespace_properties WHERE coalesce(property_value, '') = ? AND "
                             "catalog_name = ? AND namespace = ? AND property_key = ?",
                             keyed({before->value}, before->name))) &&
             (!after || run(signature,
                            "INSERT INTO iceberg_namespace_properties (property_value, catalog_name, namespace, "
                            "property_key) VALUES (?, ?, ?, ?)",
                            keyed({after->value}, after->name)));
    }
    if (!before) {
      const char* type = subject == Move::OfView ? ", 'VIEW'" : ", 'TABLE'";
      return run(signature,
                 fmt::format("INSERT INTO iceberg_tables (metadata_location, catalog_name, table_namespace, "
                             "table_name{}) VALUES (?, ?, ?, ?{})",
                             typed ? ", iceberg_type" : "", typed ? type : ""),
                 keyed({after->value}, after->name));
    }
    const auto on_row = [&](std::string_view start, std::vector<std::string> values) {
      values.push_back(before->value);
      return run(signature, fmt::format("{} WHERE metadata_location = ? AND {}", start, kEntryKey),
                 keyed(std::move(values), before->name));
    };
    if (!after) return on_row("DELETE FROM iceberg_tables", {});
    if (after->name != before->name)
      return on_row("UPDATE iceberg_tables SET table_namespace = ?, table_name = ?",
                    {to_string(after->name.space), after->name.name});
    return on_row("UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?",
                  {after->value, before->value});
  }

  // Commits what `work` does, with the lock held, if it returns true.
  bool transact(const std::function<bool()>& work) {
    const std::lock_guard lock(mutex_);
    bool committing = false;
    try {
      // In SQLite, a transaction that read first could not wait for another writer.
      database_->run(database_->is_embedded() ? "BEGIN IMMEDIATE" : "BEGIN", {});
      committing = work();
      database_->run(committing ? "COMMIT" : "ROLLBACK", {});
      return committing;
    } catch (const Error& error) {
      abandon();
      if (error.kind == CommitUnknown && !committing) throw Error(Unavailable, error.message, "nothing was changed");
      throw;
    } catch (...) {
      abandon();
      throw;
    }
  }

  void abandon() try {
    database_->run("ROLLBACK", {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the failure has ended the transaction, or the connection
  }

  // Only V1 is final: another process may create the tables, or add the column, at any time.
  Layout layout(bool create) {
    if (layout_ == Layout::V1) return Layout::V1;
    const std::lock_guard lock(mutex_);
    if (layout_ != Layout::V1) layout_ = look();
    if (create && layout_ == Layout::None) {
      database_->run(
          "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, "
          "namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255), property_value VARCHAR(1000), "
          "PRIMARY KEY (catalog_name, namespace, property_key))",
          {});
      database_->run(
          "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, "
          "table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, "
          "metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5), "
          "PRIMARY KEY (catalog_name, table_namespace, table_name))",
          {});
      layout_ = look();
    }
    return layout_;
  }

  Layout look() {
    const auto columns = database_->catalog_columns();
    if (!has_table(columns, kTables) || !has_table(columns, kNamespaces)) return Layout::None;
    return match_name("iceberg_tables.iceberg_type", columns) ? Layout::V1 : Layout::V0;
  }

  std::vector<std::vector<std::string>> read(const std::string& sql, const std::vector<std::string>& parameters) {
    if (layout_ == Layout::None && layout(false) == Layout::None) return {};
    const std::lock_guard lock(mutex_);
    return database_->run(sql, parameters).rows;
  }

  bool write(const std::string& sql, const std::vector<std::string>& parameters) {
    return change([&](Signature& signature) { return run(signature, sql, parameters); }, false);
  }

  std::mutex mutex_;
  std::unique_ptr<SqlDatabase> database_;
  std::string name_;
  std::atomic<Layout> layout_ = Layout::None;
  std::atomic<Layout> journaled_ = Layout::None;  // the layout that SQLite's triggers are known to fit
  Batcher<PendingSwap> swaps_;
  std::unique_ptr<Journal> journal_;
  Author* author_ = nullptr;  // without one, its changes are recorded as another engine's
  std::shared_ptr<Runtime> runtime_ = std::make_shared<Runtime>();
};

}  // namespace

std::shared_ptr<Metastore> jdbc_metastore(std::unique_ptr<SqlDatabase> database, std::string catalog_name) {
  return std::make_shared<JdbcMetastore>(std::move(database), std::move(catalog_name));
}

std::vector<std::string> jdbc_catalog_names(SqlDatabase& database) {
  std::set<std::string> names;
  const auto columns = database.catalog_columns();
  for (const char* table : {kTables, kNamespaces}) {
    if (!has_table(columns, table)) continue;
    for (const auto& row : database.run(fmt::format("SELECT DISTINCT catalog_name FROM {}", table), {}).rows)
      names.insert(row[0]);
  }
  return {names.begin(), names.end()};
}

}  // namespace bergy
