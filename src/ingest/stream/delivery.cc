#include "ingest/stream/delivery.h"

#include <algorithm>

#include "format/summary_keys.h"
#include "rows/evolving_writes.h"
#include "rows/live_rows.h"

namespace bergy::stream {

TableFeed::TableFeed(const Table& table, Target target, KeyIndex& index, int sharers)
    : base_(table),
      table_(table),
      target_(std::move(target)),
      index_(index),
      sharers_(sharers),
      files_(std::make_unique<NewFiles>(table.storage)) {}

void TableFeed::evolve(const std::vector<SchemaEdit>& edits) {
  if (edits.empty()) return;
  close_files();
  edits_.insert(edits_.end(), edits.begin(), edits.end());
  table_ = with_edits(base_, edits_);
}

void TableFeed::append(const Batch& rows) {
  if (changes_) throw std::logic_error("a table is given both rows and changes");
  if (!writer_) writer_ = std::make_unique<TableWriter>(table_, *files_, WriterOptions{.sharers = sharers_});
  writer_->write(rows);
}

void TableFeed::change(const std::vector<int>& key_ids, const RowEvents& events) {
  if (writer_ || !appended_.empty()) throw std::logic_error("a table is given both rows and changes");
  if (!changes_) changes_ = std::make_unique<KeyedChanges>(index_, table_.runtime, key_ids, sharers_);
  changes_->add(table_.metadata->schema(), events);
  has_deletes_ = has_deletes_ || !events.moved.empty() || std::ranges::count(events.ops, Op::Delete) > 0;
}

void TableFeed::truncate() {
  writer_.reset();
  changes_.reset();
  appended_.clear();
  files_ = std::make_unique<NewFiles>(table_.storage);
  truncated_ = true;
  has_deletes_ = head_of(table_, target_) != nullptr;
}

bool TableFeed::move_to(const Table& newer) {
  const TableMetadata &own = *base_.metadata, &other = *newer.metadata;
  if (other.uuid != own.uuid || other.last_column_id != own.last_column_id ||
      other.schema().fields != own.schema().fields)
    return false;
  base_ = newer;
  table_ = with_edits(base_, edits_);
  return true;
}

void TableFeed::close_files() {
  if (writer_) std::ranges::move(std::exchange(writer_, nullptr)->finish(), std::back_inserter(appended_));
}

PreparedWrite TableFeed::prepare(Summary summary) {
  close_files();
  RowsWritten written;
  const Snapshot* head = head_of(table_, target_);
  Change change = changes_ ? changes_->finish(table_, truncated_ ? nullptr : head, *files_, written) : Change();
  for (const ContentFile& file : appended_) written.inserted += file.record_count;
  change.append(std::move(appended_));
  if (truncated_ && head) {
    written.deleted += live_rows(table_, head).value_or(0);
    change.read.reset();
    change.remove_where = Region{{Expr::True}};
    change.summary[kReplacesKey] = "table";
  }
  const auto with_summary = [change = std::move(change), summary = std::move(summary)](
                                const Table& state, const Snapshot* parent, Attempt&) {
    Change whole = change;
    whole.summary.merge(summary(state, parent));
    return std::optional(std::move(whole));
  };
  return after_edits(base_, edits_, [&](const Table&) {
    return PreparedWrite{write(with_summary, target_), written.inserted + written.updated, written};
  });
}

}  // namespace bergy::stream
