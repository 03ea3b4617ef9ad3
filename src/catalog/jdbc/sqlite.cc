// The embedded catalog's database.
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/errors.h"
#include "catalog/connect.h"
#include "catalog/jdbc/jdbc.h"
#include "catalog/jdbc/journal_sql.h"
#include "catalog/jdbc/sqlite_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

class SqliteDatabase final : public SqlDatabase {
 public:
  explicit SqliteDatabase(std::string path) : path_(std::move(path)) {}
  ~SqliteDatabase() override { forget_inherited(); }

  Result run(const std::string& sql, const std::vector<std::string>& parameters) override {
    forget_inherited();
    if (!connection_) connect();
    sqlite3_stmt* raw = prepared(sql);
    const Statement in_use(raw, sqlite3_reset);
    for (int i = 0; i < std::ssize(parameters); ++i) {
      sqlite3_bind_text64(raw, i + 1, parameters[i].data(), parameters[i].size(), SQLITE_STATIC, SQLITE_UTF8);
    }
    Result result;
    int status = 0;
    while ((status = sqlite3_step(raw)) == SQLITE_ROW) {
      auto& row = result.rows.emplace_back();
      for (int i = 0; i < sqlite3_column_count(raw); ++i) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(raw, i));
        row.emplace_back(text ? text : "");
      }
    }
    if (status == SQLITE_CONSTRAINT) return {};
    if (status != SQLITE_DONE) raise(sqlite3_stmt_readonly(raw) == 0 || sql == "COMMIT");
    result.changed = sqlite3_changes64(connection_.get());
    return result;
  }

  std::vector<std::string> catalog_columns() override {
    std::error_code error;
    if (!connection_ && !std::filesystem::exists(path_, error) && !error) return {};
    std::vector<std::string> columns;
    for (const std::string table : {"iceberg_tables", "iceberg_namespace_properties", "bergy_journal_start"}) {
      const std::string only_if = table.starts_with("bergy") ? fmt::format(" WHERE {}", kSqliteHasJournal) : "";
      for (const auto& row : run("SELECT name FROM pragma_table_info(?)" + only_if, {table}).rows)
        columns.push_back(fmt::format("{}.{}", table, row[0]));
    }
    return columns;
  }

  bool is_embedded() const override { return true; }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  // Preparing a lookup takes longer than running it.
  sqlite3_stmt* prepared(const std::string& sql) {
    constexpr size_t kMostKept = 32;
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
    if (statements_.size() == kMostKept) statements_.clear();
    sqlite3_stmt* raw = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &raw, nullptr) != SQLITE_OK) raise(false);
    return statements_.emplace(sql, Statement(raw, sqlite3_finalize)).first->second.get();
  }

  // After a fork the connection is the parent's. Even closing it could undo a commit that is under way there.
  void forget_inherited() {
    if (const pid_t process = getpid(); std::exchange(owner_, process) == process) return;
    for (auto& [sql, statement] : statements_) std::ignore = statement.release();
    std::ignore = connection_.release();
  }

  void connect() {
    statements_.clear();
    std::error_code ignored;  // opening the database then fails, with the better message
    std::filesystem::create_directories(parent_of(path_), ignored);
    sqlite3* raw = nullptr;
    const int status =
        sqlite3_open_v2(path_.c_str(), &raw, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, sqlite_file_system());
    connection_.reset(raw);
    if (status != SQLITE_OK) raise(false);
    sqlite3_busy_timeout(raw, 60'000);
    run("PRAGMA synchronous = FULL", {});
    // Emptying the journal is as safe as deleting it, and spares a sync of the folder. It is a setting of this
    // connection alone, unlike WAL, which a database keeps if someone has chosen it.
    if (run("PRAGMA journal_mode", {}).rows.at(0).at(0) == "delete") run("PRAGMA journal_mode = TRUNCATE", {});
  }

  [[noreturn]] void raise(bool writing) {
    const std::string message = fmt::format("cannot use the catalog {}: {}", path_, sqlite3_errmsg(connection_.get()));
    const int code = sqlite3_errcode(connection_.get());
    if (code == SQLITE_CANTOPEN) connection_.reset();
    switch (code) {
      case SQLITE_BUSY:
      case SQLITE_LOCKED: throw Error(Unavailable, message, "someone else has held its lock for a minute; try again");
      case SQLITE_FULL: throw Error(Unavailable, message, "free some space and try again");
      case SQLITE_READONLY:
      case SQLITE_PERM:
      case SQLITE_CANTOPEN: throw Error(Denied, message, "check that the warehouse is a folder that you may write to");
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        throw Error(Corrupt, message,
                    "the tables can still be read with iceberg_scan(), and registered in a new catalog");
      default: throw Error(writing && code == SQLITE_IOERR ? CommitUnknown : Unavailable, message);
    }
  }

  std::string path_;
  pid_t owner_ = getpid();
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close_v2};
  std::map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<SqlDatabase> sqlite_database(std::string file) {
  return std::make_unique<SqliteDatabase>(std::move(file));
}

// SQLAlchemy spells it sqlite:///relative or sqlite:////absolute, and JDBC jdbc:sqlite:path.
std::optional<std::string> sqlite_file(std::string_view uri) {
  for (const std::string_view start : {"sqlite:///", "sqlite+pysqlite:///", "jdbc:sqlite:file:", "jdbc:sqlite:"}) {
    if (!uri.starts_with(start)) continue;
    const std::string_view path = uri.substr(start.size());
    if (path.empty() || path == ":memory:")
      throw Error(Unsupported, "a SQLite catalog in memory is not supported", "name a file in the setting uri");
    return absolute_location(path);
  }
  return std::nullopt;
}

std::string embedded_database_file(const std::string& warehouse) {
  const std::string location = absolute_location(warehouse);
  const Uri uri = split_uri(location);
  if (!uri.scheme.empty() && uri.scheme != "file") {
    throw Error(Unsupported, fmt::format("the warehouse must be a local folder; {}:// is not supported", uri.scheme),
                "to keep the tables there, set it as the catalog's  warehouse  in the file of --config");
  }
  return join_path(uri.path, "catalog.db");
}

std::shared_ptr<Catalog> open_embedded_catalog(const std::string& warehouse, const std::string& name,
                                               std::shared_ptr<Runtime> runtime) {
  const std::string location = absolute_location(warehouse);
  return metastore_catalog(jdbc_metastore(sqlite_database(embedded_database_file(location)), name), local_storage(),
                           location, std::move(runtime));
}

std::vector<std::string> sqlite_catalog_names(const std::string& warehouse) {
  SqliteDatabase database(embedded_database_file(warehouse));
  return jdbc_catalog_names(database);
}

}  // namespace bergy
