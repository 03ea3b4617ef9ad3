#include "lake/difference.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "format/clones.h"
#include "format/properties.h"
#include "format/types.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/stream_positions.h"
#include "scan/stream_properties.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

int64_t summary_count(const Snapshot& snapshot, std::string_view key) {
  return std::clamp<int64_t>(snapshot.count(key).value_or(0), 0, INT64_MAX >> 24);
}

struct RowBalance {
  int64_t gained = 0, lost = 0, updated = 0;
  int64_t copied = 0;  // or updated, by copy-on-write
};

// A file that is rewritten carries rows over, and then the summary tells only the balance.
RowBalance balance_of(const Snapshot& commit) {
  const auto [added, removed] = rows_added_and_removed(commit);
  const bool may_carry = commit.count("deleted-records") > 0 && !commit.summary.contains("replace-partitions");
  const int64_t copied = may_carry ? std::min(added, removed) : 0;
  const int64_t updated = std::min({added, removed, summary_count(commit, kUpdatedRowsKey)});
  return {added - std::max(copied, updated), removed - std::max(copied, updated), updated, copied};
}

// Of a branch that gets some commits, and loses others.
RowBalance balance_of(const std::vector<const Snapshot*>& came, const std::vector<const Snapshot*>& went) {
  RowBalance sum;
  for (const auto* commits : {&came, &went}) {
    for (const Snapshot* commit : *commits) {
      const RowBalance own = balance_of(*commit);
      sum.gained += commits == &came ? own.gained : own.lost;
      sum.lost += commits == &came ? own.lost : own.gained;
      sum.updated += own.updated;
    }
  }
  return sum;
}

// Such as ": +25 rows, 3 rows updated". The summary does not tell how many rows an equality delete takes.
std::string rows_phrase(const RowBalance& rows, const std::vector<const Snapshot*>& came,
                        const std::vector<const Snapshot*>& went) {
  std::vector<std::string> parts;
  if (rows.gained > 0) parts.push_back("+" + counted(rows.gained, "row"));
  if (rows.lost > 0) parts.push_back("-" + counted(rows.lost, "row"));
  if (rows.updated > 0) parts.push_back(counted(rows.updated, "row") + " updated");
  int64_t by_key = 0;
  for (const auto* commits : {&came, &went}) {
    for (const Snapshot* commit : *commits) by_key += summary_count(*commit, "added-equality-deletes");
  }
  if (by_key > 0) parts.push_back("not counting " + counted(by_key, "equality delete"));
  return ": " + (parts.empty() ? "as many rows as now" : join(parts, ", "));
}

void compare_columns(std::span<const Field> before, std::span<const Field> after, const std::string& parent,
                     std::vector<std::string>& phrases) {
  std::vector<int> old_order, new_order;
  for (const Field& old : before) {
    if (std::ranges::count(after, old.id, &Field::id) > 0) {
      old_order.push_back(old.id);
    } else {
      phrases.push_back("drop column " + parent + old.name);
    }
  }
  for (const Field& field : after) {
    const std::string name = parent + field.name;
    const auto old = std::ranges::find(before, field.id, &Field::id);
    if (old == before.end()) {
      phrases.push_back("add column " + name);
      continue;
    }
    new_order.push_back(field.id);
    if (old->name != field.name)
      phrases.push_back(fmt::format("rename column {}{} to {}", parent, old->name, field.name));
    if (old->required != field.required)
      phrases.push_back(fmt::format("make column {} {}", name, field.required ? "required" : "optional"));
    if (old->doc != field.doc) phrases.push_back("change the comment of column " + name);
    if (old->write_default != field.write_default) phrases.push_back("change the default of column " + name);
    if (field.type.is_nested() && field.type.kind == old->type.kind) {
      compare_columns(old->type.fields, field.type.fields, name + ".", phrases);
    } else if (old->type != field.type) {
      phrases.push_back(fmt::format("change column {} to {}", name, to_string(field.type)));
    }
  }
  if (old_order != new_order) phrases.emplace_back("reorder the columns");
}

class Comparer {
 public:
  Comparer(const TableMetadata& before, const TableMetadata& after, bool counts_moves)
      : before_(before), after_(after), counts_moves_(counts_moves) {}

