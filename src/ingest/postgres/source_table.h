// A table of the source, as PostgreSQL's catalog describes it now.
#pragma once

#include <span>

#include "ingest/postgres/connection.h"

namespace bergy::postgres {

struct SourceName {
  std::string schema, table;

  std::string sql() const { return identifier(schema) + "." + identifier(table); }
  // With quotes only where they are needed.
  std::string shown() const;
};

// As SQL reads it: in lower case unless it is quoted. The schema is `public` if none is given.
SourceName parse_source_name(std::string_view text);

struct Column {
  int number = 0;  // is never used again, and outlasts a rename
  std::string name;
  std::string declared;  // the type, as people write it
  // The type under any domains, and for an array that of its elements.
  Oid type = 0;
  int modifier = -1;
  int dimensions = 0;   // 0 unless it is an array
  int money_scale = 0;  // of the database
  bool is_enum = false;
  // What the text of its values rests on: an enum's labels, the oldest first. A type that is or holds a composite, or
  // that holds an enum, has one stamp in their place.
  std::vector<std::string> labels;
  bool fills_old_rows = false;  // it was added with a default
};

struct Partition {
  Oid oid = 0;
  std::string stamp;         // changes when it is truncated, rewritten or attached anew
  uint32_t creator = 0;      // the id of that transaction
  bool began_empty = false;  // and so has had no row that the WAL does not tell of
};

struct SourceTable {
  SourceName name;
  Oid oid = 0;
  std::vector<Column> columns;  // without the generated ones, which PostgreSQL does not send
  std::vector<std::string> generated;
  int last_number = 0;   // of all the columns that it ever had
  std::vector<int> key;  // columns' numbers; empty if a row is known only by all its values
  Oid key_constraint = 0;
  int64_t file = 0;           // changes when it is truncated or rewritten
  std::string columns_stamp;  // changes when a column is altered
  bool is_partitioned = false;
  std::vector<Partition> partitions;  // at every depth, the oldest first
  std::string membership;             // changes with the publication; empty unless that sends all its changes

  bool is_key(const Column& column) const;
};

// All at one moment. Throws for a table that cannot be followed, or that a publication would harm.
std::vector<SourceTable> describe_tables(Connection& connection, std::span<const SourceName> names,
                                         const std::string& publication);

}  // namespace bergy::postgres
