#include "history/row_changes.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/errors.h"
#include "base/parallel.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "format/types.h"
#include "history/match/indexed_rows.h"
#include "history/match/update_pairs.h"
#include "scan/history.h"
#include "scan/stream_properties.h"

namespace bergy {
namespace {

// Turns the counts of a tally into a row for each change.
class Netter {
 public:
  Netter(const Table& table, Netting netting)
      : netting_(std::move(netting)),
        tally_(table.runtime, netting_.fields, netting_.key_ids, tally_memory(*table.runtime, netting_.sharers)) {}

  RowTally& tally() { return tally_; }

  RowChanges next() {
    constexpr int64_t kBatchRows = 32768, kBatchBytes = 4 << 20, kFewCopies = 4;
    while (queue_.empty()) {
      tallied_ = tally_.next();
      if (!tallied_.rows) return {};
      for (size_t i = 0; i < tallied_.ends.size(); ++i)
        netting_.key_ids.empty() ? follow_steps(tallied_.group(i)) : pair_up(tallied_.group(i));
    }
    RowChanges changes;
    std::vector<int64_t> rows;
    int64_t bytes = 0, size = 0;  // of the rows with many copies, which alone can outgrow the tally's batch
    while (!queue_.empty() &&
           ((std::ssize(rows) < kBatchRows && bytes < kBatchBytes) || queue_.front().type == ChangeType::UpdateAfter)) {
      Item& item = queue_.front();
      if (rows.empty() || rows.back() != item.row)
        size = item.copies > kFewCopies ? bytes_of(tallied_.rows->Slice(item.row, 1)) : 0;
      bytes += size;
      rows.push_back(item.row);
      changes.types.push_back(item.type);
      changes.steps.push_back(item.step);
      if (--item.copies == 0) queue_.pop_front();
    }
    changes.rows = take_rows(tallied_.rows, std::move(rows));
    return changes;
  }

 private:
  using Group = std::span<const Tallied::Count>;
  struct Item {
    int64_t row;
    ChangeType type;
    int step;
    int64_t copies = 1;
  };

  void emit(const Tallied::Count& count) {
    if (count.count == 0) return;
    queue_.push_back(
        {count.row, count.count > 0 ? ChangeType::Insert : ChangeType::Delete, count.side, std::abs(count.count)});
  }

  // As in Spark, the copies that are left count as changes of the step from which they have not been cancelled.
  void follow_steps(Group group) {
    Tallied::Count left = {0, 0, 0};
    for (const Tallied::Count& step : group) {
      const int64_t sum = left.count + step.count;
      if (left.count == 0 || (sum > 0) != (left.count > 0)) left = step;
      left.count = sum;
    }
    emit(left);
  }

  void pair_up(Group group) {
    int64_t went = 0, came = 0;
    for (const Tallied::Count& count : group) (count.count < 0 ? went : came) += std::abs(count.count);
    if (went > 1 && netting_.unique_keys) {
      throw Error(InvalidInput,
                  "cannot compute updates, since several rows have the identifier of this one:\n  " +
                      describe_row(netting_.fields, tallied_.rows, group[0].row),
                  "name identifier_columns that are unique, or pass compute_updates => false");
    }
    if (went != 1 || came != 1) {
      for (const Tallied::Count& count : group) emit(count);
      return;
    }
    const size_t before = group[0].count < 0 ? 0 : 1;
    queue_.push_back({group[before].row, ChangeType::UpdateBefore, group[before].side});
    queue_.push_back({group[1 - before].row, ChangeType::UpdateAfter, group[1 - before].side});
  }

