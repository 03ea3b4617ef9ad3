#include "ingest/folder/reading.h"

#include <algorithm>

#include "base/errors.h"
#include "base/url_secrets.h"
#include "rows/evolving_writes.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

// How much of a backlog is surveyed for the columns of a new table.
constexpr size_t kMostSurveyedFiles = 10'000;
constexpr int64_t kMostSurveyedBytes = 1'000'000'000;

std::unique_ptr<load::BadRecords> room_for_bad_records(const Runtime& runtime) {
  return std::make_unique<load::BadRecords>(runtime.memory_limit / 16);
}

InputContext with_listener(InputContext context, decltype(Runtime::listener) listener) {
  const Runtime& own = *context.runtime;
  context.runtime =
      std::make_shared<Runtime>(own.clock, own.random, own.threads, own.memory_limit, std::move(listener));
  return context;
}

}  // namespace

bool is_bad_content(const Error& error) {
  return error.kind == InvalidInput || error.kind == Unsupported || error.kind == Corrupt;
}

FileReading::FileReading(const NewFile& file, const Table& table, const SourceRequest& request, Mode mode,
                         int64_t most_bytes, bool is_aside) {
  if (mode == Mode::SkipsBadRecords) bad_ = room_for_bad_records(*table.runtime);
  const auto keep = [messages = messages_](Severity severity, const std::string& text) {
    messages->emplace_back(severity, text);
  };
  try {
    open(file, table, request, is_aside ? with_listener(request.context, keep) : request.context);
    while (more_ && bytes < most_bytes) {
      Batch batch = more_();
      if (!batch) break;
      bytes += bytes_of(batch);
      batches.push_back(std::move(batch));
    }
    if (bytes >= most_bytes) return;
  } catch (const Error& failure) {
    error = failure;
    batches.clear();
  }
  more_ = nullptr;
  input_.reset();
}

void FileReading::open(const NewFile& file, const Table& table, const SourceRequest& request,
                       const InputContext& context) {
  input_ = open_listed_files({file.path}, table.metadata->schema().fields, request.input, context, bad_.get());
  if (!input_) return;
  digest = input_->digest(0);
  const auto is_known = [&](const Field& column) { return column.id != 0 && !input_->is_from_folders(column.name); };
  if (std::ranges::count(input_->columns(), 0, &Field::id) > 0 && std::ranges::none_of(input_->columns(), is_known)) {
    throw Error(InvalidInput, shown_path(file.path) + " may be no data: it has none of the table's columns",
                "choose the files with a pattern such as 'FOLDER/**/*.csv', or add its columns with ALTER TABLE");
  }
  try {
    edits = edits_to_fit(table, *input_, request.input.evolve_schema);
  } catch (const Error& failure) {
    throw Error(failure.kind, shown_path(file.path) + ": " + failure.message, failure.hint);
  }
  Schema schema = (edits.empty() ? table : with_edits(table, edits)).metadata->schema();
  schema.identifier_field_ids = key_ids(schema, request.layout.key);
  more_ = request.layout.key.empty() ? input_->read(schema.fields) : input_->read_marked(schema);
}

std::map<load::RecordPlace, load::BadRecord> FileReading::bad_records() {
  return bad_ ? bad_->take() : std::map<load::RecordPlace, load::BadRecord>();
}

void FileReading::tell(const Runtime& runtime) const {
  for (const auto& [severity, text] : *messages_) severity == Severity::Note ? runtime.note(text) : runtime.warn(text);
}

bool is_as_listed(const NewFile& file) {
  if (!is_local(file.path)) return true;
  const auto now = load::local_file_info(file.path);
  return now && FileStamp{now->size, now->modified} == file.entry.state.stamp;
}

std::vector<Field> columns_for(const std::deque<NewFile>& files, const SourceRequest& request,
                               const std::function<void(const NewFile&, const Error&)>& on_bad) {
  const auto survey = [&](const std::vector<std::string>& paths) {
    const auto bad = request.keeps_rejects ? room_for_bad_records(*request.context.runtime) : nullptr;
    const auto input = open_listed_files(paths, {}, request.input, request.context, bad.get());
    return input ? input->columns() : std::vector<Field>();
  };
  std::vector<std::string> paths;
  for (int64_t bytes = 0; paths.size() < std::min(files.size(), kMostSurveyedFiles) && bytes < kMostSurveyedBytes;) {
    bytes += files[paths.size()].entry.state.stamp.size;
    paths.push_back(files[paths.size()].path);
  }
  try {
    return survey(paths);
  } catch (const Error& error) {
    if (!is_bad_content(error) && error.kind != NotFound) throw;
  }
  std::vector<std::string> good;
  for (size_t i = 0; i < paths.size(); ++i) try {
      survey({paths[i]});
      good.push_back(paths[i]);
    } catch (const Error& error) {
      if (error.kind == NotFound || !is_as_listed(files[i])) fail(Conflict, "{} keeps changing", shown_path(paths[i]));
      if (!is_bad_content(error)) throw;
      if (!request.keeps_rejects && !good.empty()) break;
      on_bad(files[i], error);
    }
  return survey(good);
}

}  // namespace bergy::stream
