// The given rows are sorted by key, each key's after those that the table has. They then fold into one.
#include "rows/upsert.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "columnar/conform.h"
#include "columnar/key_join.h"
#include "columnar/row_bounds.h"
#include "format/summary_keys.h"
#include "format/types.h"
#include "rows/row_deletes.h"
#include "rows/versions.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

bool holds_only_spec(const Table& table, const Snapshot* head, int spec_id) {
  return !head || std::ranges::all_of(read_manifest_list(table, *head), [&](const ManifestFile& manifest) {
    return manifest.holds_deletes || !manifest.may_have_live_files() || manifest.spec_id == spec_id;
  });
}

// Equality deletes reach only their own partition, so they can be partitioned only if a key never lies in another.
bool key_fixes_partition(const Table& table, const Target& target) {
  const TableMetadata& metadata = *table.metadata;
  const auto from_key = [&](const PartitionField& field) {
    return field.transform.kind == Transform::Void ||
           std::ranges::count(metadata.schema().identifier_field_ids, field.source_id) > 0;
  };
  return metadata.spec().is_unpartitioned() ||
         (std::ranges::all_of(metadata.spec().fields, from_key) &&
          holds_only_spec(table, head_of(table, target), metadata.default_spec_id));
}

const PartitionSpec* fieldless_spec(const TableMetadata& metadata) {
  const auto found =
      std::ranges::find_if(metadata.specs, [](const PartitionSpec& spec) { return spec.fields.empty(); });
  return found == metadata.specs.end() ? nullptr : &*found;
}

Table with_fieldless_spec(Table table) {
  if (!fieldless_spec(*table.metadata))
    table.metadata = std::make_shared<const TableMetadata>(apply(*table.metadata, {{}, {AddSpec{}}}, 0));
  return table;
}

const Schema& keyed_schema(const Table& table, const std::vector<int>& key_ids) {
  const std::string name = to_string(table.name);
  if (table.metadata->format_version < 2)
    throw Error(Unsupported, name + " has format version 1, which has no deletes",
                "set the table property 'format-version' to 2");
  if (key_ids.empty()) {
    throw Error(InvalidInput, name + " has no identifier fields to match rows by",
                "name the columns to match by, as in  --key id");
  }
  for (const int id : key_ids) {
    const Field& field = *find_field(table.metadata->schema().fields, id);
    if (is_ordered(field.type.kind) && !is_floating(field.type.kind)) continue;
    throw Error(InvalidInput, fmt::format("cannot match rows by {}, which is {}", field.name, to_string(field.type)),
                "choose columns of a primitive type other than float and double");
  }
  return table.metadata->schema();
}

class Upsert {
 public:
  Upsert(const Table& table, const std::vector<int>& key_ids)
      : table_(table),
        schema_(keyed_schema(table, key_ids)),
        key_ids_(key_ids),
        width_(static_cast<int>(schema_.fields.size())),
        places_(mark_places(schema_.fields)),
        join_(table.runtime, schema_.fields, key_ids, table.runtime->memory_limit / 4),
        bounds_(schema_.fields, key_ids) {
    lacked_.resize(places_.size());
    std::vector<Field> columns = schema_.fields;
    columns.push_back(optional_field(0, "marks", Kind::Binary));
    for (const char* name : {"row id", "position", "rank"}) columns.push_back(optional_field(0, name, Kind::Long));
    shape_ = to_arrow(columns);
  }

  void add(const Batch& given) {
    const int64_t count = given->num_rows();
    const ArrayPtr none = repeat_value({Kind::Long}, {}, count);
    arrow::ArrayVector columns = given->columns();
    if (given->num_columns() == width_) columns.push_back(no_marks(count));
    const auto marks = std::static_pointer_cast<arrow::BinaryArray>(columns.back());
    for (int64_t row = 0; row < count; ++row) {
      const std::string_view own = marks->GetView(row);
      std::transform(own.begin(), own.end(), lacked_.begin(), lacked_.begin(), std::bit_or<>());
    }
    columns.insert(columns.end(), {none, none, counting(std::exchange(rows_, rows_ + count), count)});
    const Batch batch = arrow::RecordBatch::Make(shape_, count, std::move(columns));
    bounds_.include(batch);
    join_.add(batch, batch);
  }

