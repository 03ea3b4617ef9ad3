#include "lake/ref_reversal.h"

#include <algorithm>
#include <set>

#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/clones.h"
#include "lake/difference.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

std::optional<SnapshotRef> ref_in(const decltype(TableMetadata::refs)& refs, const std::string& name) {
  const auto found = refs.find(name);
  return found == refs.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::pair<SnapshotId, RefType>> place_of(const std::optional<SnapshotRef>& ref) {
  return ref ? std::optional(std::pair(ref->snapshot_id, ref->type)) : std::nullopt;
}

bool changes_rows(const Snapshot* commit) { return commit->operation() != "replace"; }

}  // namespace

void RefReversal::take_back(const TableMetadata& before, const TableMetadata& after) {
  std::set<std::string> names;
  for (const auto* metadata : {&before, &after}) {
    for (const auto& [name, ref] : metadata->refs) names.insert(name);
  }
  for (const auto& snapshot : after.snapshots) {
    if (is_made_after(before, *snapshot) && changes_rows(snapshot.get())) made_[snapshot->id];
  }
  for (const std::string& name : names) {
    if (!name.starts_with(kPinPrefix) && !is_thinning_tag(name)) take_back(name, before, after);
  }
}

std::unordered_set<SnapshotId> RefReversal::contents_of(const std::vector<const Snapshot*>& line) const {
  const std::unordered_set<SnapshotId> own = ids_in(line);
  std::unordered_set<SnapshotId> ids = own;
  for (const Snapshot* commit : line) {
    for (const auto& [id, applied] : deeds_of(now_, *commit, own)) {
      if (applied) ids.insert(id);
    }
  }
  return ids;
}

void RefReversal::look_at_other_branches() {
  std::set<SnapshotId> staged;
  for (const auto& [id, branches] : made_) {
    if (branches.empty() && now_.snapshots.find(id)) staged.insert(id);
  }
  for (const auto& [name, ref] : made_.empty() ? decltype(refs)() : refs) {
    if (ref.type == RefType::Tag) continue;
    const auto has = contents_of(kept_ancestors(now_, now_.snapshots.find(ref.snapshot_id)));
    const auto is_left = [&](const auto& made) { return !made.second.contains(name) && has.contains(made.first); };
    std::erase_if(staged, [&](SnapshotId id) { return has.contains(id); });
    if (std::ranges::none_of(made_, is_left)) continue;
    if (name != kMainBranch) verdict_.remarks.push_back(fmt::format("the branch {} keeps its copy of the rows", name));
    if (name == kMainBranch)
      verdict_.lose("its rows have been published to main since, and stay there unless you undo that first");
  }
  for (const SnapshotId id : staged)
    verdict_.remarks.push_back(fmt::format("snapshot {} stays staged; do not publish it", id));
}

void RefReversal::take_back(const std::string& name, const TableMetadata& before, const TableMetadata& after) {
  const auto then = ref_in(before.refs, name), left = ref_in(after.refs, name), now = ref_in(refs, name);
  if (then && left && now && !bergy::take_back(then->retention, left->retention, refs[name].retention))
    verdict_.changed_since("the retention of " + name);
  if (place_of(then) == place_of(left)) return;
  for (const Snapshot* commit :
       only_in(kept_ancestors(after, after.head(name)), kept_ancestors(before, before.head(name)))) {
    if (const auto made = made_.find(commit->id); made != made_.end()) made->second.insert(name);
  }
  if (place_of(now) == place_of(left) && !spans.contains(name)) {
    if (!then) return void(refs.erase(name));
    SnapshotRef& ref = refs.try_emplace(name, *then).first->second;
    std::tie(ref.snapshot_id, ref.type) = *place_of(then);
    return;
  }
  if (!now || place_of(now) == place_of(then)) return note_gone(name);
  // Publishing drops its branch, and the next job may use that name.
  if (!left && name != kMainBranch &&
      place_of(ref_in(before.refs, kMainBranch)) != place_of(ref_in(after.refs, kMainBranch)))
    return verdict_.remarks.push_back(fmt::format("the name {} is in use again, so that ref does not come back", name));
  const auto is_tag = [](const auto& ref) { return ref && ref->type == RefType::Tag; };
  if (is_tag(then) || is_tag(left) || is_tag(now) || (!left && name != kMainBranch))
    verdict_.changed_since("the ref " + name);
  if (then || name == kMainBranch) return add_span(name, before, after);
  verdict_.lose(fmt::format("the branch {} would go, and it has moved since", name));
  refs.erase(name);
  spans.erase(name);
}

