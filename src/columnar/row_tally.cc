#include "columnar/row_tally.h"

#include <deque>

#include "base/bytes.h"
#include "base/errors.h"
#include "columnar/arrow.h"
#include "format/types.h"

namespace bergy {
namespace {

// On their way through the sorter, rows have three more columns: their count, how many bytes of the code name their
// group, and the code. That is the key, the whole row and the side, as bytes that sort in this order.
constexpr int kExtraColumns = 3;
constexpr size_t kSideBytes = 4;

class Coded {
 public:
  explicit Coded(const Batch& batch)
      : counts_(batch->column_data(batch->num_columns() - 3)->GetValues<int64_t>(1)),
        group_sizes_(batch->column_data(batch->num_columns() - 2)->GetValues<int64_t>(1)),
        codes_(std::static_pointer_cast<arrow::BinaryArray>(batch->column(batch->num_columns() - 1))) {}

  int64_t count(int64_t row) const { return counts_[row]; }
  std::string_view code(int64_t row) const { return codes_->GetView(row); }
  std::string_view group(int64_t row) const { return code(row).substr(0, group_sizes_[row]); }
  std::string_view cells(int64_t row) const { return code(row).substr(0, code(row).size() - kSideBytes); }
  int side(int64_t row) const { return static_cast<int>(load_be32(code(row).end() - kSideBytes)); }

 private:
  const int64_t *counts_, *group_sizes_;
  std::shared_ptr<arrow::BinaryArray> codes_;
};

struct Encoded {
  Batch rows;
  std::vector<int64_t> counts, group_sizes;
  std::shared_ptr<arrow::BinaryArray> codes;
  std::vector<size_t> hashes;
};

Encoded encode(const Batch& rows, std::span<const Field> fields, std::span<const int> key_ids, int sign, int side) {
  std::vector<std::pair<const Type*, ArrayPtr>> columns;
  for (const int id : key_ids) columns.emplace_back(&find_field(fields, id)->type, column_of(fields, rows, id));
  for (const Field& field : fields) columns.emplace_back(&field.type, column_of(fields, rows, field.id));
  const size_t group_columns = key_ids.empty() ? columns.size() : key_ids.size();

  const int64_t size = rows->num_rows();
  Encoded encoded{rows, std::vector<int64_t>(size, sign), std::vector<int64_t>(size), {}, std::vector<size_t>(size)};
  std::string bytes;
  bytes.reserve(2 * bytes_of(rows));
  std::vector<int32_t> offsets(size + 1);
  for (int64_t row = 0; row < size; ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      append_key(bytes, *columns[i].first, *columns[i].second, row);
      if (i + 1 == group_columns) encoded.group_sizes[row] = std::ssize(bytes) - offsets[row];
    }
    append_be32(bytes, side);
    if (bytes.size() > INT32_MAX) fail(Unsupported, "cannot compare a row of about a gigabyte or more");
    offsets[row + 1] = static_cast<int32_t>(bytes.size());
    encoded.hashes[row] = std::hash<std::string_view>()(std::string_view(bytes).substr(offsets[row]));
  }
  encoded.codes = std::make_shared<arrow::BinaryArray>(size, arrow::Buffer::FromVector(std::move(offsets)),
                                                       arrow::Buffer::FromString(std::move(bytes)));
  return encoded;
}

}  // namespace

// The rows that fit in memory are counted by hash first, so that most that cancel are never sorted.
class RowTally::Recent {
 public:
  int64_t bytes() const { return bytes_ + std::ssize(slots_) * int64_t{sizeof(Slot)}; }

  void add(Encoded rows) {
    Encoded& batch = batches_.emplace_back(std::move(rows));
    const int64_t size = batch.rows->num_rows();
    bytes_ += bytes_of(batch.rows) + batch.codes->total_values_length() + 20 * size;
    while (2 * (used_ + size) > std::ssize(slots_)) grow();
    for (int64_t row = 0; row < size; ++row) {
      if (row + 16 < size) __builtin_prefetch(&slots_[batch.hashes[row + 16] & (slots_.size() - 1)]);
      Slot& slot = find(batch.hashes[row], batch.codes->GetView(row));
      if (slot.batch == kEmpty) {
        slot = {batch.hashes[row], static_cast<uint32_t>(batches_.size() - 1), static_cast<uint32_t>(row)};
        ++used_;
      } else {
        batches_[slot.batch].counts[slot.row] += std::exchange(batch.counts[row], 0);
      }
    }
    batch.hashes = {};
  }

