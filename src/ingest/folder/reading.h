// Reading one file of a folder, so that nothing of it reaches the table before it is known to be good.
#pragma once

#include "ingest/bad_records.h"
#include "ingest/folder/watch.h"

namespace bergy::stream {

// Whether the error is one of what a file holds, and not of reaching it.
bool is_bad_content(const Error& error);

class FileReading {
 public:
  enum class Mode { Strict, SkipsBadRecords };

  // Does not throw, but sets `error`. Holds about `most_bytes` of rows. With `is_aside`, which is for other threads
  // than the stream's, it keeps its notes and warnings for tell().
  FileReading(const NewFile& file, const Table& table, const SourceRequest& request, Mode mode, int64_t most_bytes,
              bool is_aside);
  explicit FileReading(Error error) : error(std::move(error)) {}

  // The batches have the columns that the table has after `edits`, and with a key the marks of rows/upsert.h.
  std::vector<SchemaEdit> edits;
  std::vector<Batch> batches;
  int64_t bytes = 0;
  std::optional<Error> error;
  std::optional<uint64_t> digest;

  // What did not fit into `batches`. Throws.
  bool has_more() const { return more_ != nullptr; }
  Batch more() { return more_(); }

  // After the last batch.
  std::map<load::RecordPlace, load::BadRecord> bad_records();
  void tell(const Runtime& runtime) const;

 private:
  void open(const NewFile& file, const Table& table, const SourceRequest& request, const InputContext& context);

  using Messages = std::vector<std::pair<Severity, std::string>>;
  std::shared_ptr<Messages> messages_ = std::make_shared<Messages>();
  std::unique_ptr<load::BadRecords> bad_;
  std::unique_ptr<InputFiles> input_;
  BatchReader more_;
};

// False if it has changed or gone since it was listed. An object in a store is read whole, in one version.
bool is_as_listed(const NewFile& file);

// The columns for a new table, from the first of these files. A bad file ends the search, unless the stream keeps
// rejects. Then `on_bad` is told of it. Empty if there is no good file.
std::vector<Field> columns_for(const std::deque<NewFile>& files, const SourceRequest& request,
                               const std::function<void(const NewFile&, const Error&)>& on_bad);

}  // namespace bergy::stream
