// JSON and JSON Lines.
#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "columnar/arrow.h"
#include "ingest/encoding.h"
#include "ingest/json/records.h"
#include "ingest/messages.h"
#include "ingest/pipeline.h"

namespace bergy::load {
namespace {

bool is_container(const Json& json) { return json.is<Json::Object>() || json.is<Json::Array>(); }

// Whether it has a list of objects or of lists, or objects under keys of their own, at any depth.
bool holds_rows(const Json& json) {
  if (json.is<Json::Array>()) return std::ranges::any_of(json.array(), is_container);
  if (!json.is<Json::Object>()) return false;
  const auto values = std::views::values(json.object());
  return std::ranges::any_of(values, holds_rows) || (values.size() > 1 && std::ranges::all_of(values, is_container));
}

class JsonInput final : public Input {
 public:
  JsonInput(const Source& source, const Settings& settings, bool lines) : source_(source), settings_(settings) {
    if (!lines) refuse_wrapped_rows();
  }

  Shape survey(const Progress& progress) override {
    Shape all;
    Pipeline<JsonChunker, Shape> parts(
        chunker(), [this](const JsonChunk& chunk) { return survey_chunk(chunk); }, *settings_.runtime, progress);
    while (const auto part = parts.next()) all.merge(*part);
    settle(all);
    return all;
  }

  BatchReader read(const std::vector<Field>& fields, Progress progress) override {
    const FieldIndex index(fields);
    std::vector<Conventions> conventions(fields.size());
    for (const auto& [name, settled] : conventions_) {
      if (const auto place = index.find(name)) conventions[*place] = settled;
    }
    std::vector<Converter> converters;
    converters.reserve(fields.size());
    for (size_t i = 0; i < fields.size(); ++i)
      converters.emplace_back(fields[i], conventions[i], settings_.local_to_utc);
    const auto work = [=, this, &fields](const JsonChunk& chunk) {
      return convert_chunk(chunk, fields, index, converters);
    };
    return read_batches(chunker(), work, *settings_.runtime, std::move(progress));
  }

 private:
  JsonChunker chunker() const {
    return {open_text(source_, settings_.encoding), source_.name(), settings_.bad_records};
  }

  bool is_null(const Json& json) const {
    return json.is<std::string>() && std::ranges::count(settings_.null_values, strip(json.string())) > 0;
  }

  // `visit` is given a row and its line, and keeps `column` up to date for the sake of errors.
  template <class Visit>
  void visit_row(std::string_view text, int64_t line, Visit&& visit) const {
    check_text(text, source_, line, settings_.encoding);
    std::string column;
    try {
      visit(Json::parse(text), line, column);
    } catch (Error& error) {
      if (error.hint.empty()) error.hint = "correct the object that starts on that line";
      throw located(error, source_.name(), line, column);
    }
  }

  // Where bad records are left out, `check` throws for those that `visit` would fail on.
  template <class Check, class Visit>
  void for_each_row(const JsonChunk& chunk, Check&& check, Visit&& visit) const {
    size_t start = 0;
    for (const auto& [end, line, in_array, rank] : chunk.records) {
      const std::string_view text = std::string_view(chunk.text).substr(start, end - start);
      start = end;
      if (settings_.bad_records) try {
          if (settings_.bad_records->contains({source_.name(), line, rank})) continue;
          visit_row(text, line, check);
        } catch (const Error& error) {
          settings_.bad_records->add({source_.name(), line, rank}, error, text);
          continue;
        }
      visit_row(text, line, visit);
    }
  }

  // A file that is one object may be one row, or a whole table in any of many layouts.
  void refuse_wrapped_rows() const {
    JsonChunker chunks = chunker();
    const auto first = chunks.next();
    if (!first || first->records.size() > 1 || first->records[0].in_array || chunks.next()) return;
    visit_row(first->text, first->records[0].line, [&](const Json& row, int64_t, std::string&) {
      bool all_containers = !row.object().empty();
      for (const auto& [name, value] : row.object()) {
        const Field* field = settings_.declared(name);
        const bool expected = field != nullptr && (field->type.is_nested() || field->type.kind == Kind::Variant);
        all_containers &= !expected && is_container(value);
        if (expected || !holds_rows(value)) continue;
        throw Error(InvalidInput, "the file is one object, and its rows may be those under " + shown(name),
                    "take them out, as with  jq '.KEY' FILE | bergy load TABLE;  or give  --input-format jsonl  if the "
                    "object is one row");
      }
      if (!all_containers) return;
      throw Error(InvalidInput, "the file is one object, and its keys may be whole columns or whole rows",
                  "write an object for each row, as pandas does with orient='records'; or give  --input-format jsonl  "
                  "if the object is one row");
    });
  }

