// The parts of the DuckDB bridge. Only the files that implement Engine include this.
#pragma once

#include <duckdb.hpp>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/time_zone.h"
#include "data/batch.h"
#include "expr/expr.h"

namespace arrow {
class Array;
class ArrayBuilder;
}  // namespace arrow

namespace bergy {

class Relation;

// What DuckDB's callbacks can reach.
struct Bridge {
  std::vector<std::shared_ptr<Relation>> relations;
  std::map<std::string, duckdb::Value> parameters;
  duckdb::ClientContext* context = nullptr;
  TimeZone zone;
  bool explaining = false;
  bool has_count = false;  // the query mentions count(), so an exact row count may spare the scan

  // DuckDB turns exceptions into text, so the first one from a callback is kept here.
  std::mutex mutex;
  std::exception_ptr failure;

  template <class Work>
  auto guard(Work&& work) {
    try {
      return work();
    } catch (const duckdb::Exception&) {
      throw;
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      throw duckdb::IOException(std::string(error.what()));
    }
  }
};

// duck_types.cc
duckdb::LogicalType to_duck(const Type& type);
// The Iceberg type that holds DuckDB's. What has no counterpart becomes a string.
Type from_duck(const duckdb::LogicalType& type);
// Throws if casting would silently drop fields of a struct.
void check_assignable(const duckdb::LogicalType& from, const duckdb::LogicalType& to);
// Adds the types that DuckDB lacks, with their casts, and the function behind sql_assign().
void register_types(duckdb::ExtensionLoader& loader, Bridge& bridge);

// duck_vectors.cc
class ColumnFiller {
 public:
  // Makes `out` hold `count` values of `array`, from `offset`. Strings are not copied: `out` keeps the array alive.
  void fill(duckdb::Vector& out, const Type& type, const std::shared_ptr<arrow::Array>& array, int64_t offset,
            int64_t count);

 private:
  std::shared_ptr<arrow::Array> last_dictionary_;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;
};
// `vector` has the type to_duck(type), and is flat.
void append_vector(arrow::ArrayBuilder& builder, const Type& type, duckdb::Vector& vector, size_t offset, size_t count);
Value from_duck(const Type& type, const duckdb::Value& value);

// duck_parameters.cc
duckdb::Value to_duck(const Type& type, const Value& value);
// The function bergy_parameter(name), which the binder replaces by that value of the bridge's.
void register_parameters(duckdb::ExtensionLoader& loader, Bridge& bridge);

// duck_filters.cc. `column_at` gives the field for a column's place in its binding, or null.
Expr translate_filter(duckdb::ClientContext& context, const duckdb::Expression& condition,
                      const std::function<const Field*(const duckdb::ColumnBinding&)>& column_at);

// duck_scan.cc: the table function bergy_scan(n), over the bridge's relations.
void register_scan(duckdb::ExtensionLoader& loader, Bridge& bridge);

}  // namespace bergy
