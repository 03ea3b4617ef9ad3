#include "catalog/landing.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "catalog/layout.h"

namespace bergy {
namespace {

// Whether the state has the commit's snapshot or, for a commit that makes none, is what it intended.
bool shows(const TableMetadata& state, const Commit& commit) try {
  if (const Snapshot* ours = added_snapshot(commit)) {
    if (const Snapshot* found = state.snapshots.find(ours->id)) return found->manifest_list == ours->manifest_list;
    return std::ranges::count(state.snapshots, ours->id, &Snapshot::parent_id) > 0;  // expired, but its child names it
  }
  TableMetadata again = apply(state, {{}, commit.updates}, 0);
  again.last_updated = state.last_updated;
  return serialize(again) == serialize(state);
} catch (const Error&) {
  return false;
}

// A sequence number is given out once, unless to a snapshot without a parent.
bool numbers_rule_out(const TableMetadata& now, const Snapshot& ours) {
  const auto took_it = [&](const auto& other) {
    return other->sequence_number == ours.sequence_number && other->parent_id;
  };
  return ours.sequence_number > now.last_sequence_number ||
         (ours.sequence_number > 0 && ours.parent_id && std::ranges::any_of(now.snapshots, took_it));
}

bool is_in_log(const Table& table, const std::string& file) {
  return file == table.metadata_location ||
         std::ranges::count(table.metadata->metadata_log, file, &MetadataLogEntry::file) > 0;
}

// Looks at each state that came after the base.
Landing by_every_state(const Table& base, const Commit& commit, const Table& now) try {
  for (const MetadataLogEntry& entry : std::views::reverse(now.metadata->metadata_log)) {
    if (entry.file == base.metadata_location) break;
    if (shows(*read_table_metadata(*now.storage, entry.file), commit)) return Landing::Landed;
  }
  return Landing::NotLanded;
} catch (const std::exception&) {
  return Landing::Unknown;
}

}  // namespace

const Snapshot* added_snapshot(const Commit& commit) {
  for (const Update& update : std::views::reverse(commit.updates)) {
    if (const auto* add = std::get_if<AddSnapshot>(&update)) return add->snapshot.get();
  }
  return nullptr;
}

Landing landing_of(const Table& base, const Commit& commit, const Table& now, const std::string& file) {
  const bool log_reaches_base = !base.metadata_location.empty() && is_in_log(now, base.metadata_location);
  if (!file.empty() && is_in_log(now, file)) return Landing::Landed;
  if (!file.empty() && log_reaches_base) return Landing::NotLanded;
  if (base.metadata_location.empty()) {
    const auto names_it = [&](const Update& update) {
      const auto* assign = std::get_if<AssignUuid>(&update);
      return assign && assign->uuid == now.metadata->uuid;
    };
    return std::ranges::any_of(commit.updates, names_it) ? Landing::Landed : Landing::NotLanded;
  }
  if (shows(*now.metadata, commit)) return Landing::Landed;
  const Snapshot* ours = added_snapshot(commit);
  if (now.metadata_location == base.metadata_location || now.metadata->last_updated == base.metadata->last_updated ||
      (ours && numbers_rule_out(*now.metadata, *ours)))
    return Landing::NotLanded;
  return log_reaches_base ? by_every_state(base, commit, now) : Landing::Unknown;
}

CommitOutcome after_refusal(const Table& base, const Commit& commit, std::string reason, const std::string& file) try {
  Table now = base.refreshed();
  switch (landing_of(base, commit, now, file)) {
    case Landing::Landed: return Committed{std::move(now)};
    case Landing::NotLanded: return Stale{std::move(reason)};
    default: return OutcomeUnknown{reason + ", and the table's history no longer shows what became of it"};
  }
} catch (const std::exception& error) {  // such as that the table has been renamed, with the commit or without
  return OutcomeUnknown{fmt::format("{}, and then: {}", reason, error.what())};
}

CommitOutcome after_refusal(const JointCommit& joint, std::string reason) try {
  bool all_show = true, has_own_snapshot = false, one_lacks = false;
  for (const auto& [base, commit, naming] : joint.tables) {
    if (commit.updates.empty()) continue;
    const bool is_absent = base.metadata_location.empty() && !base.catalog->type_of(base.name);
    const CommitOutcome outcome = is_absent ? Stale{} : after_refusal(base, commit, reason);
    const bool shown = std::holds_alternative<Committed>(outcome);
    all_show = all_show && shown;
    has_own_snapshot = has_own_snapshot || (shown && added_snapshot(commit));  // a rival may do the rest as well
    one_lacks = one_lacks || std::holds_alternative<Stale>(outcome);
  }
  if (one_lacks && has_own_snapshot) return OutcomeUnknown{reason + ", and only some of the tables show it"};
  if (one_lacks) return Stale{std::move(reason)};
  if (all_show || has_own_snapshot) return Committed{joint.tables[0].base};
  return OutcomeUnknown{reason + ", and the tables' histories do not show what became of it"};
} catch (const std::exception& error) {
  return OutcomeUnknown{fmt::format("{}, and then: {}", reason, error.what())};
}

}  // namespace bergy