  Netting netting_;
  RowTally tally_;
  Tallied tallied_;
  std::deque<Item> queue_;
};

RowChanges as_changes(const SignedRows& some) {
  const size_t size = some.rows ? some.rows->num_rows() : 0;
  return {some.rows, std::vector(size, some.sign > 0 ? ChangeType::Insert : ChangeType::Delete), std::vector(size, 0)};
}

// What `pairs` cannot decide, it hands to the netter.
ChangeReader paired_changes(const std::shared_ptr<UpdatePairs>& pairs, const std::shared_ptr<Netter>& netter) {
  return [pairs, netter] {
    const auto [rows, updates, removed] = pairs->next();
    if (!rows) return netter->next();
    RowChanges changes = as_changes({rows, 1});
    for (int64_t i = 0; i < 2 * updates; ++i)
      changes.types[i] = i % 2 == 0 ? ChangeType::UpdateBefore : ChangeType::UpdateAfter;
    std::fill_n(changes.types.begin() + 2 * updates, removed, ChangeType::Delete);
    return changes;
  };
}

// A few changes are sorted, since people will read them. Many are given as they come.
ChangeReader changes_of_step(const Table& table, const Netting& netting, std::vector<RowSource> sources) {
  constexpr int64_t kFewRows = 10'000;
  const int64_t budget = comparing_memory(*table.runtime, netting.sharers), most_rows = rows_claimed(sources);
  const bool compares = may_cancel(sources);
  NetReader net = net_rows(table.runtime, std::move(sources), static_cast<int>(netting.fields.size()), netting.sharers);
  if (!compares) return [net = std::move(net)] { return as_changes(net()); };

  std::deque<SignedRows> first;
  int64_t rows = 0, bytes = 0;
  const auto are_few = [&] { return rows <= kFewRows && bytes <= budget / 8; };
  for (SignedRows some; are_few() && (some = net()).rows; first.push_back(some)) {
    rows += some.rows->num_rows();
    bytes += bytes_of(some.rows);
  }
  const auto netter = std::make_shared<Netter>(table, netting);
  const auto tally = [netter](const SignedRows& some) { netter->tally().add(some.rows, some.sign); };
  if (are_few()) {
    std::ranges::for_each(first, tally);
    return [netter] { return netter->next(); };
  }
  auto next = [first = std::move(first), net = std::move(net)]() mutable {
    if (first.empty()) return net();
    SignedRows some = std::move(first.front());
    first.pop_front();
    return some;
  };
  if (netting.key_ids.empty()) return [next = std::move(next)]() mutable { return as_changes(next()); };
  const auto pairs =
      std::make_shared<UpdatePairs>(table.runtime, netting.fields, netting.key_ids, budget, most_rows, tally);
  for (SignedRows some = next(); some.rows; some = next()) pairs->add(some);
  return paired_changes(pairs, netter);
}

}  // namespace

void read_sources(const Runtime& runtime, std::span<const RowSource> sources,
                  const std::function<void(const Batch&, int)>& visit) {
  parallel_for(runtime, sources.size(), [&](size_t i) {
    for (const BatchReader next = sources[i].open(); const Batch batch = next();) visit(batch, sources[i].sign);
  });
}

void read_net(const Table& table, std::vector<RowSource> sources, size_t width,
              const std::function<void(const Batch&, int)>& visit) {
  const NetReader next = net_rows(table.runtime, std::move(sources), static_cast<int>(width));
  for (SignedRows some = next(); some.rows; some = next()) visit(some.rows, some.sign);
}

std::string_view to_string(ChangeType type) {
  constexpr std::array kNames = {"INSERT", "DELETE", "UPDATE_BEFORE", "UPDATE_AFTER"};
  return kNames.at(static_cast<size_t>(type));
}

ChangeReader raw_changes(const RowSource& source) {
  return [sign = source.sign, next = source.open()] { return as_changes({next(), sign}); };
}

ChangeReader net_changes(const Table& table, Netting netting, int steps,
                         std::function<std::vector<RowSource>(int)> step) {
  const auto start = [table, netting = std::move(netting), steps, step = std::move(step)]() -> ChangeReader {
    if (steps == 1) return changes_of_step(table, netting, step(0));
    const auto netter = std::make_shared<Netter>(table, netting);
    for (int i = 0; i < steps; ++i) {
      read_net(table, step(i), netting.fields.size(),
               [&](const Batch& rows, int sign) { netter->tally().add(rows, sign, i); });
    }
    return [netter] { return netter->next(); };
  };
  return [start, next = ChangeReader()]() mutable { return (next ? next : next = start())(); };
}

ChangeReader diff_rows(const Table& table, const Snapshot* from, const Snapshot* to, Netting netting,
                       const Expr& filter) {
  // A filter could part an update's two rows.
  const auto sources = [=, fields = netting.fields, filter = netting.key_ids.empty() ? filter : Expr()](int) {
    return changed_parts(table, files_between(table, from, to, filter), fields);
  };
  return net_changes(table, std::move(netting), 1, sources);
}

ChangeReader only_matching(ChangeReader next, std::vector<Field> fields, RowFilter where) {
  return [next = std::move(next), fields = std::move(fields), where = std::move(where)] {
    for (;;) {
      RowChanges all = next(), kept;
      if (!all.rows) return all;
      std::vector<uint8_t> wanted = where(fields, all.rows);
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (all.types[i] == ChangeType::UpdateBefore) wanted[i] = wanted[i + 1] |= wanted[i];
        if (wanted[i] == 0) continue;
        kept.types.push_back(all.types[i]);
        kept.steps.push_back(all.steps[i]);
      }
      kept.rows = filter_rows(all.rows, wanted);
      if (!kept.types.empty()) return kept;
    }
  };
}

