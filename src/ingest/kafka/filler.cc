#include "ingest/kafka/filler.h"

#include <algorithm>

#include "base/transformed.h"
#include "format/types.h"
#include "ingest/kafka/survey.h"
#include "ingest/messages.h"

namespace bergy::kafka {
namespace {

std::vector<Failure> failures_in(std::span<const Decoded> parts) {
  std::vector<Failure> all;
  for (const Decoded& part : parts) all.insert(all.end(), part.failures.begin(), part.failures.end());
  return all;
}

// Those of the first key that is an object.
std::vector<std::string> key_columns_in(std::span<const Record> records) {
  for (const Record& record : records) try {
      if (!record.key || !record.key->starts_with('{')) continue;
      return transformed(parse_key(*record.key).value.object(), [](const auto& member) { return member.first; });
    } catch (const Error& error) {
      if (!is_bad_record(error)) throw;
    }
  return {};
}

Error no_debezium_key() {
  return {InvalidInput, "the change events have no key, so nothing tells which row each one changes",
          "name the columns with  --key"};
}

}  // namespace

Filler::Filler(const stream::SourceRequest& request, Name table, Position& position, stream::Delivery& delivery)
    : request_(request),
      table_(std::move(table)),
      position_(position),
      delivery_(delivery),
      format_{request.layout.key, request.envelope.has_value(), position.cursors.size() == 1,
              request.context.local_to_utc, position.has_other_keys} {
  const Table* found = delivery.find(table_);
  if (!found) return;
  check_layout(*found, request.layout, true);
  if (!format_.is_debezium || !format_.key.empty()) return;
  const Schema& schema = found->metadata->schema();
  for (const int id : schema.identifier_field_ids) format_.key.push_back(dotted_name(path_to(schema.fields, id)));
}

// A delete may give made-up values for the columns outside the source's key, so no other key is safe.
void Filler::find_debezium_key(std::span<const Record> records) {
  const std::vector<std::string> own = key_columns_in(records);
  if (format_.key.empty()) format_.key = own;
  if (own.empty() || std::ranges::is_permutation(own, format_.key, equal_ignoring_case)) return;
  throw Error(InvalidInput,
              fmt::format("the change events have the key {}, and the table is to have the key {}", join(own, ", "),
                          join(format_.key, ", ")),
              "use the key of the events, or set the connector's message.key.columns");
}

std::vector<Failure> Filler::add(std::span<const Record> records) {
  if (format_.is_debezium) find_debezium_key(records);
  if (!delivery_.find(table_)) {
    std::vector<Failure> failures = create_table(records);
    if (!delivery_.find(table_)) return failures;
  }
  if (format_.is_debezium && format_.key.empty()) throw no_debezium_key();
  stream::TableFeed& feed = delivery_.feed(table_);
  const auto decoded = [&](size_t count) {
    return decode(records.first(count), feed.table().metadata->schema(), format_, *request_.context.runtime);
  };
  std::vector<Decoded> parts = decoded(records.size());
  if (request_.input.evolve_schema && evolve(feed, records, failures_in(parts))) parts = decoded(records.size());
  if (!format_.has_other_keys && std::ranges::any_of(parts, &Decoded::has_other_keys)) {
    format_.has_other_keys = position_.has_other_keys = true;
    parts = decoded(records.size());
  }
  std::vector<Failure> failures = failures_in(parts);
  if (!failures.empty() && !request_.keeps_rejects) parts = decoded(failures[0].index);
  hand_over(feed, parts);
  return failures;
}

// It makes none if no record has a row: deletes then have nothing to delete.
std::vector<Failure> Filler::create_table(std::span<const Record> records) {
  Survey survey({}, format_);
  std::vector<Failure> failures;
  for (size_t i = 0; i < records.size(); ++i) {
    if (auto cause = survey.add(records[i])) failures.push_back({i, *std::move(cause)});
  }
  std::vector<Field> columns = survey.columns(2);
  if (columns.empty()) return failures;
  if (format_.is_debezium && format_.key.empty()) throw no_debezium_key();
  delivery_.create(table_, definition_for(std::move(columns), {format_.key, request_.layout.partitioning}));
  return failures;
}

// False if no change of the columns would help.
bool Filler::evolve(stream::TableFeed& feed, std::span<const Record> records, std::span<const Failure> failures) const {
  const auto metadata = feed.table().metadata;
  const std::vector<Field>& existing = metadata->schema().fields;
  Survey survey(existing, format_);
  for (const Failure& failure : failures) survey.add(records[failure.index]);
  const std::vector<SchemaEdit> edits = edits_to_reach(existing, survey.columns(metadata->format_version));
  if (!edits.empty() && existing.size() + edits.size() > load::kMaxColumns) throw load::too_many_columns();
  feed.evolve(edits);
  return !edits.empty();
}

void Filler::hand_over(stream::TableFeed& feed, std::span<const Decoded> parts) const {
  const std::vector<int> key = key_ids(feed.table().metadata->schema(), format_.key);
  for (const Decoded& part : parts) {
    if (part.truncates) feed.truncate();
    if (part.events.ops.empty()) continue;
    key.empty() ? feed.append(part.events.rows) : feed.change(key, part.events);
  }
}

}  // namespace bergy::kafka
