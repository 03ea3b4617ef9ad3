#include "lake/rearrange.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/edge.h"
#include "base/shell.h"
#include "bergy/util/text.h"
#include "catalog/joint.h"
#include "lake/entry_plan.h"
#include "maintenance/gc/purge.h"

namespace bergy {
namespace {

EntryType entry_type(const EntryPlan& plan) {
  return plan.subject == Move::OfView ? EntryType::View : EntryType::Table;
}

// Opens an operation, unless a statement has.
class AsOperation {
 public:
  explicit AsOperation(Author& author) : author_(author.is_open() ? nullptr : &author) {
    if (author_) author_->begin("", std::nullopt);
  }
  AsOperation(const AsOperation&) = delete;
  AsOperation& operator=(const AsOperation&) = delete;
  ~AsOperation() {
    if (author_) author_->end();
  }

 private:
  Author* author_;
};

class Rearranger {
 public:
  Rearranger(const Scope& scope, const std::string& kind, const UndoOptions& options)
      : scope_(scope), catalog_(*scope.catalog), kind_(kind), options_(options) {}

  // False if someone else has committed first.
  bool attempt(const Intent& intent) {
    plan(intent);
    check_names();
    if (!options_.dry_run) catalog_.author().declare(kind_, intent.undoes);
    const auto changing = std::ranges::count_if(plans_, &EntryPlan::changes);
    if (changing == 0 && done_.empty() && kind_ == "undo") refuse_if_gone();
    const bool together = can_go_together();
    if (!together && changing > 1 && !options_.table_by_table) {
      throw Error(Unsupported,
                  fmt::format("this would change {} tables, and this catalog cannot change them at once", changing),
                  "nothing was changed; to go one table at a time, add --table-by-table, or table_by_table => true. If "
                  "that is cut short, run it again");
    }
    if (!options_.dry_run && !(together ? apply_together() : apply_in_turn())) return false;
    std::ranges::stable_partition(plans_,
                                  [](const EntryPlan& plan) { return !plan.end && plan.subject != Move::OfNamespace; });
    for (EntryPlan& plan : plans_) finish(plan);
    done_.insert(done_.end(), intent.remarks.begin(), intent.remarks.end());
    return true;
  }

  std::vector<UndoStep> steps() && { return std::move(done_); }

 private:
  // Only a SQL catalog takes namespaces, and entries that come back, as parts of one commit.
  bool can_go_together() const {
    const auto is_there = [](const EntryPlan& plan) { return plan.subject != Move::OfNamespace && plan.exists; };
    return catalog_.journal() || (catalog_.atomicity() == Atomicity::Everything &&
                                  std::ranges::all_of(plans_, is_there) && missing_namespaces().empty());
  }

  // The same from one attempt to the next, as long as the same changes are to be taken back.
  static std::string key_of(const Goal& goal) {
    std::string key = goal.life.entries.empty() ? "" : goal.life.entries[0].operation_id;
    for (const auto& [before, after] : goal.transitions) key += fmt::format("\n{}\n{}", before, after);
    return key;
  }

  void plan(const Intent& intent) {
    std::map<std::string, std::optional<TableReversal>> earlier;
    for (size_t i = 0; i < plans_.size(); ++i) {
      if (plans_[i].table && !plans_[i].table->empty()) earlier[keys_[i]] = std::move(plans_[i].table);
    }
    std::vector<std::optional<TableReversal>> kept;
    kept.reserve(intent.goals.size());
    keys_.clear();
    for (const Goal& goal : intent.goals) kept.push_back(std::exchange(earlier[keys_.emplace_back(key_of(goal))], {}));
    plans_ = std::vector<EntryPlan>(intent.goals.size());
    const auto work = [&](size_t i) {
      try {
        plans_[i] = plan_entry(scope_, intent.goals[i], kind_ == "rewind", options_, std::move(kept[i]));
      } catch (Error& error) {
        if (error.kind == NotFound && plans_.size() > 1 && kind_ != "undrop")
          error.hint = "nothing was changed; to leave it out and do the rest, " + std::string(kHowToAccept);
        throw;
      }
    };
    if (kind_ == "rewind") return for_many_tables(*scope_.runtime, plans_.size(), work);
    for (size_t i = 0; i < plans_.size(); ++i) work(i);  // a revert takes all the cores, and its share of the memory
  }

  void refuse_if_gone() const {
    for (const EntryPlan& plan : plans_) {
      if (!plan.table || !plan.table->was_gone) continue;
      throw Error(
          Conflict,
          fmt::format("there is nothing to undo in {}: {}", to_string(plan.last.name), join(plan.actions, "; ")),
          "it was rolled back or replaced; see  bergy history " + table_word(plan.last.name));
    }
  }

