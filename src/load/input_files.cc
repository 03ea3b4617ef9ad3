#include "load/input_files.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/errors.h"
#include "load/encoding.h"
#include "load/input.h"
#include "load/messages.h"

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

char delimiter_of(const std::string& given) {
  if (given == "\\t" || equal_ignoring_case(given, "tab")) return '\t';
  if (given.size() == 1 && (given[0] & 0x80) == 0 && given.find_first_of("\"\r\n") == std::string::npos)
    return given[0];
  throw Error(InvalidInput, "--delimiter cannot be " + shown(given), "give one ASCII character, or the word tab");
}

Settings settings_of(const std::vector<Field>& table, const InputOptions& options, const InputContext& context) {
  Settings settings{.runtime = context.runtime, .local_to_utc = context.local_to_utc, .table = table};
  settings.encoding = options.encoding;
  settings.skip_rows = options.skip_rows;
  if (options.skip_rows.value_or(0) < 0) throw Error(InvalidInput, "--skip-rows cannot be negative");
  for (const std::string& null : options.null_values) settings.null_values.emplace_back(strip(null));
  if (options.delimiter) settings.delimiter = delimiter_of(*options.delimiter);
  if (options.decimal) settings.conventions.decimal = choice_of("--decimal", *options.decimal, {".", ","})[0];
  if (options.date_order) {
    const char first = choice_of("--date-order", *options.date_order, {"dmy", "mdy", "ymd"})[0];
    settings.conventions.date_order = first == 'd'   ? DateOrder::DayFirst
                                      : first == 'm' ? DateOrder::MonthFirst
                                                     : DateOrder::YearFirst;
    settings.conventions.short_years = true;
  }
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
  std::string name = lower(path);
  for (const std::string_view packed : {".gz", ".gzip", ".zst", ".zstd", ".bz2"}) {
    if (name.ends_with(packed)) name.resize(name.size() - packed.size());
  }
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

std::unique_ptr<Input> open_input(Source& source, const std::string& format, const Settings& settings) {
  if (format == "parquet") return parquet_input(source, settings);
  if (format.starts_with("json")) return json_input(source, settings);
  return csv_input(source, settings, format == "tsv" ? std::optional('\t') : std::nullopt);
}

class Files final : public InputFiles {
 public:
  Files(const std::vector<std::string>& paths, const std::vector<Field>& table, const InputOptions& options,
        const InputContext& context)
      : settings_(settings_of(table, options, context)), progress_(context.progress) {
    std::optional<std::string> format;
    if (options.format)
      format = choice_of("--input-format", *options.format, {"csv", "tsv", "json", "jsonl", "parquet"});
    if (std::ranges::count(paths, "-") > 1) throw Error(InvalidInput, "standard input can be loaded only once");
    for (const std::string& path : paths) {
      ends_.push_back(
          ends_.back() +
          static_cast<double>(sources_.emplace_back(path, context.runtime, context.storage.get()).stored_size() + 1));
    }
    Shape all;
    for (Source& source : sources_) {
      const Progress progress = progress_of(inputs_.size(), 0, kSurveyShare);
      inputs_.push_back(open_input(source, format ? *format : format_of(source, settings_), settings_));
      all.merge(inputs_.back()->survey(progress));
    }
    for (const Shape& column : all.members) columns_.push_back(column.to_field());
    if (columns_.empty() && table.empty()) {
      throw Error(InvalidInput, "the input has no columns to make a table from", "create the table first");
    }
  }

  const std::vector<Field>& columns() const override { return columns_; }

  BatchReader read(const std::vector<Field>& fields) override {
    return [this, fields = std::make_shared<const std::vector<Field>>(fields), next = size_t{0},
            current = BatchReader()]() mutable -> Batch {
      while (current || next < inputs_.size()) {
        if (!current) {
          current = inputs_[next]->read(*fields, progress_of(next, kSurveyShare, 1));
          ++next;
        }
        Batch batch = current();
        if (!batch) current = nullptr;
        if (batch && row_count(batch) > 0) return batch;
      }
      return nullptr;
    };
  }

 private:
  // Of one file, within a reading of all of them that spans `from` to `to`.
  Progress progress_of(size_t file, double from, double to) const {
    return [=, this](double fraction) {
      const double done = (ends_[file] + fraction * (ends_[file + 1] - ends_[file])) / ends_.back();
      if (progress_) progress_(from + done * (to - from));
    };
  }

  Settings settings_;
  Progress progress_;
  std::deque<Source> sources_;
  std::vector<double> ends_ = {0};  // running totals of the sizes
  std::vector<std::unique_ptr<Input>> inputs_;
  std::vector<Field> columns_;
};

}  // namespace

std::unique_ptr<InputFiles> open_input_files(const std::vector<std::string>& paths,
                                             const std::vector<Field>& table_columns, const InputOptions& options,
                                             const InputContext& context) {
  return std::make_unique<Files>(paths, table_columns, options, context);
}

}  // namespace bergy
