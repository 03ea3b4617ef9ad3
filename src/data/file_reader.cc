#include "data/file_reader.h"

#include <algorithm>
#include <numeric>

#include "base/errors.h"
#include "base/text.h"
#include "data/conform.h"
#include "data/parquet.h"
#include "data/row_files.h"
#include "format/types.h"

namespace bergy {
namespace {

class RowFile final : public StoredFile, public std::enable_shared_from_this<RowFile> {
 public:
  explicit RowFile(std::unique_ptr<RowFileReader> reader) : reader_(std::move(reader)) { fields = reader_->fields(); }

  ChunkReader read(const std::vector<size_t>& places, const ReadRequest& /*request*/) override {
    reader_->select(places);
    for (const size_t place : places) chosen_.push_back(fields[place]);
    return [self = shared_from_this()] { return self->next(); };
  }

  void measure(FileFacts& facts) override {
    std::vector<size_t> places(fields.size());
    std::iota(places.begin(), places.end(), 0);
    reader_->select(places);
    for (Row row; reader_->next(row); ++facts.record_count) measure_row(fields, row, facts.metrics);
  }

 private:
  Chunk next() {
    std::vector<Row> rows;
    for (Row row; rows.size() < 2048 && reader_->next(row); row = {}) rows.push_back(row);
    if (rows.empty()) return {};
    const Batch batch = make_batch(chosen_, rows);
    check(batch->ValidateFull());
    return {std::exchange(position_, position_ + std::ssize(rows)), batch};
  }

  std::unique_ptr<RowFileReader> reader_;
  std::vector<Field> chosen_;
  int64_t position_ = 0;
};

std::shared_ptr<StoredFile> open_stored(std::shared_ptr<InputFile> input, FileFormat format, bool wants_nanos) {
  if (format == FileFormat::Parquet) return open_parquet(std::move(input), wants_nanos);
  if (format == FileFormat::Puffin) fail(Corrupt, "a Puffin file holds no rows");
  return std::make_shared<RowFile>(format == FileFormat::Orc ? open_orc(std::move(input)) : open_avro(input));
}

bool has_ids(std::span<const Field> fields) {
  return std::ranges::any_of(fields, [](const Field& field) { return field.id != kNoFieldId; });
}

// Where a struct has no ids for its fields, every one of them would read as null.
void require_ids(std::span<const Field> stored, std::span<const Field> wanted) {
  if (!has_ids(stored) && !stored.empty()) {
    throw Error(Unsupported, "it has no field ids, and the table has no name mapping for them",
                fmt::format("set the table property {}", kNameMappingProperty));
  }
  const auto descend = [](const auto& self, const Type& from, const Type& to) -> void {
    if (from.kind != to.kind) return;
    if (to.kind == Kind::Struct) return require_ids(from.fields, to.fields);
    for (size_t i = 0; i < to.fields.size(); ++i) self(self, from.fields[i].type, to.fields[i].type);
  };
  for (const Field& field : wanted) {
    const auto found = std::ranges::find(stored, field.id, &Field::id);
    if (found != stored.end()) descend(descend, found->type, field.type);
  }
}

// The spec lets the manifest's partition value win over a column that is found only by name.
void map_names(std::vector<Field>& fields, const ReadRequest& request) {
  const bool own_ids = has_ids(fields);
  apply_name_mapping(*request.mapping, fields);
  for (Field& field : fields) {
    if (!own_ids && request.constants.contains(field.id)) field.id = kNoFieldId;
  }
}

}  // namespace

ChunkReader read_file(Storage& storage, const std::string& path, FileFormat format, ReadRequest request) {
  std::shared_ptr<InputFile> input = storage.open(path);
  bool wants_nanos = false;
  for_each_field(request.fields, [&](const Field& f) {
    wants_nanos |= f.type.kind == Kind::TimestampNs || f.type.kind == Kind::TimestampTzNs;
  });
  return parsing("the file", path, [&]() -> ChunkReader {
    const auto file = open_stored(std::move(input), format, wants_nanos);
    request.mapping ? map_names(file->fields, request) : require_ids(file->fields, request.fields);
    std::vector<size_t> places;
    std::vector<Field> stored;
    for (size_t i = 0; i < file->fields.size(); ++i) {
      if (std::ranges::count(request.fields, file->fields[i].id, &Field::id) == 0) continue;
      places.push_back(i);
      stored.push_back(file->fields[i]);
    }
    return [next = file->read(places, request), path, stored = std::move(stored), request]() {
      return parsing("the file", path, [&] {
        Chunk chunk = next();
        if (chunk.batch)
          chunk.batch = conform(chunk.batch, stored, request.fields, request.constants, request.dictionaries);
        return chunk;
      });
    };
  });
}

FileFacts inspect_file(Storage& storage, const std::string& path, FileFormat format,
                       const std::optional<NameMapping>& mapping) {
  std::shared_ptr<InputFile> input = storage.open(path);
  FileFacts facts{.size = input->size()};
  parsing("the file", path, [&] {
    const auto file = open_stored(std::move(input), format, false);
    facts.has_ids = has_ids(file->fields);
    if (mapping) apply_name_mapping(*mapping, file->fields);
    facts.fields = file->fields;
    file->measure(facts);
  });
  return facts;
}

}  // namespace bergy
