// CSV, TSV and their kin.
#include <algorithm>

#include "base/errors.h"
#include "load/batch_builder.h"
#include "load/csv_layout.h"
#include "load/csv_records.h"
#include "load/encoding.h"
#include "load/messages.h"
#include "load/pipeline.h"

namespace bergy::load {
namespace {

// As Spark calls the nameless first column in which pandas and R number their rows.
constexpr const char* kIndexName = "_c0";

struct Survey {
  std::vector<Profile> columns;
  int64_t empty_rows = 0;        // that could have been meant as rows of nulls
  std::optional<Example> total;  // if there are rows: the last one, should it look like a sum of the others
};

Example total_in(const CsvRecords& records) {
  const std::string_view first = strip(records.cells()[0].text);
  Example total;
  for (const std::string_view word : {"total", "totals", "sum", "grand total"}) {
    if (first.size() == word.size() && equal_ignoring_case(first, word)) total.offer(first, records.line());
  }
  return total;
}

class CsvInput final : public Input {
 public:
  CsvInput(const Source& source, const Settings& settings, std::optional<char> likely_delimiter)
      : source_(source), settings_(settings), layout_(find_layout(source, settings, likely_delimiter)) {
    std::vector<std::string>& names = layout_.names;
    while (!names.empty() && names.back().empty()) names.pop_back();
    for (const std::string& name : names) {
      const Field* field = settings.declared(name);
      const Kind kind = field != nullptr ? field->type.kind : Kind::Int;
      profiled_.push_back(kind >= Kind::Int && kind < Kind::String && kind != Kind::Time);
    }
  }

  Shape survey(const Progress& progress) override {
    Survey all{std::vector<Profile>(layout_.names.size())};
    Pipeline<CsvChunker, Survey> parts(
        chunker(), [this](CsvChunk& chunk) { return survey_chunk(chunk); }, *settings_.runtime, progress);
    while (const auto part = parts.next()) {
      for (size_t i = 0; i < all.columns.size(); ++i) all.columns[i].merge(part->columns[i]);
      all.empty_rows += part->empty_rows;
      if (part->total) all.total = part->total;
    }
    if (all.empty_rows > 0) {
      settings_.runtime->note(fmt::format("{}: left out {}", source_.name(), counted(all.empty_rows, "empty row")));
    }
    if (all.total && *all.total) {
      settings_.runtime->warn(place(source_.name(), all.total->line) +
                              ": this looks like a row of totals, but counts as data");
    }
    return settle(all.columns);
  }

  BatchReader read(const std::vector<Field>& fields, Progress progress) override {
    const FieldIndex index(fields);
    std::vector<std::optional<size_t>> cells(fields.size());
    for (size_t i = 0; i < layout_.names.size(); ++i) {
      if (const auto field = index.find(layout_.names[i]); field && !layout_.names[i].empty()) cells[*field] = i;
    }
    std::vector<Converter> converters;
    converters.reserve(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      converters.emplace_back(fields[i], cells[i] ? conventions_[*cells[i]] : Conventions(), settings_.local_to_utc);
    }
    const auto work = [=, this, &fields](CsvChunk& chunk) { return convert_chunk(chunk, fields, converters, cells); };
    return read_batches(chunker(), work, *settings_.runtime, std::move(progress));
  }

 private:
  CsvChunker chunker() const {
    return {open_text(source_, settings_.encoding), layout_.delimiter, layout_.header_line, source_.name()};
  }

  // Visits the rows of data, and counts the empty ones that are not plain blank lines.
  template <class Visit>
  int64_t for_each_row(CsvChunk& chunk, Visit&& visit) const {
    check_text(chunk.text, source_, chunk.line, settings_.encoding);
    const size_t width = layout_.names.size();
    int64_t empty_rows = 0;
    for (CsvRecords records(chunk, layout_.delimiter, source_.name()); records.next();) {
      if (records.line() == layout_.header_line) continue;
      if (records.is_empty()) {
        empty_rows += records.cells().size() >= width ? 1 : 0;
        continue;
      }
      if (records.cells().size() != width) check_width(records);
      visit(records);
    }
    return empty_rows;
  }

