#include "ingest/keyed/changes.h"

#include <arrow/builder.h>

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/summary_keys.h"
#include "format/types.h"
#include "ingest/keyed/completion.h"
#include "rows/row_deletes.h"
#include "scan/overlap.h"

namespace bergy::stream {
namespace {

void require_keyed_table(const Table& table, const std::vector<int>& key_ids) {
  const std::string name = to_string(table.name);
  if (table.metadata->format_version < 2) {
    throw Error(Unsupported, name + " has format version 1, in which a stream cannot update or delete rows",
                fmt::format("upgrade it with  ALTER TABLE {} SET TBLPROPERTIES ('format-version' = '2')", name));
  }
  for (const int id : key_ids) {
    if (!find_field(table.metadata->schema().fields, id))
      fail(InvalidInput, "{} no longer has a column of the stream's key", name);
  }
}

// Adds the lineage columns. A null inherits a new id, or the sequence number of this commit.
Batch with_lineage(const Batch& rows, std::span<const int64_t> row_ids) {
  const auto known = transformed(row_ids, [](int64_t id) -> uint8_t { return id != kNoRowId; });
  arrow::Int64Builder ids;
  check(ids.AppendValues(row_ids.data(), std::ssize(row_ids), known.data()));
  return append_column(append_column(rows, check(ids.Finish())), repeat_value({Kind::Long}, {}, rows->num_rows()));
}

// A data file gets one delete file with all its deleted positions, in place of the one it had. A file that has no rows
// left is removed, and its deletes go with it.
void delete_rows(const Table& table, RowIndex& index, const IndexedPositions& removed, NewFiles& files,
                 Change& change) {
  std::vector<IndexedFile*> targets;
  std::vector<FilePositions> marks;
  for (const auto& [number, positions] : removed) {
    IndexedFile& file = index.file(number);
    if (positions.size() == file.live_rows) {
      change.remove.push_back(file.task.file);
      continue;
    }
    targets.push_back(&file);
    marks.push_back({file.task.file, file.deleted});
    marks.back().positions |= positions;
    change.delete_targets.push_back(file.task.file);
    for (const DeleteFile& old : file.task.deletes) {
      if (old->file.target()) change.remove.push_back(old->file);
    }
  }
  std::vector<ContentFile> written(marks.size());
  // One by one, so that `write.delete.granularity` cannot put them into a shared file, which could not be replaced.
  parallel_requests(table, marks.size(),
                    [&](size_t i) { written[i] = write_position_deletes(table, {&marks[i], 1}, files)[0]; });
  for (size_t i = 0; i < targets.size(); ++i)
    targets[i]->offered = {written[i].identity(), std::move(marks[i].positions)};
  change.append(std::move(written));
}

void warn_of_surprises(const Table& table, const Matches& matches) {
  const std::string name = to_string(table.name);
  if (matches.twins > 0) {
    table.runtime->warn(fmt::format("{} had {} too many for the keys that changed; each such key now has one at most",
                                    name, counted(matches.twins, "row")));
  }
  if (matches.missed > 0) {
    table.runtime->warn(fmt::format("the source has changed or deleted {} that {} does not have",
                                    counted(matches.missed, "row"), name));
  }
}

}  // namespace

class KeyedChanges::State {
 public:
  State(KeyIndex& index, std::shared_ptr<Runtime> runtime, std::vector<int> key_ids, int sharers)
      : log(runtime, !key_ids.empty(), runtime->memory_limit / 4 / sharers),
        index_(index),
        key_ids_(std::move(key_ids)),
        sharers_(sharers) {}

  Change finish(const Table& table, const Snapshot* head, NewFiles& files, RowsWritten& written) {
    require_keyed_table(table, key_ids_);
    if (log.only_inserts()) return only_append(table, files, written);

    RowIndex& index = index_.open(table, key_ids_, sharers_);
    Matches matches = match_events(log, key_ids_, table, head, index);
    Change change;
    RowsWritten own;
    change.append(write_rows(table, head, index, matches, files, own));
    delete_rows(table, index, matches.removed, files, change);
    for (const auto& [file, positions] : matches.removed) own.deleted += positions.size();
    written = {written.inserted + own.inserted, written.updated + own.updated,
               written.deleted + own.deleted - own.updated};
    if (own.updated > 0) change.summary[kUpdatedRowsKey] = std::to_string(own.updated);
    warn_of_surprises(table, matches);

    // Rows that a rival adds always matter, or a key could be there twice. Those that it deletes matter if something of
    // them is kept, or if an equal row would then have to go instead.
    const bool keeps = !log.lacked().empty() || table.metadata->format_version >= 3 || key_ids_.empty();
    change.read = {head ? std::optional(head->id) : std::nullopt,
                   {std::move(matches.region)},
                   {.data_added = true, .deletes_added = keeps, .data_removed = keeps}};
    return change;
  }

  EventLog log;
  bool may_lack_when_new = false;

 private:
  Change only_append(const Table& table, NewFiles& files, RowsWritten& written) const {
    TableWriter writer(table, files);
    log.for_each(table.metadata->schema().fields, [&](const Events& events) { writer.write(events.rows); });
    written.inserted += log.size();
    Change change;
    change.append(writer.finish());
    return change;
  }

  std::vector<ContentFile> write_rows(const Table& table, const Snapshot* head, RowIndex& index, Matches& matches,
                                      NewFiles& files, RowsWritten& written) const {
    TableWriter writer(table, files, {.fields = row_columns(*table.metadata)});
    const auto write = [&](const Batch& rows, std::span<const int64_t> row_ids) {
      if (!row_ids.empty()) writer.write(table.metadata->format_version >= 3 ? with_lineage(rows, row_ids) : rows);
    };
    std::optional<Completion> completion;
    if (!log.lacked().empty()) completion.emplace(table, key_ids_, log.lacked(), may_lack_when_new);
    Origins all_origins(matches, *table.runtime->random);
    log.for_each(table.metadata->schema().fields, [&](const Events& events) {
      const auto origins = transformed(events.actions, [&](Action action) { return all_origins.next(action); });
      std::vector<uint8_t> is_final(origins.size());
      std::vector<int64_t> row_ids;
      for (int64_t row = 0; row < std::ssize(origins); ++row) {
        if (!matches.lasts[events.first + row]) continue;
        ++(origins[row].is_in_table() ? written.updated : written.inserted);
        is_final[row] = !completion || events.marks->value_length(row) == 0;
        if (is_final[row] != 0) row_ids.push_back(origins[row].row_id);
      }
      write(filter_rows(events.rows, is_final), row_ids);
      if (completion) completion->add(events, origins, matches.lasts);
    });
    if (completion) completion->finish(index, head ? head->id : 0, write);
    return writer.finish();
  }

  KeyIndex& index_;
  std::vector<int> key_ids_;
  int sharers_;
};

KeyedChanges::KeyedChanges(KeyIndex& index, std::shared_ptr<Runtime> runtime, std::vector<int> key_ids, int sharers)
    : state_(std::make_unique<State>(index, std::move(runtime), std::move(key_ids), sharers)) {}

KeyedChanges::~KeyedChanges() = default;

void KeyedChanges::add(const Schema& schema, const RowEvents& events) {
  state_->may_lack_when_new = events.may_lack_when_new;
  state_->log.add(schema.fields, events);
}

bool KeyedChanges::is_full() const { return state_->log.is_full(); }

Change KeyedChanges::finish(const Table& table, const Snapshot* head, NewFiles& files, RowsWritten& written) {
  return state_->finish(table, head, files, written);
}

}  // namespace bergy::stream
