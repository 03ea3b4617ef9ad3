#include "ingest/keyed/completion.h"

#include <arrow/builder.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/transformed.h"
#include "format/types.h"
#include "format/values.h"
#include "rows/table_reader.h"
#include "rows/upsert.h"
#include "rows/versions.h"

namespace bergy::stream {
namespace {

constexpr int kOriginId = 1;

// The fields that every one of the versions lacks.
std::string still_lacking(const arrow::BinaryArray& marks, const Versions& versions) {
  std::string common(marks.GetView(versions.begin));
  for (int64_t row = versions.begin + 1; row < versions.end && !common.empty(); ++row) {
    const std::string_view own = marks.GetView(row);
    common.resize(own.size());
    std::transform(own.begin(), own.end(), common.begin(), common.begin(), std::bit_and<>());
  }
  return common;
}

}  // namespace

Completion::Completion(const Table& table, const std::vector<int>& key_ids, const std::set<int>& lacked,
                       bool may_lack_when_new)
    : table_(table),
      fields_(table.metadata->schema().fields),
      key_ids_(key_ids),
      may_lack_when_new_(may_lack_when_new),
      width_(static_cast<int>(fields_.size())),
      versions_(table.runtime, {optional_field(kOriginId, "origin", Kind::Long)}, {kOriginId},
                table.runtime->memory_limit / 8),
      old_keys_(fields_, key_ids) {
  for (int i = 0; i < width_; ++i) {
    const auto is_inside = [&](int id) { return find_field({&fields_[i], 1}, id) != nullptr; };
    if (std::ranges::any_of(lacked, is_inside)) lacked_columns_.push_back(i);
  }
  std::vector<Field> columns = fields_;
  columns.push_back(optional_field(0, "marks", Kind::Binary));
  for (const char* name : {"origin", "row id", "lasts", "rank"}) columns.push_back(optional_field(0, name, Kind::Long));
  shape_ = to_arrow(columns);
}

const int64_t* Completion::numbers(const Batch& rows, Extra column) const {
  return rows->column_data(width_ + column)->GetValues<int64_t>(1);
}

void Completion::sort(const Batch& rows) {
  const std::lock_guard lock(mutex_);
  if (rows->num_rows() > 0) versions_.add(slice_columns(rows, width_ + kOrigin, 1), rows);
}

void Completion::add(const Events& events, std::span<const Origin> origins, const std::vector<bool>& lasts) {
  const int64_t count = events.rows->num_rows();
  std::vector<int64_t> is_last(count);
  std::vector<uint8_t> wanted(count), has_old_key(count);
  for (int64_t row = 0; row < count; ++row) {
    const bool lacks = events.marks->value_length(row) > 0;
    const Origin& origin = origins[row];
    is_last[row] = lasts[events.first + row];
    wanted[row] = brings_row(events.actions[row]) && (lacks || is_last[row] == 0);
    const bool needs_old_row = origin.is_in_table() && lacks && is_last[row] != 0;
    if (needs_old_row) old_rows_[origin.file()].add(origin.position());
    has_old_key[row] = needs_old_row || (origin.is_in_table() && events.actions[row] == Action::Leave);
  }
  old_keys_.include(events.rows, has_old_key);
  arrow::ArrayVector columns = events.rows->columns();
  columns.insert(columns.end(), {events.marks, int64_array(transformed(origins, &Origin::id)),
                                 int64_array(transformed(origins, &Origin::row_id)), int64_array(std::move(is_last)),
                                 counting(events.first, count)});
  sort(filter_rows(arrow::RecordBatch::Make(shape_, count, std::move(columns)), wanted));
}

// Only the lacked columns are read. The others stay null, since the last event has them.
void Completion::add_old_rows(TableReader& reader, const FileTask& task, uint32_t file, const Positions& positions) {
  TaskRead request{transformed(lacked_columns_, [&](int place) { return fields_[place]; }), old_keys_.expr()};
  request.fields.push_back(required_field(reserved::kPos, "_pos", Kind::Long));
  const BatchReader next = reader.read(task, std::move(request));
  for (int64_t left = positions.size(); left > 0;) {
    const Batch batch = next();
    if (!batch) fail(Corrupt, "the statistics of {} rule out a row that it holds", task.file.path);
    const int64_t* places = batch->column_data(batch->num_columns() - 1)->GetValues<int64_t>(1);
    std::vector<int64_t> rows, origins;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!positions.contains(places[row])) continue;
      rows.push_back(row);
      origins.push_back(Origin::in_table(file, places[row]).id);
    }
    const int64_t count = std::ssize(rows);
    left -= count;
    const Batch old = take_rows(batch, std::move(rows));
    arrow::ArrayVector columns(width_);
    for (int i = 0; i < std::ssize(lacked_columns_); ++i) columns[lacked_columns_[i]] = old->column(i);
    for (int i = 0; i < width_; ++i) {
      if (!columns[i]) columns[i] = repeat_value(fields_[i].type, {}, count);
    }
    const auto all = [&](int64_t value) { return int64_array(std::vector(count, value)); };
    columns.insert(columns.end(), {repeat_value({Kind::Binary}, std::string(), count), int64_array(std::move(origins)),
                                   all(kNoRowId), all(0), all(-1)});
    sort(arrow::RecordBatch::Make(shape_, count, std::move(columns)));
  }
}

