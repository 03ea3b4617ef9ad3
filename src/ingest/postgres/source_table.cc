#include "ingest/postgres/source_table.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/json.h"
#include "bergy/util/text.h"

namespace bergy::postgres {
namespace {

// One row of JSON for each name. It locks no table, and so never waits for an ALTER.
//
// ATTACH PARTITION updates every column's entry. So a partition with a column that is as old as its system columns was
// created in its place.
constexpr const char* kDescribe = R"(
SELECT (
  WITH RECURSIVE family (oid, attached) AS (
    SELECT c.oid, '' UNION ALL
    SELECT inhrelid, i.xmin::text FROM pg_inherits i JOIN family ON inhparent = family.oid),
  attributes AS (SELECT xmin::text AS stamp, attnum, attname, atttypid, atttypmod, attndims, attgenerated
                 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  types (attnum, depth, oid, modifier, arrays) AS (
    SELECT attnum, 0, atttypid, atttypmod, 0 FROM attributes UNION ALL
    SELECT attnum, depth + 1, coalesce(e.oid, t.typbasetype), greatest(modifier, t.typtypmod),
           arrays + (e.oid IS NOT NULL)::int
    FROM types JOIN pg_type t USING (oid)
    LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid AND e.typdelim = ','
    WHERE t.typtype = 'd' OR e.oid IS NOT NULL),
  parts (attnum, oid) AS (
    SELECT attnum, atttypid FROM attributes UNION
    SELECT parts.attnum, part.oid FROM parts JOIN pg_type t USING (oid), LATERAL (
      VALUES (t.typbasetype), (t.typelem) UNION ALL
      SELECT atttypid FROM pg_attribute f WHERE attrelid = t.typrelid AND f.attnum > 0 UNION ALL
      SELECT rngsubtype FROM pg_range r
      WHERE t.typtype IN ('r', 'm') AND t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) AS part (oid))
  SELECT json_build_object(
    'oid', c.oid::int8, 'kind', c.relkind, 'identity', c.relreplident, 'file', c.relfilenode::int8,
    'last_number', c.relnatts, 'is_logged', c.relpersistence = 'p',
    'may_read', has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE'),
    'hides_rows', row_security_active(c.oid),
    'stamp', (SELECT string_agg(stamp, ',' ORDER BY attnum) FROM attributes WHERE attgenerated = ''),
    'generated', (SELECT json_agg(attname ORDER BY attnum) FROM attributes WHERE attgenerated <> ''),
    'key', (
      SELECT json_build_object('columns', (indkey::int2[])[0:indnkeyatts - 1], 'constraint', (
        SELECT min(oid::int8) FROM pg_constraint WHERE conrelid = c.oid AND conindid = indexrelid AND contype = 'p'))
      FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
        AND CASE c.relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END),
    'columns', (
      SELECT json_agg(json_build_object(
        'number', attnum, 'name', attname, 'declared', format_type(atttypid, atttypmod), 'type', base.oid::int8,
        'modifier', modifier, 'dimensions', CASE arrays WHEN 0 THEN 0 ELSE greatest(arrays, attndims) END,
        'labels', (SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid = base.oid AND arrays = 0),
        'parts', (
          SELECT string_agg(part, ',' ORDER BY part) FROM parts JOIN pg_type t USING (oid), LATERAL (
            SELECT concat_ws(':', e.oid, e.xmin) FROM pg_enum e WHERE enumtypid = t.oid UNION ALL
            SELECT concat_ws(':', attrelid, f.attnum, f.atttypid) FROM pg_attribute f
            WHERE attrelid = t.typrelid AND f.attnum > 0) AS stamps (part)
          WHERE parts.attnum = a.attnum),
        'fills_old_rows', EXISTS (
          SELECT FROM family JOIN pg_attribute m ON m.attrelid = family.oid AND m.attname = a.attname
          WHERE m.atthasmissing)) ORDER BY attnum)
      FROM attributes a JOIN (SELECT DISTINCT ON (attnum) * FROM types ORDER BY attnum, depth DESC) base USING (attnum)
      WHERE attgenerated = ''),
    'children', (
      SELECT json_agg(json_build_object(
        'oid', oid::int8, 'name', oid::regclass::text, 'stamp', concat_ws(':', oid, relfilenode, attached),
        'creator', (SELECT xmin::text::int8 FROM pg_attribute WHERE attrelid = child.oid AND attnum = -1),
        'is_fit', relkind IN ('r', 'p') AND relpersistence = 'p' AND relreplident IN ('d', 'f'),
        'began_empty', relfilenode IN (0, oid) AND EXISTS (
          SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid)
          WHERE attrelid = child.oid AND own.attnum > 0 AND system.attnum = -1
            AND own.xmin = system.xmin AND own.cmin = system.cmin)) ORDER BY oid)
      FROM family JOIN pg_class child USING (oid) WHERE oid <> c.oid),
    'membership', (
      SELECT p.xmin::text || ':' || r.oid FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
      WHERE pubname = {publication} AND prrelid = c.oid AND pubinsert AND pubupdate AND pubdelete AND pubtruncate
        AND pubviaroot AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL))
  WHERE c.oid IS NOT NULL)
FROM (VALUES {names}) AS wanted (place, space, name)
LEFT JOIN pg_namespace n ON nspname = space::name
LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = wanted.name::name
ORDER BY place)";

constexpr int kFirstToGuardGenerated = 18;

Column column_from(const Json& json, int money_scale) {
  std::vector<std::string> labels = transformed(json.elements("labels"), &Json::string);
  const bool is_enum = !labels.empty();
  if (const auto parts = json.find_string("parts"); parts && !is_enum) labels.emplace_back(*parts);
  return {.number = json["number"].int32(),
          .name = json["name"].string(),
          .declared = json["declared"].string(),
          .type = static_cast<Oid>(json["type"].integer()),
          .modifier = json["modifier"].int32(),
          .dimensions = json["dimensions"].int32(),
          .money_scale = money_scale,
          .is_enum = is_enum,
          .labels = std::move(labels),
          .fills_old_rows = json["fills_old_rows"].boolean()};
}

SourceTable table_from(const SourceName& name, const Json& json, int money_scale) {
  SourceTable table{.name = name, .oid = static_cast<Oid>(json["oid"].integer())};
  for (const Json& column : json.elements("columns")) table.columns.push_back(column_from(column, money_scale));
  table.generated = transformed(json.elements("generated"), &Json::string);
  table.last_number = json["last_number"].int32();
  if (const Json* key = json.find("key")) {
    table.key = transformed(key->elements("columns"), &Json::int32);
    table.key_constraint = static_cast<Oid>(key->find_integer("constraint").value_or(0));
  }
  table.file = json["file"].integer();
  table.columns_stamp = json.find_string("stamp").value_or("");
  table.is_partitioned = json["kind"].string() == "p";
  for (const Json& child : json.elements("children")) {
    table.partitions.push_back({static_cast<Oid>(child["oid"].integer()), child["stamp"].string(),
                                static_cast<uint32_t>(child["creator"].integer()), child["began_empty"].boolean()});
  }
  table.membership = json.find_string("membership").value_or("");
  return table;
}

[[noreturn]] void refuse(const SourceTable& table, std::string_view why, std::string hint,
                         ErrorKind kind = Unsupported) {
  throw Error(kind, fmt::format("cannot follow {}: {}", table.name.shown(), why), std::move(hint));
}

std::string run_there(std::string_view statement) { return fmt::format("in PostgreSQL, run  {}", statement); }

void require_readable(const SourceTable& table, const Json& json) {
  const std::string name = table.name.shown();
  if (json["kind"].string() != "r" && !table.is_partitioned)
    refuse(table, "it is no table, and the WAL has only the changes of tables", "name the tables that it is made of");
  if (!json["is_logged"].boolean())
    refuse(table, "it is unlogged, so its changes are not in the WAL",
           run_there("ALTER TABLE " + name + " SET LOGGED"));
  if (!json["may_read"].boolean())
    refuse(table, "the user may not read it", "grant the user SELECT on it, and USAGE on its schema", Denied);
  if (json["hides_rows"].boolean())
    refuse(table, "row security hides rows from the user", run_there("ALTER ROLE name BYPASSRLS"), Denied);
  if (table.columns.empty()) refuse(table, "it has no columns", "leave it out of --tables");
  if (!table.is_partitioned && !table.partitions.empty())
    refuse(table, "other tables inherit from it, and their rows would be missing", "name those tables in its place");
}

// PostgreSQL refuses UPDATE and DELETE on a published table whose rows it cannot name.
void require_identity(const SourceTable& table, const Json& json, int server_version) {
  const std::string& identity = json["identity"].string();
  // A new partition gets the primary key, and no other replica identity.
  if (table.is_partitioned && (table.key.empty() || identity == "i")) {
    refuse(table, "a partitioned table needs a primary key that is not deferrable as its replica identity",
           "add one, or name its partitions in its place");
  }
  for (const Json& child : json.elements("children")) {
    if (child["is_fit"].boolean()) continue;
    refuse(table,
           fmt::format("its partition {} is foreign, unlogged, or of another replica identity", child["name"].string()),
           "make that a logged table with REPLICA IDENTITY DEFAULT");
  }
  if (table.key.empty() && identity != "f") {
    refuse(table, "no key identifies its rows, and to publish it would make its UPDATEs and DELETEs fail",
           "give it a primary key that is not deferrable, or " +
               run_there("ALTER TABLE " + table.name.shown() + " REPLICA IDENTITY FULL"));
  }
  const auto sent_keys =
      std::ranges::count_if(table.columns, [&](const Column& column) { return table.is_key(column); });
  if (sent_keys != std::ssize(table.key) ||
      (identity == "f" && !table.generated.empty() && server_version >= kFirstToGuardGenerated)) {
    refuse(table, "its replica identity has a generated column, which PostgreSQL does not send",
           "choose one without, by  ALTER TABLE ... REPLICA IDENTITY USING INDEX");
  }
}

// The changes of a partition come under the name of the topmost table that is published.
void require_apart(const SourceTable& table, const SourceTable& other) {
  if (std::ranges::count(other.partitions, table.oid, &Partition::oid) > 0)
    refuse(table, "it is a partition of " + other.name.shown(), "leave one of the two out of --tables");
}

}  // namespace

