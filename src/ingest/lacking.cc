// Where rows may differ in what they mention, a second reading of the file goes along with the first, chunk by chunk.
#include "ingest/lacking.h"

#include <arrow/builder.h>

#include <algorithm>

#include "base/errors.h"
#include "columnar/conform.h"
#include "ingest/encoding.h"
#include "ingest/json/records.h"
#include "ingest/messages.h"
#include "ingest/pipeline.h"
#include "rows/upsert.h"

namespace bergy::load {
namespace {

// Clears the marks of what is given of one field.
class Marker {
 public:
  // For a whole row.
  explicit Marker(const std::vector<Field>& columns) : Marker({.type = struct_type(columns)}, -1) {}

  size_t mark_count() const { return end_; }
  bool is_struct() const { return is_struct_; }
  std::optional<size_t> place_of(std::string_view name) const { return index_.find(name); }
  const Marker& operator[](size_t place) const { return members_[place]; }

  void give(std::string& marks) const { std::fill(marks.begin() + place_, marks.begin() + end_, 0); }

  void give(std::string& marks, const Type& stored) const {
    if (!is_struct_ || stored.kind != Kind::Struct) return give(marks);
    marks[place_] = 0;
    for (const Field& field : stored.fields) {
      if (const auto place = place_of(field.name)) members_[*place].give(marks, field.type);
    }
  }

  void give(std::string& marks, const Json& json) const {
    if (is_struct_ && json.is<std::string>()) return give_text(marks, json.string());
    if (!is_struct_ || !json.is<Json::Object>()) return give(marks);
    marks[place_] = 0;
    give_members(marks, json);
  }

  void give_text(std::string& marks, std::string_view text) const {
    strip(text).starts_with('{') ? give(marks, Json::parse(text)) : give(marks);
  }

  void give_members(std::string& marks, const Json& object) const {
    for (const auto& [name, value] : object.object()) {
      const auto place = place_of(name);
      if (!place) continue;
      if (value.is_null() && members_[*place].required_) throw located(missing_value(), name, kNoLine);
      members_[*place].give(marks, value);
    }
  }

  // Lets the fields be null that are marked, but for the key: whether that will do depends on the table's rows.
  void loosen(std::vector<Field>& fields, const std::string& marks, const std::vector<int>& key_ids) const {
    for (size_t i = 0; is_struct_ && i < fields.size(); ++i) {
      if (marks[members_[i].place_] == kLacking && only_fields({&fields[i], 1}, key_ids).empty())
        fields[i].required = false;
      members_[i].loosen(fields[i].type.fields, marks, key_ids);
    }
  }

 private:
  Marker(const Field& field, int place)
      : place_(place),
        end_(place + 1),
        is_struct_(field.type.kind == Kind::Struct),
        required_(field.required),
        index_(field.type.fields) {
    for (const Field& member : field.type.fields) end_ = members_.emplace_back(Marker(member, end_)).end_;
  }

