#include "sql/plan/changes.h"

#include <algorithm>

#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "expr/pruner.h"
#include "format/types.h"
#include "history/commit_rows.h"
#include "scan/lineage.h"

namespace bergy {
namespace {

// The first three ids are the spec's.
constexpr int kChangeType = 2147483543, kChangeOrdinal = 2147483542, kCommitSnapshotId = 2147483541;
constexpr int kCommitTime = reserved::kFirst + 2;

// A batch has few kinds of change, so each value is made once.
ArrayPtr extra_column(const Field& field, const RowChanges& changes,
                      const std::function<Value(ChangeType, int step)>& value_of) {
  constexpr size_t kTypes = 4;
  std::vector<Row> values;
  std::vector<int64_t> places, rows(changes.types.size());  // in `values`: by step and type, and by row
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t kind = changes.steps[i] * kTypes + static_cast<size_t>(changes.types[i]);
    if (kind >= places.size()) places.resize(kind + 1, -1);
    if (places[kind] < 0) {
      places[kind] = std::ssize(values);
      values.push_back({value_of(changes.types[i], changes.steps[i])});
    }
    rows[i] = places[kind];
  }
  return take_rows(make_batch({&field, 1}, values), std::move(rows))->column(0);
}

// What a scan wants of the changes: the table's columns by id, and the others from `extra`.
BatchReader project(ChangeReader next, const std::vector<Field>& given, const std::vector<Field>& wanted,
                    std::function<Value(int id, ChangeType, int step)> extra) {
  return [=, next = std::move(next), extra = std::move(extra)]() -> Batch {
    const RowChanges changes = next();
    if (!changes.rows) return nullptr;
    arrow::ArrayVector columns;
    for (const Field& field : wanted) {
      const auto value_of = std::bind_front(extra, field.id);
      columns.push_back(field.id < reserved::kFirst ? column_of(given, changes.rows, field.id)
                                                    : extra_column(field, changes, value_of));
    }
    return arrow::RecordBatch::Make(to_arrow(wanted), changes.rows->num_rows(), std::move(columns));
  };
}

// The optimiser's filter may test the columns that are added to the table's, which no file has.
Expr on_table_columns(Expr filter) {
  if (filter.op > Expr::Or && filter.field_id >= reserved::kFirst) return {Expr::Opaque};
  for (Expr& child : filter.children) child = on_table_columns(std::move(child));
  return filter;
}

std::vector<Field> table_columns_of(std::vector<Field> fields) {
  std::erase_if(fields, [](const Field& field) { return field.id >= reserved::kFirst; });
  return fields;
}

class DiffRelation final : public Relation {
 public:
  DiffRelation(Table table, const Snapshot* from, const Snapshot* to, std::vector<int> key_ids)
      : table_(std::move(table)), from_(from), to_(to), netting_{table_.metadata->schema().fields, std::move(key_ids)} {
    columns = netting_.fields;
    columns.push_back(required_field(kChangeType, "_change_type", Kind::String));
  }

  Splits scan(const std::vector<Field>& fields, const Expr& filter) override {
    const auto extra = [](int, ChangeType type, int) { return Value(to_string(type)); };
    // A filter could part an update's two rows.
    const FileChanges files =
        files_between(table_, from_, to_, netting_.key_ids.empty() ? on_table_columns(filter) : Expr());
    const std::vector<Field> stored = table_columns_of(fields);
    if (auto sources = changed_parts(table_, files, stored); !may_cancel(sources)) {
      // Nothing is compared, so only the columns that are wanted are read.
      const size_t count = sources.size();
      return {count, [=, sources = std::move(sources)](size_t i) {
                return project(raw_changes(sources[i]), stored, fields, extra);
              }};
    }
    const auto sources = [=, this](int) { return changed_parts(table_, files, netting_.fields); };
    return {1, [=, this](size_t) {
              return project(net_changes(table_, netting_, 1, sources), netting_.fields, fields, extra);
            }};
  }