  void observe(Shape& shape, const Json& row, int64_t line, std::string& column) const {
    for (const auto& [name, value] : row.object()) {
      column = name;
      if (strip(name).empty()) throw Error(InvalidInput, "a key is empty", "give it a name");
      Shape& member = shape.member(name, settings_.declared(name));
      if (!is_null(value)) member.observe(value, line);
    }
  }

  Shape survey_chunk(const JsonChunk& chunk) const {
    const auto check = [&](const Json& row, int64_t line, std::string& column) {
      Shape alone;
      observe(alone, row, line, column);
      for (const Shape& member : alone.members) {
        column = member.name;
        if (member.declared == nullptr && !settings_.table.empty() && !settings_.evolve_schema)
          throw Error(InvalidInput, "the table has no such column");
      }
    };
    Shape shape;
    for_each_row(chunk, check,
                 [&](const Json& row, int64_t line, std::string& column) { observe(shape, row, line, column); });
    return shape;
  }

  void collect_leaves(Shape& shape, const std::string& path, std::vector<ProfiledColumn>& leaves) const {
    if (shape.is_mixed()) {
      settings_.runtime->warn(fmt::format(
          "{}: column {} mixes objects, arrays or plain values, so it is kept as JSON text", source_.name(), path));
    } else if (shape.profile.values > 0) {
      leaves.push_back({path, &shape.profile, shape.declared != nullptr ? &shape.declared->type : nullptr});
    } else {
      for (Shape& member : shape.members) collect_leaves(member, path + "." + member.name, leaves);
      for (Shape& element : shape.element) collect_leaves(element, path, leaves);
    }
  }

  // The fields within one column share its conventions; a value that contradicts them is refused later.
  void settle(Shape& all) {
    std::vector<ProfiledColumn> leaves;
    std::vector<std::string> owners;
    for (Shape& column : all.members) {
      collect_leaves(column, column.name, leaves);
      owners.resize(leaves.size(), column.name);
      conventions_.emplace(column.name, settings_.conventions);
    }
    const auto settled = settle_columns(leaves, {source_.name(), settings_.conventions, true}, *settings_.runtime);
    for (size_t i = 0; i < settled.size(); ++i) {
      Conventions& conventions = conventions_.at(owners[i]);
      if (!conventions.decimal) conventions.decimal = settled[i].decimal;
      if (!conventions.date_order) conventions.date_order = settled[i].date_order;
    }
  }

  Batch convert_chunk(const JsonChunk& chunk, const std::vector<Field>& fields, const FieldIndex& index,
                      const std::vector<Converter>& converters) const {
    BatchBuilder batch(fields);
    std::vector<char> seen;
    const auto convert = [&](const Json& row, std::string& column, auto& out) {
      seen.assign(fields.size(), 0);
      for (const auto& [name, value] : row.object()) {
        column = name;
        const auto place = index.find(name);
        if (!place) throw Error(InvalidInput, "the file changed while it was being loaded", "load it again");
        if (std::exchange(seen[*place], 1) != 0) throw repeated_name(name);
        out.append(*place, is_null(value) ? converters[*place].from_null() : converters[*place].from_json(value));
      }
      for (size_t i = 0; i < fields.size(); ++i) {
        if (seen[i] != 0) continue;
        column = fields[i].name;
        out.append(i, converters[i].from_nothing());
      }
    };
    const NoBatch nowhere;
    for_each_row(
        chunk, [&](const Json& row, int64_t, std::string& column) { convert(row, column, nowhere); },
        [&](const Json& row, int64_t, std::string& column) { convert(row, column, batch); });
    return batch.finish();
  }

  const Source& source_;
  const Settings& settings_;
  TextMap<Conventions> conventions_;
};

}  // namespace

std::unique_ptr<Input> json_input(const Source& source, const Settings& settings, bool lines) {
  return std::make_unique<JsonInput>(source, settings, lines);
}

}  // namespace bergy::load
