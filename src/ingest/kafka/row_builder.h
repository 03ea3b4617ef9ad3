// Reading JSON values into a table's columns, by the rules of `load`.
#pragma once

#include <span>
#include <vector>

#include "columnar/arrow.h"
#include "ingest/kafka/json_reader.h"
#include "ingest/values/convert.h"

namespace bergy::kafka {

// A row is collected first, and appended only when all of it is good. What does not fit is an InvalidInput.
class RowBuilder {
 public:
  // Both outlive it.
  RowBuilder(std::span<const Field> fields, const load::LocalToUtc& local_to_utc);

  // Begins a row.
  void clear();
  void read_object(std::string_view text);
  // Nullopt for a name that the table lacks, if its value is null.
  std::optional<size_t> place_of(std::string_view name, bool is_null) const;
  void set(size_t place, const Json& value);
  // A null that is no value, and so may stand in a required column.
  void leave_out(size_t place);
  // Gives the other columns their defaults.
  void complete();

  bool has(size_t place) const { return cells_[place].state != Cell::Absent; }
  Value value(size_t place) const;

  // Absent columns are null.
  void append_to(BatchBuilder& batch) const;

 private:
  struct Cell {
    enum State { Absent, InValue, InText } state = Absent;
    Value value;
    std::string_view text;  // in the reader's buffer
  };

  Cell& claim(size_t place);
  void read_member(size_t place, simdjson::ondemand::value value);
  bool read_number(size_t place, simdjson::ondemand::value value);
  Value from_json(size_t place, const Json& value) const;
  template <class Work>
  void in_column(size_t place, Work&& work) const;

  std::span<const Field> fields_;
  load::FieldIndex index_;
  std::vector<load::Converter> converters_;
  std::vector<Cell> cells_;
  JsonReader reader_;
};

}  // namespace bergy::kafka