std::string SourceName::shown() const {
  const auto show = [](const std::string& part) {
    return part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos ? part
                                                                                                : identifier(part);
  };
  return show(schema) + "." + show(table);
}

SourceName parse_source_name(std::string_view text) {
  std::vector<std::string> parts(1);
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_quoted && text.substr(at, 2) == "\"\"") {
      parts.back() += text[++at];
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (text[at] == '.' && !is_quoted) {
      parts.emplace_back();
    } else {
      parts.back() += is_quoted ? std::string(1, text[at]) : lower(text.substr(at, 1));
    }
  }
  if (is_quoted || parts.size() > 2 || std::ranges::count(parts, "") > 0 || text.find('\0') != std::string_view::npos)
    throw Error(InvalidInput, quote(text, '\'') + " is no name of a table", "write SCHEMA.TABLE, as in public.orders");
  return {parts.size() == 2 ? parts[0] : "public", parts.back()};
}

bool SourceTable::is_key(const Column& column) const { return std::ranges::count(key, column.number) > 0; }

std::vector<SourceTable> describe_tables(Connection& connection, std::span<const SourceName> names,
                                         const std::string& publication) {
  std::vector<std::string> values;
  for (const SourceName& name : names)
    values.push_back(fmt::format("({}, {}, {})", values.size(), literal(name.schema), literal(name.table)));
  const Connection::Rows rows = connection.query(fmt::format(
      fmt::runtime(kDescribe), fmt::arg("names", join(values, ", ")), fmt::arg("publication", literal(publication))));
  std::vector<SourceTable> tables;
  for (const SourceName& name : names) {
    const std::string& text = rows.at(tables.size()).at(0);
    if (text.empty()) {
      throw Error(NotFound, "PostgreSQL has no table " + name.shown(),
                  R"(check the database in the address; a name with capitals needs quotes, as in 'public."Orders"')");
    }
    const Json json = Json::parse(text);
    const SourceTable& table = tables.emplace_back(table_from(name, json, connection.money_scale()));
    require_readable(table, json);
    require_identity(table, json, connection.major_version());
  }
  for (const SourceTable& table : tables) {
    for (const SourceTable& other : tables) require_apart(table, other);
  }
  return tables;
}

}  // namespace bergy::postgres
