#include "sql/workspace.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "commit/transaction.h"
#include "format/properties.h"
#include "remote/stores.h"
#include "sql/engine.h"
#include "sql/relation.h"
#include "storage/paths.h"

namespace bergy {
namespace {

bool audits_writes(const Table& table) {
  return boolean_property(table.metadata->properties, "write.wap.enabled").value_or(false);
}

}  // namespace

Workspace::Workspace(const SessionOptions& options)
    : runtime(options.runtime),
      warehouse(absolute_location(options.warehouse)),
      config(options.config ? std::optional(absolute_location(*options.config)) : std::nullopt),
      known(find_catalogs(options)) {
  current = catalog(known.default_name);
}

Workspace::~Workspace() = default;

Engine& Workspace::engine() {
  if (engine_) return *engine_;
  engine_ = std::make_unique<Engine>(runtime);
  if (!zone_.name().empty()) engine_->set_time_zone(zone_);
  return *engine_;
}

void Workspace::set_time_zone(TimeZone zone) {
  if (engine_) engine_->set_time_zone(zone);
  zone_ = std::move(zone);
}

std::shared_ptr<Storage> Workspace::storage() const {
  return any_storage(known.by_name.at(current.catalog_name).properties, runtime);
}

void Workspace::end_statement() {
  if (engine_) engine_->end_statement();
  relations_.clear();
  types_.clear();
  if (!transaction_) tables_.clear();
}

TableState Workspace::default_state(const Table& table) const {
  const auto branch = string_property(settings, kWapBranch);
  return resolve_version(
      table, branch && audits_writes(table) && table.metadata->refs.contains(*branch) ? Version(*branch) : Version());
}

std::shared_ptr<TableRelation> Workspace::track(const Table& table, const TableState& state) {
  return relations_.emplace_back(std::make_shared<TableRelation>(table, state));
}

ReadSet Workspace::read_set(const Table& table, const Target& target, Forbid forbid) {
  const Snapshot* head = head_of(table, target);
  ReadSet read{.region = {{Expr::False}}, .forbid = forbid};
  for (const auto& relation : relations_) {
    const bool same_branch = relation->table().metadata == table.metadata && relation->state().snapshot == head &&
                             !relation->state().branch.empty();
    if (same_branch) read.region.filter = std::move(read.region.filter) || relation->region_read();
  }
  if (const Snapshot* start = transaction_ ? head_of(transaction_->base_of(table), target) : head)
    read.snapshot = start->id;
  return read;
}

Destination Workspace::destination(const TableRef& target) const {
  const std::string name = to_string(target.table.name);
  Destination destination;
  const bool explicit_branch = lower(target.suffix).starts_with("branch_") && !target.trino;
  if (explicit_branch) {
    const std::string branch = target.suffix.substr(7);
    destination.target.branch = find_ref(*target.table.metadata, branch).value_or(branch);
  } else if (!target.suffix.empty()) {
    throw Error(InvalidInput, fmt::format("{}.{} cannot be written to", name, target.suffix),
                fmt::format("write to {0}, or to a branch as {0}.branch_<name>", name));
  }
  const auto branch = string_property(settings, kWapBranch);
  const auto id = string_property(settings, kWapId);
  if (!branch && !id) return destination;
  if (!audits_writes(target.table)) {
    runtime->warn(fmt::format("{} has no effect on {}, whose property write.wap.enabled is not true",
                              branch ? kWapBranch : kWapId, name));
    return destination;
  }
  if (branch && id)
    throw Error(InvalidInput, fmt::format("{} and {} are both set", kWapBranch, kWapId), "RESET one of them");
  if (branch && explicit_branch && *branch != destination.target.branch) {
    fail(InvalidInput, "the statement names the branch {}, but {} is {}", destination.target.branch, kWapBranch,
         *branch);
  }
  if (branch) destination.target = {*branch, true};
  if (id) {
    refuse_in_transaction("a staged write");
    destination.target.stage = true;
    destination.summary["wap.id"] = *id;
  }
  return destination;
}

void Workspace::remember(const Table& table) {
  for (auto& [key, seen] : tables_) {
    if (seen.name == table.name && seen.metadata->uuid == table.metadata->uuid) seen = table;
  }
}

int64_t Workspace::write(const TableRef& target, const Prepare& prepare) {
  const Destination where = destination(target);
  int64_t rows = 0;
  if (transaction_) {
    transaction_->require_same_table(target.table);
    NewFiles files(target.table.storage);
    const PreparedWrite prepared = prepare(target.table, where, files);
    remember(transaction_->add(target.table, {&prepared.step, 1}, &files));
    return prepared.rows;
  }
  rerun_on_conflict(target.table, where.target, [&](const Table& table) {
    if (table.metadata != target.table.metadata) {
      std::erase_if(tables_, [&](const auto& seen) { return seen.second.name != table.name; });
      remember(table);
      relations_.clear();
    }
    NewFiles files(table.storage);
    const PreparedWrite prepared = prepare(table, where, files);
    rows = prepared.rows;
    return bergy::commit(table, prepared.step, &files);
  });
  return rows;
}

Table Workspace::commit(const Table& table, std::span<const Step> steps) {
  if (!transaction_) return bergy::commit(table, steps);
  Table state = transaction_->add(table, steps, nullptr);
  remember(state);
  return state;
}

void Workspace::begin() {
  if (transaction_) throw Error(InvalidInput, "a transaction is open already", "end it with COMMIT or ROLLBACK");
  transaction_ = std::make_unique<OpenTransaction>();
}

void Workspace::end_transaction(bool keep) {
  if (!transaction_)
    throw Error(InvalidInput, "no transaction is open",
                keep ? "each statement outside BEGIN commits by itself"
                     : "to undo a commit, use CALL system.rollback_to_snapshot(...)");
  const auto ending = std::exchange(transaction_, nullptr);
  if (keep) ending->commit();
}

void Workspace::refuse_in_transaction(std::string_view what) const {
  if (transaction_)
    throw Error(Unsupported, fmt::format("{} is not supported inside a transaction", what), "COMMIT or ROLLBACK first");
}

}  // namespace bergy
