// Changing a table's rows. Each function means what its SQL statement does, and makes one commit.
//
// A write starts from the table as it is now, however old the value that it is given, and runs again if it loses a race
// with another writer. Columns are matched by name, one that is left out gets its default, and a value that does not
// fit its column is refused. A timestamp without a zone is in UTC.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bergy/definition.h"
#include "bergy/scan.h"

namespace bergy {

struct WriteOptions {
  // It is created from main if it is missing. If BERGY_BRANCH is set, main means that branch, here and in scan().
  std::string branch = kMainBranch;
};

// Each returns the table with the write in it.
Table append(const Table& table, RowStream rows, const WriteOptions& options = {});
// Replaces all the table's rows.
Table overwrite(const Table& table, RowStream rows, const WriteOptions& options = {});
Table delete_where(const Table& table, const Predicate& where, const WriteOptions& options = {});
// Updates the rows that have the same `key`, and adds the others. An empty key means the table's identifier fields. An
// update keeps the columns that `rows` lack, and a key that comes twice is refused.
Table upsert(const Table& table, RowStream rows, const std::vector<std::string>& key = {},
             const WriteOptions& options = {});

class Workspace;

// Reads and writes of one table that see each other, and land as one commit or not at all. For one thread at a time.
// Destroying it without commit() deletes the files that it wrote.
class Transaction {
 public:
  explicit Transaction(const Table& table, const WriteOptions& options = {});
  Transaction(Transaction&&) noexcept;
  Transaction& operator=(Transaction&&) noexcept;
  ~Transaction();

  // Read the rows before the transaction ends: they may lie in files that it then deletes.
  RowStream scan(const ScanOptions& options = {});
  // Each returns how many rows it wrote or deleted.
  int64_t append(RowStream rows);
  int64_t overwrite(RowStream rows);
  int64_t delete_where(const Predicate& where);
  int64_t upsert(RowStream rows, const std::vector<std::string>& key = {});
  // Anything but branches and tags.
  void alter(const std::vector<TableEdit>& edits);

  // Ends the transaction. Throws Conflict, and commits nothing, if others have changed rows that it read or replaced.
  Table commit();

 private:
  Workspace& open() const;

  Table table_;
  std::unique_ptr<Workspace> workspace_;  // null once it has ended
};

// The same for any tables of one catalog, which it sees as they were at its first read. A change that the catalog could
// not commit together with the earlier ones throws Unsupported before it does any work.
class LakeTransaction {
 public:
  explicit LakeTransaction(std::shared_ptr<Catalog> catalog, const WriteOptions& options = {},
                           std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>());
  LakeTransaction(LakeTransaction&&) noexcept;
  LakeTransaction& operator=(LakeTransaction&&) noexcept;
  ~LakeTransaction();

  RowStream scan(const Name& table, const ScanOptions& options = {});
  int64_t append(const Name& table, RowStream rows);
  int64_t overwrite(const Name& table, RowStream rows);
  int64_t delete_where(const Name& table, const Predicate& where);
  int64_t upsert(const Name& table, RowStream rows, const std::vector<std::string>& key = {});
  void alter(const Name& table, const std::vector<TableEdit>& edits);

  void create(const Name& table, const TableDefinition& definition);
  // Gives the table a new definition, and no rows. It keeps its history.
  void replace(const Name& table, const TableDefinition& definition);
  void rename(const Name& from, const Name& to);
  // Its files are kept.
  void drop(const Name& table);

  // Throws Conflict, and commits nothing, if others have changed rows that it read or replaced, in any table.
  void commit();

 private:
  std::unique_ptr<Workspace> workspace_;  // null once it has ended
};

}  // namespace bergy
