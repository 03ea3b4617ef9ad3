#include "python/module.h"

namespace bergy {

struct Rows::State {
  State(std::shared_ptr<Runner> runner, std::shared_ptr<Cursor> given)
      : runner(std::move(runner)), cursor(std::move(given)) {
    if (cursor->failure) failure = std::make_exception_ptr(*std::exchange(cursor->failure, std::nullopt));
  }

  const std::shared_ptr<Runner> runner;
  const std::shared_ptr<Cursor> cursor;
  std::mutex mutex;
  std::exception_ptr failure;  // kept, since an Arrow stream carries only an error's text
};

// One pass over the rows.
class Rows::Reader {
 public:
  explicit Reader(std::shared_ptr<State> state)
      : state_(std::move(state)), rows_(make_threaded<RowStream>(state_->cursor->read())) {}

  void export_to(ArrowArrayStream* out) const {
    export_rows(*rows_, out, [self = *this](const std::function<void()>& read) {
      try {
        self.state_->runner->attend_callback(read);
      } catch (const Error&) {
        const std::lock_guard lock(self.state_->mutex);
        self.state_->failure = std::current_exception();
        throw;
      }
    });
  }

  std::vector<std::vector<nb::object>> next_columns() const {
    const std::vector<Field>& fields = rows_->columns();
    const std::vector<Row> rows = state_->runner->run([&] { return rows_->next(); });
    std::vector<std::vector<nb::object>> columns(rows.empty() ? 0 : fields.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      for (const Row& row : rows) columns[i].push_back(value_out(fields[i].type, row[i]));
    }
    return columns;
  }

 private:
  std::shared_ptr<State> state_;
  std::shared_ptr<RowStream> rows_;
};

std::vector<std::vector<std::optional<nb::str>>> Rows::first_rows_as_text(size_t count) const {
  std::vector<std::vector<std::optional<nb::str>>> shown;
  for (const Row& row : state_->cursor->first_rows(count)) {
    auto& cells = shown.emplace_back(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      const Type& type = state_->cursor->columns[i].type;
      if (!row[i].is_null())
        cells[i] = text_out(type.kind == Kind::Variant ? variant_to_json(row[i].bytes()) : to_text(type, row[i]));
    }
  }
  return shown;
}

Rows::Rows(std::shared_ptr<Runner> runner, std::shared_ptr<Cursor> cursor)
    : state_(make_threaded<State>(std::move(runner), std::move(cursor))) {}

void Rows::bind(nb::module_& module) {
  nb::class_<Reader>(module, "Reader")
      .def("next_columns", &Reader::next_columns, "Some rows, as a list for each column. No lists at the end.");

  nb::class_<Rows>(module, "Rows")
      .def_prop_ro("columns", [](const Rows& rows) { return rows.state_->cursor->columns; })
      .def_prop_ro("streams", [](const Rows& rows) { return rows.state_->cursor->streams; })
      .def_prop_ro("is_text", [](const Rows& rows) { return rows.state_->cursor->is_text; })
      .def_prop_ro("footnote", [](const Rows& rows) { return text_out(rows.state_->cursor->footnote); })
      .def_prop_ro("written",
                   [](const Rows& rows) {
                     const auto& written = rows.state_->cursor->written;
                     return written ? std::vector{written->inserted, written->updated, written->deleted}
                                    : std::vector<int64_t>();
                   })
      .def_prop_ro("changed_rows", [](const Rows& rows) { return rows.state_->cursor->changed_rows; })
      .def_prop_ro("rows_at_hand", [](const Rows& rows) { return rows.state_->cursor->rows_at_hand; })
      .def("first_rows_as_text", &Rows::first_rows_as_text, "count"_a, "Uses up no row.")
      .def("reader", [](const Rows& rows) { return Reader(rows.state_); })
      .def("arrow_stream",
           [](const Rows& rows) {
             return stream_out([&](ArrowArrayStream* out) { Reader(rows.state_).export_to(out); });
           })
      .def(
          "raise_failure",
          [](const Rows& rows) {
            const std::lock_guard lock(rows.state_->mutex);
            if (rows.state_->failure) std::rethrow_exception(std::exchange(rows.state_->failure, nullptr));
          },
          "Raises what the rows report, or what last stopped an Arrow stream of them, once.");
}

}  // namespace bergy
