#include "history/placed_rows.h"

#include <algorithm>
#include <ranges>

#include "columnar/arrow.h"
#include "format/types.h"

namespace bergy {
namespace {

// The ranges within `whole` that hold wanted rows, from the last to the first, each with a position before which those
// end. A range's positions cannot be told from its neighbours', since a footer may list the row groups in any order.
std::vector<std::pair<ByteRange, int64_t>> ranges_with(TableReader& reader, const FileTask& task, ByteRange whole,
                                                       const Positions& wanted) {
  if (wanted.empty()) return {};
  const std::vector<ByteRange> all = split_ranges(task.file);
  if (all.size() == 1) return {{whole, INT64_MAX}};
  const FileTask bare{task.file, task.sequence_number};  // without deletes, positions take only the footer to read
  std::vector<std::pair<ByteRange, int64_t>> chosen;
  for (const ByteRange range : std::views::reverse(all)) {
    if (range.begin < whole.begin || range.end > whole.end) continue;
    int64_t end = 0;
    for (const BatchReader next = reader.read(bare, {.fields = with_position({}), .range = range});
         const Batch batch = next();) {
      const auto positions = longs_in(batch, 0);
      if (wanted.count_before(positions.front()) < wanted.count_before(positions.back() + 1))
        end = positions.back() + 1;
    }
    if (end == 0) continue;
    if (chosen.empty() || chosen.back().first.begin != range.end) chosen.emplace_back(range, end);
    chosen.back() = {{range.begin, chosen.back().first.end}, std::max(end, chosen.back().second)};
  }
  return chosen;
}

class PlacedReader {
 public:
  PlacedReader(TableReader& reader, const FileTask& task, TaskRead read, Positions wanted)
      : reader_(reader),
        task_(task),
        read_(std::move(read)),
        width_(read_.fields.size()),
        wanted_(std::move(wanted)),
        ranges_(ranges_with(reader, task, read_.range, wanted_)) {
    read_.fields = with_position(std::move(read_.fields));
  }

  Batch next() {
    while (!ranges_.empty()) {
      const auto [range, end] = ranges_.back();
      read_.range = range;
      const Batch batch = (next_ ? next_ : next_ = reader_.read(task_, read_))();
      if (!batch || wanted_.count_before(longs_in(batch, width_).back() + 1) == wanted_.count_before(end)) {
        ranges_.pop_back();
        next_ = nullptr;
      }
      if (Batch kept = batch ? wanted_of(batch) : nullptr; kept && kept->num_rows() > 0) return kept;
    }
    return nullptr;
  }

 private:
  Batch wanted_of(const Batch& batch) const {
    const auto positions = longs_in(batch, width_);
    const int64_t first = positions.front(), end = positions.back() + 1;
    const std::vector<int64_t> wanted = wanted_.between(first, end);
    if (wanted.empty()) return nullptr;
    std::vector<uint8_t> keep(end - first);
    for (const int64_t position : wanted) keep[position - first] = 1;
    if (keep.size() > positions.size()) {
      for (size_t row = 0; row < positions.size(); ++row) keep[row] = keep[positions[row] - first];
      keep.resize(positions.size());
    }
    return filter_rows(slice_columns(batch, 0, width_), keep);
  }

  TableReader& reader_;
  const FileTask& task_;
  TaskRead read_;
  size_t width_;
  Positions wanted_;
  std::vector<std::pair<ByteRange, int64_t>> ranges_;  // the next is last
  BatchReader next_;
};

}  // namespace

std::vector<Field> with_position(std::vector<Field> fields) {
  fields.push_back(required_field(reserved::kPos, "_pos", Kind::Long));
  return fields;
}

std::span<const int64_t> longs_in(const Batch& batch, size_t column) {
  return {batch->column_data().at(column)->GetValues<int64_t>(1), static_cast<size_t>(batch->num_rows())};
}

Positions dead_rows(TableReader& reader, const FileTask& task) {
  Positions dead = reader.deleted_positions(task);
  const auto by_key = [](const DeleteFile& entry) { return entry->file.content == Content::EqualityDeletes; };
  if (std::ranges::none_of(task.deletes, by_key)) return dead;
  const BatchReader next = reader.read(task, {.fields = with_position({}), .deleted_by_key = true});
  while (const Batch batch = next()) {
    for (const int64_t position : longs_in(batch, 0)) dead.add(position);
  }
  return dead;
}

BatchReader rows_by_position(TableReader& reader, const FileTask& task, TaskRead read, Positions wanted) {
  return std::bind_front(&PlacedReader::next,
                         std::make_shared<PlacedReader>(reader, task, std::move(read), std::move(wanted)));
}

}  // namespace bergy