  Difference run() && {
    std::set<std::string> refs;
    for (const auto* metadata : {&before_, &after_}) {
      for (const auto& [name, ref] : metadata->refs) refs.insert(name);
    }
    for (const std::string& name : refs) compare_ref(name);
    compare_snapshots();
    if (!before_.schemas.empty()) compare_definition();
    return std::move(found_);
  }

 private:
  using enum OperationKind;

  bool is_new(const Snapshot* snapshot) const { return is_made_after(before_, *snapshot); }

  void compare_ref(const std::string& name) {
    const Snapshot *from = before_.head(name), *to = after_.head(name);
    const bool is_tag = (to ? after_ : before_).refs.at(name).type == RefType::Tag;
    if (name == kGuardTag) return;
    const std::string ref = name == kMainBranch ? name : (is_tag ? "tag " : "branch ") + name;
    if (!to) {
      if (name == kMainBranch) found_.rows_lost += rows_in(from);
      return name == kMainBranch ? found_.add(Replace, "empty main") : found_.add(Ref, "drop " + ref);
    }
    if (from && from->id == to->id) {
      if (before_.refs.at(name) != after_.refs.at(name)) found_.add(Ref, "change the retention of " + ref);
      return;
    }
    const auto old_line = ancestors(before_, from), line = ancestors(after_, to);
    std::vector<const Snapshot*> came = only_in(line, old_line), made;
    std::ranges::copy_if(came, std::back_inserter(made), std::bind_front(&Comparer::is_new, this));
    const bool anew = from && came.size() == line.size() && line.back()->parent_id != from->id;
    const std::vector<const Snapshot*> went = only_in(old_line, line);
    const bool moves = from || name == kMainBranch;
    // Across a gap, only the totals tell.
    const bool far_back = anew && to->timestamp < from->timestamp && is_ancestor(before_, to->id, from);
    const int64_t net = rows_in(to) - rows_in(from);
    const RowBalance rows = is_tag     ? RowBalance()
                            : far_back ? RowBalance{std::max<int64_t>(0, net), std::max<int64_t>(0, -net)}
                            : anew     ? RowBalance{rows_in(to), rows_in(from)}
                                       : balance_of(moves ? came : made, went);
    found_.rows_gained += rows.gained;
    found_.rows_lost += rows.lost;
    found_.rows_updated += rows.updated;
    if (!made.empty()) return add_commits(made, name == kMainBranch ? "" : " on " + ref, anew);
    if (!moves) return found_.add(Ref, fmt::format("create {} at {}", ref, to->id));
    found_.add(Ref, fmt::format("move {}{} to {}{}", ref, came.empty() || far_back ? " back" : "", to->id,
                                counts_moves_ && !is_tag ? rows_phrase(rows, came, went) : ""));
  }

  void add_commits(const std::vector<const Snapshot*>& made, const std::string& where, bool anew) {
    const Snapshot& newest = *made[0];
    for (const Snapshot* commit : made) on_refs_.insert(commit->id);
    if (!found_.commit) found_.commit = &newest;
    const bool rewrites = std::ranges::all_of(made, [](const Snapshot* s) { return s->operation() == "replace"; });
    const std::string what = anew       ? (rows_in(&newest) == 0 ? "empty the table, by" : "replace the table, by")
                             : rewrites ? "rewrite files, by"
                             : made.size() > 1            ? counted(std::ssize(made), "commit") + ", up to"
                             : newest.operation().empty() ? "commit"
                                                          : newest.operation();
    const int64_t copied = balance_of(newest).copied;
    const int64_t by_key = summary_count(newest, "added-equality-deletes");
    found_.add(
        anew       ? Replace
        : rewrites ? Maintenance
                   : Write,
        fmt::format("{} {}{}{}{}", what, newest.id, where, copied > 0 ? ", rewriting " + counted(copied, "row") : "",
                    by_key > 0 ? ", with " + counted(by_key, "equality delete") : ""));
  }

  void compare_snapshots() {
    int64_t returned = 0;
    for (const auto& snapshot : after_.snapshots) {
      if (before_.snapshots.find(snapshot->id) || on_refs_.contains(snapshot->id)) continue;
      if (!is_new(snapshot.get())) {
        ++returned;
        continue;
      }
      found_.add(Write, fmt::format("stage {}", snapshot->id));
      if (!found_.commit) found_.commit = snapshot.get();
    }
    const auto expired =
        std::ranges::count_if(before_.snapshots, [&](const auto& s) { return !after_.snapshots.find(s->id); });
    if (returned > 0) found_.add(Maintenance, "bring back " + counted(returned, "expired snapshot"));
    if (expired > 0) found_.add(Maintenance, "expire " + counted(expired, "snapshot"));
    const auto statistics = [](const TableMetadata& metadata) {
      std::set<std::string> paths;
      for (const auto* files : {&metadata.statistics, &metadata.partition_statistics}) {
        for (const StatisticsFile& file : *files) paths.insert(file.path);
      }
      return paths;
    };
    if (expired + returned == 0 && statistics(before_) != statistics(after_))
      found_.add(Maintenance, "change the statistics");
  }

