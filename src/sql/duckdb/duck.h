// The parts of the DuckDB bridge. Only the files that implement Engine include this.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <duckdb.hpp>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "base/transformed.h"
#include "bergy/runtime.h"
#include "bergy/util/time_zone.h"
#include "columnar/batch.h"
#include "expr/expr.h"
#include "sql/dialect/rules.h"

namespace bergy {

class Relation;

using BoundExpr = duckdb::unique_ptr<duckdb::Expression>;

inline constexpr const char* kScanName = "bergy_scan";
// The alias of a constant that came from a parameter, to tell it from a literal.
inline constexpr const char* kParameterAlias = "bergy$parameter";
// In the message of one of DuckDB's exceptions, what follows this is the hint.
inline constexpr std::string_view kHintMark = "\nhint: ";

inline std::string_view view_of(const duckdb::string_t& text) { return {text.GetData(), text.GetSize()}; }
inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// What DuckDB's callbacks can reach.
struct Bridge {
  std::vector<std::shared_ptr<Relation>> relations;
  std::map<std::string, duckdb::Value> parameters;
  duckdb::ClientContext* context = nullptr;
  TimeZone zone;
  bool explaining = false;
  bool has_count = false;  // the query mentions count(), so an exact row count may spare the scan
  bool storing = false;    // the query's rows are meant for a table
  // The result columns that are just a parameter, in the query that was bound last.
  std::set<size_t> parameter_columns;

  // Reset at the end of each statement.
  struct {
    bool has_given_rows = false;     // it has rows from outside SQL, as from Python
    std::optional<Dialect> dialect;  // of which some of it is a translation
    bool is_translated = false;      // all of it is, so that its rules say what a division by zero gives
  } statement;
  // DuckDB's infinity is the largest date or timestamp. A result may hold it only if an input did, which sets this.
  std::atomic<bool> was_given_extremes = false;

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

// Hands a value to a callback. `Base` is the class that DuckDB keeps for that kind of callback. Some of those classes
// ask for Copy() and Equals().
template <class Base, class T = Bridge&>
struct Holder final : Base {
  explicit Holder(T value) : value(std::forward<T>(value)) {}
  // NOLINTBEGIN(modernize-use-override): not every base has them
  duckdb::unique_ptr<Base> Copy() const { return duckdb::make_uniq<Holder>(value); }
  bool Equals(const Base& other) const { return this == &other; }
  // NOLINTEND(modernize-use-override)
  T value;
};

// types.cc
duckdb::LogicalType to_duck(const Type& type);
// The Iceberg type that holds DuckDB's. What has no counterpart becomes a string.
Type from_duck(const duckdb::LogicalType& type);
// A variant is held as its encoded bytes, so that it passes through a query unchanged. Functions get it as JSON.
duckdb::LogicalType variant_type();
// DuckDB has no zoned timestamp of nanoseconds. This one counts from the epoch in UTC.
duckdb::LogicalType zoned_nanos_type();
// DuckDB ignores case in names, and Iceberg does not. So of two columns `k` and `K`, the second is called `K_1`.
std::vector<std::string> distinct_names(const std::vector<Field>& columns);
// Registers a cast that converts one value at a time.
using Convert =
    std::function<duckdb::Value(duckdb::ClientContext&, const duckdb::Value&, const duckdb::LogicalType& target)>;
void register_cast(duckdb::ExtensionLoader& loader, Bridge& bridge, const duckdb::LogicalType& from,
                   const duckdb::LogicalType& to, Convert convert, int64_t implicit_cost = -1);

// exact/times.cc
void register_times(duckdb::ExtensionLoader& loader, Bridge& bridge);

// exact/json.cc
void register_variants(duckdb::ExtensionLoader& loader, Bridge& bridge);
// Keeps this one expression, or operator, from rounding the numbers in JSON.
void keep_json_numbers(duckdb::ClientContext& context, BoundExpr& expr);
void keep_json_numbers(duckdb::ClientContext& context, duckdb::LogicalOperator& node);

// exact/store.cc
// Throws if casting would silently drop fields of a struct.
void check_assignable(const duckdb::LogicalType& from, const duckdb::LogicalType& to);
// Casts values for storing in a column. It refuses to store 1.5 in an integer, or to drop digits of a time. If `exact`,
// it also refuses the rounding that SQL allows: to a decimal's scale, a float or a date. `result` ends up flat.
void cast_for_column(duckdb::ClientContext& context, duckdb::Vector& source, duckdb::Vector& result, size_t count,
                     bool exact, const std::string& column);
// Whether the seconds need more than `digits` after the point.
bool has_finer_digits(std::string_view time, size_t digits);
// The function behind sql_assign().
void register_assignment(duckdb::ExtensionLoader& loader, Bridge& bridge);

// exact/guards.cc
// Adds checks to each bound query, which raise an error where DuckDB would give a surprising answer.
void register_guards(duckdb::ExtensionLoader& loader, Bridge& bridge);
void guard_condition(Bridge& bridge, BoundExpr& condition);
// Raises an error from inside DuckDB.
[[noreturn]] void refuse_value(const std::string& cause, const std::string& hint);
// register_wrapper() defines a function that returns the type of its first argument. wrap() applies it to `expr`.
void register_wrapper(duckdb::ExtensionLoader& loader, const char* name, duckdb::vector<duckdb::LogicalType> arguments,
                      const std::function<void(duckdb::DataChunk&, duckdb::Vector&)>& run);
void wrap(duckdb::ClientContext& context, BoundExpr& expr, const char* function, BoundExpr second = nullptr);
bool is_implicit_cast(const duckdb::Expression& expr);

// dialect/rules.cc
void register_dialects(duckdb::ExtensionLoader& loader);
// dialect/coercions.cc. These refuse the casts that DuckDB adds by itself, unless the other engine would do the same.
void check_coercions(duckdb::ClientContext& context, duckdb::LogicalOperator& plan, Dialect dialect);
void check_stored_type(const duckdb::LogicalType& from, const duckdb::LogicalType& to, Dialect dialect);

// vectors.cc
class ColumnFiller {
 public:
  // Makes `out` hold `count` values of `array`, from `offset`. Numbers and strings are not copied: `out` keeps
  // the array alive.
  void fill(duckdb::Vector& out, const Type& type, const std::shared_ptr<arrow::Array>& array, int64_t offset,
            int64_t count);