void warn_of_dropped_columns(const Table& table, std::initializer_list<const Snapshot*> snapshots) {
  std::set<std::string> dropped;
  for (const Snapshot* snapshot : snapshots) {
    if (!snapshot) continue;
    for (const Field& field : schema_of(*table.metadata, *snapshot).fields) {
      if (!find_field(table.metadata->schema().fields, field.id)) dropped.insert(field.name);
    }
  }
  if (!dropped.empty())
    table.runtime->warn("columns that have been dropped are neither compared nor copied: " +
                        join(std::vector(dropped.begin(), dropped.end()), ", "));
}

std::vector<int> identifier_ids(const Schema& schema, std::span<const std::string> names) {
  if (names.empty()) return schema.identifier_field_ids;
  std::vector<int> ids;
  for (const std::string& name : names) {
    const bool top_level = match_name(name, names_of(schema.fields)).has_value();
    const FieldPath path = resolve_path(schema.fields, top_level ? std::vector{name} : split(name, '.'));
    if (!is_single_valued(path) || !is_ordered(path.back()->type.kind))
      fail(InvalidInput, "{} cannot identify a row: it is no plain column, nor a plain field of a struct", name);
    if (std::ranges::count(ids, path.back()->id) == 0) ids.push_back(path.back()->id);
  }
  return ids;
}

std::vector<int> identifier_ids(const TableMetadata& metadata, std::span<const std::string> names) {
  const Schema& schema = metadata.schema();
  if (!names.empty() || !schema.identifier_field_ids.empty()) return identifier_ids(schema, names);
  const std::vector<std::string> columns = streams_key(metadata.properties);
  const auto exists = [&](const std::string& column) {
    return match_name(column, names_of(schema.fields)).has_value();
  };
  return std::ranges::all_of(columns, exists) ? identifier_ids(schema, columns) : std::vector<int>();
}

std::string describe_row(std::span<const Field> fields, const Batch& rows, int64_t row) {
  constexpr size_t kCells = 12, kCellLength = 40;
  const Row values = rows_of(fields, rows->Slice(row, 1))[0];
  std::vector<std::string> cells;
  for (size_t i = 0; i < std::min(fields.size(), kCells); ++i) {
    const std::string text = values[i].is_null() ? "NULL" : to_text(fields[i].type, values[i]);
    std::string shown(first_code_points(text, kCellLength));
    if (shown.size() < text.size()) shown += "...";
    std::ranges::replace(shown, '\n', ' ');
    const bool quoted = fields[i].type.kind == Kind::String && !values[i].is_null();
    cells.push_back(fields[i].name + "=" + (quoted ? quote(shown, '\'') : shown));
  }
  if (fields.size() > kCells) cells.emplace_back("...");
  return join(cells, ", ");
}

}  // namespace bergy
