#include "ingest/input_files.h"

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "base/errors.h"
#include "base/transformed.h"
#include "columnar/conform.h"
#include "ingest/encoding.h"
#include "ingest/folder_columns.h"
#include "ingest/input.h"
#include "ingest/lacking.h"
#include "ingest/messages.h"
#include "ingest/paths.h"
#include "storage/paths.h"

namespace bergy {
namespace {

using namespace load;
using namespace std::string_view_literals;

// The share of the work that the first reading is.
constexpr double kSurveyShare = 0.25;

std::string choice_of(std::string_view flag, const std::string& given, const std::vector<std::string>& choices) {
  std::string choice = lower(given);
  if (std::ranges::count(choices, choice) > 0) return choice;
  throw Error(InvalidInput, fmt::format("{} cannot be {}", flag, shown(given)), "give one of  " + join(choices, "  "));
}

char character_of(std::string_view flag, const std::string& given, std::string_view alternative = {}) {
  if (given.size() == 1 && (given[0] & 0x80) == 0 && given != "\r" && given != "\n") return given[0];
  throw Error(InvalidInput, fmt::format("{} cannot be {}", flag, shown(given)),
              fmt::format("give one ASCII character{}{}", alternative.empty() ? "" : ", or the word ", alternative));
}

void set_dialect(Settings& settings, const InputOptions& options) {
  if (const auto& given = options.delimiter) {
    const bool tab = *given == "\\t" || equal_ignoring_case(*given, "tab");
    settings.delimiter = tab ? '\t' : character_of("--delimiter", *given, "tab");
  }
  if (const auto& given = options.quote) {
    settings.quote_given = true;
    settings.quote =
        equal_ignoring_case(*given, "none") ? std::nullopt : std::optional(character_of("--quote", *given, "none"));
  }
  if (options.escape) settings.escape = character_of("--escape", *options.escape);
  if (settings.escape == settings.quote) settings.escape.reset();  // a doubled quote needs no flag
  const std::string delimiters = settings.delimiter ? std::string(1, *settings.delimiter) : ",;\t|";
  for (const auto& mark : {settings.quote, settings.escape}) {
    if (!mark || delimiters.find(*mark) == std::string::npos) continue;
    throw Error(InvalidInput, shown({&*mark, 1}) + " cannot both end a cell, and quote or escape one",
                "give other characters to --delimiter, --quote and --escape");
  }
}

Settings settings_of(const std::vector<Field>& table, const InputOptions& options, const InputContext& context) {
  Settings settings{.runtime = context.runtime, .local_to_utc = context.local_to_utc, .table = table};
  settings.encoding = options.encoding;
  settings.skip_rows = options.skip_rows;
  if (options.skip_rows.value_or(0) < 0) throw Error(InvalidInput, "--skip-rows cannot be negative");
  settings.skip_footer = options.skip_footer;
  if (options.skip_footer.value_or(0) < 0) throw Error(InvalidInput, "--skip-footer cannot be negative");
  settings.has_header = !options.no_header;
  settings.evolve_schema = options.evolve_schema;
  for (const std::string& key : options.ignored_folders) settings.ignored_folders.push_back(fold(key));
  for (const std::string& null : options.null_values) settings.null_values.emplace_back(strip(null));
  set_dialect(settings, options);
  if (options.decimal) settings.conventions.decimal = choice_of("--decimal", *options.decimal, {".", ","})[0];
  if (options.date_order) {
    const char first = choice_of("--date-order", *options.date_order, {"dmy", "mdy", "ymd"})[0];
    settings.conventions.date_order = first == 'd'   ? DateOrder::DayFirst
                                      : first == 'm' ? DateOrder::MonthFirst
                                                     : DateOrder::YearFirst;
    settings.conventions.short_years = true;
  }
  if (options.format)
    settings.format = choice_of("--input-format", *options.format, {"csv", "tsv", "json", "jsonl", "parquet"});
  return settings;
}

void refuse_other_formats(const Source& source, std::string_view start) {
  constexpr std::array<std::array<std::string_view, 3>, 7> kFormats = {{
      {"PK\3\4", "a zip archive or an Excel workbook", "unpack it, or save the sheet as CSV"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
      {"\3757zXZ", "compressed with xz", "pipe it in:  xzcat FILE | bergy load TABLE -"},
      {"Obj\1", "an Avro file", "convert it to Parquet"},
      {"ORC\n", "an ORC file", "add it to a table with add_files"},
      {"ARROW1\0"sv, "an Arrow file", "convert it to Parquet"},
      {"%PDF-", "a PDF document", "export the table as CSV"},
  }};
  for (const auto& [magic, what, hint] : kFormats) {
    if (start.starts_with(magic) && start.find('\0') != std::string_view::npos) {
      throw Error(InvalidInput, fmt::format("{} is {}, which cannot be loaded", source.name(), what),
                  std::string(hint));
    }
  }
}

std::string extension_of(const std::string& path) {
  const std::string name = lower(without_compression(file_name_of(path.substr(0, path.find("?***")))));
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot + 1);
}

// By its first bytes, or else its name, or else its first characters.
std::string format_of(const Source& source, const Settings& settings) {
  std::string start;
  source.stream()->read(start, 4096);
  refuse_other_formats(source, start);
  if (start.starts_with("PAR1") && start.find('\0') != std::string::npos) return "parquet";
  std::string extension = extension_of(source.name());
  if (extension == "ndjson") return "jsonl";
  for (const char* known : {"csv", "tsv", "json", "jsonl", "parquet"}) {
    if (extension == known) return extension;
  }
  start.clear();
  open_text(source, settings.encoding)->read(start, 4096);
  std::erase_if(start, is_space);
  const bool json = start.starts_with("{\"") || start.starts_with("{}") || start.starts_with("[{") || start == "[]";
  return json ? "json" : "text";
}

std::unique_ptr<Input> open_input(Source& source, const std::string& format, const Settings& settings,
                                  const std::vector<FolderValue>& folders) {
  if (format == "parquet") return parquet_input(source, settings);
  // UTF-16 may be valid as UTF-8, but has a zero byte before or after each line end.
  std::string start;
  open_text(source, settings.encoding)->read(start, 4096);
  if (const size_t zero = start.find('\0'); zero < start.size() && zero <= next_line_start(start, 0))
    throw not_text(source, 1, settings.encoding);
  if (format.starts_with("json")) return json_input(source, settings, format == "jsonl");
  return csv_input(source, settings, format == "tsv" ? std::optional('\t') : std::nullopt, names_of(folders));
}

bool is_empty(const Source& source) {
  std::string start;
  return !source.stream()->read(start, 1);
}

// Parts without a header, as Spark writes them, would each give their first row as the names of more columns.
void refuse_strangers(const Shape& first, const Shape& later, const Source& source) {
  const auto is_known = [&](const Shape& column) {
    return column.declared != nullptr || std::ranges::any_of(first.members, [&](const Shape& other) {
             return fold(other.name) == fold(column.name);
           });
  };
  if (later.members.size() != first.members.size() || std::ranges::any_of(later.members, is_known)) return;
  throw Error(
      InvalidInput,
      fmt::format("{} may have no header: its first line shares no name with that of the first file", source.name()),
      "give --no-header, or  --skip-rows 0  if those lines are headers");
}

class Files final : public InputFiles {
 public:
  Files(const std::vector<Field>& table, const InputOptions& options, const InputContext& context, BadRecords* bad)
      : settings_(settings_of(table, options, context)), progress_(context.progress) {
    settings_.bad_records = bad;
  }