  int64_t rows() const { return rows_; }
  int64_t matched() const { return matched_; }
  // True for every row that has one of the keys.
  Expr region() const { return bounds_.expr(); }

  // The first field, at any depth, that a row lacked. One of the type unknown has no value to lose.
  const Field* lacked(std::span<const Field> fields) const {
    const Field* found = nullptr;
    for_each_field(fields, [&](const Field& field) {
      if (!found && lacked_[places_.at(field.id)] == kLacking && field.type.kind != Kind::Unknown) found = &field;
    });
    return found;
  }

  // After the last add(). Of the table's rows, only the keys and what some given row lacked are read.
  void find_old_rows(TableReader& reader, std::span<const FileTask> tasks) {
    TaskRead request{.filter = region()};
    std::vector<int> places;
    const auto want = [&](const Field& field, int place) {
      request.fields.push_back(field);
      places.push_back(place);
    };
    for (int i = 0; i < width_; ++i) {
      const std::span column(&schema_.fields[i], 1);
      if (lacked(column) || !only_fields(column, key_ids_).empty()) want(column[0], i);
    }
    if (table_.metadata->format_version >= 3) want(lineage_fields()[0], width_ + kRowId);
    want(required_field(reserved::kPos, "_pos", Kind::Long), width_ + kPosition);
    tasks_ = std::ssize(tasks);
    parallel_for(*table_.runtime, tasks.size(), [&](size_t task) {
      for (const BatchReader next = reader.read(tasks[task], request); const Batch old = next();) {
        const int64_t count = old->num_rows();
        arrow::ArrayVector columns(shape_->num_fields());
        for (int i = 0; i < old->num_columns(); ++i) columns[places[i]] = old->column(i);
        columns[width_ + kMarks] = no_marks(count);
        columns[width_ + kRank] = int64_array(std::vector(count, static_cast<int64_t>(task) - tasks_));
        for (int i = 0; i < shape_->num_fields(); ++i) {
          if (!columns[i]) columns[i] = repeat_value(i < width_ ? schema_.fields[i].type : Type{Kind::Long}, {}, count);
        }
        const Batch batch = arrow::RecordBatch::Make(shape_, count, std::move(columns));
        join_.probe(batch, batch);
      }
    });
  }

  // Gives one row for each key: the table's columns, and the lineage columns. Returns the old rows that they replace.
  TaskPositions finish(const std::function<void(const Batch&)>& write) {
    const auto emit = [&](const Batch& folded) {
      const int64_t* ranks = numbers(folded, kRank);
      std::vector<uint8_t> given(folded->num_rows());
      std::transform(ranks, ranks + given.size(), given.begin(), [](int64_t rank) { return rank >= 0; });
      const Batch rows = append_column(slice_columns(folded, 0, width_), folded->column(width_ + kRowId));
      // A null sequence number inherits that of this commit.
      write(filter_rows(append_column(rows, repeat_value({Kind::Long}, {}, rows->num_rows())), given));
    };
    Batch open;  // the last key so far, as one row
    for (KeyJoin::Joined joined = join_.next(); joined.rows; joined = join_.next()) {
      if (open) {
        joined.rows = concatenate({open, joined.rows});
        joined.starts.insert(joined.starts.begin(), 1);
      }
      std::vector<Versions> keys;
      for (int64_t row = 0; row < joined.rows->num_rows(); ++row) {
        if (joined.starts[row] != 0) keys.push_back({row, row});
        ++keys.back().end;
      }
      note_replaced(joined.rows, keys);
      const Batch folded = fold(joined.rows, keys);
      emit(folded->Slice(0, folded->num_rows() - 1));
      open = folded->Slice(folded->num_rows() - 1);
    }
    if (open) emit(open);
    if (schema_.identifier_field_ids.empty()) refuse_shared_keys();
    return std::move(replaced_);
  }

