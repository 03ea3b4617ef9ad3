// Parquet, through Arrow's reader and writer.
#pragma once

#include <memory>
#include <vector>

#include "data/file_reader.h"
#include "data/file_writer.h"

namespace arrow {
class Schema;
}

namespace parquet {
class FileMetaData;
class RowGroupMetaData;
class SchemaDescriptor;
}  // namespace parquet

namespace bergy {

// A file that has been opened, in any format.
class StoredFile {
 public:
  virtual ~StoredFile() = default;
  // As the file has them. The caller may give them ids before it goes on.
  std::vector<Field> fields;
  // The top-level fields at these ascending places, in whatever Arrow types hold them.
  virtual ChunkReader read(const std::vector<size_t>& places, const ReadRequest& request) = 0;
  // Fills in the count, the metrics and the offsets.
  virtual void measure(FileFacts& facts) = 0;
};

// INT96 is read as microseconds, which span every year, unless `int96_as_nanos`.
std::shared_ptr<StoredFile> open_parquet(std::shared_ptr<InputFile> input, bool int96_as_nanos);

// `as_arrow` is what Arrow makes of `stored`.
std::vector<Field> parquet_fields(const parquet::SchemaDescriptor& stored, const arrow::Schema& as_arrow);

// Takes batches of with_split_variants(settings.fields), which hold no unknown type.
std::unique_ptr<FileWriter> create_parquet(OutputFile& output, const FileSettings& settings);

// The statistics of the leaf column at `place`, whose values are of `type`. NaN is not counted.
ColumnMetrics parquet_metrics(const parquet::RowGroupMetaData& group, int place, const Type& type);
// The same over all row groups, for every field outside lists and maps. `fields` mirror the file's schema.
FileMetrics parquet_metrics(const parquet::FileMetaData& file, std::span<const Field> fields);
std::vector<int64_t> parquet_split_offsets(const parquet::FileMetaData& file);

// Calls `visit` with each leaf's place among the leaves, and whether a row holds it once.
void for_each_leaf(std::span<const Field> fields,
                   const std::function<void(const Field&, int place, bool single)>& visit);

}  // namespace bergy
