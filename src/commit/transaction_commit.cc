// Lands a transaction, if what it has read still holds.
#include <algorithm>

#include "commit/transaction.h"

namespace bergy {
namespace {

// Files that were written in the transaction may hold ids that its earlier steps gave out: of columns and specs, or of
// rows that it then moved. Those steps must give out the same ones now.
Step require_same_ids(const std::shared_ptr<const TableMetadata>& before, const TableMetadata& after) {
  const auto layout = [](const TableMetadata& m) {
    return std::tuple(m.last_column_id, m.current_schema_id, m.specs.size(), m.default_spec_id, m.sort_orders.size());
  };
  const bool gave_layout_ids = layout(*before) != layout(after);
  const auto overwrites_after_new_ids = [&](const auto& snapshot) {
    return snapshot->operation() == "overwrite" && snapshot->first_row_id > before->next_row_id;
  };
  const bool moved_own_rows =
      after.format_version >= 3 && std::ranges::any_of(after.snapshots, overwrites_after_new_ids);
  return [=](const Table& now, Attempt&) {
    if ((gave_layout_ids && layout(*now.metadata) != layout(*before)) ||
        (moved_own_rows && now.metadata->next_row_id != before->next_row_id)) {
      const Snapshot* head = now.metadata->head();
      throw Error(
          Conflict,
          fmt::format("cannot commit to {}: another commit has taken column or row ids that this transaction uses{}",
                      to_string(now.name), head ? "\n  " + describe(*head) : ""),
          "nothing was changed; run the transaction again");
    }
    return std::vector<Update>();
  };
}

void verify_now(const Table& base, const std::vector<Step>& checks) try {
  if (!checks.empty()) commit(detached(base.refreshed()), checks);
} catch (const Error& error) {
  if (error.kind != NotFound) throw;
  fail(Conflict, "cannot commit: someone else has dropped or renamed {}, which was read", to_string(base.name));
}

}  // namespace

JointCommit::Naming OpenTransaction::Item::naming() const { return {name == old_name() ? std::nullopt : name, !name}; }

// Every query counts, also one that came before the first write or changed nothing.
std::vector<Step> OpenTransaction::Item::read_checks() const {
  std::map<std::string, Expr> regions;
  for (const auto& read : reads) {
    Expr& region = regions.try_emplace(read->state.branch, Expr{Expr::False}).first->second;
    region = std::move(region) || read->region;
  }
  std::vector<Step> all = checks;
  for (auto& [branch, region] : regions) {
    const Snapshot* start = head_of(base, {branch, true});
    if (region.op == Expr::False) continue;
    all.push_back(
        verify({start ? std::optional(start->id) : std::nullopt, {std::move(region)}, kAnyChange}, {branch, true}));
  }
  return all;
}

void OpenTransaction::verify_reads() {
  for (const Item& item : items_) verify_now(item.base, item.read_checks());
}

OpenTransaction::Landed OpenTransaction::land(const std::function<void()>& also_verify) {
  Landed landed;
  if (!changes_anything()) return landed;
  std::list<std::vector<Step>> steps;
  std::vector<TableSteps> parts, only_read;
  std::vector<JointCommit::OfView> views;
  for (const Item& item : items_) {
    if (item.is_new() && !item.name) continue;
    if (!item.name) {
      landed.dropped.emplace_back(item.view ? EntryType::View : EntryType::Table, item.old_name(),
                                  item.view ? item.view->base.metadata_location : item.base.metadata_location);
    }
    if (item.view && item.changes()) views.push_back({item.view->base, item.view->next, item.naming()});
    if (item.view) continue;
    std::vector<Step>& own = steps.emplace_back(item.read_checks());
    if (!item.changes() && !own.empty() && !item.base.read_only) only_read.push_back({item.base, own});
    if (!item.changes()) continue;
    if (item.name) {
      own.push_back(require_same_ids(item.base.metadata, *item.state.metadata));
    } else {
      own.emplace_back([&landed, place = landed.dropped.size() - 1](const Table& now, Attempt&) {
        std::get<std::string>(landed.dropped[place]) = now.metadata_location;  // a rival may have committed since
        return std::vector<Update>();
      });
    }
    own.insert(own.end(), item.steps.begin(), item.steps.end());
    parts.push_back({item.base, own, item.name ? item.data.get() : nullptr, item.naming()});
  }
  // What the catalog cannot hold still is looked at just before each attempt.
  if (!only_read.empty() && base_->atomicity() != Atomicity::OneTable) {
    parts.insert(parts.end(), only_read.begin(), only_read.end());
    only_read.clear();
  }
  const Step look = [&](const Table&, Attempt&) {
    for (const TableSteps& part : only_read) verify_now(part.table, {part.steps.begin(), part.steps.end()});
    if (also_verify) also_verify();
    return std::vector<Update>();
  };
  if (!parts.empty()) {
    steps.emplace_back(parts[0].steps.begin(), parts[0].steps.end()).push_back(look);
    parts[0].steps = steps.back();
  } else if (also_verify) {
    also_verify();
  }
  if (parts.size() == 1 && parts[0].naming.stays() && views.empty()) {
    landed.table = bergy::commit(parts[0].table, parts[0].steps, parts[0].files);
  } else {
    bergy::commit({base_, runtime_}, parts, views);
  }
  return landed;
}

void OpenTransaction::rebase() {
  pin();
  std::erase_if(names_, [](const auto& named) { return named.second && !named.second->changes(); });
  items_.remove_if([](const Item& item) { return !item.changes(); });
  for (Item& item : items_) {
    const Name name = item.old_name();
    const auto fail_changed = [&] { fail(Conflict, "someone else has changed {} meanwhile", to_string(name)); };
    item.reads.clear();
    item.checks.clear();
    if (item.is_new() && moment_->type_of(name)) fail_changed();
    if (item.is_new()) continue;
    if (item.view) {
      if (moment_->type_of(name) != EntryType::View ||
          moment_->view(name).metadata_location != item.view->base.metadata_location)
        fail_changed();
      continue;
    }
    const Table* now = moment_->table(name);
    if (!now || now->metadata->uuid != item.base.metadata->uuid) fail_changed();
    if (now->metadata_location == item.base.metadata_location) continue;
    std::vector<Step> steps = {require_same_ids(item.base.metadata, *item.state.metadata)};
    if (now->metadata->current_schema_id != item.base.metadata->current_schema_id) fail_changed();
    steps.insert(steps.end(), item.steps.begin(), item.steps.end());
    item.base = *now;
    item.state = preview(item, detached(item.base), steps);
    item.state.name = item.name.value_or(name);
  }
}

}  // namespace bergy