 private:
  // The columns after the table's. A given row's rank is its place in the input. An old row's is below 0: the place of
  // its task, counted from the end.
  enum Extra { kMarks, kRowId, kPosition, kRank };

  static ArrayPtr no_marks(int64_t count) { return repeat_value({Kind::Binary}, std::string(), count); }
  const int64_t* numbers(const Batch& rows, Extra column) const {
    return rows->column_data(width_ + column)->GetValues<int64_t>(1);
  }

  // Only identifier fields say that the rows with one key are versions of one row.
  void refuse_shared_keys() const {
    int64_t replaced = 0;
    for (const auto& [task, positions] : replaced_) replaced += positions.size();
    if (replaced == matched_) return;
    throw Error(InvalidInput,
                fmt::format("several rows of {} have the same key, and the upsert would leave only one of them",
                            to_string(table_.name)),
                "give --key columns that tell the rows apart, or change them all with MERGE");
  }

  void note_replaced(const Batch& rows, std::span<const Versions> keys) {
    const int64_t* ranks = numbers(rows, kRank);
    const int64_t* positions = numbers(rows, kPosition);
    for (const Versions& key : keys) {
      const bool given = ranks[key.end - 1] >= 0;
      matched_ += given && ranks[key.begin] < 0 ? 1 : 0;
      const bool is_open = &key == &keys.back();
      for (int64_t row = key.begin; row < key.end && ranks[row] < 0 && (given || is_open); ++row)
        (given ? replaced_ : undecided_)[ranks[row] + tasks_].add(positions[row]);
      if (undecided_.empty() || (is_open && !given)) continue;
      for (const auto& [task, old] : std::exchange(undecided_, {})) {
        if (given) replaced_[task] |= old;
      }
    }
  }

  Batch fold(const Batch& rows, const std::vector<Versions>& keys) const {
    if (std::ssize(keys) == rows->num_rows()) return rows;
    const auto marks = std::static_pointer_cast<arrow::BinaryArray>(rows->column(width_ + kMarks));
    const ArrayPtr row_ids = rows->column(width_ + kRowId);
    std::vector<int64_t> last, last_with_id;
    for (const auto& [begin, end] : keys) {
      last.push_back(end - 1);
      int64_t& row = last_with_id.emplace_back(end - 1);
      while (row > begin && row_ids->IsNull(row)) --row;
    }
    arrow::ArrayVector columns = fold_versions(schema_.fields, rows, *marks, keys);
    for (int i = width_; i < shape_->num_fields(); ++i)
      columns.push_back(take_values(rows->column(i), i == width_ + kRowId ? last_with_id : last));
    return arrow::RecordBatch::Make(shape_, std::ssize(keys), std::move(columns));
  }

  const Table& table_;
  const Schema& schema_;
  std::vector<int> key_ids_;
  int width_;
  MarkPlaces places_;
  std::string lacked_;  // the marks of all rows together
  std::shared_ptr<arrow::Schema> shape_;
  KeyJoin join_;
  RowBounds bounds_;
  int64_t rows_ = 0;
  int64_t tasks_ = 0;
  int64_t matched_ = 0;  // the given keys that the table has
  TaskPositions replaced_;
  TaskPositions undecided_;  // the old rows of the last key, while no given row has followed them
};

}  // namespace

