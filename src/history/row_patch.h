// Adding rows to a branch, and removing others by their values: how a revert or a merge changes it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "bergy/changes.h"
#include "bergy/error.h"
#include "columnar/row_bounds.h"
#include "columnar/row_tally.h"
#include "commit/refs.h"
#include "history/row_finder.h"
#include "rows/row_deletes.h"

namespace bergy {

// A conflict among the rows themselves, which running again would not resolve.
struct RowConflict : Error {
  RowConflict(std::string message, std::string hint)
      : Error(ErrorKind::Conflict, std::move(message), std::move(hint)) {}
};

// Counts rows, and keeps the first few for a message.
class RowSamples {
 public:
  explicit RowSamples(size_t most = 5) : most_(most) {}

  void add(std::span<const Field> fields, const Batch& rows, int64_t row, int64_t copies = 1);
  int64_t count() const { return count_; }
  // Looks the kept rows up by their identifiers, so that lines() shows what the snapshot has for each. Returns an
  // identifier that several rows have there, or else nothing.
  std::string look_up(const Table& table, const Snapshot& head, const std::vector<int>& key_ids);
  // The kept rows. Each starts with a line break and is indented, to follow an error message.
  std::string lines() const;

 private:
  struct Sample {
    Batch row;
    int64_t copies;
    std::string text, now{};
  };

  size_t most_;
  std::vector<Field> fields_;
  std::vector<Sample> shown_;
  int64_t count_ = 0;
};

// Repeats each row as often as its count says, and gives the copies to `visit` with the count's sign, a few MB at a
// time.
void for_each_copy(const Batch& rows, std::span<const Tallied::Count> counts,
                   const std::function<void(const Batch&, int sign)>& visit);

// Settles the identifiers that two sides have changed, and lists them.
class ConflictSettler {
 public:
  ConflictSettler(const Table& table, OnConflict choice, std::span<const Field> fields);

  // Appends what is to be done for one such group: nothing to keep the branch's rows, and else the counts of each row,
  // each times the weight of its side.
  void settle(const Batch& rows, std::span<const Tallied::Count> group, std::array<int, 2> weights,
              std::vector<Tallied::Count>& out);
  int64_t count() const { return rows_.count(); }
  // Throws if the key is not the table's own, and a listed one does not tell the rows of either snapshot apart.
  void report(const Snapshot* other, const Snapshot& head, const std::vector<int>& key_ids);

  static constexpr size_t kMostListed = 1000;

 private:
  const Table& table_;
  OnConflict choice_;
  std::span<const Field> fields_;
  RowSamples rows_{kMostListed};
};

std::string hint_to_settle(const Table& table, std::string_view choices, bool has_identifiers);

// Batches have the table's current schema. Added rows go to new files, and in version 3 get new row ids.
class RowPatch {
 public:
  // Rows to remove are looked for in the `likely` files first.
  RowPatch(const Table& table, const Snapshot& head, NewFiles& files, std::unordered_set<std::string> likely = {});

  // Removes a file whole. False if the head lacks it, or has deletes for it. Must come before any remove().
  bool drop(const ContentFile& file);
  void add(const Batch& rows);
  // Removes one matching row of the table for each row given.
  void remove(const Batch& rows);
  // The same for rows that are known to have been in a file, and so need no search if they are still there. They have
  // two more columns: their position, and the place of their file's file_key() in `files`.
  void remove(const Batch& placed, std::span<const std::string> files);

  // The rows to remove that the head lacks. Nothing can be added or removed after this.
  const RowSamples& missing();
  // Goes on without them, and returns them.
  RowSamples skip_missing();
  // The change conflicts with any concurrent commit that would make its removals wrong.
  Change finish();

  int64_t added() const { return added_; }
  int64_t removed() const { return removed_; }

 private:
  const Table& table_;
  const Snapshot& head_;
  const std::vector<Field>& fields_;
  NewFiles& files_;
  TableWriter writer_;
  RowFinder finder_;
  RowSamples missing_;
  int64_t added_ = 0, removed_ = 0;
};

// Runs `attempt`, and runs it again on the new head after each conflict with another writer.
Patched patch_branch(const Table& table, const std::string& branch, const Guard& guard,
                     const std::function<Patched(const Table&, const Snapshot* head)>& attempt);

// Like find_conflict(), but any concurrent revert, merge or cherry-pick conflicts too: it may have made the same
// change.
std::optional<Violation> find_patch_conflict(const Change& change, const History& history);

}  // namespace bergy
