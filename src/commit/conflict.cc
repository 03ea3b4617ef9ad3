// The one conflict check.
#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "base/parallel.h"
#include "commit/change.h"
#include "expr/pruner.h"
#include "format/partition.h"
#include "scan/history.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

using Event = History::Event;

bool is_data(const ContentFile& file) { return file.content == Content::Data; }

std::unordered_set<std::string_view> vector_targets(const Change& change) {
  std::unordered_set<std::string_view> targets;
  for (const NewFile& added : change.add) {
    if (added.file.is_vector()) targets.insert(*added.file.referenced_data_file);
  }
  return targets;
}

// Looks the files up at the head itself, so as not to depend on what other writers record about their commits.
void look_at_head(const Table& table, const Change& change, History& history) {
  std::vector<ContentFile> needed = change.remove;
  needed.insert(needed.end(), change.delete_targets.begin(), change.delete_targets.end());
  for (const ContentFile& file : needed) history.gone.insert(file.identity());
  if (needed.empty() || !history.head) return;
  const auto targets = vector_targets(change);
  const auto is_rival_vector = [&](const ContentFile& file) {
    return file.is_vector() && targets.contains(file.target().value_or(""));
  };
  const Pruner partitions(needed, *table.metadata);
  for (ManifestEntry& entry : read_live_entries(
           table, *history.head, kNoStats,
           [&](const ManifestFile& manifest) { return partitions.might_match(manifest); },
           [&](const ManifestEntry& live) {
             return history.gone.contains(live.file.identity()) || is_rival_vector(live.file);
           })) {
    if (history.gone.erase(entry.file.identity()) == 0) history.vectors.push_back(std::move(entry));
  }
}

std::string place_of(const ContentFile& file, const History& history) {
  if (file.partition.empty()) return file.path;
  return fmt::format("{}, in the partition {}", file.path,
                     describe_partition(*history.metadata, file.spec_id, file.partition));
}

std::optional<Violation> lineage(const Change& change, const History& history) {
  if (!change.read || history.connected) return std::nullopt;
  if (!change.read->snapshot)
    return Violation{Rule::Lineage, "the table was empty when it was read, and what followed has expired",
                     history.head};
  return Violation{Rule::Lineage,
                   fmt::format("snapshot {}, which was read, was rolled back, or what followed it has expired",
                               *change.read->snapshot),
                   history.head};
}

std::optional<Violation> still_live(const Change& change, const History& history) {
  for (const auto* files : {&change.remove, &change.delete_targets}) {
    for (const ContentFile& file : *files) {
      if (!history.gone.contains(file.identity())) continue;
      const auto removal = std::ranges::find_if(history.events, [&](const Event& e) {
        return !e.entry.is_live() && e.entry.file.identity() == file.identity();
      });
      return Violation{Rule::StillLive, "another commit removed " + place_of(file, history),
                       removal == history.events.end() ? history.head : removal->snapshot};
    }
  }
  return std::nullopt;
}

// Output that keeps the sequence number and the spec that were read is still subject to newer equality deletes.
bool inherits_equality_deletes(const Change& change) {
  std::set<int> specs;
  for (const ContentFile& file : change.remove) {
    if (is_data(file)) specs.insert(file.spec_id);
  }
  return change.preserves_rows && std::ranges::all_of(change.add, [&](const NewFile& added) {
           return !is_data(added.file) || (added.sequence_number && specs == std::set{added.file.spec_id});
         });
}

std::optional<Violation> newly_deleted(const Change& change, const History& history) {
  if (!change.read) return std::nullopt;
  const bool equality_exempt = inherits_equality_deletes(change);
  std::vector<ManifestEntry> deletes;
  for (const auto& [snapshot, entry] : history.events) {
    if (!entry.is_live() || is_data(entry.file) || (equality_exempt && entry.file.content == Content::EqualityDeletes))
      continue;
    deletes.push_back(entry);
    deletes.back().file.format = FileFormat::Parquet;  // over several commits a file may have had several vectors
  }
  const DeleteIndex index(*history.metadata, std::move(deletes));
  for (const ContentFile& file : change.remove) {
    const auto applying = is_data(file) ? index.deletes_for(file, kInherit) : std::vector<DeleteFile>();
    if (applying.empty()) continue;
    return Violation{Rule::NewlyDeleted, "another commit deleted rows of " + place_of(file, history),
                     history.metadata->snapshots.find(applying[0]->snapshot_id)};
  }
  return std::nullopt;
}

std::optional<Violation> second_vector(const History& history) {
  if (history.vectors.empty()) return std::nullopt;
  const ManifestEntry& rival = history.vectors[0];
  return Violation{Rule::SecondVector,
                   fmt::format("another commit wrote a deletion vector for {}", *rival.file.target()),
                   history.metadata->snapshots.find(rival.snapshot_id)};
}

