#include "rows/table_writer.h"

#include <arrow/builder.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "base/parallel.h"
#include "bergy/util/text.h"
#include "columnar/read_ahead.h"
#include "columnar/row_keys.h"
#include "columnar/sorter.h"
#include "files/write_properties.h"
#include "format/partition.h"
#include "format/properties.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

constexpr size_t kMostOpenPartitions = 8;

// An order that we cannot apply is only a lost optimisation, and the spec lets a writer skip it.
SortOrder usable_order(const TableMetadata& metadata) {
  const SortOrder& order = metadata.sort_order();
  return std::ranges::count(order.fields, Transform::Unknown, [](const SortField& f) { return f.transform.kind; }) > 0
             ? SortOrder()
             : order;
}

}  // namespace

FileSettings file_settings(const TableMetadata& metadata, Content content, std::vector<Field> fields) {
  FileSettings settings{.fields = std::move(fields), .properties = with_present_names(metadata)};
  if (content != Content::Data) settings.properties["write.target-file-size-bytes"] = std::to_string(64 << 20);
  constexpr std::string_view kForDeletes = "write.delete.";
  for (const auto& [key, value] : metadata.properties) {
    if (content != Content::Data && key.starts_with(kForDeletes))
      settings.properties["write." + key.substr(kForDeletes.size())] = value;
  }
  settings.format =
      parse_file_format(choice_property(settings.properties, "write.format.default", {"parquet", "orc", "avro"}));
  check_bloom_columns(metadata, settings.format);
  return settings;
}

ContentFile new_content_file(const Table& table, Content content, FileFormat format, int spec_id, Row partition) {
  const PartitionSpec& spec = table.metadata->spec(spec_id);
  const std::string folders =
      partition.empty() ? "" : partition_path(spec, partition_type(*table.metadata, spec), partition);
  const std::string name = fmt::format("{}{}.{}", table.runtime->random->uuid(),
                                       content == Content::Data ? "" : "-deletes", lower(to_string(format)));
  return {content, format, new_file_path(*table.metadata, folders, name), spec_id, std::move(partition)};
}

class TableWriter::State {
 public:
  State(const Table& table, NewFiles& files, WriterOptions options)
      : table_(table),
        files_(files),
        options_(std::move(options)),
        content_(options_.equality_ids.empty() ? Content::Data : Content::EqualityDeletes),
        spec_(table.metadata->spec(options_.spec_id.value_or(table.metadata->default_spec_id))),
        order_(options_.order.value_or(content_ == Content::Data ? usable_order(*table.metadata) : SortOrder())),
        settings_(file_settings(*table.metadata, content_,
                                options_.fields.empty() ? table.metadata->schema().fields : options_.fields)),
        metrics_(*table.metadata, settings_.fields),
        target_size_(options_.target_size.value_or(
            integer_property(settings_.properties, "write.target-file-size-bytes", 1).value_or(512 << 20))),
        memory_(std::min(table.runtime->memory_limit / 4 / options_.sharers, options_.most_memory)),
        sorter_(table.runtime, std::min<int64_t>(memory_, 1 << 30)) {
    if (spec_.is_unpartitioned()) options_.partition = Row(spec_.fields.size());
    // Buffers grow by doubling, and hold open pages and dictionaries besides.
    settings_.buffer_limit =
        std::max<int64_t>(1 << 20, memory_ / 3 / static_cast<int64_t>(options_.partition ? 1 : most_open()));
    settings_.parallel = table.runtime->threads > options_.sharers;
  }

  void write(const Batch& batch) {
    if (batch->num_rows() == 0) return;
    const std::lock_guard lock(mutex_);
    if (!order_.fields.empty()) return defer(batch);
    if (options_.partition) return append(open_.try_emplace("", Stream{*options_.partition}).first->second, batch);

    const RowKeys partitions(settings_.fields, batch, spec_);
    std::map<Stream*, std::vector<int64_t>> rows;  // null: deferred
    std::vector<int64_t>* current = nullptr;
    std::string key, previous;
    for (int64_t row = 0; row < batch->num_rows(); ++row, key.swap(previous)) {
      key.clear();
      partitions.append(key, row);
      if (key != previous) {
        auto stream = open_.find(key);
        if (stream == open_.end() && open_.size() < most_open())
          stream = open_.try_emplace(key, Stream{partitions.values(row)}).first;
        current = &rows[stream == open_.end() ? nullptr : &stream->second];
      }
      current->push_back(row);
    }
    for (auto& [stream, indices] : rows) {
      const Batch part = rows.size() == 1 ? batch : take_rows(batch, std::move(indices));
      stream ? append(*stream, part) : defer(part);
    }
  }

  std::vector<ContentFile> finish() {
    std::vector<Stream> streams;
    streams.reserve(open_.size());
    for (auto& [key, stream] : open_) streams.push_back(std::move(stream));
    parallel_requests(table_, streams.size(), [&](size_t i) { close(streams[i]); });
    keep(streams);
    write_deferred();
    return std::move(done_);
  }

