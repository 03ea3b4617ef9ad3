// CSV, TSV and their kin.
#include <algorithm>

#include "base/errors.h"
#include "columnar/arrow.h"
#include "ingest/csv/footer.h"
#include "ingest/csv/layout.h"
#include "ingest/encoding.h"
#include "ingest/messages.h"
#include "ingest/pipeline.h"

namespace bergy::load {
namespace {

// As Spark calls the columns of a file without a header, and the one in which pandas and R number their rows.
std::string nameless(size_t place) { return fmt::format("_c{}", place); }

struct Survey {
  std::vector<Profile> columns;
  std::vector<Shape> nested;  // of the JSON in the cells of the table's nested columns
  Tail tail;
  int64_t empty_rows = 0;  // that could have been meant as rows of nulls
};

class CsvInput final : public Input {
 public:
  CsvInput(const Source& source, const Settings& settings, std::optional<char> likely_delimiter,
           const std::vector<std::string>& from_folders)
      : source_(source), settings_(settings), layout_(find_layout(source, settings, likely_delimiter)) {
    std::vector<std::string>& names = layout_.names;
    if (!settings.has_header && !names.empty()) name_by_position(from_folders);
    while (!names.empty() && names.back().empty()) names.pop_back();
    for (size_t i = 0; i < names.size(); ++i) {
      const Field* field = settings.declared(names[i]);
      if (field != nullptr && field->type.is_nested()) nested_.emplace_back(i, field);
    }
  }

