#include "history/match/indexed_rows.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "base/errors.h"
#include "base/parallel.h"
#include "columnar/read_ahead.h"

namespace bergy {
namespace {

constexpr int64_t kRowsPerAnchor = 128;
// A batch that leads to more blocks than this is in another order, and following its anchors would gain nothing.
constexpr size_t kMostStretches = 64;
// Cancelling may read the side so many times. What is left then is cheaper to match in any order.
constexpr int64_t kMostReadings = 3;

// With the chains of a pool.
int64_t block_bytes(const Batch& rows) { return bytes_of(rows) + 24 * rows->num_rows() + 512 * rows->num_columns(); }

}  // namespace

BatchReader read_hashed(const RowSource& source, int width, bool ahead) {
  BatchReader hashed = [open = source.open, width, next = BatchReader()]() mutable {
    const Batch batch = (next ? next : next = open())();
    return batch && width > 0 ? with_hashes(batch, width) : batch;
  };
  return ahead ? read_ahead(std::move(hashed)) : hashed;
}

int64_t rows_claimed(std::span<const RowSource> sources) {
  int64_t rows = 0;
  for (const RowSource& source : sources) rows += std::clamp<int64_t>(source.file_rows, 0, INT32_MAX);
  return rows;
}

bool is_worth_threads(const Runtime& runtime, int64_t rows, int64_t budget) {
  return runtime.threads > 1 && rows > 50'000 && budget >= 32 << 20;
}

// Each holds a few batches, and a page of each column.
size_t most_open_sources(int width, int64_t budget) {
  return std::clamp<int64_t>(budget / ((12 + int64_t{width} / 2) << 20), 1, 4);
}

IndexedRows::IndexedRows(std::shared_ptr<Runtime> runtime, std::vector<RowSource> sources, int width, int sharers)
    : runtime_(std::move(runtime)),
      sources_(std::move(sources)),
      width_(width),
      budget_(comparing_memory(*runtime_, sharers)),
      filter_bytes_(runtime_->memory_limit / 16 / sharers) {
  const int64_t most_anchors = filter_bytes_ / 64 + 1;
  anchor_mask_ = std::bit_ceil<uint64_t>(std::max(kRowsPerAnchor, rows_claimed(sources_) / most_anchors)) - 1;
  index();
}

void IndexedRows::start_filter(std::span<const std::vector<Block>> blocks, int64_t rows) {
  filter_.emplace(rows, filter_bytes_);
  for (const std::vector<Block>& of_source : blocks) {
    for (const Block& block : of_source) filter_->add(hashes_in(block.rows));
  }
}

// A side that fits in memory stays there, and is not read again.
void IndexedRows::index() {
  std::vector<std::vector<Block>> blocks(sources_.size());
  std::vector<std::vector<std::pair<uint64_t, size_t>>> anchors(sources_.size());
  std::mutex mutex;
  parallel_for(*runtime_, sources_.size(), [&](size_t i) {
    const bool ahead = sources_.size() == 1 && is_worth_threads(*runtime_, sources_[i].file_rows, budget_);
    for (const BatchReader next = read_hashed(sources_[i], width_, ahead); const Batch batch = next();) {
      std::vector<uint64_t> own;
      std::ranges::copy_if(hashes_in(batch), std::back_inserter(own), [&](uint64_t hash) { return is_anchor(hash); });
      std::ranges::sort(own);
      own.erase(std::ranges::unique(own).begin(), own.end());
      for (const uint64_t hash : own) anchors[i].emplace_back(hash, blocks[i].size());
      const int64_t bytes = block_bytes(batch);

      const std::lock_guard lock(mutex);
      if (!filter_ && held_bytes_ + bytes > budget_ / 3) start_filter(blocks, std::max(size_, rows_claimed(sources_)));
      Block& block = blocks[i].emplace_back(Block{i, batch->num_rows(), batch->num_rows()});
      size_ += block.size;
      if (filter_) {
        filter_->add(hashes_in(batch));
      } else {
        block.rows = batch;
        held_bytes_ += block.bytes = bytes;
      }
    }
  });
  if (!filter_) start_filter(blocks, 2 * size_);
  for (size_t i = 0; i < sources_.size(); ++i) {
    first_blocks_.push_back(blocks_.size());
    for (const auto& [hash, block] : std::exchange(anchors[i], {})) anchors_.emplace_back(hash, blocks_.size() + block);
    for (Block& block : blocks[i]) {
      if (block.rows) held_.push_back(blocks_.size());
      blocks_.push_back(std::move(block));
    }
  }
  std::ranges::sort(anchors_);
}

IndexedRows::Leads IndexedRows::look_up(const Batch& hashed, size_t block) const {
  const auto hashes = hashes_in(hashed);
  const std::vector<uint8_t> passes = filter_->passing(hashes);
  Leads leads{std::vector<int32_t>(hashes.size())};
  size_t count = 0;
  for (size_t row = 0; row < hashes.size(); ++row) {
    leads.rows[count] = static_cast<int32_t>(row);
    count += passes[row];
  }
  leads.rows.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t hash = hashes[leads.rows[i]];
    if (!is_anchor(hash)) continue;
    // Of a row's copies, the nearest ahead is likeliest to be its own.
    auto anchor = std::ranges::lower_bound(anchors_, std::pair(hash, block));
    if (anchor == anchors_.end() || anchor->first != hash)
      anchor = std::ranges::lower_bound(anchors_, std::pair(hash, size_t{0}));
    if (anchor == anchors_.end() || anchor->first != hash) continue;
    block = anchor->second;
    if (leads.stretches.empty() || leads.stretches.back().block != block) leads.stretches.push_back({block, i, i});
    leads.stretches.back().last = i;
  }
  return leads;
}

