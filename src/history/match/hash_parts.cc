#include "history/match/hash_parts.h"

#include <algorithm>

#include "base/transformed.h"

namespace bergy {

void HashParts::add(int side, const Batch& hashed) {
  if (hashed->num_rows() == 0) return;
  Side& own = sides_.at(side);
  // Batches from different files must have one schema to be joined.
  if (!own.schema) own.schema = hashed->schema();
  own.pending.push_back(arrow::RecordBatch::Make(own.schema, hashed->num_rows(), hashed->columns()));
  own.rows += hashed->num_rows();
  constexpr int64_t kColumnBytes = 512;  // what an array takes besides its values
  pending_bytes_ += bytes_of(hashed) + kColumnBytes * hashed->num_columns();
  if (pending_bytes_ > budget_ / 4) spill();
}

void HashParts::spill() {
  if (parts_ == 1) {
    // Twice as many as the guess needs, since parts differ in size. More parts make smaller and slower writes.
    const int64_t wanted = most_rows_ / (sides_[0].rows + sides_[1].rows) * 2;
    parts_ = std::clamp<int64_t>(wanted, 64, 1024);
  }
  for (Side& side : sides_) spill(side);
  pending_bytes_ = 0;
}

void HashParts::spill(Side& side) {
  side.parts.resize(parts_);
  if (side.pending.empty()) return;
  runtime_->throw_if_interrupted();
  if (!side.file) side.file = std::make_unique<SpillFile>(*runtime_->random);
  const Batch all = concatenate(std::exchange(side.pending, {}));
  const auto hashes = hashes_in(all);
  std::vector<std::vector<int64_t>> rows(parts_);
  for (size_t row = 0; row < hashes.size(); ++row) rows[(hashes[row] >> 32) * parts_ >> 32].push_back(row);
  for (size_t part = 0; part < parts_; ++part) {
    if (rows[part].empty()) continue;
    const Batch piece = take_rows(all, std::move(rows[part]));
    side.parts[part].push_back({side.file->add(piece), bytes_of(piece)});
  }
}

void HashParts::for_each(int side, const std::function<void(const Batch&)>& visit) const {
  const Side& own = sides_.at(side);
  for (size_t number = 0; own.file && number < own.file->size(); ++number) visit(own.file->read(number));
  for (const Batch& batch : own.pending) visit(batch);
}

size_t HashParts::finish() {
  if (parts_ > 1) spill();
  return parts_;
}

std::vector<std::function<Batch()>> HashParts::chunks(int side, size_t part) const {
  const Side& own = sides_.at(side);
  if (!own.pending.empty()) return {[&own] { return concatenate(own.pending); }};
  if (!own.file) return {};
  std::vector<std::function<Batch()>> chunks;
  for (std::span<const Piece> rest = own.parts[part]; !rest.empty();) {
    size_t count = 1;
    for (int64_t bytes = rest[0].bytes; count < rest.size() && (bytes += rest[count].bytes) <= budget_ / 4;) ++count;
    chunks.emplace_back([this, &own, pieces = rest.first(count)] {
      runtime_->throw_if_interrupted();
      return concatenate(transformed(pieces, [&](const Piece& piece) { return own.file->read(piece.number); }));
    });
    rest = rest.subspan(count);
  }
  return chunks;
}

}  // namespace bergy
