// Writing rows into a table's data or equality delete files: partitioned, sorted, and rolled at the target size.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "bergy/catalog.h"
#include "columnar/batch.h"
#include "files/file_writer.h"
#include "format/curve.h"
#include "storage/new_files.h"

namespace bergy {

struct WriterOptions {
  std::vector<Field> fields;  // the current schema if empty; batches may have more columns, which are not written
  std::optional<int> spec_id;
  std::optional<Row> partition;    // if all the rows are known to be in this one
  std::optional<SortOrder> order;  // the table's if not given
  Curve curve = Curve::None;       // through the fields of `order`
  std::vector<int> equality_ids;   // makes the files equality delete files
  std::optional<int64_t> target_size;
  int sharers = 1;                  // how many writers share the cores and the memory limit
  int64_t most_memory = INT64_MAX;  // to take, even if its share of the limit is more
  // Called with each batch as it is written, extra columns included, and its position in the file. One call at a time.
  std::function<void(const ContentFile& file, int64_t position, const Batch& batch)> observer;
};

// The format and properties for a table's files of this content.
FileSettings file_settings(const TableMetadata& metadata, Content content, std::vector<Field> fields);
// A file without rows yet, with a fresh path in its partition's folder.
ContentFile new_content_file(const Table& table, Content content, FileFormat format, int spec_id, Row partition);

// A few partitions are written as their rows arrive. The rest, and all rows of a sorted table, are first sorted within
// a share of the memory limit, so that each partition still gets whole files.
class TableWriter {
 public:
  TableWriter(const Table& table, NewFiles& files, WriterOptions options = {});
  ~TableWriter();

  // Safe to call from several threads.
  void write(const Batch& batch);
  std::vector<ContentFile> finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace bergy