  Shape survey(const Progress& progress) override {
    Survey all = empty_survey();
    std::string footer;
    Pipeline<CsvChunker, Survey> parts(
        chunker(&footer), [this](CsvChunk& chunk) { return survey_chunk(chunk); }, *settings_.runtime, progress);
    while (auto part = parts.next()) {
      for (size_t i = 0; i < all.columns.size(); ++i) all.columns[i].merge(part->columns[i]);
      for (size_t i = 0; i < all.nested.size(); ++i) all.nested[i].merge(part->nested[i]);
      all.tail.merge(std::move(part->tail));
      all.empty_rows += part->empty_rows;
    }
    if (settings_.skip_footer != 0) check_footer(all, footer);
    if (all.empty_rows > 0) {
      settings_.runtime->note(fmt::format("{}: left out {}", source_.name(), counted(all.empty_rows, "empty row")));
    }
    Shape shape = settle(all.columns);
    for (size_t i = 0; i < nested_.size(); ++i) shape.member({}, nested_[i].second).merge(all.nested[i]);
    return shape;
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
  [[noreturn]] void refuse(int64_t line, const std::string& what, const std::string& hint) const {
    throw located({InvalidInput, what, hint}, source_.name(), line);
  }

  CsvChunker chunker(std::string* footer = nullptr) const {
    return csv_chunks(source_, settings_, layout_.dialect, layout_.header_line, footer);
  }

  // The cells are the table's columns in their order, with or without those that the folders give.
  void name_by_position(const std::vector<std::string>& from_folders) {
    std::vector<std::string>& cells = layout_.names;
    std::vector<std::string> names = names_of(settings_.table);
    if (cells.size() < names.size()) {
      for (const std::string& folder : from_folders) {
        if (const Field* field = settings_.declared(folder)) std::erase(names, field->name);
      }
    }
    if (cells.size() < names.size()) {
      refuse(layout_.header_line,
             fmt::format("the row has {}, but the table has {}", counted(std::ssize(cells), "cell"),
                         counted(std::ssize(names), "column")),
             "add a header that says which columns they are, or give --delimiter or --skip-rows");
    }
    while (!names.empty() && cells.size() > names.size() && cells.back().empty()) cells.pop_back();
    while (names.size() < cells.size()) names.push_back(nameless(names.size()));
    cells = std::move(names);
  }

  // Visits the rows of data, each with whether an empty one is above it. Counts the empty rows that are not plain blank
  // lines. Where bad records are left out, `check` throws for those that `visit` would fail on.
  template <class Check, class Visit>
  int64_t for_each_row(CsvChunk& chunk, Check&& check, Visit&& visit) const {
    check_text(chunk.text, source_, chunk.line, settings_.encoding);
    const std::string as_written = settings_.bad_records ? chunk.text : "";
    const size_t width = layout_.names.size();
    int64_t empty_rows = 0;
    bool gap = false;
    for (CsvRecords records(chunk, layout_.dialect, source_.name()); records.next();) {
      if (records.spans_lines() && !settings_.quote_given) check_quotes(records);
      if (records.line() == layout_.header_line && settings_.has_header) continue;
      if (records.is_empty()) {
        empty_rows += records.cells().size() >= width ? 1 : 0;
        gap = true;
        continue;
      }
      if (settings_.bad_records && is_bad(records, as_written, check)) continue;
      if (records.cells().size() != width) check_width(records);
      visit(records, std::exchange(gap, false));
    }
    return empty_rows;
  }

  template <class Check>
  bool is_bad(const CsvRecords& records, std::string_view chunk, Check&& check) const try {
    if (settings_.bad_records->contains({source_.name(), records.line()})) return true;
    if (records.cells().size() != layout_.names.size()) check_width(records);
    check(records);
    return false;
  } catch (const Error& error) {
    const std::string_view text = chunk.substr(records.offset(), records.size());
    settings_.bad_records->add({source_.name(), records.line()}, error,
                               text.substr(0, text.find_last_not_of("\r\n") + 1));
    return true;
  }

  // A quote that starts a text, and an inch mark some rows below, look like one cell. Then the lines on which it starts
  // and ends are whole rows by themselves.
  void check_quotes(const CsvRecords& records) const {
    const char delimiter = layout_.dialect.delimiter;
    const auto count = std::ssize(records.cells());
    for (ptrdiff_t i = 0; i < count; ++i) {
      const std::string_view text = records.cells()[i].text;
      const size_t first_end = text.find_first_of("\r\n");
      if (first_end == std::string_view::npos) continue;
      const bool whole_rows = std::ranges::count(text.substr(0, first_end), delimiter) == count - 1 - i &&
                              std::ranges::count(text.substr(text.find_last_of("\r\n")), delimiter) == i;
      // Prose has a space after its commas, and only a writer that quotes doubles a quote.
      const bool may_be_rows =
          delimiter == '\t' || (count > 1 && text.find('"') == std::string_view::npos &&
                                (layout_.padded || text.find(std::string{delimiter, ' '}) == std::string_view::npos));
      if (!whole_rows || !may_be_rows) continue;
      refuse(records.line(), "the quote is ambiguous: it may be plain text, or start a cell of several lines",
             R"(say which with  --quote none  or  --quote '"')");
    }
  }

  void check_footer(const Survey& all, std::string_view skipped) const {
    const auto footer = find_footer(all.tail, all.columns);
    if (!footer) return;
    // Who has counted the footer has had the last word, unless they may have passed over its empty lines.
    if (settings_.skip_footer && !has_gap(skipped)) {
      return settings_.runtime->warn(fmt::format("{}: {}; it is loaded, as --skip-footer says",
                                                 place(source_.name(), footer->line), footer->reason));
    }
    if (footer->above_data) {
      refuse(footer->line, footer->reason,
             "rows that may be data follow it: take the totals out of the file, count the lines below the last "
             "row of data for --skip-footer, or give  --skip-footer 0  if all is data");
    }
    const int64_t lines = last_line(*open_text(source_, settings_.encoding)) - footer->line + 1;
    refuse(footer->line, footer->reason,
           fmt::format("leave out the last {} with  --skip-footer {},  or give  --skip-footer 0  if all is data",
                       lines == 1 ? "line" : counted(lines, "line"), lines));
  }

  void check_width(const CsvRecords& records) const {
    const std::vector<Cell>& cells = records.cells();
    const size_t width = layout_.names.size();
    const auto is_blank = [](const Cell& cell) { return strip(cell.text).empty(); };
    if (cells.size() > width && std::all_of(cells.begin() + width, cells.end(), is_blank)) return;
    refuse(records.line(),
           fmt::format("the row has {}, but the {} on line {} has {}", counted(std::ssize(cells), "cell"),
                       settings_.has_header ? "header" : "first row", layout_.header_line,
                       counted(std::ssize(layout_.names), "column")),
           "correct the row, quoting cells that hold the delimiter; or give --delimiter, --quote, --escape, "
           "--skip-rows or --skip-footer");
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

  std::string_view stripped(const Cell& cell) const { return strip(text_of(cell).value_or("")); }

  Survey empty_survey() const {
    Survey survey{std::vector<Profile>(layout_.names.size())};
    for (const auto& [place, field] : nested_) survey.nested.emplace_back().declared = field;
    return survey;
  }

  Survey survey_chunk(CsvChunk& chunk) const {
    Survey survey = empty_survey();
    Tail& tail = survey.tail;
    struct Recent {
      int64_t line = 0;
      bool after_gap = false;
      std::vector<std::string_view> cells;
    };
    std::array<Recent, Tail::kRows> recent;
    const auto take_any = [](const CsvRecords&) {};
    survey.empty_rows = for_each_row(chunk, take_any, [&](const CsvRecords& records, bool after_gap) {
      Recent& row = recent[tail.rows++ % Tail::kRows];
      row.line = records.line();
      row.after_gap = after_gap;
      row.cells.resize(survey.columns.size());
      int filled = 0;
      for (size_t i = 0; i < survey.columns.size(); ++i) {
        const std::string_view text = row.cells[i] = stripped(records.cells()[i]);
        if (text.empty()) continue;
        ++filled;
        survey.columns[i].add(text, records.line());
        if (i > 0 && layout_.names[i].empty()) {
          refuse(records.line(), fmt::format("cell {} has a value, but no name in the header", i + 1),
                 fmt::format("name the column on line {}, or choose another header with --skip-rows",
                             layout_.header_line));
        }
      }
      if (filled > 0 && !row.cells[0].empty()) {
        tail.lone_rows += filled == 1 ? 1 : 0;
        tail.spaced_rows += row.cells[0].find(' ') != std::string_view::npos ? 1 : 0;
      }
      for (size_t i = 0; i < nested_.size(); ++i) observe_json(survey.nested[i], row.cells[nested_[i].first], row.line);
    });
    for (int64_t i = std::max<int64_t>(0, tail.rows - int64_t{Tail::kRows}); i < tail.rows; ++i) {
      const Recent& row = recent[i % Tail::kRows];
      tail.last.push_back({row.line, row.after_gap, {row.cells.begin(), row.cells.end()}});
    }
    return survey;
  }

  void observe_json(Shape& shape, std::string_view text, int64_t line) const try {
    if (settings_.evolve_schema && !text.empty()) shape.observe(Json::parse(text), line);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): converting the cell reports it, with its place
  }

  Shape settle(std::vector<Profile>& profiles) {
    std::vector<std::string>& names = layout_.names;
    if (!names.empty() && names[0].empty() && profiles[0].values > 0) names[0] = nameless(0);
    std::vector<ProfiledColumn> columns;
    for (size_t i = 0; i < names.size(); ++i) {
      const Field* field = settings_.declared(names[i]);
      if (field != nullptr && field->type.kind != Kind::Unknown && !is_spelled_many_ways(field->type.kind))
        profiles[i] = {};
      columns.push_back({names[i], &profiles[i], field != nullptr ? &field->type : nullptr});
    }
    conventions_ = settle_columns(columns, {source_.name(), settings_.conventions, layout_.dialect.delimiter == ','},
                                  *settings_.runtime);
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
    const auto convert = [&](const CsvRecords& records, auto& out) {
      size_t i = 0;
      try {
        for (; i < fields.size(); ++i) {
          const auto text = cells[i] ? text_of(records.cells()[*cells[i]]) : std::nullopt;
          if (!text) {
            out.append(i, cells[i] ? converters[i].from_null() : converters[i].from_nothing());
          } else if (fields[i].type.kind == Kind::String) {
            out.append_string(i, *text);
          } else {
            out.append(i, converters[i].from_text(*text));
          }
        }
      } catch (const Error& error) {
        throw located(error, source_.name(), records.line(), fields[i].name);
      }
    };
    const NoBatch nowhere;
    for_each_row(
        chunk, [&](const CsvRecords& records) { convert(records, nowhere); },
        [&](const CsvRecords& records, bool) { convert(records, batch); });
    return batch.finish();
  }

  const Source& source_;
  const Settings& settings_;
  CsvLayout layout_;
  std::vector<std::pair<size_t, const Field*>> nested_;  // the table's nested columns, by their place in a row
  std::vector<Conventions> conventions_;
};

}  // namespace

std::unique_ptr<Input> csv_input(const Source& source, const Settings& settings, std::optional<char> likely_delimiter,
                                 const std::vector<std::string>& from_folders) {
  return std::make_unique<CsvInput>(source, settings, likely_delimiter, from_folders);
}

}  // namespace bergy::load