  void move_to(Sorter& sorter) {
    slots_ = std::vector<Slot>(16);
    bytes_ = used_ = 0;
    for (; !batches_.empty(); batches_.pop_front()) {
      Encoded& batch = batches_.front();
      std::vector<uint8_t> left(batch.counts.size());
      std::ranges::transform(batch.counts, left.begin(), [](int64_t count) { return count != 0; });
      Batch all = append_column(batch.rows, int64_array(std::move(batch.counts)));
      all = append_column(append_column(all, int64_array(std::move(batch.group_sizes))), batch.codes);
      sorter.add(filter_rows(all, left));
    }
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  struct Slot {
    size_t hash = 0;
    uint32_t batch = kEmpty, row = 0;
  };

  // No code is empty, so looking for that finds a free slot.
  Slot& find(size_t hash, std::string_view code) {
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.batch == kEmpty || (slot.hash == hash && batches_[slot.batch].codes->GetView(slot.row) == code))
        return slot;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.batch != kEmpty) find(slot.hash, "") = slot;
    }
  }

  std::deque<Encoded> batches_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int64_t used_ = 0, bytes_ = 0;
};

RowTally::RowTally(std::shared_ptr<Runtime> runtime, std::vector<Field> fields, std::vector<int> key_ids,
                   int64_t budget)
    : fields_(std::move(fields)),
      key_ids_(std::move(key_ids)),
      budget_(std::min<int64_t>(budget / 2, 1 << 30)),  // the sorter joins its batches, and their offsets have 32 bits
      recent_(std::make_unique<Recent>()),
      sorter_(std::move(runtime), budget_) {}

RowTally::~RowTally() = default;

void RowTally::add(const Batch& rows, int sign, int side) {
  // Batches from different files must have one schema to be joined.
  const Batch uniform = arrow::RecordBatch::Make(to_arrow(fields_), rows->num_rows(), rows->columns());
  Encoded encoded = encode(uniform, fields_, key_ids_, sign, side);
  const std::lock_guard lock(mutex_);
  recent_->add(std::move(encoded));
  if (recent_->bytes() > budget_) recent_->move_to(sorter_);
}

Tallied RowTally::next() {
  if (!sorted_) {
    recent_->move_to(sorter_);
    sorted_ = sorter_.finish();
  }
  for (Batch batch = sorted_(); batch || !open_group_.empty(); batch = sorted_()) {
    std::vector<Batch> whole = std::exchange(open_group_, {});
    if (batch) {
      const Coded coded(batch);
      int64_t last = batch->num_rows() - 1;
      while (last > 0 && coded.group(last - 1) == coded.group(last)) --last;
      if (last == 0 && !whole.empty() && Coded(whole[0]).group(0) == coded.group(0)) std::swap(whole, open_group_);
      if (last > 0) whole.push_back(batch->Slice(0, last));
      open_group_.push_back(batch->Slice(last));
    }
    if (whole.empty()) continue;
    if (Tallied some = collapse(concatenate(whole)); !some.counts.empty()) return some;
  }
  return {};
}

Tallied RowTally::collapse(const Batch& sorted) const {
  const Coded coded(sorted);
  Tallied tallied{slice_columns(sorted, 0, sorted->num_columns() - kExtraColumns)};
  for (int64_t row = 0, end = 0; row < sorted->num_rows(); row = end) {
    int64_t count = 0;
    for (; end < sorted->num_rows() && coded.code(end) == coded.code(row); ++end) count += coded.count(end);
    if (count == 0) continue;
    if (tallied.counts.empty() || coded.group(tallied.counts.back().row) != coded.group(row))
      tallied.ends.emplace_back();
    const bool is_repeated = !tallied.counts.empty() && coded.cells(tallied.counts.back().row) == coded.cells(row);
    tallied.counts.push_back({is_repeated ? tallied.counts.back().row : row, coded.side(row), count});
    tallied.ends.back() = tallied.counts.size();
  }
  return tallied;
}

}  // namespace bergy
