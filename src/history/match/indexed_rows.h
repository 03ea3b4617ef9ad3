// One side of a comparison, read once to learn where its rows lie, and then again, a few blocks at a time, as the
// other side asks for them. A block is one batch of a source.
//
// An anchor is a row whose hash has some bits clear, so both sides choose the same ones without knowing of each other.
// Files that are rewritten keep their order, so the rows around an anchor lie in the anchor's block.
#pragma once

#include <optional>

#include "history/match/hash_filter.h"
#include "history/match/row_pool.h"
#include "history/match/row_source.h"

namespace bergy {

class IndexedRows {
 public:
  IndexedRows(std::shared_ptr<Runtime> runtime, std::vector<RowSource> sources, int width, int sharers);

  int64_t size() const { return size_; }
  // An empty filter that has room for a quarter as many rows.
  HashFilter new_filter() const { return {size_ / 4, filter_bytes_}; }

  // Where the rows of a batch of the other side may have their equals.
  struct Leads {
    struct Stretch {
      size_t block;
      size_t first, last;  // its anchors, in `rows`
    };
    std::vector<int32_t> rows;  // the others certainly have none
    std::vector<Stretch> stretches;
  };
  // `block` is where the batch before it had its last equal.
  Leads look_up(const Batch& hashed, size_t block) const;
  // Takes equal rows where they are cheap to find, and moves `block` on. Returns which rows of the batch found one.
  std::vector<uint8_t> cancel(const Batch& hashed, const Leads& leads, size_t& block);

  // After the last cancel(): the hashed rows that were not taken, in their order. Null at the end.
  Batch next_left();

 private:
  struct Block {
    size_t source;
    int64_t size, left;
    Batch rows{};  // while it is in memory
    std::unique_ptr<RowPool> pool{};
    std::vector<bool> taken{};  // while it has no pool; empty if none is
    int64_t bytes = 0, last_use = 0;
  };
  struct Cursor {
    size_t block;  // that it gives next
    BatchReader next;
  };

  void index();
  void start_filter(std::span<const std::vector<Block>> blocks, int64_t rows);
  bool is_anchor(uint64_t hash) const { return (hash >> 36 & anchor_mask_) == 0; }
  Batch read(size_t block);
  RowPool* pool_of(size_t block);
  int64_t claim(size_t block, const Batch& hashed, std::span<const int32_t> rows, std::vector<uint8_t>& matched);
  void put_away(size_t block);
  static std::vector<uint8_t> taken_in(const Block& block);

  std::shared_ptr<Runtime> runtime_;
  std::vector<RowSource> sources_;
  int width_;
  int64_t budget_, filter_bytes_;
  int64_t size_ = 0;
  uint64_t anchor_mask_ = 0;

  std::optional<HashFilter> filter_;
  std::vector<std::pair<uint64_t, size_t>> anchors_;  // hash and block, sorted
  std::vector<Block> blocks_;                         // source by source
  std::vector<size_t> first_blocks_;                  // of each source

  std::vector<Cursor> cursors_;  // the last was used last
  std::vector<size_t> held_;     // blocks in memory that may have to make room
  int64_t held_bytes_ = 0, remnant_bytes_ = 0, uses_ = 0, rows_read_ = 0;
  size_t next_left_ = 0;
};

// The source's rows with their hashes, if `width` is not 0. With `ahead`, another thread opens and reads it.
BatchReader read_hashed(const RowSource& source, int width, bool ahead);
// The rows of the sources' files. It is a guess, since manifests may claim anything.
int64_t rows_claimed(std::span<const RowSource> sources);
// Whether sources of so many rows are worth threads of their own, and the budget has room for what those read ahead.
bool is_worth_threads(const Runtime& runtime, int64_t rows, int64_t budget);
// How many sources can be open at once.
size_t most_open_sources(int width, int64_t budget);

}  // namespace bergy