PreparedWrite upsert_rows(const Table& table, const std::vector<int>& key_ids, const BatchReader& rows,
                          const Destination& destination, NewFiles& files) {
  Upsert upsert(table, key_ids);
  while (const Batch batch = rows()) upsert.add(batch);
  if (upsert.rows() == 0) return {};

  const Snapshot* head = head_of(table, destination.target);
  ScanPlan plan = plan_scan(table, {head, upsert.region()});
  TableReader reader(table, head ? head->id : 0, plan.tasks);
  upsert.find_old_rows(reader, plan.tasks);
  TableWriter writer(table, files, {.fields = row_columns(*table.metadata)});
  RowsWritten written;
  const TaskPositions replaced = upsert.finish([&](const Batch& batch) {
    writer.write(batch);
    written.inserted += row_count(batch);
  });
  written.inserted -= written.updated = upsert.matched();
  for (const auto& [task, positions] : replaced) written.deleted += positions.size();
  written.deleted -= written.updated;

  // Rows that a rival adds always matter, or a key could be there twice. Those that it deletes matter only if something
  // of them is kept.
  const bool keeps = upsert.lacked(table.metadata->schema().fields) || table.metadata->format_version >= 3;
  plan.read.forbid = {.data_added = true, .deletes_added = keeps, .data_removed = keeps};
  Change change{.read = std::move(plan.read), .summary = destination.summary};
  if (written.updated > 0) change.summary[kUpdatedRowsKey] = std::to_string(written.updated);
  change.append(writer.finish());
  // Keys are scattered, so a delete file for each data file would make every upsert write more than the one before.
  mark_deleted(table, reader, plan.tasks, replaced, files, change, "partition");
  return {write(std::move(change), destination.target), upsert.rows(), written};
}

PreparedWrite upsert_blindly(const Table& table, const BatchReader& rows, const Destination& destination,
                             NewFiles& files) {
  const Schema& schema = table.metadata->schema();
  if (schema.identifier_field_ids.empty()) {
    throw Error(InvalidInput, to_string(table.name) + " has no identifier fields for equality deletes to match rows by",
                "leave out --equality-deletes, and name the columns to match by, as in  --key id");
  }
  Upsert upsert(table, schema.identifier_field_ids);
  while (const Batch batch = rows()) {
    upsert.add(batch);
    if (const Field* field = upsert.lacked(schema.fields)) {
      throw Error(InvalidInput,
                  fmt::format("the input lacks the column {}, whose values an upsert by equality deletes would erase",
                              dotted_name(path_to(schema.fields, field->id))),
                  "leave out --equality-deletes to keep them, or give the column in every row");
    }
  }
  if (upsert.rows() == 0) return {};

  const bool partitioned = key_fixes_partition(table, destination.target);
  const Table planned = partitioned ? table : with_fieldless_spec(table);
  const int spec_id = partitioned ? table.metadata->default_spec_id : fieldless_spec(*planned.metadata)->id;
  const std::vector<Field> key_fields = only_fields(schema.fields, schema.identifier_field_ids);
  TableWriter writer(planned, files, {.sharers = 2});
  TableWriter deletes(
      planned, files,
      {.fields = key_fields, .spec_id = spec_id, .equality_ids = schema.identifier_field_ids, .sharers = 2});
  upsert.finish([&](const Batch& batch) {
    writer.write(batch);
    deletes.write(conform(batch, schema.fields, key_fields));
  });
  Change change{.summary = destination.summary};
  change.append(writer.finish());
  change.append(deletes.finish());

  const Step step = [add = write(std::move(change), destination.target), partitioned, spec_id,
                     target = destination.target](const Table& state, Attempt& attempt) {
    const Table ready = partitioned ? state : with_fieldless_spec(state);
    const bool reaches_all = partitioned ? state.metadata->spec(spec_id).is_unpartitioned() ||
                                               holds_only_spec(state, head_of(state, target), spec_id)
                                         : fieldless_spec(*ready.metadata)->id == spec_id;
    if (!reaches_all)
      throw Error(Conflict, "the table's partitioning changed during the upsert", "nothing was changed; run it again");
    std::vector<Update> updates = add(ready, attempt);
    if (ready.metadata != state.metadata) updates.insert(updates.begin(), AddSpec{});
    return updates;
  };
  return {step, upsert.rows(), {upsert.rows()}};
}

}  // namespace bergy
