// Chooses what an undo, a rewind or an undrop takes back.
#include "bergy/undo.h"

#include <algorithm>

#include "base/edge.h"
#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/file_catalogs.h"
#include "lake/kept_states.h"
#include "lake/operations.h"
#include "lake/rearrange.h"
#include "lake/row_reversal.h"
#include "maintenance/gc/purge.h"

namespace bergy {
namespace {

Recorded named_operation(const Scope& scope, const UndoTarget& target) {
  constexpr size_t kShortest = 6;
  const std::string& id = *target.operation_id;
  std::optional<Recorded> found;
  const auto look = [&](const Recorded& operation) {
    if (id.size() < kShortest || !operation.id.starts_with(id)) return true;
    if (found)
      throw Error(InvalidInput, fmt::format("both {} and {} start with {}", found->id, operation.id, id),
                  "give more digits");
    found = operation;
    return operation.id != id;
  };
  each_operation(scope, {.since = target.since}, Logs::Newest, look);
  if (!found && journal_start(*scope.catalog) != 0) each_operation(scope, {.since = target.since}, Logs::All, look);
  if (!found) {
    throw Error(NotFound,
                fmt::format("there is no operation {} in the history{}", id,
                            scope.name.empty() ? "" : " of " + to_string(scope.name)),
                "its id is the first thing that  bergy history  shows of it");
  }
  if (found->undone_by.empty()) return *std::move(found);
  throw Error(Conflict, fmt::format("the operation {} has been undone already, by {}", found->id, found->undone_by),
              "to have it again, run  bergy undo " + found->undone_by);
}

// An undo is passed over, so that each further one goes a step further back. So is what a running stream does.
Recorded own_operation(const Scope& scope, const UndoTarget& target) {
  const std::string me = own_name();
  const auto start = journal_start(*scope.catalog);
  std::optional<Recorded> found;
  if (start && !me.empty()) {
    each_operation(
        scope, {.since = std::max(*start, target.since.value_or(0))}, Logs::None, [&](const Recorded& operation) {
          const Stamp& stamp = operation.stamp;
          if (stamp.who == me && stamp.kind != "undo" && !stamp.is_of_stream() && operation.undone_by.empty())
            found = operation;
          return !found;
        });
  }
  if (found) return *std::move(found);
  throw Error(NotFound,
              !start       ? "this catalog keeps no journal, which would tell whose each operation is"
              : me.empty() ? "BERGY_RECORD_USER is false, so no operation is known to be yours"
                           : fmt::format("no operation of {} is left to undo", me),
              "name the operation to undo;  bergy history  lists them");
}

std::vector<Recorded> chosen_operations(const Scope& scope, const UndoTarget& target) {
  if (target.operation_id && target.label) fail(InvalidInput, "undo takes either an operation's id or a label");
  if (target.operation_id) return {named_operation(scope, target)};
  if (!target.label) return {own_operation(scope, target)};
  std::vector<Recorded> chosen;
  each_operation(scope, {target.since, target.label}, Logs::All, [&](const Recorded& operation) {
    // What a rewind of the same job has taken back would return with the undo of that.
    const bool returns = std::ranges::count(chosen, operation.undone_by, &Recorded::id) > 0;
    if (returns || (operation.undone_by.empty() && operation.stamp.kind != "undo")) chosen.push_back(operation);
    return true;
  });
  if (!chosen.empty() && !target.label->empty()) return chosen;
  throw Error(NotFound, fmt::format("no operation with the label {} is left to undo", quote(*target.label, '\'')),
              "see the labels with  bergy history");
}

Intent intent_to_undo(const Scope& scope, const std::vector<Recorded>& operations) {
  Intent intent;
  int64_t first = INT64_MAX;
  Millis earliest = INT64_MAX;
  bool spans_tables = false;  // and no journal says which
  for (const Recorded& operation : operations) {
    if (operation.stamp.kind == "erase" && operations.size() == 1) {
      throw Error(Denied, fmt::format("the operation {} is an erasure, which cannot be undone", operation.id),
                  "to undo one from before it, give its id;  bergy history  lists them");
    }
    intent.undoes.push_back(operation.id);
    for (const JournalEntry& entry : operation.entries) {
      first = std::min(first, entry.sequence);
      const bool is_joint = entry.after && operation_id_in(entry.after->value);
      spans_tables = spans_tables || is_joint;
      earliest = std::min(earliest, entry.at - (is_joint ? kDay : 0));  // each table has a time of its own
      if (entry.trim == JournalEntry::Whole) continue;
      throw Error(NotFound, fmt::format("a part of the operation {} is older than its table's retention", operation.id),
                  "nothing was changed; rewind the tables that you need, or leave older operations out with since");
    }
  }
  const std::set<std::string> ids(intent.undoes.begin(), intent.undoes.end());
  const auto is_chosen = [&](const JournalEntry& entry) { return ids.contains(entry.operation_id); };
  const Scope wide{scope.catalog, scope.runtime, scope.catalog->journal() || spans_tables ? Namespace() : scope.name};
  for (Life& life :
       first > 0 ? lives_in(scope.catalog->journal()->from(first)) : lives_since(wide, earliest - 1, Logs::All)) {
    if (std::ranges::any_of(life.entries, is_chosen)) intent.goals.push_back(goal_of(std::move(life), is_chosen));
  }
  return intent;
}

// Names match without their case, unless that would take in a second table beside the one that is named exactly.
void keep_named(const Scope& scope, std::vector<Life>& lives) {
  const auto is_named = [&](const Life& life, const std::optional<Move::Side>& side, bool exactly) {
    return side && is_in_scope(scope, life.subject, side->name, exactly);
  };
  const bool has_now = std::ranges::any_of(lives, [&](const Life& life) { return is_named(life, life.now, true); });
  const bool had_then = std::ranges::any_of(lives, [&](const Life& life) { return is_named(life, life.then(), true); });
  std::erase_if(lives, [&](const Life& life) {
    return !is_named(life, life.last(), has_now || had_then) && !is_named(life, life.now, has_now) &&
           !is_named(life, life.then(), had_then);
  });
}

// The operations since that time of which nothing is left when the goals are reached.
std::vector<std::string> wholly_taken_back(const Scope& scope, Millis time, const std::vector<Goal>& goals) {
  if (!journal_start(*scope.catalog)) return {};
  std::map<std::string, int64_t> left;
  for (const JournalEntry& entry : scope.catalog->journal()->since(time)) ++left[entry.operation_id];
  std::vector<std::string> ids;
  for (const Goal& goal : goals) {
    for (const JournalEntry& entry : goal.life.entries) {
      if (--left[entry.operation_id] == 0) ids.push_back(entry.operation_id);
    }
  }
  return ids;
}

Intent intent_to_rewind(const Scope& scope, Millis time, const UndoOptions& options) {
  Intent intent;
  std::vector<Life> lives = lives_since(scope, time, Logs::All);
  if (lives.empty() && scope.name.empty() && scope.catalog->namespaces().empty())
    throw Error(NotFound, "the catalog is empty, and was so then", "choose another with --warehouse or --catalog");
  if (lives.empty() && !scope.name.empty() && !scope.catalog->namespace_properties(scope.name))
    fail(NotFound, "there is no table or namespace {}, nor was there one then", to_string(scope.name));
  keep_named(scope, lives);
  Millis earliest = time;
  for (auto& [place, kept] : stand_ins(scope, time, lives)) {
    intent.remarks.push_back({to_string(kept.life.last().name), kept.notice});
    earliest = std::min(earliest, kept.time);
    lives[place] = std::move(kept.life);
  }
  for (Life& life : lives) {
    if (life.entries.empty()) continue;
    if (life.is_known()) {
      intent.goals.push_back(goal_of(std::move(life), [](const JournalEntry&) { return true; }));
    } else if (life.subject != Move::OfNamespace) {
      const std::string name = to_string(life.last().name);
      const std::string why = fmt::format("its history reaches back only to {}", format_instant(life.entries[0].at));
      intent.remarks.push_back({name, "left as it is: " + why});
      if (options.accept_data_loss) continue;
      if (!scope.catalog->recovery().shows_history)
        throw Error(NotFound, fmt::format("cannot rewind {}: {}", name, why), blind_spots(*scope.catalog).value_or(""));
      throw Error(
          NotFound, fmt::format("cannot rewind {}: {}", name, why),
          fmt::format("nothing was changed; choose a later time, or to leave such tables out, {}", kHowToAccept));
    }
  }
  intent.undoes = wholly_taken_back(scope, earliest, intent.goals);
  return intent;
}

// Newest first.
std::vector<Life> dropped_lives(const Scope& scope) {
  std::vector<Life> lives = lives_since(scope, -1, Logs::None);
  std::erase_if(lives,
                [&](const Life& life) { return life.now || !is_in_scope(scope, life.subject, life.last().name); });
  std::ranges::sort(lives, std::greater(),
                    [](const Life& life) { return std::pair(life.entries.back().sequence, life.entries.back().at); });
  return lives;
}

Intent intent_to_undrop(const Scope& scope, std::optional<EntryType> type, const std::vector<std::string>& new_name) {
  const Move::Subject subject = !type ? Move::OfNamespace : type == EntryType::View ? Move::OfView : Move::OfTable;
  const std::string noun = !type ? "namespace" : type == EntryType::View ? "view" : "table";
  if (const Namespace& space = new_name.empty() ? scope.name : new_name;
      !type && scope.catalog->namespace_properties(space)) {
    throw Error(AlreadyExists, fmt::format("the namespace {} exists", to_string(space)),
                "bring back its tables with UNDROP TABLE, or add AS and another name");
  }
  std::vector<Life> lives = dropped_lives(scope);
  std::ranges::stable_partition(
      lives, [&](const Life& life) { return is_in_scope(scope, life.subject, life.last().name, true); });
  const auto last = std::ranges::find_if(lives, [&](const Life& life) {
    return life.subject == subject && life.last().name.space.size() + (type ? 1 : 0) == scope.name.size();
  });
  if (last == lives.end()) {
    if (type && !scope.catalog->recovery().can_bring_back(*type))
      fail_cannot_register("bring back " + to_string(scope.name), "see whether the service's own tools can");
    throw Error(NotFound, fmt::format("no dropped {} {} is known", noun, to_string(scope.name)),
                blind_spots(*scope.catalog)
                    .value_or("see  bergy history  for what was dropped, and say if it is a VIEW or a NAMESPACE"));
  }
  const JournalEntry drop = last->entries.back();
  const Life* chosen = &*last;
  Intent intent;
  for (Life& life : lives) {
    if (type ? &life != chosen : life.entries.back().operation_id != drop.operation_id) continue;
    Move::Side wanted = life.last();
    if (!new_name.empty() && type) {
      wanted.name = {{new_name.begin(), new_name.end() - 1}, new_name.back()};
    } else if (!new_name.empty()) {
      Namespace& space = wanted.name.space;
      space.erase(space.begin(), space.begin() + std::ssize(scope.name));
      space.insert(space.begin(), new_name.begin(), new_name.end());
    }
    intent.goals.push_back({std::move(life), std::move(wanted)});
  }
  if (drop.sequence > 0 && scope.catalog->journal()->of_operation(drop.operation_id).size() == intent.goals.size())
    intent.undoes = {drop.operation_id};
  return intent;
}

}  // namespace

std::vector<UndoStep> undo(const Scope& scope, const UndoTarget& target, const UndoOptions& options) {
  UndoTarget fixed = target;
  bool told = false;
  return rearrange(scope, "undo", options, [&] {
    const std::vector<Recorded> operations = chosen_operations(scope, fixed);
    if (!fixed.label) fixed.operation_id = operations[0].id;  // another try must not take a newer one
    if (!std::exchange(told, true)) {
      const Operation newest = described(scope, operations[0]);
      scope.runtime->note(fmt::format(
          "{}taking back {}{}, of {}: {}", options.dry_run ? "dry run, nothing is changed: " : "",
          operations.size() > 1 ? counted(std::ssize(operations), "operation") + ", the last of which is " : "",
          newest.id, format_instant(newest.at), newest.description));
    }
    Intent intent = intent_to_undo(scope, operations);
    std::vector<Name> tables;
    for (const Goal& goal : intent.goals) {
      if (goal.life.subject == Move::OfTable && goal.life.now) tables.push_back(goal.life.now->name);
    }
    require_known_identifiers(*scope.catalog, tables, options.identifier_columns);
    return intent;
  });
}

std::vector<UndoStep> rewind(const Scope& scope, Millis time, const UndoOptions& options) {
  require_past(*scope.runtime, time);
  return rearrange(scope, "rewind", options, [&] { return intent_to_rewind(scope, time, options); });
}

std::vector<UndoStep> undrop(const Scope& scope, std::optional<EntryType> type,
                             const std::vector<std::string>& new_name, const UndoOptions& options) {
  for (const std::string& part : new_name) check_name(part, type ? "table" : "namespace");
  if (!new_name.empty()) check_namespace({new_name.begin(), new_name.end() - (type ? 1 : 0)});
  return rearrange(scope, "undrop", options, [&] { return intent_to_undrop(scope, type, new_name); });
}

std::vector<Dropped> dropped(const Scope& scope) {
  return at_edge([&] {
    std::vector<Life> lives = dropped_lives(scope);
    std::erase_if(lives, [](const Life& life) { return life.subject == Move::OfNamespace; });
    const std::vector<DropRecord> purged = purge_records(*scope.catalog, scope.catalog->namespaces());
    Neighbours neighbours(scope.catalog);
    std::vector<Dropped> all;
    for (const Life& life : lives) {
      const JournalEntry& drop = life.entries.back();
      const auto& [name, file] = life.last();
      const bool is_view = life.subject == Move::OfView;
      Dropped found{
          name, is_view ? EntryType::View : EntryType::Table, drop.at, drop.operation_id, Stamp::parse(drop.stamp).who,
          file};
      found.can_return = scope.catalog->recovery().can_bring_back(found.type);
      try {
        if (is_view) {
          scope.catalog->load_view_from(name, file);
        } else if (const Table table = table_version(scope, nullptr, life.last());
                   drop.sequence == 0 && neighbours.twin_of(table)) {
          continue;
        } else {
          found.purged_until = pending_purge(table, purged);
        }
      } catch (const Error& error) {
        if (error.kind == Unavailable || error.kind == Interrupted) throw;
        found.files_deleted = error.kind == NotFound && (!is_view || scope.catalog->journal());
      }
      all.push_back(std::move(found));
    }
    return all;
  });
}

}  // namespace bergy
