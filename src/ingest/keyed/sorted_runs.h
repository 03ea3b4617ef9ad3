// Small records of one size, kept in sorted runs. Large runs lie in temporary files.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <span>
#include <vector>

#include "base/temporary_file.h"

namespace bergy::stream {

// A Record is plain bytes. It has operator<, and lead(), a number by which that order goes first.
//
// This deals the records out by the highest bits in which their leads differ, which is several times as quick as
// comparing them. It spoils `from`.
template <class Record>
void sort_records(std::span<Record> from, std::span<Record> to) {
  constexpr size_t kFew = 24;
  uint64_t differing = 0;
  for (const Record& record : from) differing |= record.lead() ^ from[0].lead();
  const int bits = std::min<int>(10, std::bit_width(from.size()));
  const int shift = std::max<int>(0, std::bit_width(differing) - bits);
  const auto pile_of = [&](const Record& record) { return record.lead() >> shift & ((size_t{1} << bits) - 1); };
  std::vector<size_t> ends(size_t{1} << bits);
  for (const Record& record : from) ++ends[pile_of(record)];
  size_t begin = 0;
  for (size_t& end : ends) begin += std::exchange(end, begin);
  for (const Record& record : from) to[ends[pile_of(record)]++] = record;
  begin = 0;
  for (const size_t end : ends) {
    const std::span<Record> pile = to.subspan(begin, end - begin);
    if (pile.size() > kFew && differing != 0) {
      std::ranges::copy(pile, from.begin());
      sort_records(from.first(pile.size()), pile);
    } else if (pile.size() > 1) {
      std::sort(pile.begin(), pile.end());
    }
    begin = end;
  }
}

// Records in order.
template <class Record>
struct Run {
  static constexpr size_t kBlock = 4096 / sizeof(Record);
  static constexpr size_t kLongestRead = 16 * kBlock;

  size_t size = 0;
  std::vector<Record> in_memory;  // all of them, unless there is a file
  std::unique_ptr<TemporaryFile> file;
  std::vector<uint64_t> last_leads;  // of each block of the file

  void append(std::span<const Record> records) {
    if (file) {
      const std::string_view bytes(reinterpret_cast<const char*>(records.data()), records.size_bytes());
      file->write(static_cast<int64_t>(size * sizeof(Record)), bytes);
      last_leads.resize((size + records.size() + kBlock - 1) / kBlock);
      for (size_t i = 0; i < records.size(); ++i) last_leads[(size + i) / kBlock] = records[i].lead();
    } else {
      in_memory.insert(in_memory.end(), records.begin(), records.end());
    }
    size += records.size();
  }
};

// Goes forward through a run. It reads one block after a jump, and more at a time for as long as it does not jump.
template <class Record>
class RunCursor {
 public:
  explicit RunCursor(const Run<Record>& run) : run_(&run), rest_(run.in_memory) {}

  // Null at the end.
  const Record* peek() {
    if (rest_.empty()) read(next_block_);
    return rest_.empty() ? nullptr : rest_.data();
  }
  void advance() { rest_ = rest_.subspan(1); }

  // Passes over the records with a lower lead.
  void skip_to(uint64_t lead) {
    if (rest_.empty() || rest_.back().lead() < lead) {
      const auto& leads = run_->last_leads;
      read(std::lower_bound(leads.begin() + next_block_, leads.end(), lead) - leads.begin());
    }
    size_t near = 8;
    while (near < rest_.size() && rest_[near].lead() < lead) near *= 4;
    const auto within = rest_.first(std::min(near, rest_.size()));
    rest_ = rest_.subspan(std::ranges::lower_bound(within, lead, {}, &Record::lead) - within.begin());
  }

 private:
  static constexpr size_t kBlock = Run<Record>::kBlock;

  void read(size_t block) {
    rest_ = {};
    stride_ = block == next_block_ ? std::min(2 * stride_, Run<Record>::kLongestRead) : kBlock;
    next_block_ = std::min(block + stride_ / kBlock, run_->last_leads.size());
    if (block == next_block_) return;
    const size_t count = std::min(stride_, run_->size - block * kBlock);
    if (buffer_.size() < count) buffer_.resize(count);
    run_->file->read(static_cast<int64_t>(block * kBlock * sizeof(Record)),
                     {reinterpret_cast<char*>(buffer_.data()), count * sizeof(Record)});
    rest_ = {buffer_.data(), count};
  }

  const Run<Record>* run_;
  std::vector<Record> buffer_;
  std::span<const Record> rest_;
  size_t next_block_ = 0;
  size_t stride_ = kBlock;
};

// Goes through several runs as if they were one.
template <class Record>
class MergedRuns {
 public:
  explicit MergedRuns(std::span<const Run<Record>> runs) : cursors_(runs.begin(), runs.end()) {
    for (RunCursor<Record>& cursor : cursors_) {
      if (const Record* first = cursor.peek()) heap_.push_back({first, &cursor});
    }
    std::sort(heap_.begin(), heap_.end());
  }