 private:
  // The files of one partition.
  struct Stream {
    Row partition;
    std::unique_ptr<FileWriter> writer;
    std::vector<ContentFile> files;
  };

  // An open file takes some megabytes for each column before it holds many rows.
  size_t most_open() const {
    return std::clamp<size_t>(memory_ / (std::ssize(settings_.fields) << 21), 1, kMostOpenPartitions);
  }

  void defer(const Batch& batch) {
    const RowKeys partitions(settings_.fields, batch, options_.partition ? PartitionSpec() : spec_);
    const RowKeys order(settings_.fields, batch, order_);
    arrow::BinaryBuilder keys;
    std::string key;
    for (int64_t row = 0; row < batch->num_rows(); ++row, key.clear()) {
      partitions.append(key, row);
      options_.curve == Curve::None ? order.append(key, row) : order.append_place(key, row, options_.curve);
      check(keys.Append(key));
    }
    deferred_rows_ += batch->num_rows();
    sorter_.add(append_column(batch, check(keys.Finish())));
  }

  // Each batch continues the last partition, holds some in full, and starts one that stays open.
  void write_deferred() {
    std::vector<Stream> streams;
    BatchReader next = sorter_.finish();
    if (settings_.parallel && deferred_rows_ > 100'000) next = read_ahead(std::move(next));
    while (const Batch sorted = next()) {
      const Batch batch = slice_columns(sorted, 0, sorted->num_columns() - 1);
      const RowKeys partitions(settings_.fields, batch, options_.partition ? PartitionSpec() : spec_);
      std::vector<Batch> parts(streams.size(), batch->Slice(0, 0));
      for (int64_t begin = 0, end = 0; begin < batch->num_rows(); begin = end) {
        const Row values = partitions.values(begin);
        end = *std::ranges::partition_point(std::views::iota(begin, batch->num_rows()),
                                            [&](int64_t row) { return partitions.values(row) == values; });
        if (streams.empty() || streams.back().partition != options_.partition.value_or(values))
          streams.push_back({options_.partition.value_or(values)});
        parts.resize(streams.size());
        parts.back() = batch->Slice(begin, end - begin);
      }
      parallel_for(*table_.runtime, streams.size(), [&](size_t i) {
        append(streams[i], parts[i]);
        if (i + 1 < streams.size()) close(streams[i]);
      });
      keep(std::span(streams).first(streams.size() - 1));
      streams.erase(streams.begin(), streams.end() - 1);
    }
    for (Stream& stream : streams) close(stream);
    keep(streams);
  }

  void append(Stream& stream, const Batch& batch) {
    if (batch->num_rows() == 0) return;
    const int64_t step = std::max<int64_t>(1, target_size_ / 8 / (bytes_of(batch) / batch->num_rows() + 1));
    for (int64_t at = 0; at < batch->num_rows(); at += step) {
      table_.runtime->throw_if_interrupted();
      if (!stream.writer) open(stream, batch->num_rows());
      const Batch part = batch->Slice(at, step);
      ContentFile& file = stream.files.back();
      stream.writer->write(slice_columns(part, 0, settings_.fields.size()));
      if (options_.observer) {
        const std::lock_guard lock(observer_mutex_);
        options_.observer(file, file.record_count, part);
      }
      file.record_count += part->num_rows();
      if (stream.writer->size() >= target_size_) close(stream);
    }
  }

  void open(Stream& stream, int64_t first_rows) {
    ContentFile& file =
        stream.files.emplace_back(new_content_file(table_, content_, settings_.format, spec_.id, stream.partition));
    file.equality_ids = options_.equality_ids;
    file.sort_order_id = options_.curve == Curve::None ? order_.id : 0;
    FileSettings settings = settings_;
    settings.parallel = settings.parallel && first_rows >= 1000;
    stream.writer = create_file(files_.create(file.path), settings);
  }

  void close(Stream& stream) const {
    if (!stream.writer) return;
    WrittenFile written = std::exchange(stream.writer, nullptr)->close();
    ContentFile& file = stream.files.back();
    file.size = written.size;
    file.stats = metrics_.to_stats(written.metrics);
    file.split_offsets = std::move(written.split_offsets);
  }

  void keep(std::span<Stream> streams) {
    for (Stream& stream : streams) std::ranges::move(stream.files, std::back_inserter(done_));
  }

  Table table_;
  NewFiles& files_;
  WriterOptions options_;
  Content content_;
  PartitionSpec spec_;
  SortOrder order_;
  FileSettings settings_;
  MetricsConfig metrics_;
  int64_t target_size_;
  int64_t memory_;
  Sorter sorter_;
  int64_t deferred_rows_ = 0;
  std::mutex mutex_, observer_mutex_;
  std::map<std::string, Stream> open_;
  std::vector<ContentFile> done_;
};

TableWriter::TableWriter(const Table& table, NewFiles& files, WriterOptions options)
    : state_(std::make_unique<State>(table, files, std::move(options))) {}
TableWriter::~TableWriter() = default;
void TableWriter::write(const Batch& batch) { state_->write(batch); }
std::vector<ContentFile> TableWriter::finish() { return state_->finish(); }

}  // namespace bergy
