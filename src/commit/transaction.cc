// What a transaction shows, and what it collects. transaction_commit.cc lands it.
#include "commit/transaction.h"

#include <algorithm>

#include "bergy/util/time.h"
#include "catalog/file_catalogs.h"
#include "catalog/joint.h"
#include "storage/adapters.h"

namespace bergy {

OpenTransaction::OpenTransaction(const Scope& catalog, Options options)
    : ForwardingCatalog(catalog.catalog), runtime_(catalog.runtime), options_(std::move(options)), tracked_(base_) {}

void OpenTransaction::pin() {
  began_ = runtime_->clock->now();
  moment_.emplace(base_).pin();
}

Moment& OpenTransaction::moment() {
  if (!moment_) pin();
  return *moment_;
}

void OpenTransaction::start_from(const Table& table) {
  moment_.emplace(base_);
  add_item(table);
}

bool OpenTransaction::Item::changes() const {
  if (is_new()) return name.has_value();
  return name != old_name() || !steps.empty() || (view && view->next);
}

OpenTransaction::Item& OpenTransaction::add_item(const Table& base) {
  Item& item = items_.emplace_back();
  item.base = base;
  if (options_.rehearses) item.base.storage = rehearsal_storage(base.storage, std::nullopt);
  item.state = detached(item.base);
  item.data = std::make_unique<NewFiles>(item.base.storage);
  item.previews = std::make_unique<NewFiles>(item.base.storage);
  item.name = base.name;
  return *(names_[base.name] = &item);
}

OpenTransaction::Item* OpenTransaction::find(const Name& name) {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

OpenTransaction::Item& OpenTransaction::require(const Name& name, std::optional<EntryType> type) {
  if (!type) type = type_of(name);
  if (Item* item = find(name); item && item->view.has_value() == (type == EntryType::View)) return *item;
  if (!names_.contains(name) && type == EntryType::View) {
    Item item{.view = {{moment().view(name)}}, .name = name};
    return *(names_[name] = &items_.emplace_back(std::move(item)));
  }
  if (const Table* table = names_.contains(name) ? nullptr : moment().table(name)) return add_item(*table);
  fail(NotFound, "there is no {} {}", type == EntryType::View ? "view" : "table", to_string(name));
}

std::vector<std::string> OpenTransaction::list(const Namespace& space, EntryType type) {
  std::vector<std::string> leaves = base_->list(space, type);
  std::erase_if(leaves, [&](const std::string& leaf) { return names_.contains({space, leaf}); });
  for (const auto& [name, item] : names_) {
    if (name.space == space && type_of(name) == type) leaves.push_back(name.name);
  }
  std::ranges::sort(leaves);
  return leaves;
}

std::optional<EntryType> OpenTransaction::type_of(const Name& name) {
  if (const Item* item = find(name)) return item->view ? EntryType::View : EntryType::Table;
  return names_.contains(name) ? std::nullopt : moment().type_of(name);
}

Table OpenTransaction::load(const Name& name) {
  Item& item = require(name, EntryType::Table);
  if (tracks_loads_ && item.checks.empty() && !item.is_new()) {
    item.checks.emplace_back([seen = item.base.metadata](const Table& now, Attempt&) {
      const Snapshot *before = seen->head(), *head = now.metadata->head();
      if ((before && head ? before->id != head->id : before != head) ||
          seen->current_schema_id != now.metadata->current_schema_id)
        fail(Conflict, "{} has changed since it was read", to_string(now.name));
      return std::vector<Update>();
    });
  }
  return adopt(item.state);
}

View OpenTransaction::load_view(const Name& name) {
  const auto& [base, next, naming] = *require(name, EntryType::View).view;
  return {name, base.metadata_location, next.value_or(base.metadata)};
}

void OpenTransaction::permit(const std::string& change) {
  throw Error(Unsupported, fmt::format("cannot {} inside a transaction", change), "COMMIT or ROLLBACK first");
}

void OpenTransaction::admit(const Name& name) {
  if (options_.before_change) options_.before_change();
  const auto other =
      std::ranges::find_if(items_, [&](const Item& item) { return item.changes() && item.name != name; });
  if (other == items_.end() || base_->atomicity() != Atomicity::OneTable) return;
  throw Error(Unsupported,
              fmt::format("cannot change {} as well as {}: this catalog commits one table at a time", to_string(name),
                          to_string(other->old_name())),
              fmt::format("COMMIT first; to change both at once, {}", kNeedsAtomicCatalog));
}

void OpenTransaction::require_everything(std::string_view change) {
  if (options_.before_change) options_.before_change();
  if (base_->atomicity() == Atomicity::Everything) return;
  throw Error(Unsupported, fmt::format("this catalog cannot {} inside a transaction", change),
              "COMMIT or ROLLBACK first; SQLite, PostgreSQL and Nessie can");
}

void OpenTransaction::require_free(const Name& name) {
  check_name(name.name, "table");
  if (type_of(name)) fail(AlreadyExists, "{} already exists", to_string(name));
  if (!base_->namespace_properties(name.space)) fail_no_namespace(name.space);
}

// A name that the transaction has freed is still taken in the catalog, and so is its folder.
Table OpenTransaction::stage(const Name& name) {
  admit(name);
  require_free(name);
  if (!names_.contains(name)) return adopt(base_->stage(name));
  Table staged = base_->stage({name.space, name.name + "-" + runtime_->random->uuid()});
  staged.name = name;
  return adopt(std::move(staged));
}

void OpenTransaction::rename(const Name& from, const Name& to) {
  require_everything("rename " + to_string(from));
  Item& item = require(from);
  require_free(to);
  Table renamed = item.state;
  renamed.name = to;
  if (!item.view) base_->vet(item.base, &renamed);
  item.state = std::move(renamed);
  if (item.is_new()) (item.view ? item.view->base.name : item.base.name) = to;
  item.name = to;
  names_[from] = nullptr;
  names_[to] = &item;
}

void OpenTransaction::drop(const Name& name) {
  require_everything("drop " + to_string(name));
  Item& item = require(name);
  if (!item.view) base_->vet(item.base, nullptr);
  item.name.reset();
  item.steps.clear();
  names_[name] = nullptr;
}

void OpenTransaction::put_view(const Name& name, const ViewVersion& version, const Properties& properties,
                               bool replace) {
  require_everything("create or replace the view " + to_string(name));
  const Millis now = runtime_->clock->now();
  const View base = replace && type_of(name) == EntryType::View ? load_view(name) : View{name};
  commit_view(base, !base.metadata.json.empty() ? replace_view_version(base.metadata, version, properties, now)
                                                : create_view_metadata(version, properties, runtime_->random->uuid(),
                                                                       stage(name).metadata->location, now));
}

std::optional<View> OpenTransaction::commit_view(const View& base, const ViewMetadata& next) {
  require_everything("create or replace the view " + to_string(base.name));
  if (base.metadata.json.empty()) {
    require_free(base.name);
    names_[base.name] = &items_.emplace_back(Item{.view = {{base}}, .name = base.name});
  }
  require(base.name, EntryType::View).view->next = next;
  return load_view(base.name);
}

Table OpenTransaction::preview(const Item& item, const Table& state, std::span<const Step> steps) {
  // The snapshots of the earlier statements are no rivals of this one.
  std::vector<Step> all = {[&](const Table& now, Attempt& attempt) {
    for (const auto& snapshot : now.metadata->snapshots) {
      if (!item.base.metadata->snapshots.find(snapshot->id)) attempt.own_snapshots.insert(snapshot->id);
    }
    return std::vector<Update>();
  }};
  all.insert(all.end(), steps.begin(), steps.end());
  Table next = bergy::commit(state, all, item.previews.get());
  base_->vet(item.base, &next);
  return next;
}

Table OpenTransaction::add(const Table& state, std::span<const Step> steps, NewFiles* files) {
  admit(state.name);
  Item* item = find(state.name);
  const bool creates = item == nullptr;
  const bool was_freed = names_.contains(state.name);
  if (creates) {
    item = &add_item(state);
    item->base.catalog = base_;
  }
  try {
    item->state = preview(*item, item->state, steps);
  } catch (...) {
    if (!creates) throw;
    items_.pop_back();
    names_.erase(state.name);
    if (was_freed) names_[state.name] = nullptr;
    throw;
  }
  item->steps.insert(item->steps.end(), steps.begin(), steps.end());
  if (files) item->data->adopt(files->release());
  return adopt(item->state);
}

std::optional<SnapshotId> OpenTransaction::start_of(const Table& state, const Target& target) {
  const Item* item = find(state.name);
  const Snapshot* at = head_of(state, target);
  while (at && !(item && item->base.metadata->snapshots.find(at->id)))
    at = at->parent_id ? state.metadata->snapshots.find(*at->parent_id) : nullptr;
  return at ? std::optional(at->id) : std::nullopt;
}

bool OpenTransaction::changes_anything() const { return std::ranges::any_of(items_, &Item::changes); }

void OpenTransaction::track(std::shared_ptr<const TableRead> read) {
  Item* item = find(read->table.name);
  if (!item || item->is_new() || read->state.branch.empty()) return;
  if (item->reads.empty() && item->base.catalog && !moment().is_pinned()) tracked_.put(item->base);
  item->reads.push_back(std::move(read));
}

void OpenTransaction::track_all_loads(const std::function<void()>& work) {
  tracks_loads_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&tracks_loads_, [](bool* flag) { *flag = false; });
  work();
}

void OpenTransaction::require_one_moment() {
  constexpr Millis kLongestCommit = 10 * kMinute;  // with the difference between clocks
  const std::vector<Name> changed = tracked_.changed();
  if (changed.empty()) return;
  // A table that has been quiet since long before the transaction is in no commit that the others have missed.
  const auto is_quiet = [&](const Name& name) {
    return std::ranges::count(changed, name) == 0 &&
           tracked_.table(name)->metadata->last_updated < began_ - kLongestCommit;
  };
  if (std::ranges::all_of(tracked_.unconfirmed(), is_quiet)) return tracked_.confirm();
  throw Error(Conflict,
              fmt::format("{} has changed since the transaction read it, and this catalog cannot show the other "
                          "tables as they were then",
                          to_string(changed[0])),
              "ROLLBACK, and run it again; one query that reads them all always sees one moment");
}

bool OpenTransaction::may_mix_moments() {
  const auto has_moved = [&](const Item& item) {
    return !item.view && !item.is_new() && !base_->is_current(item.base);
  };
  return !moment().is_pinned() && base_->atomicity() != Atomicity::OneTable && items_.size() > 1 &&
         std::ranges::any_of(items_, has_moved);
}

void OpenTransaction::discard() {
  names_.clear();
  items_.clear();
}

}  // namespace bergy