  // Null at the end. The record is valid until advance().
  const Record* peek() const { return heap_.empty() ? nullptr : heap_[0].record; }

  void advance() {
    Head moved = heap_[0];
    moved.cursor->advance();
    moved.record = moved.cursor->peek();
    if (!moved.record) {
      moved = heap_.back();
      heap_.pop_back();
      if (heap_.empty()) return;
    }
    size_t at = 0;
    for (size_t child = 1; child < heap_.size(); child = 2 * at + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
      if (!(heap_[child] < moved)) break;
      heap_[std::exchange(at, child)] = heap_[child];
    }
    heap_[at] = moved;
  }

 private:
  struct Head {
    const Record* record;
    RunCursor<Record>* cursor;

    bool operator<(const Head& other) const { return *record < *other.record; }
  };

  std::vector<RunCursor<Record>> cursors_;
  std::vector<Head> heap_;
};

template <class Record>
class SortedRuns {
 public:
  // Sorting takes up to `budget` bytes. A run of fewer than `resident` bytes stays in memory.
  SortedRuns(std::shared_ptr<Runtime> runtime, int64_t budget, int64_t resident)
      : runtime_(std::move(runtime)),
        capacity_(std::max<size_t>(16, budget / 2 / sizeof(Record))),
        resident_(std::min(capacity_, resident / sizeof(Record))) {}

  void add(const Record& record) {
    if (unsorted_.size() == capacity_) {
      sort_into_run();
      if (runs_.size() >= kMostRuns) merge_from(first_outweighed(), [](std::vector<Record>&) {});
    }
    if (unsorted_.empty()) unsorted_.reserve(capacity_);
    unsorted_.push_back(record);
  }

  // All the records so far. Valid until the next change.
  std::span<const Run<Record>> runs() {
    sort_into_run();
    unsorted_ = std::vector<Record>();
    sorted_ = std::vector<Record>();
    return runs_;
  }

  // Merges runs until each is larger than all later ones together, so that there are few. If fewer than half
  // of the records are `wanted`, it merges all. `sift` is given the merged ones, some at a time, and erases the rest.
  template <class Sift>
  void tidy(size_t wanted, const Sift& sift) {
    size_t total = 0;
    for (const Run<Record>& run : runs()) total += run.size;
    merge_from(total > 2 * wanted ? 0 : first_outweighed(), sift);
  }

 private:
  static constexpr size_t kMostRuns = 64;  // each holds a file open, and takes a buffer when it is read

  Run<Record> empty_run(size_t most) const {
    Run<Record> run;
    if (most >= resident_) run.file = std::make_unique<TemporaryFile>(*runtime_->random);
    if (!run.file) run.in_memory.reserve(most);
    return run;
  }

  void sort_into_run() {
    if (unsorted_.empty()) return;
    runtime_->throw_if_interrupted();
    sorted_.resize(unsorted_.size());
    sort_records<Record>(unsorted_, sorted_);
    if (sorted_.size() < resident_) {
      runs_.push_back({sorted_.size(), std::exchange(sorted_, {})});
    } else {
      runs_.emplace_back(empty_run(sorted_.size())).append(sorted_);
    }
    unsorted_.clear();
  }

  size_t first_outweighed() const {
    size_t first = runs_.size();
    for (size_t i = runs_.size(), later = 0; i-- > 0; later += runs_[i].size) {
      if (runs_[i].size <= later) first = i;
    }
    return first;
  }

  template <class Sift>
  void merge_from(size_t first, const Sift& sift) {
    const auto inputs = std::span<const Run<Record>>(runs_).subspan(first);
    if (inputs.empty()) return;
    size_t most = 0;
    for (const Run<Record>& run : inputs) most += run.size;
    Run<Record> merged = empty_run(most);
    std::vector<Record> some;
    for (MergedRuns<Record> all(inputs); all.peek(); some.clear()) {
      runtime_->throw_if_interrupted();
      for (; all.peek() && some.size() < Run<Record>::kLongestRead; all.advance()) some.push_back(*all.peek());
      sift(some);
      merged.append(some);
    }
    runs_.resize(first);
    if (merged.size > 0) runs_.push_back(std::move(merged));
  }

  std::shared_ptr<Runtime> runtime_;
  size_t capacity_, resident_;  // in records
  std::vector<Record> unsorted_, sorted_;
  std::vector<Run<Record>> runs_;
};

// The memory for one such sort. Tables are finished one at a time, so they need not share it.
inline int64_t sorting_budget(const Runtime& runtime) { return std::min<int64_t>(runtime.memory_limit / 8, 128 << 20); }

}  // namespace bergy::stream
