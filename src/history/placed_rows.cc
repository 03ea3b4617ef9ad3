#include "history/placed_rows.h"

#include <algorithm>

#include "columnar/arrow.h"
#include "format/types.h"

namespace bergy {
namespace {

// The ranges within `whole` that may hold wanted rows, from the last to the first, each with a position before which it
// ends.
std::vector<std::pair<ByteRange, int64_t>> ranges_with(TableReader& reader, const FileTask& task, ByteRange whole,
                                                       const Positions& wanted) {
  const std::vector<ByteRange> all = split_ranges(task.file);
  const auto first_row = [&](ByteRange range, int64_t if_none) {
    const Batch first = reader.read(task, {.fields = with_position({}), .range = range})();
    return first ? longs_in(first, 0)[0] : if_none;
  };
  std::vector<std::pair<ByteRange, int64_t>> chosen;
  int64_t end = whole.end == INT64_MAX || wanted.empty() ? INT64_MAX : first_row({whole.end}, INT64_MAX);
  for (size_t i = all.size(); i-- > 0 && wanted.count_before(end) > 0;) {
    if (all[i].begin < whole.begin || all[i].end > whole.end) continue;
    const int64_t begin = i == 0 ? 0 : first_row(all[i], end);
    if (wanted.count_before(begin) < wanted.count_before(end)) {
      if (chosen.empty() || chosen.back().first.begin != all[i].end) chosen.emplace_back(all[i], end);
      chosen.back().first.begin = all[i].begin;
    }
    end = begin;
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
