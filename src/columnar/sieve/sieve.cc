#include "columnar/sieve/sieve.h"

#include <algorithm>

#include "columnar/select.h"
#include "columnar/sieve/gather.h"
#include "expr/pruner.h"

namespace bergy {
namespace {

template <class T, class Passes>
void keep_if(const arrow::ArrayData& column, Selection& selection, Passes passes) {
  const T* values = column.GetValues<T>(1);
  uint32_t* rows = selection.rows.data();
  const size_t count = selection.count;
  size_t kept = 0;
  if (selection.is_all) {
    for_each_passing(count, [=](size_t row) { return passes(values[row]); }, [&](size_t row) { rows[kept++] = row; });
  } else {
    for_each_passing(
        count, [=](size_t i) { return passes(values[rows[i]]); }, [&](size_t i) { rows[kept++] = rows[i]; });
  }
  selection.count = kept;
  selection.is_all = kept == static_cast<size_t>(column.length);
}

// Does nothing to a column of another kind. What lies under a null is tested like any value.
template <class Passes>
void keep_numbers_if(const arrow::ArrayData& column, Selection& selection, Passes passes) {
  switch (column.type->id()) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32: return keep_if<int32_t>(column, selection, passes);
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP: return keep_if<int64_t>(column, selection, passes);
    default: return;
  }
}

struct Interval {
  Int128 least = INT64_MIN, greatest = INT64_MAX;

  bool is_everything() const { return least == INT64_MIN && greatest == INT64_MAX; }
  Interval operator&(const Interval& other) const {
    return {std::max(least, other.least), std::min(greatest, other.greatest)};
  }
  Interval operator|(const Interval& other) const {
    return {std::min(least, other.least), std::max(greatest, other.greatest)};
  }
};

// Where the column's value lies if the filter holds. Unless that is everything, the filter also fails for a null.
Interval interval_of(const Expr& filter, int field_id) {
  if (filter.op == Expr::And || filter.op == Expr::Or) {
    Interval all = filter.op == Expr::And ? Interval() : Interval{INT64_MAX, INT64_MIN};
    for (const Expr& child : filter.children)
      all = filter.op == Expr::And ? all & interval_of(child, field_id) : all | interval_of(child, field_id);
    return all;
  }
  if (filter.field_id != field_id || filter.values.empty()) return {};
  if (!filter.values[0].is<int64_t>() && !filter.values[0].is<Int128>()) return {};
  const auto number = [](const Value& value) { return value.is<Int128>() ? value.unscaled() : value.integer(); };
  const Int128 first = number(filter.values.front());
  switch (filter.op) {
    case Expr::In: return Interval() & Interval{first, number(filter.values.back())};
    case Expr::Less: return Interval() & Interval{.greatest = first - 1};
    case Expr::LessOrEqual: return Interval() & Interval{.greatest = first};
    case Expr::Greater: return Interval() & Interval{.least = first + 1};
    case Expr::GreaterOrEqual: return Interval() & Interval{.least = first};
    default: return {};
  }
}

void keep_within(const Interval& interval, const arrow::ArrayData& column, Selection& selection) {
  if (interval.least > interval.greatest) return keep_numbers_if(column, selection, [](int64_t) { return false; });
  const auto least = static_cast<uint64_t>(interval.least);
  const auto span = static_cast<uint64_t>(interval.greatest - interval.least);
  keep_numbers_if(column, selection, [=](int64_t value) { return static_cast<uint64_t>(value) - least <= span; });
}

// Holds the filter against each entry of a dictionary once, and not against each row.
class DictionaryTest {
 public:
  DictionaryTest(const Expr& filter, Field field) : filter_(&filter), field_(std::move(field)) {}

  void operator()(const arrow::ArrayData& column, Selection& selection) {
    if (!column.dictionary || (column.GetNullCount() > 0 && may_pass({}))) return;
    if (column.dictionary != dictionary_) {
      if (column.dictionary->length > column.length / 4) return;
      dictionary_ = column.dictionary;
      const ArrayPtr entries = arrow::MakeArray(dictionary_);
      passes_.assign(entries->length() + 1, 0);  // the last is for whatever lies under a null
      for (int64_t i = 0; i < entries->length(); ++i) passes_[i] = may_pass(value_at(field_.type, *entries, i)) ? 1 : 0;
    }
    keep_if<uint32_t>(column, selection, [passes = passes_.data(), last = passes_.size() - 1](size_t index) {
      return passes[std::min(index, last)] != 0;
    });
  }

 private:
  bool may_pass(const Value& value) const {
    return might_match(*filter_,
                       [&](const Expr& test) { return test.field_id == field_.id ? Range::of(value) : Range(); });
  }

  const Expr* filter_;
  Field field_;
  std::shared_ptr<arrow::ArrayData> dictionary_;
  std::vector<uint8_t> passes_;
};

}  // namespace

void Sieve::require(std::span<const Field> fields, const Expr& filter) {
  const std::vector<int> tested = field_ids(filter);
  for (int column = 0; column < std::ssize(fields); ++column) {
    const Field& field = fields[column];
    if (std::ranges::count(tested, field.id) == 0) continue;
    if (field.type.kind == Kind::String) {
      tests_.push_back({column, DictionaryTest(filter, field)});
    } else if (const Interval interval = interval_of(filter, field.id); !interval.is_everything()) {
      tests_.push_back({column, std::bind_front(keep_within, interval)});
    }
  }
}

void Sieve::require(int column, std::shared_ptr<const KeySet> keys) {
  tests_.push_back({column, [keys = std::move(keys)](const arrow::ArrayData& values, Selection& selection) {
                      keep_numbers_if(values, selection,
                                      [view = keys->view()](int64_t key) { return view.may_hold(key); });
                    }});
}

Batch Sieve::sift(const Batch& batch) {
  constexpr double kWeakTest = 0.85, kNotWorthCopying = 0.75;
  constexpr int kRest = 8;
  const auto rows = static_cast<size_t>(batch->num_rows());
  if (tests_.empty() || rows == 0) return batch;
  selection_.rows.resize(std::max(selection_.rows.size(), rows));
  selection_.count = rows;
  selection_.is_all = true;
  std::ranges::sort(tests_, {}, &Test::passing);
  for (Test& test : tests_) {
    if (selection_.count == 0 || test.resting-- > 0) continue;
    const size_t before = selection_.count;
    test.narrow(*batch->column_data(test.column), selection_);
    test.passing = static_cast<double>(selection_.count) / static_cast<double>(before);
    test.resting = test.passing > kWeakTest ? kRest : 0;
  }
  if (static_cast<double>(selection_.count) > kNotWorthCopying * static_cast<double>(rows)) return batch;
  return gather_rows(batch, std::span(selection_.rows).first(selection_.count));
}

}  // namespace bergy
