#include "history/row_patch.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "columnar/conform.h"
#include "columnar/key_table.h"
#include "format/properties.h"
#include "format/types.h"
#include "history/row_changes.h"
#include "scan/lineage.h"

namespace bergy {
namespace {

// Rows are written while others are read and compared, so the writer has half of the usual memory, and no more than
// makes good row groups. It keeps all the cores.
WriterOptions patch_writing(const Table& table) {
  WriterOptions options{.fields = row_columns(*table.metadata)};
  options.most_memory =
      std::min(table.runtime->memory_limit / 8, std::max<int64_t>(96 << 20, std::ssize(options.fields) << 22));
  return options;
}

}  // namespace

void RowSamples::add(std::span<const Field> fields, const Batch& rows, int64_t row, int64_t copies) {
  if (fields_.empty()) fields_.assign(fields.begin(), fields.end());
  if (shown_.size() < most_) shown_.push_back({take_rows(rows, {row}), copies, describe_row(fields, rows, row)});
  count_ += copies;
}

std::string RowSamples::look_up(const Table& table, const Snapshot& head, const std::vector<int>& key_ids) {
  if (key_ids.empty() || shown_.empty()) return "";
  const std::vector<Field>& fields = table.metadata->schema().fields;
  const std::vector<Field> key_fields = only_fields(fields, key_ids);
  KeyTable numbers(key_fields, key_ids);
  RowBounds bounds(key_fields, key_ids);
  std::vector<int64_t> number_of;  // each sample's key
  for (const Sample& sample : shown_) {
    const Batch key = conform(sample.row, fields_, key_fields);
    bounds.include(key);
    numbers.update(key, [&](int64_t, int64_t& number) {
      if (number == KeyTable::kAbsent) number = std::ssize(number_of);
      number_of.push_back(number);
    });
  }
  std::vector<std::string> found(shown_.size());  // the least in text, so that each run shows the same
  std::vector<int64_t> copies(shown_.size());
  std::mutex mutex;
  const Expr filter = bounds.expr();
  read_sources(*table.runtime, changed_rows(table, files_between(table, nullptr, &head, filter), fields, filter),
               [&](const Batch& rows, int) {
                 for (const auto& [row, number] : numbers.matches(conform(rows, fields, key_fields))) {
                   std::string text = describe_row(fields, rows, row);
                   const std::lock_guard lock(mutex);
                   if (copies[number]++ == 0 || text < found[number]) found[number] = std::move(text);
                 }
               });
  std::string shared;
  for (size_t i = 0; i < shown_.size(); ++i) {
    const int64_t count = copies[number_of[i]];
    shown_[i].now = count == 0 ? "no such row" : found[number_of[i]];
    if (count > 1) shown_[i].now += fmt::format(", and {} more", with_commas(count - 1));
    if (count > 1 && shared.empty())
      shared = fmt::format("{} have {}", counted(count, "row"),
                           describe_row(key_fields, conform(shown_[i].row, fields_, key_fields), 0));
  }
  return shared;
}

std::string RowSamples::lines() const {
  std::string lines;
  int64_t more = count_;
  for (const auto& [row, copies, text, now] : shown_) {
    lines += "\n  " + text + (copies > 1 ? fmt::format(" ({} times)", with_commas(copies)) : "");
    if (!now.empty() && now != text) lines += "\n    now: " + now;
    more -= copies;
  }
  return lines + (more > 0 ? fmt::format("\n  and {} more", with_commas(more)) : "");
}

void for_each_copy(const Batch& rows, std::span<const Tallied::Count> counts,
                   const std::function<void(const Batch&, int)>& visit) {
  constexpr int64_t kBatchBytes = 4 << 20, kFewCopies = 4;
  const int64_t usual_size = bytes_of(rows) / rows->num_rows();
  for (const int sign : {1, -1}) {
    std::vector<int64_t> batch;
    int64_t bytes = 0;
    for (const auto& [row, side, count] : counts) {
      const int64_t size = count * sign > kFewCopies ? bytes_of(rows->Slice(row, 1)) : usual_size;
      for (int64_t copy = 0; copy < count * sign; ++copy) {
        batch.push_back(row);
        bytes += size + 64;  // for the indices and hashes that go with it
        if (bytes < kBatchBytes) continue;
        visit(take_rows(rows, std::exchange(batch, {})), sign);
        bytes = 0;
      }
    }
    if (!batch.empty()) visit(take_rows(rows, std::move(batch)), sign);
  }
}

ConflictSettler::ConflictSettler(const Table& table, OnConflict choice, std::span<const Field> fields)
    : table_(table), choice_(choice), fields_(fields) {}

void ConflictSettler::settle(const Batch& rows, std::span<const Tallied::Count> group, std::array<int, 2> weights,
                             std::vector<Tallied::Count>& out) {
  std::vector<Tallied::Count> sums;
  std::array<int64_t, 2> made{};  // by each side
  for (const auto& [row, side, count] : group) {
    if (sums.empty() || sums.back().row != row) sums.push_back({row, 0, 0});
    sums.back().count += count * weights.at(side);
    made.at(side) += std::max<int64_t>(0, count);
  }
  std::erase_if(sums, [](const Tallied::Count& sum) { return sum.count == 0; });
  if (sums.empty()) return;  // both sides agree
  const bool overwrites = choice_ == OnConflict::Overwrite;
  if (overwrites && made[1] > 1) {
    throw RowConflict(
        fmt::format("cannot overwrite in {}: {} have one identifier, so it does not tell which is meant\n  {}",
                    to_string(table_.name), counted(made[1], "row"), describe_row(fields_, rows, group.back().row)),
        "nothing was changed; delete the duplicates first, or skip those rows");
  }
  // The rows to list are those that the table will not have; or else those that it keeps, or gets, against a deletion.
  const auto is_lost = [&](const Tallied::Count& sum) { return (sum.count * weights[1] > 0) == overwrites; };
  const bool loses = std::ranges::any_of(sums, is_lost);
  for (const Tallied::Count& sum : sums) {
    if (is_lost(sum) || !loses) rows_.add(fields_, rows, sum.row, std::abs(sum.count));
  }
  if (overwrites) out.insert(out.end(), sums.begin(), sums.end());
}

void ConflictSettler::report(const Snapshot* other, const Snapshot& head, const std::vector<int>& key_ids) {
  if (count() == 0) return;
  const bool is_own = std::ranges::is_permutation(key_ids, table_.metadata->schema().identifier_field_ids);
  for (const Snapshot* state : {is_own ? nullptr : other, &head}) {
    const std::string shared = state ? rows_.look_up(table_, *state, key_ids) : "";
    if (is_own || shared.empty()) continue;
    throw RowConflict(fmt::format("the identifier columns do not identify a row of {}: in snapshot {}, {}",
                                  to_string(table_.name), state->id, shared),
                      "nothing was changed; give --identifier-columns whose values together are unique");
  }
  table_.runtime->warn(fmt::format("{} {} of {} in conflict{}",
                                   choice_ == OnConflict::Keep ? "skipping" : "overwriting", counted(count(), "row"),
                                   to_string(table_.name), rows_.lines()));
}

std::string hint_to_settle(const Table& table, std::string_view choices, bool has_identifiers) {
  if (has_identifiers) return fmt::format("choose for those rows with --on-conflict {}", choices);
  return fmt::format("say what identifies a row of {} with --identifier-columns, and choose with --on-conflict {}",
                     to_string(table.name), choices);
}

RowPatch::RowPatch(const Table& table, const Snapshot& head, NewFiles& files, std::unordered_set<std::string> likely)
    : table_(table),
      head_(head),
      fields_(table.metadata->schema().fields),
      files_(files),
      writer_(table, files, patch_writing(table)),
      finder_(table, head, std::move(likely)) {}

bool RowPatch::drop(const ContentFile& file) {
  if (file.record_count < 0 || !finder_.take_whole(file)) return false;
  removed_ += file.record_count;
  return true;
}

void RowPatch::add(const Batch& rows) {
  if (rows->num_rows() == 0) return;
  writer_.write(conform(rows, fields_, row_columns(*table_.metadata)));
  added_ += rows->num_rows();
}

void RowPatch::remove(const Batch& rows) {
  finder_.want(rows);
  removed_ += rows->num_rows();
}

void RowPatch::remove(const Batch& placed, std::span<const std::string> files) {
  finder_.want(placed, files);
  removed_ += placed->num_rows();
}

const RowSamples& RowPatch::missing() {
  RowTally lacking(table_.runtime, fields_, {}, tally_memory(*table_.runtime));
  finder_.search([&](const Batch& rows) { lacking.add(rows, 1); });
  for (Tallied some = lacking.next(); some.rows; some = lacking.next()) {
    for (const Tallied::Count& count : some.counts) missing_.add(fields_, some.rows, count.row, count.count);
  }
  return missing_;
}

RowSamples RowPatch::skip_missing() {
  removed_ -= missing().count();
  return std::exchange(missing_, RowSamples());
}

Change RowPatch::finish() {
  if (missing().count() > 0) throw RowConflict("rows to remove are not in the table" + missing_.lines(), "");
  const TableMetadata& metadata = *table_.metadata;
  const auto [emptied, taken] = finder_.finish();
  const bool merge_on_read =
      metadata.format_version > 1 && !taken.empty() &&
      choice_property(metadata.properties, added_ == 0 ? "write.delete.mode" : "write.merge.mode",
                      {"copy-on-write", "merge-on-read"}) == "merge-on-read";
  Change change{.read = ReadSet{head_.id, {}, {.deletes_added = merge_on_read}}};
  for (const size_t place : emptied) change.remove.push_back(finder_.tasks()[place].file);
  if (merge_on_read) {
    mark_deleted(table_, finder_.reader(), finder_.tasks(), taken, files_, change);
  } else if (!taken.empty()) {
    copy_without(table_, finder_.reader(), finder_.tasks(), taken, writer_, change);
  }
  change.append(writer_.finish());
  return change;
}

Patched patch_branch(const Table& table, const std::string& branch, const Guard& guard,
                     const std::function<Patched(const Table&, const Snapshot*)>& attempt) {
  Patched patched;
  std::exception_ptr refusal;
  rerun_on_conflict(table, {branch}, [&](const Table& state) {
    const Snapshot* head = head_of(state, {branch});
    try {
      try {
        require_expected(state, branch, guard);
      } catch (const Error& error) {
        throw RowConflict(error.message, error.hint);
      }
      patched = attempt(state, head);
    } catch (const RowConflict&) {
      refusal = std::current_exception();
    }
    return state;
  });
  if (refusal) std::rethrow_exception(refusal);
  return patched;
}

std::optional<Violation> find_patch_conflict(const Change& change, const History& history) {
  for (const auto& [snapshot, entry] : history.events) {
    if (!reverted_by(*snapshot).empty() || snapshot->summary.contains(kRestoredHeadsKey) ||
        snapshot->count(kMergedSnapshotKey) || snapshot->count(kSourceSnapshotKey))
      return Violation{Rule::Lineage, "another commit reverted, merged or picked a snapshot", snapshot};
  }
  return find_conflict(change, history);
}

}  // namespace bergy
