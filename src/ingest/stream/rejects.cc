#include "ingest/stream/rejects.h"

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "rows/upsert.h"
#include "scan/stream_positions.h"

namespace bergy::stream {
namespace {

TableDefinition rejects_definition() {
  return {.columns = {required_field(1, "target", Kind::String), required_field(2, "position", Kind::String),
                      required_field(3, "rejected_at", Kind::TimestampTz), required_field(4, "cause", Kind::String),
                      optional_field(5, "key", Kind::Binary), optional_field(6, "record", Kind::Binary)},
          .identifier = {{"target"}, {"position"}},
          .properties = {{"bergy.rejects-version", "1"}}};
}

Table rejects_table(const LoopOptions& options) {
  Catalog& catalog = *options.catalog.catalog;
  const TableDefinition wanted = rejects_definition();
  Table table =
      catalog.type_of(*options.rejects) ? catalog.load(*options.rejects) : options.create(*options.rejects, wanted);
  const auto same = [](const Field& a, const Field& b) { return a.name == b.name && a.type == b.type; };
  const Schema& schema = table.metadata->schema();
  if (std::ranges::equal(schema.fields, wanted.columns, same) && schema.identifier_field_ids.size() == 2) return table;
  throw Error(InvalidInput, to_string(table.name) + " is no table of rejects",
              "give --rejects a name that is free, and the table is created");
}

// A cause may quote the record, which need not be text.
std::string as_text(std::string_view bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size();) append_utf8(text, next_code_point(bytes, at).value_or(0xfffd));
  return text;
}

}  // namespace

Table store_rejects(const LoopOptions& options, const std::string& stream, std::span<const Reject> rejects) {
  const int64_t now = options.catalog.runtime->clock->now() * 1000;
  const auto bytes = [](const std::optional<std::string>& text) { return text ? Value(*text) : Value(); };
  const std::vector<Row> rows = transformed(rejects, [&](const Reject& reject) {
    return Row{to_string(reject.table.value()), as_text(reject.position), now,
               as_text(reject.cause),           bytes(reject.key),        bytes(reject.record)};
  });
  return rerun_on_conflict(rejects_table(options), options.target, [&](const Table& table) {
    const Schema& schema = table.metadata->schema();
    Batch batch = make_batch(schema.fields, rows);
    NewFiles files(table.storage);
    const PreparedWrite prepared = upsert_rows(
        table, schema.identifier_field_ids, [&] { return std::exchange(batch, nullptr); },
        {options.target, {{kStreamKey, stream}}}, files);
    return commit(table, prepared.step, &files);
  });
}

}  // namespace bergy::stream