 private:
  std::shared_ptr<arrow::Array> last_dictionary_;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;
};
// `vector` has the type to_duck(type), and is flat.
void append_vector(arrow::ArrayBuilder& builder, const Type& type, duckdb::Vector& vector, size_t offset, size_t count);
Value from_duck(const Type& type, const duckdb::Value& value);
// Flattens the vector and all that is nested in it. The functions below need such vectors.
void flatten(duckdb::Vector& vector, size_t count);
// Whether `test` is true for any of the primitive vectors within `vector`.
bool any_leaf(duckdb::Vector& vector, size_t count, const std::function<bool(duckdb::Vector&, size_t)>& test);
// Whether any value is what DuckDB reads as an infinite date or timestamp, or as the time 24:00.
bool holds_extremes(duckdb::Vector& vector, size_t count);

template <class T, class Test>
bool any_value(duckdb::Vector& vector, size_t count, Test test) {
  const T* values = duckdb::FlatVector::GetDataUnsafe<T>(vector);
  if (std::count_if(values, values + count, test) == 0) return false;  // without a branch for each value
  for (size_t i = 0; i < count; ++i) {
    if (test(values[i]) && !duckdb::FlatVector::IsNull(vector, i)) return true;
  }
  return false;
}

// parameters.cc
duckdb::Value to_duck(const Type& type, const Value& value);
// Registers bergy_parameter(name), which the binder replaces by the value in Bridge::parameters.
void register_parameters(duckdb::ExtensionLoader& loader, Bridge& bridge);

// filters.cc
// Nullopt also for null, with which no comparison is true or false.
std::optional<duckdb::Value> constant_value(duckdb::ClientContext& context, const duckdb::Expression& expr);
// `column_at` gives the field for a column's place in its binding, or null.
Expr translate_filter(duckdb::ClientContext& context, const duckdb::Expression& condition,
                      const std::function<const Field*(const duckdb::ColumnBinding&)>& column_at);

// scan/scan.cc: the table function bergy_scan(n), over the bridge's relations.
void register_scan(duckdb::ExtensionLoader& loader, Bridge& bridge);

// scan/joins.cc. Makes DuckDB give that function the filters of joins, and no other filters. It may ignore them.
void register_join_filters(duckdb::ExtensionLoader& loader);

// files.cc. Makes DuckDB spill into a temporary file, and lets it read a Spool's. `bridge` and `random` must outlive
// the database.
void use_temporary_files(duckdb::DBConfig& config, Bridge& bridge, Random& random);

// memory.cc
void use_pacing_allocator(duckdb::DBConfig& config);
// Needs that allocator, and must be the last optimizer to be registered.
void register_pacing(duckdb::ExtensionLoader& loader, const Runtime& runtime);
// About what a copy of the rows would take.
duckdb::idx_t bytes_of(duckdb::DataChunk& rows);

}  // namespace bergy
