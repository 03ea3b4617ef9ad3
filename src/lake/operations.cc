#include "lake/operations.h"

#include <algorithm>
#include <mutex>

#include "base/edge.h"
#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/properties.h"
#include "lake/copy/contents.h"
#include "lake/difference.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

// By another engine, or by a client of `bergy serve`. A token's name has no @, unlike a user's.
bool is_by_others(const Recorded& operation) {
  const Stamp& stamp = operation.stamp;
  return stamp.who.find('@') == std::string::npos && stamp.statement.empty() && stamp.label.empty() &&
         stamp.kind.empty();
}

// Null if the file is gone, or may not be read.
std::shared_ptr<const TableMetadata> version_if_left(const Scope& scope, const std::shared_ptr<Storage>& storage,
                                                     const std::optional<Move::Side>& side) try {
  return side ? table_version(scope, storage, *side).metadata : std::make_shared<const TableMetadata>();
} catch (const Error& error) {
  if (error.kind == Unavailable || error.kind == Interrupted) throw;
  return nullptr;
}

// The commits that reverts on main have taken out, each with its revert. Safe to use from several threads.
class StandingReverts {
 public:
  explicit StandingReverts(Catalog& catalog) : catalog_(catalog) {}

  std::optional<SnapshotId> of(const Name& name, SnapshotId commit) {
    std::unique_lock lock(mutex_);
    OfTable& table = tables_[name];
    lock.unlock();
    std::call_once(table.once, [&] { table.reverts = read(name); });
    const auto found = table.reverts.find(commit);
    return found == table.reverts.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  using Reverts = std::map<SnapshotId, SnapshotId>;
  struct OfTable {
    std::once_flag once;
    Reverts reverts;
  };

  Reverts read(const Name& name) const {
    Reverts reverts;
    try {
      const Table table = catalog_.load(name);
      for (const Snapshot* commit : kept_ancestors(*table.metadata, table.metadata->head())) {
        const auto reverted = commit->count(kRevertedSnapshotKey);
        if (reverted && !reverts.contains(commit->id)) reverts.emplace(*reverted, commit->id);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a table that is gone or damaged still has its history
    }
    return reverts;
  }

  Catalog& catalog_;
  std::mutex mutex_;
  std::map<Name, OfTable> tables_;
};

// Adds up what the entries of one operation did.
class Describer {
 public:
  Describer(const Scope& scope, const Recorded& recorded, StandingReverts* reverts = nullptr)
      : scope_(scope), recorded_(recorded), reverts_(reverts) {}

  Operation run() && {
    const Stamp& stamp = recorded_.stamp;
    operation_ = {.id = recorded_.id, .at = recorded_.entries.back().at, .who = stamp.who, .label = stamp.label};
    operation_.undone_by = recorded_.undone_by;
    for (const JournalEntry& entry : recorded_.entries) add(entry);
    operation_.kind = stamp.kind.empty() ? to_string(kind_) : stamp.kind;
    constexpr size_t kMostPhrases = 6;
    std::vector<std::string> phrases;
    for (const auto& [name, phrase] : std::span(phrases_).first(std::min(kMostPhrases, phrases_.size())))
      phrases.push_back(names_.size() > 1 ? fmt::format("{}: {}", name, phrase) : phrase);
    if (phrases_.size() > kMostPhrases) phrases.push_back(fmt::format("and {} more", phrases_.size() - kMostPhrases));
    const std::string cause = stamp.kind != "undo"       ? stamp.statement
                              : stamp.undoes.size() == 1 ? "undo " + stamp.undoes[0]
                                                         : "undo " + counted(std::ssize(stamp.undoes), "operation");
    const std::string effect = phrases.empty() ? "no change" : join(phrases, "; ");
    operation_.description = cause.empty() ? effect : cause + " -- " + effect;
    return std::move(operation_);
  }

 private:
  using enum OperationKind;

  void say(const JournalEntry& entry, OperationKind kind, std::string phrase) {
    kind_ = std::max(kind_, kind);
    phrases_.emplace_back(name_of(entry.subject, entry.name()), std::move(phrase));
  }

  void add(const JournalEntry& entry) {
    if (const std::string name = name_of(entry.subject, entry.name()); names_.insert(name).second)
      operation_.tables.push_back(name);
    const std::string& key = entry.name().name;
    if (entry.subject == Move::OfNamespace && key != kExistsKey)
      return say(entry, Properties, (entry.after ? "set property " : "unset property ") + key);
    const std::string noun = entry.subject == Move::OfNamespace ? "namespace"
                             : entry.subject == Move::OfView    ? "view"
                                                                : "table";
    const bool returns = !recorded_.stamp.kind.empty() && !recorded_.stamp.is_of_stream();
    if (!entry.before) say(entry, Create, (returns ? "bring back the " : "create the ") + noun);
    if (!entry.after) say(entry, Drop, "drop the " + noun);
    const bool stays = entry.before && entry.after;
    if (stays && entry.before->name != entry.after->name)
      say(entry, Rename, "rename from " + to_string(entry.before->name));
    if (stays && entry.before->value == entry.after->value) return;
    if (stays && entry.subject == Move::OfView) say(entry, Replace, "replace the view");
    if (entry.subject == Move::OfTable) add_commit(entry);
  }

  void add_commit(const JournalEntry& entry) {
    const auto before = version_if_left(scope_, recorded_.storage, entry.before);
    const auto after = version_if_left(scope_, recorded_.storage, entry.after);
    if (!before || !after) return say(entry, Write, "a metadata file of it cannot be read any more");
    const bool stays = entry.before && entry.after;
    Difference found;
    if (stays) found = difference(*before, *after);
    if (!stays)
      found = {.rows_gained = rows_in(after->head()), .rows_lost = rows_in(before->head()), .commit = after->head()};
    for (std::string& phrase : found.phrases) say(entry, found.kind, std::move(phrase));
    operation_.rows_gained += found.rows_gained;
    operation_.rows_lost += found.rows_lost;
    operation_.rows_updated += found.rows_updated;
    if (reverts_ && found.commit && entry.after && recorded_.undone_by.empty() && !operation_.reverted_by)
      operation_.reverted_by = reverts_->of(entry.after->name, found.commit->id);
    if (!found.commit || !is_by_others(recorded_) || (!stays && after->last_updated - found.commit->timestamp > 1000))
      return;
    if (recorded_.stamp.who.empty()) operation_.who = writer_of(*found.commit);
    operation_.label = label_of(*found.commit);
  }

  const Scope& scope_;
  const Recorded& recorded_;
  StandingReverts* reverts_;
  Operation operation_;
  OperationKind kind_ = Properties;
  std::set<std::string> names_;
  std::vector<std::pair<std::string, std::string>> phrases_;  // each with the name that it is about
};

// Decides which operations pass. They must be offered newest first.
class Sieve {
 public:
  Sieve(const Scope& scope, const HistoryOptions& options) : scope_(scope), options_(options) {}

  bool passes(Recorded& operation) {
    for (const JournalEntry& entry : operation.entries) {
      if (entry.stamp.size() > 2) operation.stamp = Stamp::parse(entry.stamp);
    }
    if (const auto undone = undone_by_.find(operation.id); undone != undone_by_.end()) {
      operation.undone_by = undone->second;
    } else {
      for (const std::string& id : operation.stamp.undoes) undone_by_.emplace(id, operation.id);
    }
    return is_in_scope(operation) && operation.entries.back().at <= options_.until.value_or(INT64_MAX) &&
           has_signature(operation);
  }

 private:
  bool is_in_scope(const Recorded& operation) {
    bool found = scope_.name.empty();
    for (auto entry = operation.entries.rbegin(); !scope_.name.empty() && entry != operation.entries.rend(); ++entry) {
      const auto is_named = [&](const auto& side) {
        return side && bergy::is_in_scope(scope_, entry->subject, side->name);
      };
      const bool is_property = entry->subject == Move::OfNamespace;
      const bool followed = !is_property && entry->after && followed_.erase(entry->after->value) > 0;
      if (!followed && !is_named(entry->before) && !is_named(entry->after)) continue;
      found = true;
      if (entry->before && !is_property) followed_.insert(entry->before->value);
    }
    return found;
  }

  bool fits(const std::string& who, const std::string& label) const {
    return (!options_.label || label == *options_.label) &&
           (!options_.who || lower(who).find(lower(*options_.who)) != std::string::npos);
  }

  // The label and the `who` that are asked for.
  bool has_signature(const Recorded& operation) {
    if ((!options_.label && !options_.who) || !is_by_others(operation))
      return fits(operation.stamp.who, operation.stamp.label);
    bool may_have = false;
    // If one version of a table has no such snapshot, those before it need not be read.
    for (const JournalEntry& entry : operation.entries) {
      if (entry.subject != Move::OfTable || !entry.after) continue;
      if (unsigned_.erase(entry.after->value) == 0) {
        const auto after = version_if_left(scope_, operation.storage, entry.after);
        if (!after) continue;
        if (std::ranges::any_of(after->snapshots, [&](const auto& s) { return fits(writer_of(*s), label_of(*s)); })) {
          may_have = true;
          continue;
        }
      }
      if (entry.before) unsigned_.insert(entry.before->value);
    }
    if (!may_have) return false;
    const Operation whole = described(scope_, operation);
    return fits(whole.who, whole.label);
  }

  const Scope& scope_;
  const HistoryOptions& options_;
  std::map<std::string, std::string> undone_by_;
  std::set<std::string> followed_, unsigned_;  // metadata files
};

// False if `visit` has stopped it.
bool each_journaled(Journal& journal, const std::function<bool(Recorded&)>& visit) {
  constexpr int kPage = 100;
  std::set<std::string> seen;
  for (int64_t cursor = INT64_MAX;;) {
    std::vector<JournalEntry> entries = journal.page(cursor, kPage);
    const auto first =
        std::ranges::find_if(entries, [&](const JournalEntry& entry) { return entry.sequence < cursor; });
    if (first == entries.end()) return true;
    cursor = first[std::min<ptrdiff_t>(kPage, entries.end() - first) - 1].sequence;
    std::vector<Recorded> operations;
    std::map<std::string, size_t> places;
    for (JournalEntry& entry : entries) {
      if (seen.insert(entry.operation_id).second) {
        places[entry.operation_id] = operations.size();
        operations.push_back({entry.operation_id});
      }
      if (const auto place = places.find(entry.operation_id); place != places.end())
        operations[place->second].entries.push_back(std::move(entry));
    }
    for (Recorded& operation : operations) {
      std::ranges::reverse(operation.entries);
      if (!visit(operation)) return false;
    }
  }
}

}  // namespace

void each_operation(const Scope& scope, const HistoryOptions& options, Logs logs,
                    const std::function<bool(const Recorded&)>& visit) {
  Sieve sieve(scope, options);
  const auto offer = [&](Recorded& operation) {
    scope.runtime->throw_if_interrupted();
    return operation.entries.back().at >= options.since && (!sieve.passes(operation) || visit(operation));
  };
  const auto start = journal_start(*scope.catalog);
  if (start && (!each_journaled(*scope.catalog->journal(), offer) || *start == 0)) return;
  std::vector<Recorded> operations;
  std::map<std::string, size_t> joint;  // the places of those that span tables
  for (Life& life : lives_since(scope, options.since.value_or(0) - 1, logs)) {
    for (JournalEntry& entry : life.entries) {
      if (entry.sequence != 0) continue;
      const bool spans = entry.after && operation_id_in(entry.after->value);
      const size_t place =
          spans ? joint.emplace(entry.operation_id, operations.size()).first->second : operations.size();
      if (place == operations.size()) operations.push_back({entry.operation_id, {}, life.storage});
      operations[place].entries.push_back(std::move(entry));
    }
  }
  std::ranges::stable_sort(operations, {}, [](const Recorded& operation) { return operation.entries[0].at; });
  std::ignore = std::find_if_not(operations.rbegin(), operations.rend(), offer);
}

Operation described(const Scope& scope, const Recorded& operation) { return Describer(scope, operation).run(); }

std::optional<Operation> operation_that_set_main(const Table& table, SnapshotId id, Millis time) {
  if (!table.catalog) return std::nullopt;
  const Scope scope{table.catalog, table.runtime, parts_of(table.name)};
  const std::string digits = std::to_string(id);
  std::vector<Recorded> candidates;
  each_operation(scope, {.since = time - kMinute}, Logs::All, [&](const Recorded& recorded) {
    candidates.push_back(recorded);
    return true;
  });
  std::ranges::stable_sort(candidates, {}, [&](const Recorded& one) { return std::abs(one.entries.back().at - time); });
  for (const Recorded& recorded : candidates) {
    Operation operation = described(scope, recorded);
    const size_t mention = operation.description.rfind(digits);
    if (mention != std::string::npos &&
        !operation.description.substr(mention + digits.size()).starts_with(" on branch "))
      return operation;
  }
  return std::nullopt;
}

std::optional<std::string> blind_spots(Catalog& catalog) {
  const auto start = journal_start(catalog);
  if (start == 0 || (!start && catalog.namespaces().empty())) return std::nullopt;
  if (!catalog.recovery().shows_history) {
    return "this catalog does not name a table's earlier metadata files, so its history lacks the commits;  bergy log  "
           "shows the snapshots that are left for  bergy revert  and  bergy rollback";
  }
  return fmt::format(
      "{}, so {} comes from the tables' metadata. It lacks renames, other engines' drops, namespaces and earlier "
      "versions of "
      "views, and names who made a change only for writes{}",
      start ? "the journal starts at " + format_instant(*start) : "this catalog keeps no journal",
      start ? "the history before that" : "its history",
      !start && catalog.journal() ? ". To start a journal, run  CALL system.start_journal()" : "");
}

std::vector<Operation> history(const Scope& scope, const HistoryOptions& options) {
  return at_edge([&] {
    std::vector<Recorded> chosen;
    constexpr size_t kUsualLog = 100;
    each_operation(
        scope, options,
        options.limit < kUsualLog && !options.label && !options.who && !options.until ? Logs::Newest : Logs::All,
        [&](const Recorded& operation) {
          const auto is_edge = [](const JournalEntry& entry) { return entry.trim == JournalEntry::Edge; };
          if (chosen.size() < options.limit && !std::ranges::all_of(operation.entries, is_edge))
            chosen.push_back(operation);
          return chosen.size() < options.limit;
        });
    std::vector<Operation> operations(chosen.size());
    StandingReverts reverts(*scope.catalog);
    for_many_tables(*scope.runtime, chosen.size(),
                    [&](size_t i) { operations[i] = Describer(scope, chosen[i], &reverts).run(); });
    return operations;
  });
}

}  // namespace bergy