  int place_, end_;  // of its own mark, and of those within it
  bool is_struct_, required_;
  FieldIndex index_;
  std::vector<Marker> members_;
};

std::string given_by_folders(const Marker& row, const Given& given) {
  std::string marks(row.mark_count(), kLacking);
  for (const std::string& name : given.by_folders) {
    if (const auto place = row.place_of(name)) row[*place].give(marks);
  }
  return marks;
}

std::string_view shortened(const std::string& marks) {
  return marks.find(kLacking) == std::string::npos ? std::string_view("") : marks;
}

// `give` adds what one row gives to what all of them do.
template <class Give>
ArrayPtr marks_of(const std::string& common, int64_t rows, Give give) {
  arrow::BinaryBuilder all;
  std::string marks;
  for (int64_t row = 0; row < rows; ++row) {
    give(marks = common, row);
    check(all.Append(shortened(marks)));
  }
  return check(all.Finish());
}

// `marks` is given the size of each batch in turn.
BatchReader with_marks(const Schema& schema, const Marker& row, const std::string& common, const ReadAs& read,
                       const Source& source, std::function<ArrayPtr(int64_t)> marks) {
  std::vector<Field> fields = schema.fields;
  row.loosen(fields, common, schema.identifier_field_ids);
  return [fields, wanted = schema.fields, next = read(fields), marks = std::move(marks), &source]() -> Batch {
    const Batch batch = next();
    if (!batch) return nullptr;
    const ArrayPtr own = marks(batch->num_rows());
    if (!own || own->length() != batch->num_rows())
      throw Error(InvalidInput, source.name() + " changed while it was being loaded", "load it again");
    return append_column(conform(batch, fields, wanted), own);
  };
}

}  // namespace

BatchReader mark_rows(const Schema& schema, const Given& given, const ReadAs& read, const Source& source) {
  const Marker row(schema.fields);
  std::string common = given_by_folders(row, given);
  std::vector<size_t> texts;  // the structs that come as JSON
  for (const auto& [name, stored] : given.columns) {
    const auto place = row.place_of(name);
    if (!place) continue;
    if (row[*place].is_struct() && (!stored || stored->kind == Kind::String)) {
      texts.push_back(*place);
    } else {
      row[*place].give(common, stored.value_or(Type{Kind::String}));
    }
  }
  if (texts.empty()) {
    return with_marks(schema, row, common, read, source,
                      [=](int64_t rows) { return repeat_value({Kind::Binary}, shortened(common), rows); });
  }
  std::vector<Field> fields = schema.fields;
  row.loosen(fields, common, schema.identifier_field_ids);
  for (const size_t place : texts) fields[place] = optional_field(fields[place].id, fields[place].name, Kind::String);
  return with_marks(schema, row, common, read, source, [=, next = read(fields), &source](int64_t) -> ArrayPtr {
    const Batch batch = next();
    if (!batch) return nullptr;
    return marks_of(common, batch->num_rows(), [&](std::string& marks, int64_t i) {
      for (const size_t place : texts) try {
          const Value text = value_at(fields[place].type, *batch->column(static_cast<int>(place)), i);
          row[place].give_text(marks, text.is_null() ? std::string_view() : text.bytes());
        } catch (const Error& error) {
          throw located(error, source.name(), kNoLine, fields[place].name);
        }
    });
  });
}

BatchReader mark_json_rows(const Schema& schema, const Given& given, const ReadAs& read, const Source& source,
                           const Settings& settings) {
  const Marker row(schema.fields);
  const std::string common = given_by_folders(row, given);
  const auto mark = [=, &source, bad = settings.bad_records](const JsonChunk& chunk) {
    std::vector<size_t> kept;
    for (size_t i = 0; i < chunk.records.size(); ++i) {
      if (!bad || !bad->contains({source.name(), chunk.records[i].line, chunk.records[i].rank})) kept.push_back(i);
    }
    return marks_of(common, std::ssize(kept), [&](std::string& marks, int64_t place) {
      const size_t i = kept[place];
      const size_t begin = i == 0 ? 0 : chunk.records[i - 1].end;
      try {
        row.give_members(marks, Json::parse(std::string_view(chunk.text).substr(begin, chunk.records[i].end - begin)));
      } catch (const Error& error) {
        throw located(error, source.name(), chunk.records[i].line);
      }
    });
  };
  JsonChunker chunker(open_text(source, settings.encoding), source.name(), settings.bad_records);
  // Which records of a chunk are bad is known only once its rows have been read.
  if (settings.bad_records) {
    return with_marks(schema, row, common, read, source,
                      [mark, chunks = std::make_shared<JsonChunker>(std::move(chunker))](int64_t) {
                        const auto chunk = chunks->next();
                        return chunk ? mark(*chunk) : nullptr;
                      });
  }
  const auto chunks =
      std::make_shared<Pipeline<JsonChunker, ArrayPtr>>(std::move(chunker), mark, *settings.runtime, [](double) {});
  return with_marks(schema, row, common, read, source, [chunks](int64_t) { return chunks->next().value_or(nullptr); });
}

}  // namespace bergy::load