void Completion::finish(RowIndex& index, SnapshotId snapshot_id, const Write& write) {
  const auto files = transformed(old_rows_, [](const auto& rows) { return rows.first; });
  const auto tasks = transformed(files, [&](uint32_t file) { return index.file(file).all_rows(); });
  TableReader reader(table_, snapshot_id, tasks);
  parallel_for(*table_.runtime, files.size(),
               [&](size_t i) { add_old_rows(reader, tasks[i], files[i], old_rows_.at(files[i])); });

  Batch open;  // the last row so far, whose versions may go on in the next batch
  for (KeyJoin::Joined joined = versions_.next(); joined.rows; joined = versions_.next()) {
    if (open) {
      joined.rows = concatenate({open, joined.rows});
      joined.starts.insert(joined.starts.begin(), 1);
    }
    const Batch folded = fold(joined.rows, joined.starts);
    write_lasting(folded->Slice(0, folded->num_rows() - 1), write);
    open = folded->Slice(folded->num_rows() - 1);
  }
  if (open) write_lasting(open, write);
}

Batch Completion::fold(const Batch& rows, const std::vector<uint8_t>& starts) const {
  std::vector<Versions> groups;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    if (starts[row] != 0) groups.push_back({row, row});
    ++groups.back().end;
  }
  const auto marks = std::static_pointer_cast<arrow::BinaryArray>(rows->column(width_ + kMarks));
  arrow::ArrayVector columns = fold_versions(fields_, rows, *marks, groups);
  arrow::BinaryBuilder lacking;
  for (const Versions& group : groups) check(lacking.Append(still_lacking(*marks, group)));
  columns.push_back(check(lacking.Finish()));
  const std::vector<int64_t> last = transformed(groups, [](const Versions& group) { return group.end - 1; });
  for (const Extra extra : {kOrigin, kRowId, kLasts, kRank})
    columns.push_back(take_values(rows->column(width_ + extra), last));
  return arrow::RecordBatch::Make(shape_, std::ssize(groups), std::move(columns));
}

void Completion::write_lasting(const Batch& folded, const Write& write) const {
  const int64_t* lasts = numbers(folded, kLasts);
  const Batch rows = filter_rows(folded, {lasts, lasts + folded->num_rows()});
  const auto marks = std::static_pointer_cast<arrow::BinaryArray>(rows->column(width_ + kMarks));
  for (int64_t row = 0; row < rows->num_rows() && !may_lack_when_new_; ++row) {
    if (const size_t place = marks->GetView(row).find(kLacking); place != std::string_view::npos)
      refuse(rows, row, place);
  }
  write(slice_columns(rows, 0, width_), {numbers(rows, kRowId), static_cast<size_t>(rows->num_rows())});
}

void Completion::refuse(const Batch& folded, int64_t row, size_t place) const {
  const auto name_of = [&](int id) { return dotted_name(path_to(fields_, id)); };
  const auto key = transformed(key_ids_, [&](int id) {
    const Type& type = find_field(fields_, id)->type;
    return name_of(id) + " = " + to_json(type, value_at(type, *column_of(fields_, folded, id), row)).dump();
  });
  const MarkPlaces places = mark_places(fields_);
  const int lacked = std::ranges::find(places, place, &MarkPlaces::value_type::second)->first;
  throw Error(NotFound,
              fmt::format("the source has updated the row with {} and left {} as it was, but {} does not have that row",
                          fmt::join(key, " and "), name_of(lacked), to_string(table_.name)),
              "to copy the rows from the source anew, run the same command once with --afresh");
}

}  // namespace bergy::stream