 private:
  Table table_;
  const Snapshot *from_, *to_;
  Netting netting_;
};

class ChangelogRelation final : public Relation {
 public:
  ChangelogRelation(Table table, Changelog changelog)
      : table_(std::move(table)),
        changelog_(std::move(changelog)),
        commits_(commits_between(table_, changelog_.after, changelog_.until)) {
    std::erase_if(commits_, [](const Snapshot* commit) { return commit->operation() == "replace"; });
    columns = table_.metadata->schema().fields;
    columns.push_back(required_field(kChangeType, "_change_type", Kind::String));
    const Field ordinal = required_field(kChangeOrdinal, "_change_ordinal", Kind::Int);
    if (changelog_.form == Changelog::Trino) {
      columns.insert(columns.end(), {required_field(kCommitSnapshotId, "_change_version_id", Kind::Long),
                                     required_field(kCommitTime, "_change_timestamp", Kind::TimestampTz), ordinal});
    } else {
      columns.insert(columns.end(), {ordinal, required_field(kCommitSnapshotId, "_commit_snapshot_id", Kind::Long)});
    }
  }

  Splits scan(const std::vector<Field>& fields, const Expr& filter) override {
    // A filter could part an update's two rows.
    const Expr pruning = changelog_.key_ids.empty() ? on_table_columns(filter) : Expr();
    const std::vector<Field>& all = table_.metadata->schema().fields;
    if (changelog_.form == Changelog::Net) {
      return {1, [=, this](size_t) {
                return net(rows_of_commits(table_, commits_, all, pruning), static_cast<int>(commits_.size()), 0,
                           fields, 1);
              }};
    }
    std::vector<int> ordinals;
    for (int ordinal = 0; ordinal < std::ssize(commits_); ++ordinal) {
      const auto range_of = [&](const Expr& test) {
        const bool known = test.field_id >= reserved::kFirst && test.field_id != kChangeType;
        return known ? Range::of(extra(test.field_id, {}, ordinal)) : Range();
      };
      if (might_match(filter, range_of)) ordinals.push_back(ordinal);
    }
    if (changelog_.form == Changelog::Raw) return raw(ordinals, fields, pruning);
    const int sharers = std::clamp(static_cast<int>(ordinals.size()), 1, table_.runtime->threads);
    return {ordinals.size(), [=, this, rows = rows_of_commits(table_, commits_at(ordinals), all, pruning)](size_t i) {
              return net([=](size_t) { return rows(i); }, 1, ordinals[i], fields, sharers);
            }};
  }

 private:
  Value extra(int id, ChangeType type, int ordinal) const {
    switch (id) {
      case kChangeType: return changelog_.form == Changelog::Trino ? Value(lower(to_string(type))) : to_string(type);
      case kChangeOrdinal: return ordinal;
      case kCommitSnapshotId: return commits_[ordinal]->id;
      default: return commits_[ordinal]->timestamp * 1000;
    }
  }

  auto extras_from(int first) const {
    return [=, this](int id, ChangeType type, int step) { return extra(id, type, first + step); };
  }

  std::vector<const Snapshot*> commits_at(const std::vector<int>& ordinals) const {
    return transformed(ordinals, [&](int ordinal) { return commits_[ordinal]; });
  }

  // `rows` gives `count` commits, from the one with the ordinal `first`.
  BatchReader net(const CommitRows& rows, int count, int first, const std::vector<Field>& wanted, int sharers) const {
    const std::vector<Field>& all = table_.metadata->schema().fields;
    return project(net_changes(table_, {all, changelog_.key_ids, true, sharers}, count, rows), all, wanted,
                   extras_from(first));
  }

  // Nothing is compared, so only the columns that are wanted are read.
  Splits raw(const std::vector<int>& ordinals, const std::vector<Field>& wanted, const Expr& filter) const {
    const std::vector<Field> stored = table_columns_of(wanted);
    std::vector<std::pair<int, RowSource>> sources;
    const CommitRows rows = rows_of_commits(table_, commits_at(ordinals), stored, filter);
    for (size_t i = 0; i < ordinals.size(); ++i) {
      for (RowSource& source : rows(i)) sources.emplace_back(ordinals[i], std::move(source));
    }
    const size_t count = sources.size();
    return {count, [=, this, sources = std::move(sources)](size_t i) {
              return project(raw_changes(sources[i].second), stored, wanted, extras_from(sources[i].first));
            }};
  }

  Table table_;
  Changelog changelog_;
  std::vector<const Snapshot*> commits_;
};

}  // namespace

std::shared_ptr<Relation> diff_relation(const Table& table, const Snapshot* from, const Snapshot* to,
                                        std::vector<int> key_ids) {
  warn_of_dropped_columns(table, {from, to});
  return std::make_shared<DiffRelation>(table, from, to, std::move(key_ids));
}

std::shared_ptr<Relation> changelog_relation(const Table& table, Changelog changelog) {
  return std::make_shared<ChangelogRelation>(table, std::move(changelog));
}

}  // namespace bergy
