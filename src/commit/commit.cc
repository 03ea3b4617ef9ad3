#include "commit/commit.h"

#include <algorithm>

#include "base/errors.h"
#include "base/time.h"
#include "catalog/layout.h"
#include "catalog/metastore.h"
#include "commit/requirements.h"
#include "format/properties.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "storage/adapters.h"
#include "storage/paths.h"

namespace bergy {
namespace {

Table with_updates(Table table, const std::vector<Update>& updates) {
  if (updates.empty()) return table;
  table.metadata =
      std::make_shared<const TableMetadata>(apply(*table.metadata, {{}, updates}, table.runtime->clock->now()));
  return table;
}

Commit prepare(const Table& base, std::span<const Step> steps, Attempt& attempt) {
  Commit commit;
  Table state = base;
  for (const Step& step : steps) {
    const std::vector<Update> updates = step(state, attempt);
    commit.updates.insert(commit.updates.end(), updates.begin(), updates.end());
    if (&step != &steps.back()) state = with_updates(state, updates);
  }
  commit.requirements = requirements_for(*base.metadata, commit.updates);
  return commit;
}

std::optional<SnapshotId> added_snapshot(const Commit& commit) {
  for (auto update = commit.updates.rbegin(); update != commit.updates.rend(); ++update) {
    if (const auto* add = std::get_if<AddSnapshot>(&*update)) return add->snapshot->id;
  }
  return std::nullopt;
}

// Whether `now` has the commit's snapshot or, for a commit that makes none, is in the state that it intended.
bool has_landed(const Table& now, const Commit& commit) {
  if (const auto id = added_snapshot(commit)) {  // if it has expired already, a child may still name it
    return std::ranges::any_of(now.metadata->snapshots,
                               [&](const auto& s) { return s->id == id || s->parent_id == id; });
  }
  try {
    TableMetadata again = apply(*now.metadata, {{}, commit.updates}, 0);
    again.last_updated = now.metadata->last_updated;
    return serialize(again) == serialize(*now.metadata);
  } catch (const Error&) {
    return false;
  }
}

[[noreturn]] void fail_unknown(const Table& table, const Commit& commit, const std::string& reason) {
  const auto id = added_snapshot(commit);
  throw Error(CommitUnknown,
              fmt::format("it is not known whether the commit to {} landed: {}", to_string(table.name), reason),
              id ? fmt::format("no file was deleted; before you try again, look for snapshot {} in {}.snapshots", *id,
                               to_string(table.name))
                 : "no file was deleted; look at the table before you try again");
}

struct Verdict {
  Table table;  // as it is now
  bool landed;
};

CommitOutcome offer(const Table& base, const Commit& commit) {
  try {
    return base.catalog->commit(base, commit);
  } catch (const Error& error) {
    if (error.kind != CommitUnknown || dynamic_cast<const Unsettled*>(&error)) throw;
    return OutcomeUnknown{error.message};
  } catch (const std::exception& error) {  // such as running out of memory, perhaps after the swap
    return OutcomeUnknown{error.what()};
  }
}

// Throws CommitUnknown, or else an error that means the commit has not landed.
Verdict send(const Table& base, const Commit& commit) {
  CommitOutcome outcome = offer(base, commit);
  if (auto* committed = std::get_if<Committed>(&outcome)) return {std::move(committed->table), true};
  const auto* unknown = std::get_if<OutcomeUnknown>(&outcome);
  // Even a rejection is checked: a request that was sent twice is refused because its first copy landed.
  try {
    Table now = base.refreshed();
    const bool landed = has_landed(now, commit);
    if (landed || !unknown) return {std::move(now), landed};
  } catch (const Error& error) {
    if (!unknown && (error.kind == NotFound || error.kind == Conflict)) throw;  // the table itself is gone
    if (!unknown) fail_unknown(base, commit, error.message);
  }
  fail_unknown(base, commit, unknown->reason);
}

Verdict try_once(const Table& base, std::span<const Step> steps, NewFiles* files) {
  Attempt attempt{NewFiles(base.storage)};
  Commit commit;
  try {
    commit = prepare(base, steps, attempt);
  } catch (const SnapshotExpired&) {
    return {base.refreshed(), false};
  }
  base.runtime->throw_if_interrupted();
  if (commit.updates.empty()) return {base, true};
  if (!base.catalog) {
    Table result = with_updates(base, commit.updates);
    const auto written = attempt.files.release();
    if (files) files->adopt(written);
    return {std::move(result), true};
  }

  const auto metadata_files = attempt.files.release();
  const auto data_files = files ? files->release() : std::vector<std::string>();
  const auto take_back = [&] {
    attempt.files.adopt(metadata_files);
    if (files) files->adopt(data_files);
  };
  try {
    Verdict verdict = send(base, commit);
    if (!verdict.landed) take_back();
    return verdict;
  } catch (const Error& error) {
    if (error.kind != CommitUnknown) take_back();
    throw;
  } catch (const std::exception& error) {
    fail_unknown(base, commit, error.what());
  }
}

}  // namespace

Table commit(const Table& table, std::span<const Step> steps, NewFiles* files) {
  Backoff backoff(table);
  for (Table base = table;;) {
    Verdict verdict = try_once(base, steps, files);
    if (verdict.landed) return std::move(verdict.table);
    if (!backoff.wait()) {
      // If the rival really conflicts, the steps can say how.
      Attempt trial{NewFiles(base.storage)};
      prepare(verdict.table, steps, trial);
      const Snapshot* head = verdict.table.metadata->head();
      throw Error(
          Conflict,
          fmt::format("another writer committed to {} first, and no retries are left{}", to_string(table.name),
                      head ? "\n  " + describe(*head) : ""),
          "try again, or raise the table properties commit.retry.num-retries and commit.retry.total-timeout-ms");
    }
    base = verdict.table.refreshed();
  }
}

Table detached(Table table) {
  table.catalog = nullptr;
  return table;
}

Table rehearsal(const Table& table) {
  Table result = detached(table);
  result.storage = rehearsal_storage(table.storage, data_folder(*table.metadata));
  return result;
}

std::string new_metadata_path(const Table& table, std::string_view prefix, std::string_view suffix) {
  return join_path(metadata_folder(table.metadata->location, table.metadata->properties),
                   fmt::format("{}{}{}", prefix, table.runtime->random->uuid(), suffix));
}

Backoff::Backoff(const Table& table) : runtime_(table.runtime), start_(runtime_->clock->now()) {
  const Properties& properties = table.metadata->properties;
  retries_left_ = integer_property(properties, "commit.retry.num-retries").value_or(INT64_MAX);
  delay_ = std::min(kDay, integer_property(properties, "commit.retry.min-wait-ms").value_or(5));
  longest_delay_ =
      std::min(kDay, integer_property(properties, "commit.retry.max-wait-ms").value_or(std::max<Millis>(delay_, 500)));
  timeout_ = integer_property(properties, "commit.retry.total-timeout-ms").value_or(30 * kMinute);
}

bool Backoff::wait() {
  if (retries_left_-- <= 0 || runtime_->clock->now() - start_ >= timeout_) return false;
  const Millis jitter = static_cast<Millis>(runtime_->random->next() % static_cast<uint64_t>(delay_ + 1));
  for (Millis left = std::min(delay_ + jitter, longest_delay_); left > 0; left -= 100) {
    runtime_->throw_if_interrupted();
    runtime_->clock->sleep(std::min<Millis>(left, 100));
  }
  delay_ = std::min(std::max<Millis>(1, delay_ * 2), longest_delay_ / 2);
  return true;
}

}  // namespace bergy