void RefReversal::note_gone(const std::string& branch) {
  was_gone = true;
  verdict_.remarks.push_back(fmt::format("{} does not have that change any more", branch));
}

void RefReversal::add_span(const std::string& branch, const TableMetadata& before, const TableMetadata& after) {
  const Snapshot *from = before.head(branch), *to = after.head(branch);
  const auto old_line = kept_ancestors(before, from), new_line = kept_ancestors(after, to);
  std::vector<const Snapshot*> gained = only_in(new_line, old_line);
  const std::vector<const Snapshot*> lost = only_in(old_line, new_line);
  if (std::ranges::none_of(gained, changes_rows) && std::ranges::none_of(lost, changes_rows))
    return verdict_.remarks.push_back(fmt::format("the files of {} stay: the same rows are in them", branch));

  const auto line = kept_ancestors(now_, now_.snapshots.find(refs.at(branch).snapshot_id));
  const std::unordered_set<SnapshotId> own = ids_in(line), has = contents_of(line);
  if (from && !lost.empty() && own.contains(from->id)) return note_gone(branch);
  // A rollback may have taken the newest of the commits, and a merge may have brought some of those back.
  const auto is_there = [&](const Snapshot* commit) {
    return has.contains(commit->id) || has.contains(original_of(after, commit->id));
  };
  const auto kept = std::ranges::find_if(gained, is_there);
  if (!std::all_of(kept, gained.end(),
                   [&](const Snapshot* commit) { return is_there(commit) || own.contains((*kept)->id); }))
    verdict_.refuse(fmt::format("only some of its commits are on {} by now", branch));
  if (kept != gained.end()) to = *kept;
  gained.erase(gained.begin(), kept);
  const Snapshot* oldest = line.empty() ? nullptr : line.back();
  const bool starts_later = !oldest || oldest->timestamp >= after.last_updated;
  // An emptied branch starts anew with the next commit.
  if (to ? !has.contains(to->id) && gained.empty() : !starts_later || !oldest || oldest->parent_id) {
    if (to && !now_.snapshots.find(to->id) && to->timestamp < thinned_past(now_).until)
      verdict_.refuse("a stream has thinned that commit", "rewind the table to an earlier time");
    if (starts_later && (!oldest || oldest->parent_id))
      verdict_.refuse(fmt::format("the commits of {} after it have expired", branch),
                      "if that expiry is in its grace period, undo it first");
    if (starts_later && oldest->count("total-data-files") != 0)
      return verdict_.lose("the table has been replaced since, and its rows stay, even those that were copied from it");
    return note_gone(branch);
  }

  const auto copy = [](const Snapshot* commit) { return *commit; };
  std::vector<Span>& all = spans[branch];
  all.push_back({from ? std::optional(from->id) : std::nullopt, to ? std::optional(to->id) : std::nullopt,
                 transformed(gained, copy), transformed(lost, copy)});
}

Properties RefReversal::summary_of(const std::vector<Span>& spans) {
  std::vector<std::string> reverted, restored;
  for (const Span& span : spans) {
    for (const Snapshot& commit : span.gained) reverted.push_back(std::to_string(commit.id));
    if (!span.lost.empty()) restored.push_back(std::to_string(*span.from));
  }
  Properties summary;
  if (reverted.empty() && restored.size() == 1) {  // taking back a rollback merges what that had abandoned
    summary[kMergedSnapshotKey] = restored[0];
    for (const Snapshot& commit : spans[0].lost) {
      for (const SnapshotId id : reverted_by(commit)) reverted.push_back(std::to_string(id));
    }
    if (!reverted.empty()) summary[kMergedRevertsKey] = join(reverted, ",");
    return summary;
  }
  if (!reverted.empty()) summary[reverted.size() == 1 ? kRevertedSnapshotKey : kMergedRevertsKey] = join(reverted, ",");
  if (!restored.empty()) summary[kRestoredHeadsKey] = join(restored, ",");
  return summary;
}

}  // namespace bergy