std::vector<uint8_t> IndexedRows::cancel(const Batch& hashed, const Leads& leads, size_t& block) {
  std::vector<uint8_t> matched(hashed->num_rows());
  const std::span<const int32_t> rows = leads.rows;
  const auto& stretches = leads.stretches;
  if (rows.empty() || stretches.size() > kMostStretches) return matched;
  // The rows between the anchors of two blocks may belong to either.
  const auto start_of = [&](size_t i) { return i < stretches.size() ? stretches[i].first : rows.size(); };
  bool goes_on = blocks_[block].left == 0;
  if (blocks_[block].rows && (stretches.empty() || stretches[0].block != block))
    goes_on = claim(block, hashed, rows.first(start_of(0)), matched) > 0 || goes_on;
  size_t begin = 0;
  for (size_t i = 0; i < stretches.size(); begin = stretches[i++].last + 1) {
    block = stretches[i].block;
    claim(block, hashed, rows.first(start_of(i + 1)).subspan(begin), matched);
    goes_on = true;
  }
  const auto tail = rows.subspan(begin);
  const auto is_open = [&](int32_t row) { return matched[row] == 0; };
  while (goes_on && block + 1 < blocks_.size() && std::ranges::any_of(tail, is_open)) {
    goes_on = claim(block + 1, hashed, tail, matched) > 0;
    if (goes_on) ++block;
  }
  return matched;
}

int64_t IndexedRows::claim(size_t number, const Batch& hashed, std::span<const int32_t> rows,
                           std::vector<uint8_t>& matched) {
  RowPool* pool = rows.empty() ? nullptr : pool_of(number);
  if (!pool) return 0;
  const int64_t taken = pool->claim(hashed, rows, matched);
  blocks_[number].left -= taken;
  if (blocks_[number].left == 0) put_away(number);
  return taken;
}

RowPool* IndexedRows::pool_of(size_t number) {
  Block& block = blocks_[number];
  if (block.left == 0 || (!block.rows && rows_read_ > kMostReadings * size_)) return nullptr;
  if (!block.rows) {
    block.rows = read(number);
    held_bytes_ += block.bytes = block_bytes(block.rows);
    while (held_.size() > 1 && held_bytes_ > budget_ / 3)
      put_away(*std::ranges::min_element(held_, {}, [&](size_t i) { return blocks_[i].last_use; }));
    held_.push_back(number);
  }
  if (!block.pool) block.pool = std::make_unique<RowPool>(block.rows, width_, taken_in(block));
  block.last_use = ++uses_;
  return block.pool.get();
}

std::vector<uint8_t> IndexedRows::taken_in(const Block& block) {
  if (block.pool) return block.pool->taken();
  std::vector<uint8_t> taken(block.taken.begin(), block.taken.end());
  taken.resize(block.size);
  return taken;
}

// A block of which little is left keeps that in memory, so that a small change needs no further reading.
void IndexedRows::put_away(size_t number) {
  Block& block = blocks_[number];
  std::erase(held_, number);
  held_bytes_ -= std::exchange(block.bytes, 0);
  const Batch rows = std::exchange(block.rows, nullptr);
  const std::vector<uint8_t> taken = block.left > 0 ? taken_in(block) : std::vector<uint8_t>();
  block.pool = nullptr;
  block.taken = {};
  if (block.left == 0) return;
  if (block.left > block.size / 8 || remnant_bytes_ > budget_ / 8)
    return block.taken.assign(taken.begin(), taken.end());
  block.rows = rows_without(rows, taken);
  block.size = block.left;
  remnant_bytes_ += block_bytes(block.rows);
}

// A file that was written from several others, or in several runs, is read at several places at once.
Batch IndexedRows::read(size_t number) {
  const size_t source = blocks_[number].source;
  const auto distance = [&](const Cursor& cursor) {
    return cursor.block <= number && cursor.block >= first_blocks_[source] ? number - cursor.block : SIZE_MAX;
  };
  const auto nearest = std::ranges::min_element(cursors_, {}, distance);
  if (nearest != cursors_.end() && distance(*nearest) != SIZE_MAX) {
    std::rotate(nearest, nearest + 1, cursors_.end());
  } else {
    if (cursors_.size() == most_open_sources(width_, budget_)) cursors_.erase(cursors_.begin());
    const bool ahead = is_worth_threads(*runtime_, sources_[source].file_rows, budget_);
    cursors_.push_back({first_blocks_[source], read_hashed(sources_[source], width_, ahead)});
  }
  Batch batch;
  for (Cursor& cursor = cursors_.back(); cursor.block <= number; ++cursor.block) {
    batch = cursor.next();
    if (!batch || (cursor.block == number && batch->num_rows() != blocks_[number].size))
      fail(Corrupt, "a data file gave other rows when it was read again");
    rows_read_ += batch->num_rows();
  }
  if (number + 1 == blocks_.size() || blocks_[number + 1].source != source) cursors_.pop_back();
  return batch;
}

Batch IndexedRows::next_left() {
  filter_.reset();
  while (next_left_ < blocks_.size() && blocks_[next_left_].left == 0) ++next_left_;
  if (next_left_ == blocks_.size()) {
    cursors_.clear();
    return nullptr;
  }
  Block& block = blocks_[next_left_];
  const Batch left = rows_without(block.rows ? block.rows : read(next_left_), taken_in(block));
  block = {block.source, block.size, 0};
  return left;
}

}  // namespace bergy
