#include "ingest/postgres/mirror.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "ingest/postgres/values.h"
#include "rows/upsert.h"

namespace bergy::postgres {
namespace {

constexpr int64_t kBatchRows = 16'384;
constexpr int64_t kBatchBytes = 8 << 20;
constexpr int64_t kBatchesShare = 16;  // of the memory limit, for all tables
constexpr size_t kLongestShown = 80;

const Table& evolved(stream::Delivery& delivery, const Name& name, const std::vector<SchemaEdit>& edits) {
  if (edits.empty()) return *delivery.find(name);
  delivery.feed(name).evolve(edits);
  return delivery.feed(name).table();
}

// An object of PostgreSQL's text for each column.
std::string as_json(const SourceTable& source, const Tuple& row, bool only_key) {
  Json::Object members;
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i].state == Cell::Unchanged || (only_key && !source.is_key(source.columns[i]))) continue;
    members.emplace_back(source.columns[i].name, row[i].state == Cell::Text ? Json(row[i].text) : Json());
  }
  return Json(std::move(members)).dump();
}

}  // namespace

Mirror::Mirror(stream::Delivery& delivery, const stream::SourceRequest& request, const SourceTable& source,
               const std::vector<SchemaEdit>& edits)
    : delivery_(delivery),
      request_(request),
      source_(source),
      name_{request.space, source.name.table},
      has_fed_(!edits.empty()),
      fields_(evolved(delivery, name_, edits).metadata->schema().fields),
      rows_(fields_),
      before_(fields_),
      most_bytes_(
          std::min(kBatchBytes, request.context.runtime->memory_limit / kBatchesShare / std::ssize(request.tables))) {
  for (const Field& field : fields_) {
    const auto column = std::ranges::find(source.columns, field.name, &Column::name);
    fillings_.push_back({&*column, static_cast<size_t>(column - source.columns.begin()),
                         field.type.kind == Kind::String ? field.type : lake_type(*column), marks_,
                         source.is_key(*column)});
    if (fillings_.back().is_key) key_ids_.push_back(field.id);
    for_each_field({&field, 1}, [&](const Field&) { ++marks_; });
  }
}

stream::TableFeed& Mirror::feed() {
  has_fed_ = true;
  return delivery_.feed(name_);
}

void Mirror::copy(const Tuple& row, RecordPlace place) {
  append(rows_, row, &place);
  count_row();
}

void Mirror::insert(const Tuple& row, RecordPlace place) {
  append(rows_, row, &place);
  events_.ops.push_back(stream::Op::Insert);
  count_row();
}

void Mirror::update(const Tuple* old, Tuple& row, RecordPlace place) {
  for (size_t i = 0; old && i < row.size(); ++i) {
    if (row[i].state == Cell::Unchanged && (*old)[i].state == Cell::Text) row[i] = (*old)[i];
  }
  const auto is_unknown = [&](const Filling& filling) {
    return row[filling.cell].state == Cell::Unchanged && (filling.is_key || key_ids_.empty());
  };
  if ((!old && key_ids_.empty()) || std::ranges::any_of(fillings_, is_unknown)) {
    throw Error(Unsupported, fmt::format("PostgreSQL does not say which row of {} was updated", source_.name.shown()),
                stream::kAfreshHint);
  }
  if (key_ids_.empty()) {
    remove(*old);
    return insert(row, place);
  }
  const auto has_moved = [&](const Filling& filling) {
    return filling.is_key && (*old)[filling.cell] != row[filling.cell];
  };
  if (old && std::ranges::any_of(fillings_, has_moved)) {
    events_.moved.push_back(count_);
    append(before_, *old, nullptr);
  }
  append(rows_, row, &place);
  mark_unchanged(row);
  events_.ops.push_back(stream::Op::Upsert);
  count_row();
}

void Mirror::remove(const Tuple& old) {
  append(rows_, old, nullptr);
  events_.ops.push_back(stream::Op::Delete);
  count_row();
}

void Mirror::truncate() {
  rows_.finish();
  before_.finish();
  events_ = {};
  count_ = bytes_ = 0;
  feed().truncate();
}

void Mirror::append(BatchBuilder& builder, const Tuple& row, const RecordPlace* place) {
  const bool only_key = !place && !key_ids_.empty();
  bool is_sound = true;
  for (size_t i = 0; i < fillings_.size(); ++i) {
    const Filling& filling = fillings_[i];
    const Cell& cell = row[filling.cell];
    bytes_ += std::ssize(cell.text) + int64_t{sizeof(int64_t)};
    if (cell.state != Cell::Text || (only_key && !filling.is_key)) {
      builder.append(i, Value());
    } else if (filling.type.kind == Kind::String) {
      builder.append_string(i, cell.text);
    } else if (const auto value = read_value(*filling.column, filling.type, cell.text)) {
      builder.append(i, *value);
    } else {
      reject(filling, row, place, std::exchange(is_sound, false));
      builder.append(i, Value());
    }
  }
}

// The row itself stays, with a null, because later updates need its other values.
void Mirror::reject(const Filling& filling, const Tuple& row, const RecordPlace* place, bool is_first) {
  const std::string key = as_json(source_, row, true);
  const std::string cause =
      fmt::format("its column {} has the value {}, which Iceberg's {} cannot hold", filling.column->name,
                  quote(first_code_points(row[filling.cell].text, kLongestShown), '\''), to_string(filling.type));
  const std::string position =
      source_.name.shown() + (place ? fmt::format("@{}#{}", format_lsn(place->lsn), place->rank) : "");
  if (filling.is_key || (place && !request_.keeps_rejects)) {
    throw Error(InvalidInput,
                fmt::format("cannot ingest {}{}: {}", position, key_ids_.empty() ? "" : ", the row " + key, cause),
                fmt::format("to keep PostgreSQL's text, replace that column of {} by a STRING, and run again{}",
                            to_string(name_),
                            filling.is_key ? "" : "; or to store a null and note the row, add  --rejects TABLE"));
  }
  if (place && is_first) delivery_.reject({position, cause, key, as_json(source_, row, false), name_});
}

void Mirror::mark_unchanged(const Tuple& row) {
  for (const Filling& filling : fillings_) {
    if (row[filling.cell].state != Cell::Unchanged) continue;
    events_.lacking.resize(count_ + 1);
    events_.lacking.back().resize(marks_);
    events_.lacking.back()[filling.mark] = kLacking;
  }
}

void Mirror::count_row() {
  if (++count_ >= kBatchRows || bytes_ >= most_bytes_) flush();
}

void Mirror::flush() {
  if (count_ == 0) return;
  if (events_.ops.empty()) {
    feed().append(rows_.finish());
  } else {
    events_.rows = rows_.finish();
    if (!events_.moved.empty()) events_.before = before_.finish();
    if (!events_.lacking.empty()) events_.lacking.resize(count_);
    feed().change(key_ids_, std::exchange(events_, {}));
  }
  count_ = bytes_ = 0;
}

}  // namespace bergy::postgres
