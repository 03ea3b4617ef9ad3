#include "ingest/postgres/position.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "ingest/postgres/values.h"

namespace bergy::postgres {
namespace {

constexpr int kPositionVersion = 1;

Digest digest_of(std::span<const std::string> items) {
  uint32_t checksum = 0;
  for (const std::string& item : items) checksum = crc32(item + '\0', checksum);
  return {std::ssize(items), checksum};
}

bool has_only_grown(const Digest& before, std::span<const std::string> now) {
  return before.count <= std::ssize(now) && digest_of(now.first(before.count)) == before;
}

std::optional<std::string> why_columns_need_copy(const Shape& before, const SourceTable& now) {
  int added = 0;
  for (const Column& column : now.columns) {
    const Shape::OfColumn* old = before.find(column.number);
    if (old && old->type != spelled_like(column.type)) return fmt::format("the type of {} has changed", column.name);
    if (old && !has_only_grown(old->labels, column.labels)) return column.declared + " has been altered";
    if (old) continue;
    if (column.fills_old_rows) return column.name + " has been added with a default";
    if (!column.is_enum && !column.labels.empty())
      return fmt::format("{} has been added, and {} may have been altered", column.name, column.declared);
    if (column.number <= before.last_number) return column.name + " is no longer generated";
    ++added;
  }
  // The WAL does not number the columns. Their count tells which they are, if they have only come or only gone.
  const bool has_lost_some = std::ssize(now.columns) - added < std::ssize(before.columns);
  if (added > 0 && (has_lost_some || added != now.last_number - before.last_number))
    return "columns have been both added and dropped";
  if (has_lost_some && now.last_number != before.last_number) return "columns have been both added and dropped";
  return std::nullopt;
}

Json to_json(const Digest& digest) { return Json::Array{digest.count, digest.checksum}; }
Digest digest_from(const Json& json) { return {json.array().at(0).integer(), json.array().at(1).integer()}; }

// An array, because each snapshot repeats it.
Json column_to_json(const Shape::OfColumn& column) {
  Json::Array parts{column.number, column.name, int64_t{column.type}};
  if (column.labels.count > 0) parts.push_back(to_json(column.labels));
  return parts;
}

Shape::OfColumn stored_column(const Json& json) {
  const Json::Array& parts = json.array();
  return {parts.at(0).int32(), parts.at(1).string(), static_cast<Oid>(parts.at(2).integer()),
          parts.size() > 3 ? digest_from(parts[3]) : Digest()};
}

}  // namespace

const Shape::OfColumn* Shape::find(int number) const {
  const auto found = std::ranges::find(columns, number, &OfColumn::number);
  return found == columns.end() ? nullptr : &*found;
}

Shape shape_of(const SourceTable& table) {
  const auto kept = [](const Column& column) {
    return Shape::OfColumn{column.number, column.name, spelled_like(column.type), digest_of(column.labels)};
  };
  return {.oid = table.oid,
          .columns = transformed(table.columns, kept),
          .last_number = table.last_number,
          .key = fmt::format("{}:{}", table.key_constraint, fmt::join(table.key, ",")),
          .membership = table.membership,
          .partitions = digest_of(transformed(table.partitions, &Partition::stamp)),
          .file = table.file,
          .columns_checksum = crc32(table.columns_stamp)};
}

std::optional<std::string> why_copy_again(const Shape& before, const SourceTable& now) {
  const Shape shape = shape_of(now);
  if (shape.membership != before.membership) return "its publication has been altered";
  // A new file alone comes of TRUNCATE, which is in the WAL, or of VACUUM FULL, which changes no value.
  if (shape.file != before.file && shape.columns_checksum != before.columns_checksum)
    return "an ALTER TABLE may have rewritten its rows";
  if (shape.key != before.key) return "its key has changed";
  if (!has_only_grown(before.partitions, transformed(now.partitions, &Partition::stamp)))
    return "a partition has been dropped, detached, truncated or rewritten";
  if (!std::ranges::all_of(std::span(now.partitions).subspan(before.partitions.count), &Partition::began_empty))
    return "a partition has been attached";
  return why_columns_need_copy(before, now);
}

bool reads_alike(const SourceTable& before, const SourceTable& now) {
  const auto same = [](const Column& a, const Column& b) {
    return a.number == b.number && a.modifier == b.modifier && a.labels == b.labels;
  };
  return before.oid == now.oid && before.last_number == now.last_number &&
         before.partitions.size() == now.partitions.size() && std::ranges::equal(before.columns, now.columns, same) &&
         !why_copy_again(shape_of(before), now);
}

int64_t fields_checksum(const Schema& schema) {
  auto names =
      transformed(schema.fields, [](const Field& field) { return fmt::format("{}:{}", field.id, field.name); });
  std::ranges::sort(names);
  return digest_of(names).checksum;
}

Json to_json(const TablePosition& position) {
  const Shape& shape = position.shape;
  return Json::Object{{"version", kPositionVersion},
                      {"system", position.origin.system},
                      {"database", position.origin.database},
                      {"slot", position.origin.slot},
                      {"lsn", format_lsn(position.lsn)},
                      {"changed-in", format_lsn(position.last_change.lsn)},
                      {"changed-at", position.last_change.time},
                      {"table-id", position.table_id},
                      {"fields-checksum", position.fields},
                      {"oid", int64_t{shape.oid}},
                      {"columns", json_array(shape.columns, column_to_json)},
                      {"last-column", shape.last_number},
                      {"key", shape.key},
                      {"membership", shape.membership},
                      {"partitions", to_json(shape.partitions)},
                      {"file", shape.file},
                      {"columns-checksum", shape.columns_checksum}};
}

TablePosition position_from(const Json& json) {
  if (const int64_t version = json["version"].integer(); version != kPositionVersion)
    throw Error(Unsupported, fmt::format("the stream's position has the version {}", version), "use a newer bergy");
  return {.origin = {json["system"].string(), json["database"].string(), json["slot"].string()},
          .table_id = json["table-id"].string(),
          .lsn = parse_lsn(json["lsn"].string()),
          .last_change = {parse_lsn(json["changed-in"].string()), json["changed-at"].integer()},
          .fields = json["fields-checksum"].integer(),
          .shape = {.oid = static_cast<Oid>(json["oid"].integer()),
                    .columns = transformed(json.elements("columns"), stored_column),
                    .last_number = json["last-column"].int32(),
                    .key = json["key"].string(),
                    .membership = json["membership"].string(),
                    .partitions = digest_from(json["partitions"]),
                    .file = json["file"].integer(),
                    .columns_checksum = json["columns-checksum"].integer()}};
}

}  // namespace bergy::postgres