  void check_names() {
    std::set<Name> vacated, taken;
    for (const EntryPlan& plan : plans_) {
      if (plan.vacates()) vacated.insert(plan.last.name);
    }
    Neighbours neighbours(scope_.catalog);
    for (const EntryPlan& plan : plans_) {
      if (!plan.moves()) continue;
      if (plan.subject == Move::OfNamespace) {
        if (!plan.end && plan.last.name.name == kExistsKey && kind_ != "rewind")
          require_emptied(plan.last.name.space, vacated);
        continue;
      }
      if (!plan.end) continue;
      const Name& name = plan.end->name;
      if (!taken.insert(name).second || (!vacated.contains(name) && catalog_.type_of(name))) {
        throw Error(AlreadyExists, fmt::format("the name {} is in use again", to_string(name)),
                    fmt::format("nothing was changed; rename or drop what has it now{}",
                                plan.exists ? "" : ", or UNDROP the old one AS another_name"));
      }
      if (!plan.exists && plan.table) refuse_twin(plan.table->base, neighbours, vacated);
    }
  }

  static void refuse_twin(const Table& dropped, Neighbours& neighbours, const std::set<Name>& vacated) {
    if (const auto twin = neighbours.twin_of(dropped); twin && !vacated.contains(*twin)) {
      throw Error(AlreadyExists,
                  fmt::format("the dropped table {} has been registered again, as {}", to_string(dropped.name),
                              to_string(*twin)),
                  "nothing was changed; use that one, or drop it first, without PURGE");
    }
  }

  void require_emptied(const Namespace& space, const std::set<Name>& vacated) {
    for (const EntryType type : {EntryType::Table, EntryType::View}) {
      for (const std::string& leaf : catalog_.list(space, type)) {
        if (!vacated.contains({space, leaf}))
          Verdict(to_string(space), false).refuse("it holds " + leaf, "drop that first");
      }
    }
  }

  // The namespaces that an entry is to be in, and that nothing else brings back.
  std::set<Namespace> missing_namespaces() const {
    std::set<Namespace> spaces;
    for (const EntryPlan& plan : plans_) {
      if (plan.subject != Move::OfNamespace && plan.end && plan.moves()) spaces.insert(plan.end->name.space);
    }
    for (const EntryPlan& plan : plans_) {
      if (plan.subject == Move::OfNamespace && plan.end) spaces.erase(plan.end->name.space);
    }
    std::erase_if(spaces, [&](const Namespace& space) { return catalog_.namespace_properties(space).has_value(); });
    return spaces;
  }

  std::vector<Move> moves() const {
    std::vector<Move> all;
    for (const Namespace& space : missing_namespaces())
      all.push_back({Move::OfNamespace, {}, {{{space, kExistsKey}, "true"}}});
    for (const EntryPlan& plan : plans_) {
      if (plan.moves()) all.push_back({plan.subject, plan.exists ? std::optional(plan.last) : std::nullopt, plan.end});
    }
    return in_working_order(all);
  }

  static void add_commit(const EntryPlan& plan, Rearrangement& changes, std::deque<NewFiles>& manifests) {
    const TableReversal& reversal = *plan.table;
    Table base = reversal.base;
    base.name = plan.end->name;
    const Table result = commit(reversal.start, reversal.steps, &manifests.emplace_back(base.storage));
    changes.tables.emplace_back(std::move(base), *result.metadata);
  }

  // Sends changes whose files `plans` and `manifests` hold.
  bool send(const Rearrangement& changes, std::span<EntryPlan> plans, std::deque<NewFiles>& manifests) {
    std::vector<std::pair<NewFiles*, std::vector<std::string>>> sent;
    sent.reserve(manifests.size() + plans.size());
    for (NewFiles& files : manifests) sent.emplace_back(&files, files.release());
    for (EntryPlan& plan : plans) {
      if (plan.table) sent.emplace_back(plan.table->files.get(), plan.table->files->release());
    }
    const auto take_back_files = [&] {
      for (const auto& [files, paths] : sent) files->adopt(paths);
    };
    try {
      for (const auto& [base, next] : changes.tables) base.storage->sync();
      scope_.runtime->throw_if_interrupted();
      if (catalog_.rearrange(changes)) return true;
    } catch (const Error& error) {
      if (error.kind == CommitUnknown) {
        throw Error(CommitUnknown, fmt::format("it is not known whether the {} landed: {}", kind_, error.message),
                    "no file was deleted; before you try again, look for it in  bergy history");
      }
      take_back_files();
      throw;
    }
    take_back_files();
    return false;
  }

  bool apply_together() {
    Rearrangement changes{moves()};
    std::deque<NewFiles> manifests;
    for (const EntryPlan& plan : plans_) {
      if (plan.table && !plan.table->empty()) add_commit(plan, changes, manifests);
      if (plan.view) changes.views.push_back(*plan.view);
      if (plan.table && !plan.exists) call_off_purge(plan.table->base);
    }
    if (changes.moves.empty() && changes.tables.empty() && changes.views.empty()) {
      // An empty commit records it as undone, so that the next undo goes on to the operation before.
      const auto any = std::ranges::find_if(plans_, [](const EntryPlan& plan) { return plan.table.has_value(); });
      if (any == plans_.end() || kind_ != "undo") return true;
      const Table& base = any->table->base;
      changes.tables.emplace_back(base, apply(*base.metadata, {}, scope_.runtime->clock->now()));
    }
    if (!send(changes, plans_, manifests)) return false;
    for (const EntryPlan& plan : plans_) {
      if (plan.vacates() && !plan.end)
        record_drop(catalog_, *scope_.runtime, entry_type(plan), plan.last.name, plan.last.value);
    }
    return true;
  }

