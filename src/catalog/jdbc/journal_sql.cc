// Signs, reads and trims the entries of the journal.
#include "catalog/jdbc/journal_sql.h"

#include <set>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"

namespace bergy {
namespace {

Move::Subject subject_from(std::string_view text) {
  return text == "NAMESPACE" ? Move::OfNamespace : text == "VIEW" ? Move::OfView : Move::OfTable;
}

Move::Side side_from(std::span<const std::string> cells) { return {{split(cells[0], '.'), cells[1]}, cells[2]}; }

class SqlJournal final : public Journal {
 public:
  explicit SqlJournal(JournalHost host) : host_(std::move(host)) {}

  std::optional<Millis> start() override try {
    if (!match_name("bergy_journal_start.at_ms", host_.columns())) return std::nullopt;
    const auto rows = host_.read("SELECT version, at_ms FROM bergy_journal_start", {});
    if (rows.empty()) return std::nullopt;
    if (rows[0][0] != "1") throw Error(Unsupported, "a later bergy keeps the journal of this catalog", "upgrade bergy");
    return parse_integer(rows[0][1]);
  } catch (const Error& error) {
    if (error.kind != Denied || error.message.find("bergy_journal") == std::string::npos) throw;
    throw Error(Denied, error.message,
                "have the catalog's owner run  CALL system.start_journal()  again, which gives each role its rights on "
                "the journal");
  }

  void keep() override { host_.keep(); }

  std::vector<JournalEntry> since(Millis time) override {
    return select(fmt::format(
        "seq > coalesce((SELECT seq FROM bergy_journal WHERE at_ms <= {} ORDER BY seq DESC LIMIT 1), 0)", time));
  }

  std::vector<JournalEntry> from(int64_t sequence) override { return select(fmt::format("seq >= {}", sequence)); }

  std::vector<JournalEntry> page(int64_t before, int count) override {
    return select(
        fmt::format("operation_id IN (SELECT operation_id FROM bergy_journal WHERE catalog_name = ? AND seq < "
                    "{} ORDER BY seq DESC LIMIT {})",
                    before, count),
        {host_.catalog_name});
  }

  std::vector<JournalEntry> of_operation(const std::string& id) override { return select("operation_id = ?", {id}); }

  void trim(std::span<const std::vector<JournalEntry>> runs, std::span<const JournalEntry> gone) override {
    host_.write([&](SqlDatabase& database) {
      std::set<std::string> operations;
      const auto take = [&](const JournalEntry& entry, bool as_edge) {
        operations.insert(entry.operation_id);
        database.run(as_edge ? "UPDATE bergy_journal SET trimmed = 'edge' WHERE seq = ?"
                             : "DELETE FROM bergy_journal WHERE seq = ?",
                     {std::to_string(entry.sequence)});
      };
      for (const JournalEntry& entry : gone) take(entry, false);
      for (const std::vector<JournalEntry>& run : runs) {
        for (const JournalEntry& entry : run) take(entry, &entry == &run.back());
      }
      for (const std::string& id : operations)
        database.run("UPDATE bergy_journal SET trimmed = 'partial' WHERE operation_id = ? AND trimmed IS NULL", {id});
    });
  }

  void relocate(const std::function<std::string(const std::string&)>& moved) override {
    const std::vector<JournalEntry> entries = from(0);
    host_.write([&](SqlDatabase& database) {
      for (const JournalEntry& entry : entries) {
        for (const auto& [column, side] : {std::pair("old_value", entry.before), std::pair("new_value", entry.after)}) {
          if (entry.subject == Move::OfNamespace || !side || moved(side->value) == side->value) continue;
          database.run(fmt::format("UPDATE bergy_journal SET {} = ? WHERE seq = ?", column),
                       {moved(side->value), std::to_string(entry.sequence)});
        }
      }
    });
  }

  std::vector<Move> rows() override {
    const bool has_views = match_name("iceberg_tables.iceberg_type", host_.columns()).has_value();
    std::vector<Move> all;
    for (const auto& row : host_.read(
             fmt::format("SELECT {}, table_namespace, table_name, metadata_location FROM iceberg_tables WHERE "
                         "catalog_name = ? UNION ALL SELECT 'NAMESPACE', namespace, property_key, property_value FROM "
                         "iceberg_namespace_properties WHERE catalog_name = ?",
                         has_views ? "iceberg_type" : "'TABLE'"),
             {host_.catalog_name, host_.catalog_name})) {
      all.push_back({subject_from(row[0]), std::nullopt, side_from(std::span(row).subspan(1))});
    }
    return all;
  }

 private:
  std::vector<JournalEntry> select(const std::string& condition, std::vector<std::string> parameters = {}) const {
    parameters.push_back(host_.catalog_name);
    std::vector<JournalEntry> entries;
    for (auto& row :
         host_.read("SELECT old_namespace, old_name, old_value, new_namespace, new_name, new_value, action, "
                    "subject, seq, at_ms, operation_id, stamp, trimmed FROM bergy_journal WHERE " +
                        condition + " AND catalog_name = ? ORDER BY seq DESC",
                    parameters)) {
      JournalEntry& entry = entries.emplace_back();
      if (row[6] != "INSERT") entry.before = side_from(row);
      if (row[6] != "DELETE") entry.after = side_from(std::span(row).subspan(3));
      entry.subject = subject_from(row[7]);
      entry.sequence = parse_integer(row[8]).value_or(0);
      entry.at = parse_integer(row[9]).value_or(0);
      entry.operation_id = std::move(row[10]);
      entry.stamp = std::move(row[11]);
      if (!row[12].empty()) entry.trim = row[12] == "edge" ? JournalEntry::Edge : JournalEntry::Partial;
    }
    return entries;
  }

  JournalHost host_;
};

}  // namespace

bool run_signed(SqlDatabase& database, Signature& signature, const std::string& sql,
                std::vector<std::string> parameters) {
  if (signature.operation_id.empty()) return database.run(sql, parameters).changed > 0;
  if (!database.is_embedded()) {
    // The statement itself hands the signature to the trigger, so that a commit stays one request.
    constexpr const char* kSigning =
        "{} RETURNING {}, set_config('bergy.operation_id', ?, true), set_config('bergy.stamp', ?, true)";
    parameters.insert(parameters.end(), {signature.operation_id, signature.stamp});
    const auto [rows, changed] = database.run(fmt::format(kSigning, sql, kPostgresHasJournal), parameters);
    signature.recorded = signature.recorded || (!rows.empty() && rows[0][0] == "t");
    return changed > 0;
  }
  const auto newest = database.run("SELECT seq, at_ms FROM bergy_journal ORDER BY seq DESC LIMIT 1", {}).rows;
  if (database.run(sql, parameters).changed == 0) return false;
  // Others may have committed during the wait for the database's lock.
  const Millis rival = newest.empty() ? 0 : parse_integer(newest[0][1]).value_or(0);
  if (rival > signature.at && rival <= signature.at + kMinute) signature.at = rival;
  const auto signed_rows =
      database.run("UPDATE bergy_journal SET operation_id = ?, at_ms = ?, stamp = ? WHERE seq > ?",
                   {signature.operation_id, std::to_string(signature.at), signature.recorded ? "{}" : signature.stamp,
                    newest.empty() ? "0" : newest[0][0]});
  signature.recorded = signature.recorded || signed_rows.changed > 0;
  return true;
}

std::unique_ptr<Journal> sql_journal(JournalHost host) { return std::make_unique<SqlJournal>(std::move(host)); }

}  // namespace bergy