std::optional<Violation> changed_in_region(Rule rule, const Change& change, const History& history) {
  if (!change.read || history.events.empty()) return std::nullopt;
  const auto& [snapshot_read, region, forbid] = *change.read;
  if (!(rule == Rule::DataAdded      ? forbid.data_added
        : rule == Rule::DeletesAdded ? forbid.deletes_added
                                     : forbid.data_removed))
    return std::nullopt;
  const Pruner pruner(region.filter, *history.metadata);
  for (const auto& [snapshot, entry] : history.events) {
    const ContentFile& file = entry.file;
    if (is_data(file) == (rule == Rule::DeletesAdded) || entry.is_live() == (rule == Rule::DataRemoved)) continue;
    // Compaction moves rows without changing them. Deletes that it adds are still looked at: they may be carried over.
    if (is_data(file) && snapshot->operation() == "replace") continue;
    const bool everywhere =
        file.content == Content::EqualityDeletes && history.metadata->spec(file.spec_id).is_unpartitioned();
    if (region.partitions && !everywhere && !region.partitions->contains(partition_key(file.spec_id, file.partition)))
      continue;
    if (!(is_data(file) ? pruner.might_match(file) : pruner.might_match_partition(file))) continue;
    const std::string_view verb = rule == Rule::DataAdded      ? "added rows"
                                  : rule == Rule::DeletesAdded ? "deleted rows"
                                                               : "removed rows";
    return Violation{rule,
                     fmt::format("another commit {} that this one may depend on: {}", verb, place_of(file, history)),
                     snapshot};
  }
  return std::nullopt;
}

}  // namespace

History read_history(const Table& table, const Snapshot* head, const Change& change, const std::set<SnapshotId>& own) {
  History history{table.metadata.get(), head};
  if (change.read) {
    const auto read = change.read->snapshot;
    std::vector<const Snapshot*> rivals;
    std::optional<SnapshotId> reached = head ? std::optional(head->id) : std::nullopt;
    for (const Snapshot* at = head; at && reached != read;
         at = reached ? table.metadata->snapshots.find(*reached) : nullptr) {
      if (!own.contains(at->id)) rivals.push_back(at);
      reached = at->parent_id;
    }
    history.connected = reached == read;
    if (history.connected && rivals.empty()) return history;
    if (!history.connected) rivals.clear();
    std::vector<std::vector<ManifestEntry>> changes(rivals.size());
    parallel_for(*table.runtime, rivals.size(),
                 [&](size_t i) { changes[i] = read_changes(table, *rivals[i], kAllStats); });
    for (size_t i = 0; i < rivals.size(); ++i) {
      for (ManifestEntry& entry : changes[i]) history.events.push_back({rivals[i], std::move(entry)});
    }
  }
  look_at_head(table, change, history);
  return history;
}

std::optional<Violation> check_rule(Rule rule, const Change& change, const History& history) {
  switch (rule) {
    case Rule::Lineage: return lineage(change, history);
    case Rule::StillLive: return still_live(change, history);
    case Rule::NewlyDeleted: return newly_deleted(change, history);
    case Rule::SecondVector: return second_vector(history);
    default: return changed_in_region(rule, change, history);
  }
}

std::optional<Violation> find_conflict(const Change& change, const History& history) {
  for (const Rule rule : kRules) {
    if (auto violation = check_rule(rule, change, history)) return violation;
  }
  return std::nullopt;
}

Table rerun_on_conflict(const Table& table, const Target& target, const std::function<Table(const Table&)>& work) {
  Backoff backoff(table);
  for (Table base = table;;) {
    const Snapshot* read = head_of(base, target);
    try {
      return work(base);
    } catch (const Error& error) {
      if (error.kind != Conflict || !base.catalog || !backoff.wait()) throw;
      Table fresh = base.refreshed();
      const auto line = ancestors(*fresh.metadata, head_of(fresh, target));
      const bool cut_by_expiry =
          read && !line.empty() && line.back()->parent_id && line.back()->timestamp > read->timestamp;
      if (read && !cut_by_expiry && !is_ancestor(*fresh.metadata, read->id, line.empty() ? nullptr : line[0])) {
        throw Error(Conflict, error.message,
                    "someone rolled the table back; see whether the statement is still wanted, and run it again");
      }
      table.runtime->note(fmt::format("lost a race, and running again on the new head: {}",
                                      error.message.substr(0, error.message.find('\n'))));
      base = std::move(fresh);
    }
  }
}

}  // namespace bergy
