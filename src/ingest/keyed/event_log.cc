#include "ingest/keyed/event_log.h"

#include <arrow/builder.h>

#include <algorithm>

#include "base/transformed.h"
#include "columnar/conform.h"
#include "rows/upsert.h"
#include "rows/versions.h"

namespace bergy::stream {
namespace {

constexpr int64_t kBytesOfAnArray = 512;  // besides its values

Action action_of(Op op) {
  return op == Op::Insert ? Action::Insert : op == Op::Upsert ? Action::Upsert : Action::Delete;
}

// The same marks for another schema.
std::shared_ptr<arrow::BinaryArray> moved_marks(const arrow::BinaryArray& marks, const MarkPlaces& from,
                                                const MarkPlaces& to) {
  arrow::BinaryBuilder moved;
  for (int64_t row = 0; row < marks.length(); ++row) {
    const std::string_view old = marks.GetView(row);
    std::string own(old.empty() ? 0 : to.size(), '\0');
    for (auto field = from.begin(); !old.empty() && field != from.end(); ++field) {
      if (to.contains(field->first)) own[to.at(field->first)] = old[field->second];
    }
    check(moved.Append(own));
  }
  return std::static_pointer_cast<arrow::BinaryArray>(check(moved.Finish()));
}

}  // namespace

EventLog::EventLog(std::shared_ptr<Runtime> runtime, bool has_key, int64_t budget)
    : runtime_(std::move(runtime)), has_key_(has_key), budget_(budget) {}

void EventLog::add(const std::vector<Field>& fields, const RowEvents& events) {
  if (events.ops.empty()) return;
  if (row_count(events.rows) != std::ssize(events.ops) ||
      (!events.lacking.empty() && events.lacking.size() != events.ops.size()) ||
      (!events.moved.empty() && row_count(events.before) != std::ssize(events.moved)))
    throw std::logic_error("the parts of some events differ in length");
  if (sections_.empty() || sections_.back().fields != fields) {
    arrow::FieldVector columns = to_arrow(fields)->fields();
    columns.insert(columns.end(), {arrow::field("", arrow::uint8()), arrow::field("", arrow::binary())});
    sections_.push_back({fields, arrow::schema(std::move(columns))});
  }
  only_inserts_ = only_inserts_ && std::ranges::all_of(events.ops, [](Op op) { return op == Op::Insert; });
  keep(sections_.back(), encode(sections_.back(), events));
}

Batch EventLog::encode(const Section& section, const RowEvents& events) {
  const MarkPlaces places = mark_places(section.fields);
  const int64_t given = std::ssize(events.ops);
  arrow::UInt8Builder actions;
  arrow::BinaryBuilder marks;
  std::vector<int64_t> sources;  // in the given rows, which are followed by those of `before`
  std::vector<Versions> versions;
  std::string lacked(places.size(), '\0');
  const auto put = [&](Action action, int64_t source, std::string_view lacking) {
    check(actions.Append(static_cast<uint8_t>(action)));
    check(marks.Append(lacking));
    sources.push_back(source);
  };
  size_t moves = 0;
  for (int64_t row = 0; row < given; ++row) {
    const bool is_upsert = events.ops[row] == Op::Upsert;
    const bool moves_key = moves < events.moved.size() && events.moved[moves] == row;
    std::string_view lacking = is_upsert && !events.lacking.empty() ? events.lacking[row] : std::string_view();
    if (lacking.find(kLacking) == std::string_view::npos) lacking = {};
    if (!lacking.empty() && (lacking.size() != places.size() || (!has_key_ && !moves_key)))
      throw std::logic_error("an event lacks fields that cannot be found");
    std::transform(lacking.begin(), lacking.end(), lacked.begin(), lacked.begin(), std::bit_or<>());
    if (moves_key && is_upsert) put(Action::Leave, given + static_cast<int64_t>(moves), {});
    put(moves_key && is_upsert ? Action::Arrive : action_of(events.ops[row]), row, lacking);
    if (moves_key) ++moves;
  }

  const auto as_table_rows = [&](const Batch& rows) {
    return arrow::RecordBatch::Make(to_arrow(section.fields), rows->num_rows(), rows->columns());
  };
  Batch rows = events.rows;
  if (moves > 0) rows = take_rows(concatenate({as_table_rows(rows), as_table_rows(events.before)}), std::move(sources));
  arrow::ArrayVector columns = rows->columns();
  ArrayPtr all_marks = check(marks.Finish());
  if (!has_key_ && lacked.find(kLacking) != std::string::npos) {
    // The whole row is the key, so it must be whole now. The old row, which comes just before it, has what it lacks.
    const auto& own = static_cast<const arrow::BinaryArray&>(*all_marks);
    for (int64_t row = 0; row < own.length(); ++row)
      versions.push_back({own.value_length(row) > 0 ? row - 1 : row, row + 1});
    columns = fold_versions(section.fields, rows, own, versions);
    all_marks = repeat_value({Kind::Binary}, std::string(), rows->num_rows());
  }
  for (const auto& [id, place] : places) {
    if (has_key_ && lacked[place] == kLacking) lacked_.insert(id);
  }
  columns.insert(columns.end(), {check(actions.Finish()), all_marks});
  return arrow::RecordBatch::Make(section.shape, rows->num_rows(), std::move(columns));
}

void EventLog::keep(Section& section, const Batch& batch) {
  if (!is_full()) {
    section.in_memory.push_back(batch);
    bytes_ += bytes_of(batch) + kBytesOfAnArray * batch->num_columns();
  } else {
    if (!section.later) section.later = std::make_unique<SpillFile>(*runtime_->random);
    section.later->add(batch);
  }
  size_ += batch->num_rows();
}

void EventLog::for_each(const std::vector<Field>& fields, const std::function<void(const Events&)>& visit) const {
  const int width = static_cast<int>(fields.size());
  Events events;
  for (const Section& section : sections_) {
    const bool is_current = section.fields == fields;
    const auto give = [&](const Batch& batch) {
      runtime_->throw_if_interrupted();
      const int own_width = batch->num_columns() - 2;
      const auto* actions = reinterpret_cast<const Action*>(batch->column_data(own_width)->GetValues<uint8_t>(1));
      events.actions = {actions, static_cast<size_t>(batch->num_rows())};
      events.rows = is_current ? slice_columns(batch, 0, width) : conform(batch, section.fields, fields);
      events.marks = std::static_pointer_cast<arrow::BinaryArray>(batch->column(own_width + 1));
      if (!is_current && !lacked_.empty())
        events.marks = moved_marks(*events.marks, mark_places(section.fields), mark_places(fields));
      visit(events);
      events.first += batch->num_rows();
    };
    for (const Batch& batch : section.in_memory) give(batch);
    for (size_t i = 0; section.later && i < section.later->size(); ++i) give(section.later->read(i));
  }
}

}  // namespace bergy::stream