  // Each entry that is done needs nothing the next time, so running it again goes on where it stopped.
  bool apply_in_turn() {
    for (const Namespace& space : missing_namespaces()) catalog_.create_namespace(space, {});
    for (const bool drops : {true, false}) {
      for (EntryPlan& plan : plans_) {
        if (plan.end.has_value() == drops || !plan.changes()) continue;
        if (!apply_alone(plan)) return false;
        finish(plan);
      }
    }
    return true;
  }

  bool apply_alone(EntryPlan& plan) {
    if (!plan.end) return drop_keeping_files(catalog_, *scope_.runtime, plan.last.name, entry_type(plan)), true;
    if (!plan.exists && plan.subject == Move::OfView) return register_view(plan), true;
    if (!plan.exists) register_table(catalog_, plan.end->name, plan.last.value);
    if (!plan.table || plan.table->empty()) return true;
    TableReversal& reversal = *plan.table;
    const Table table = catalog_.load(plan.end->name);
    const auto is_as_planned = [&](const Table& now) {
      return now.metadata->uuid == reversal.base.metadata->uuid &&
             now.metadata->last_updated == reversal.base.metadata->last_updated;
    };
    if (reversal.revives()) return is_as_planned(table) && apply_revival(plan);
    std::vector<Step> steps = {[&](const Table& now, Attempt&) {
      if (!is_as_planned(now) && !reversal.survives(*now.metadata)) fail(Conflict, "another commit came first");
      return std::vector<Update>();
    }};
    steps.insert(steps.end(), reversal.steps.begin(), reversal.steps.end());
    try {
      commit(table, steps, reversal.files.get());
    } catch (const Error& error) {
      if (error.kind != Conflict) throw;
      return false;
    }
    return true;
  }

  void register_view(const EntryPlan& plan) try {
    catalog_.register_view(plan.end->name, plan.last.value);
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    throw Error(NotFound,
                fmt::format("cannot bring back {}: the catalog has deleted its file", to_string(plan.last.name)),
                "create it again");
  }

  // Iceberg's updates cannot add an old snapshot, so this needs a catalog that takes a whole metadata file.
  bool apply_revival(EntryPlan& plan) try {
    Rearrangement changes;
    std::deque<NewFiles> manifests;
    add_commit(plan, changes, manifests);
    return send(changes, {&plan, 1}, manifests);
  } catch (const Error& error) {
    if (error.kind != Unsupported) throw;
    throw Error(Unsupported,
                fmt::format("this catalog cannot take back an expired snapshot of {}", to_string(plan.last.name)),
                fmt::format("find it with  bergy why {0}, and bring its rows back with  bergy restore {0} ID recovered",
                            table_word(plan.last.name)));
  }

  void forget_drop(const Move::Side& last) {
    try {
      if (journal_start(catalog_) == 0) return;
      for (const DropRecord& record : drop_records(catalog_, {&last.name.space, 1})) {
        if (record.metadata_location == last.value) remove_record(catalog_, record);
      }
    } catch (const Error& error) {
      scope_.runtime->warn(
          fmt::format("{} is back, but the record of its drop is left: {}", to_string(last.name), error.message));
    }
  }

  void finish(EntryPlan& plan) {
    if (!options_.dry_run && !plan.exists && plan.end && plan.subject != Move::OfNamespace) forget_drop(plan.last);
    const std::string name = name_of(plan.subject, plan.last.name);
    for (std::string& action : std::exchange(plan.actions, {})) done_.push_back({name, std::move(action)});
    plan.table.reset();
  }

  const Scope& scope_;
  Catalog& catalog_;
  const std::string& kind_;
  const UndoOptions& options_;
  std::vector<EntryPlan> plans_;
  std::vector<std::string> keys_;  // of the plans' goals
  std::vector<UndoStep> done_;
};

}  // namespace

std::vector<UndoStep> rearrange(const Scope& scope, const std::string& kind, const UndoOptions& options,
                                const std::function<Intent()>& intend) {
  return at_edge([&] {
    constexpr int kMostAttempts = 50;
    const AsOperation operation(scope.catalog->author());
    Rearranger rearranger(scope, kind, options);
    for (int attempts = 1; !rearranger.attempt(intend()); ++attempts) {
      if (attempts == kMostAttempts)
        throw Error(Conflict, fmt::format("cannot {}: others keep committing first", kind),
                    "stop the writers, and run it again");
      scope.runtime->clock->sleep(
          static_cast<Millis>(scope.runtime->random->next() % static_cast<uint64_t>(2 * attempts)));
    }
    return std::move(rearranger).steps();
  });
}

}  // namespace bergy