  // False if all are empty.
  bool take(const std::vector<InputPath>& paths, Storage& storage) {
    open(paths, storage);
    if (!sources_.empty()) survey();
    return !sources_.empty();
  }

  uint64_t digest(size_t file) override { return sources_.at(file).digest(); }

  const std::vector<Field>& columns() const override { return columns_; }

  std::vector<Field> evolved_columns(int format_version) const override {
    return transformed(shape_.members, [&](const Shape& column) { return column.evolved(format_version); });
  }

  bool is_from_folders(const std::string& column) const override {
    return std::ranges::find(columns_, column, &Field::name) >= columns_.begin() + columns_in_files_;
  }

  void match(const std::vector<Field>& table) override {
    if (table == settings_.table) return;
    settings_.table = table;
    settings_.table_index = FieldIndex(table);
    survey();
  }

  BatchReader read(const std::vector<Field>& fields) override {
    return each_file([this, fields](size_t file) { return read_one(file, fields); });
  }

  BatchReader read_marked(Schema schema) override {
    for (Field& field : schema.fields) {
      if (only_fields({&field, 1}, schema.identifier_field_ids).empty()) continue;
      require_key(field.name);
      // Rows without a key would all replace each other.
      field.required = true;
      field.write_default.reset();
    }
    return each_file([this, schema](size_t file) {
      const auto read = [&](std::vector<Field> fields) { return read_one(file, std::move(fields)); };
      return formats_[file].starts_with("json") ? mark_json_rows(schema, given_[file], read, sources_[file], settings_)
                                                : mark_rows(schema, given_[file], read, sources_[file]);
    });
  }

 private:
  void require_key(const std::string& column) const {
    const auto is_key = [&](const std::string& name) { return fold(name) == fold(column); };
    for (size_t file = 0; file < given_.size(); ++file) {
      const auto& [columns, by_folders] = given_[file];
      const bool has_key = std::ranges::any_of(columns, [&](const auto& own) { return is_key(own.first); });
      if (columns.empty() || has_key || std::ranges::any_of(by_folders, is_key)) continue;
      throw Error(InvalidInput, fmt::format("{} lacks the key column {}", sources_[file].name(), column),
                  "an upsert matches rows by it, so add it to the file");
    }
  }

  BatchReader read_one(size_t file, std::vector<Field> fields) const {
    return folders_->read(file, *inputs_[file], std::move(fields), progress_of(file, kSurveyShare, 1));
  }

  BatchReader each_file(std::function<BatchReader(size_t)> read) const {
    return [this, read = std::move(read), next = size_t{0}, current = BatchReader()]() mutable -> Batch {
      while (current || next < inputs_.size()) {
        if (!current) current = read(next++);
        Batch batch = current();
        if (!batch) current = nullptr;
        if (batch && row_count(batch) > 0) return batch;
      }
      return nullptr;
    };
  }