  // The values of properties are left out, as the literals of statements are.
  void compare_definition() {
    for (std::string& phrase : column_changes(before_.schema(), after_.schema())) found_.add(Schema, std::move(phrase));
    if (before_.spec().fields != after_.spec().fields) found_.add(Schema, "change the partitioning");
    if (before_.sort_order().fields != after_.sort_order().fields) found_.add(Schema, "change the sort order");
    if (before_.format_version != after_.format_version)
      found_.add(Properties, fmt::format("upgrade to format version {}", after_.format_version));
    if (string_property(before_.properties, kRewrittenAtKey) != string_property(after_.properties, kRewrittenAtKey)) {
      shares_files(before_) == shares_files(after_) ? found_.add(Erase, "erase rows from all its history")
                                                    : found_.add(Maintenance, "give the clone files of its own");
    }
    if (before_.location != after_.location) found_.add(Properties, "change the location");
    for (const auto& [key, value] : before_.properties) {
      if (after_.properties.contains(key)) continue;
      if (key.starts_with(kHoldPrefix)) found_.add(Maintenance, "end a grace period");
      if (!is_bookkeeping(key)) found_.add(Properties, "unset property " + key);
    }
    for (const auto& [key, value] : after_.properties) {
      if (!is_bookkeeping(key) && string_property(before_.properties, key) != value)
        found_.add(Properties, "set property " + key);
    }
  }

  const TableMetadata &before_, &after_;
  bool counts_moves_;
  std::unordered_set<SnapshotId> on_refs_;
  Difference found_;
};

}  // namespace

std::string_view to_string(OperationKind kind) {
  constexpr std::array kNames = {"properties", "ref",     "maintenance", "schema", "write",
                                 "rename",     "replace", "drop",        "create", "erase"};
  return kNames.at(static_cast<size_t>(kind));
}

void Difference::add(OperationKind of, std::string phrase) {
  kind = std::max(kind, of);
  phrases.push_back(std::move(phrase));
}

Difference difference(const TableMetadata& before, const TableMetadata& after, bool counts_moves) {
  return Comparer(before, after, counts_moves).run();
}

std::vector<std::string> column_changes(const Schema& before, const Schema& after) {
  std::vector<std::string> phrases;
  compare_columns(before.fields, after.fields, "", phrases);
  if (!std::ranges::is_permutation(before.identifier_field_ids, after.identifier_field_ids))
    phrases.emplace_back("change the identifier fields");
  return phrases;
}

bool is_made_after(const TableMetadata& before, const Snapshot& snapshot) {
  return !before.snapshots.find(snapshot.id) &&
         (snapshot.sequence_number > before.last_sequence_number || snapshot.timestamp >= before.last_updated);
}

int64_t rows_in(const Snapshot* snapshot) {
  if (!snapshot) return 0;
  return std::max<int64_t>(
      0, summary_count(*snapshot, "total-records") - summary_count(*snapshot, "total-position-deletes"));
}

bool is_bookkeeping(std::string_view key) {
  return key.starts_with(kHoldPrefix) || key.starts_with(kPinPrefix) || key.starts_with(kProvenancePrefix) ||
         key == kThinnedProperty || key == kStreamsSinceProperty || key == kRolledBackProperty ||
         key == kRewrittenAtKey || key == kSourceDeletedProperty;
}

// Either line may have been cut by an expiry, so what lies behind the first shared snapshot counts as shared.
std::vector<const Snapshot*> only_in(std::vector<const Snapshot*> line, const std::vector<const Snapshot*>& other) {
  const std::unordered_set<SnapshotId> ids = ids_in(other);
  line.erase(std::ranges::find_if(line, [&](const Snapshot* snapshot) { return ids.contains(snapshot->id); }),
             line.end());
  return line;
}

}  // namespace bergy