  void check_width(const CsvRecords& records) const {
    const std::vector<Cell>& cells = records.cells();
    const size_t width = layout_.names.size();
    const auto is_blank = [](const Cell& cell) { return strip(cell.text).empty(); };
    if (cells.size() > width && std::all_of(cells.begin() + width, cells.end(), is_blank)) return;
    throw located({InvalidInput,
                   fmt::format("the row has {}, but the header on line {} names {}", counted(std::ssize(cells), "cell"),
                               layout_.header_line, counted(std::ssize(layout_.names), "column")),
                   "correct the row, quoting cells that hold the delimiter; or give --delimiter or --skip-rows"},
                  source_.name(), records.line());
  }

  // Nullopt for null.
  std::optional<std::string_view> text_of(const Cell& cell) const {
    std::string_view text = cell.text;
    if (layout_.padded && !cell.quoted) text = strip(text);
    if (text.empty() && !cell.quoted) return std::nullopt;
    for (const std::string& null : settings_.null_values) {
      if (strip(text) == null) return std::nullopt;
    }
    return text;
  }

  Survey survey_chunk(CsvChunk& chunk) const {
    Survey survey{std::vector<Profile>(layout_.names.size())};
    survey.empty_rows = for_each_row(chunk, [&](const CsvRecords& records) {
      for (size_t i = 0; i < survey.columns.size(); ++i) {
        if (!profiled_[i]) continue;
        const std::string_view text = strip(text_of(records.cells()[i]).value_or(""));
        if (text.empty()) continue;
        survey.columns[i].add(text, records.line());
        if (i > 0 && layout_.names[i].empty()) {
          throw located({InvalidInput, fmt::format("cell {} has a value, but no name in the header", i + 1),
                         fmt::format("name the column on line {}, or choose another header with --skip-rows",
                                     layout_.header_line)},
                        source_.name(), records.line());
        }
      }
      survey.total = total_in(records);
    });
    return survey;
  }

  Shape settle(std::vector<Profile>& profiles) {
    std::vector<std::string>& names = layout_.names;
    if (!names.empty() && names[0].empty() && profiles[0].values > 0) names[0] = kIndexName;
    std::vector<ProfiledColumn> columns;
    for (size_t i = 0; i < names.size(); ++i) {
      const Field* field = settings_.declared(names[i]);
      columns.push_back({names[i], &profiles[i], field != nullptr ? &field->type : nullptr});
    }
    conventions_ =
        settle_columns(columns, {source_.name(), settings_.conventions, layout_.delimiter == ','}, *settings_.runtime);
    Shape shape;
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) continue;
      const size_t count = shape.members.size();
      shape.member(names[i], settings_.declared(names[i])).profile = profiles[i];
      if (shape.members.size() == count) throw located(repeated_name(names[i]), source_.name(), layout_.header_line);
    }
    return shape;
  }

  // `cells` has the place in the row of each field that the file holds.
  Batch convert_chunk(CsvChunk& chunk, const std::vector<Field>& fields, const std::vector<Converter>& converters,
                      const std::vector<std::optional<size_t>>& cells) const {
    BatchBuilder batch(fields);
    for_each_row(chunk, [&](const CsvRecords& records) {
      size_t i = 0;
      try {
        for (; i < fields.size(); ++i) {
          const auto text = cells[i] ? text_of(records.cells()[*cells[i]]) : std::nullopt;
          if (!text) {
            batch.append(i, cells[i] ? converters[i].from_null() : converters[i].from_nothing());
          } else if (fields[i].type.kind == Kind::String) {
            batch.append_string(i, *text);
          } else {
            batch.append(i, converters[i].from_text(*text));
          }
        }
      } catch (const Error& error) {
        throw located(error, source_.name(), records.line(), fields[i].name);
      }
    });
    return batch.finish();
  }

  const Source& source_;
  const Settings& settings_;
  CsvLayout layout_;
  std::vector<char> profiled_;  // whether a column's values matter before they are converted
  std::vector<Conventions> conventions_;
};

}  // namespace

std::unique_ptr<Input> csv_input(const Source& source, const Settings& settings, std::optional<char> likely_delimiter) {
  return std::make_unique<CsvInput>(source, settings, likely_delimiter);
}

}  // namespace bergy::load