  void open(const std::vector<InputPath>& paths, Storage& storage) {
    int64_t empty_files = 0;
    std::set<std::string> extensions;    // of the files that nobody has named
    std::optional<std::string> unknown;  // one of them that has no known format
    for (const auto& [path, listed] : paths) {
      Source source(path, settings_.runtime, storage, copies_);
      // A job's task that had no rows leaves an empty part.
      if ((listed || paths.size() > 1) && path != "-" && is_empty(source)) {
        ++empty_files;
        continue;
      }
      formats_.push_back(settings_.format ? *settings_.format : format_of(source, settings_));
      if (listed) extensions.insert(extension_of(source.name()));
      if (listed && formats_.back() == "text" && !unknown) unknown = source.name();
      ends_.push_back(ends_.back() + static_cast<double>(source.stored_size() + 1));
      sources_.push_back(std::move(source));
    }
    if (unknown && extensions.size() > 1) {
      throw Error(InvalidInput, *unknown + " may be no data: its name is unlike those of the other files",
                  "choose the files with a pattern such as 'FOLDER/**/*.csv', or give --input-format if all are alike");
    }
    if (empty_files > 0 && !sources_.empty()) settings_.runtime->note("left out " + counted(empty_files, "empty file"));
  }

  void survey() {
    inputs_.clear();
    columns_.clear();
    given_.clear();
    shape_ = {};
    folders_.emplace(settings_);
    std::optional<Shape> first_header;
    for (Source& source : sources_) {
      const std::string& format = formats_[inputs_.size()];
      const Progress progress = progress_of(inputs_.size(), 0, kSurveyShare);
      std::vector<FolderValue> values = folder_values(source.path(), settings_);
      const auto spelled = std::ssize(values);
      std::ranges::move(implied_values(source.path(), values, settings_), std::back_inserter(values));
      const Shape content = inputs_.emplace_back(open_input(source, format, settings_, values))->survey(progress);
      // An implied folder only fills in what the file lacks.
      const auto is_in_file = [&](const FolderValue& value) {
        return std::ranges::count(content.members, settings_.declared(value.name), &Shape::declared) > 0;
      };
      values.erase(std::remove_if(values.begin() + spelled, values.end(), is_in_file), values.end());
      if (format != "parquet" && !format.starts_with("json") && settings_.has_header && !settings_.skip_rows) {
        if (first_header) refuse_strangers(*first_header, content, source);
        if (!first_header) first_header = content;
      }
      Given& given = given_.emplace_back(Given{.by_folders = names_of(values)});
      for (const Shape& column : content.members) given.columns.emplace_back(column.name, column.stored);
      folders_->add(source, std::move(values), content);
      shape_.merge(content);
    }
    columns_in_files_ = std::ssize(shape_.members);
    shape_.merge(folders_->settle());
    for (const Shape& column : shape_.members) columns_.push_back(column.to_field());
    if (columns_.empty() && settings_.table.empty()) {
      throw Error(InvalidInput, "the input has no columns to make a table from", "create the table first");
    }
  }

  // Of one file, within a reading of all of them that spans `from` to `to`.
  Progress progress_of(size_t file, double from, double to) const {
    return [=, this](double fraction) {
      const double done = (ends_[file] + fraction * (ends_[file + 1] - ends_[file])) / ends_.back();
      progress_(from + done * (to - from));
    };
  }

  Settings settings_;
  Progress progress_;
  Copies copies_;
  std::deque<Source> sources_;
  std::vector<std::string> formats_;
  std::vector<double> ends_ = {0};  // running totals of the sizes
  std::vector<std::unique_ptr<Input>> inputs_;
  std::vector<Given> given_;
  std::optional<FolderColumns> folders_;
  Shape shape_;
  std::vector<Field> columns_;
  ptrdiff_t columns_in_files_ = 0;  // they come before those of the folders
};

}  // namespace

std::unique_ptr<InputFiles> open_input_files(const std::vector<std::string>& paths,
                                             const std::vector<Field>& table_columns, const InputOptions& options,
                                             const InputContext& context) {
  auto files = std::make_unique<Files>(table_columns, options, context, nullptr);
  if (!files->take(find_inputs(paths, *context.storage, *context.runtime), *context.storage))
    throw Error(InvalidInput, "there is nothing to load: all the files are empty");
  return files;
}

std::unique_ptr<InputFiles> open_listed_files(const std::vector<std::string>& files,
                                              const std::vector<Field>& table_columns, const InputOptions& options,
                                              const InputContext& context, BadRecords* bad) {
  auto input = std::make_unique<Files>(table_columns, options, context, bad);
  const auto paths = transformed(files, [](const std::string& file) { return InputPath{file, true}; });
  return input->take(paths, *context.storage) ? std::move(input) : nullptr;
}

void check_input_options(const InputOptions& options, const InputContext& context) {
  settings_of({}, options, context);
  if (options.encoding) check_encoding(*options.encoding);
}

}  // namespace bergy
