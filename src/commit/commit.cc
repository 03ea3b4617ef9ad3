#include "commit/commit.h"

#include <algorithm>
#include <deque>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/author.h"
#include "catalog/joint.h"
#include "catalog/landing.h"
#include "catalog/layout.h"
#include "catalog/metastore.h"
#include "catalog/requirements.h"
#include "format/clones.h"
#include "format/properties.h"
#include "format/types.h"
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

[[noreturn]] void fail_unknown(const JointCommit& joint, const std::string& reason) {
  std::vector<std::string> names;
  std::string hint = "look at the table before you try again";
  for (const JointCommit::OfTable& part : joint.tables) {
    if (part.changes()) names.push_back(to_string(part.base.name));
    if (const Snapshot* ours = added_snapshot(part.commit))
      hint = fmt::format("before you try again, look for snapshot {} in {}.snapshots", ours->id, names.back());
  }
  for (const JointCommit::OfView& part : joint.views) names.push_back(to_string(part.base.name));
  throw Error(CommitUnknown,
              fmt::format("it is not known whether the commit to {} landed: {}", join(names, ", "), reason),
              "no file was deleted; " + hint);
}

bool is_plain(const JointCommit& joint) {
  return joint.tables.size() == 1 && joint.tables[0].naming.stays() && joint.views.empty();
}

CommitOutcome offer(Catalog& catalog, const JointCommit& joint) {
  try {
    return is_plain(joint) ? catalog.commit(joint.tables[0].base, joint.tables[0].commit)
                           : catalog.commit_together(joint);
  } catch (const Unsettled&) {
    throw;
  } catch (const Error& error) {
    if (error.kind != CommitUnknown) throw;
    return OutcomeUnknown{error.message};
  } catch (const std::exception& error) {  // such as running out of memory, perhaps after the swap
    return OutcomeUnknown{error.what()};
  }
}

// Nullopt if it was stale. Throws CommitUnknown, or else an error that means the commit has not landed.
std::optional<Table> send(Catalog& catalog, const JointCommit& joint) {
  CommitOutcome outcome = offer(catalog, joint);
  if (auto* committed = std::get_if<Committed>(&outcome)) return std::move(committed->table);
  if (std::holds_alternative<Stale>(outcome)) return std::nullopt;
  // That it has not landed so far is no answer: the request may still be on its way. For a joint commit, the catalog
  // has looked already.
  CommitOutcome seen = is_plain(joint) ? after_refusal(joint.tables[0].base, joint.tables[0].commit, "") : Stale{};
  if (auto* committed = std::get_if<Committed>(&seen)) return std::move(committed->table);
  fail_unknown(joint, std::get<OutcomeUnknown>(outcome).reason);
}

Attempt attempt_on(const Table& base, const Table& first) {
  const auto schema = [](const Table& table) {
    return table.metadata->schemas.empty() ? nullptr : &table.metadata->schema();
  };
  const bool changed = schema(first) && schema(first) != schema(base) && schema(first)->fields != schema(base)->fields;
  bool returned = false;
  for_each_field(changed ? schema(base)->fields : std::span<const Field>(), [&](const Field& field) {
    returned = returned || (field.id <= first.metadata->last_column_id && !find_field(schema(first)->fields, field.id));
  });
  return {NewFiles(base.storage),           {},       changed ? schema(first) : nullptr,
          changed ? schema(base) : nullptr, returned, base.catalog ? base.catalog->author().label() : ""};
}

// Orphan removal takes files that have waited for their commit for days, the oldest first. Ours are younger than the
// table's last commit, so they need a look only if that is old.
void require_not_removed(const Table& first, const std::vector<std::string>& files) {
  if (files.empty() || first.metadata_location.empty()) return;
  if (first.runtime->clock->now() - first.metadata->last_updated < kDay - kHour || first.storage->exists(files[0]))
    return;
  throw Error(Conflict,
              fmt::format("cannot commit to {}: the write took so long that {} was removed as an orphan",
                          to_string(first.name), files[0]),
              "nothing was changed; run it again");
}

// One attempt on one table, and the files that it sends.
class Offering {
 public:
  Offering(const Table& base, const TableSteps& part) : attempt(attempt_on(base, part.table)), part_(part) {}

  Attempt attempt;

  void release() {
    metadata_files_ = attempt.files.release();
    if (part_.files) data_files_ = part_.files->release();
  }
  void require_files() const { require_not_removed(part_.table, data_files_); }
  void take_back() {
    attempt.files.adopt(metadata_files_);
    if (part_.files) part_.files->adopt(data_files_);
  }

 private:
  const TableSteps& part_;
  std::vector<std::string> metadata_files_, data_files_;
};

class CommitLoop {
 public:
  CommitLoop(const Scope& scope, std::span<const TableSteps> parts, const std::vector<JointCommit::OfView>& views)
      : scope_(scope), parts_(parts), joint_{{}, views} {
    for (const TableSteps& part : parts) joint_.tables.push_back({part.table, {}, part.naming});
  }

  // Returns the first table.
  Table run() {
    Backoff backoff(scope_.runtime, parts_.empty() ? Properties() : parts_[0].table.metadata->properties);
    for (;;) {
      if (auto landed = try_once()) return *std::move(landed);
      const bool again = backoff.wait();
      if (is_plain(joint_)) joint_.tables[0].base = joint_.tables[0].base.refreshed();
      if (!is_plain(joint_)) refresh_all();
      if (!again) give_up();
    }
  }

 private:
  void prepare_all(std::deque<Offering>& offerings) {
    for (size_t i = 0; i < parts_.size(); ++i) {
      JointCommit::OfTable& part = joint_.tables[i];
      part.commit = prepare(part.base, parts_[i].steps, offerings.emplace_back(part.base, parts_[i]).attempt);
      if (part.changes() && part.base.read_only) throw Error(*part.base.read_only);
    }
  }

  // Nullopt if it has to be tried again.
  std::optional<Table> try_once() {
    std::deque<Offering> offerings;
    try {
      prepare_all(offerings);
    } catch (const SnapshotExpired&) {
      return std::nullopt;
    }
    scope_.runtime->throw_if_interrupted();
    if (joint_.views.empty() && std::ranges::none_of(joint_.tables, &JointCommit::OfTable::changes))
      return parts_.empty() ? Table() : joint_.tables[0].base;
    if (!scope_.catalog) {
      Table result = with_updates(joint_.tables[0].base, joint_.tables[0].commit.updates);
      const auto written = offerings[0].attempt.files.release();
      if (parts_[0].files) parts_[0].files->adopt(written);
      return result;
    }
    std::ranges::for_each(offerings, &Offering::release);
    try {
      std::ranges::for_each(offerings, &Offering::require_files);
      std::optional<Table> landed = send(*scope_.catalog, joint_);
      if (!landed) std::ranges::for_each(offerings, &Offering::take_back);
      if (landed && is_plain(joint_))
        scope_.catalog->author().made(
            {operation_id_of(table_id(*landed->metadata), landed->metadata_location), landed->name});
      return landed;
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) std::ranges::for_each(offerings, &Offering::take_back);
      throw;
    } catch (const std::exception& error) {
      fail_unknown(joint_, error.what());
    }
  }

  void refresh_all() {
    constexpr int kMostRefusalsWithNoRival = 10;
    ++refusals_with_no_rival_;
    for (JointCommit::OfTable& part : joint_.tables) {
      if (part.base.metadata_location.empty()) continue;
      try {
        Table now = part.base.refreshed();
        if (now.metadata_location != part.base.metadata_location) refusals_with_no_rival_ = 0;
        part.base = std::move(now);
      } catch (const Error& error) {
        if (error.kind != NotFound) throw;
        fail_rival(part.base.name, "dropped or renamed");
      }
    }
    require_names();
    if (refusals_with_no_rival_ == kMostRefusalsWithNoRival)
      throw Error(Conflict, "the catalog keeps refusing the commit",
                  "nothing was changed; see that its namespaces exist");
  }

  // No step sees a view, or a name that is to be taken.
  void require_names() const {
    Catalog& catalog = *scope_.catalog;
    std::set<Name> freed, wanted;
    const auto note = [&](const auto& part) {
      if (!part.naming.stays()) freed.insert(part.base.name);
      if (part.naming.renamed_to || part.base.metadata_location.empty()) wanted.insert(name_after(part));
    };
    std::ranges::for_each(joint_.tables, note);
    std::ranges::for_each(joint_.views, note);
    for (const Name& name : wanted) {
      if (!freed.contains(name) && catalog.type_of(name)) fail_rival(name, "created");
    }
    for (const auto& [view, next, naming] : joint_.views) {
      if (!view.metadata_location.empty() && (catalog.type_of(view.name) != EntryType::View ||
                                              catalog.load_view(view.name).metadata_location != view.metadata_location))
        fail_rival(view.name, "changed");
    }
  }

  [[noreturn]] static void fail_rival(const Name& name, std::string_view deed) {
    throw Error(Conflict, fmt::format("cannot commit: someone else has {} {} meanwhile", deed, to_string(name)),
                "nothing was changed; run it again");
  }

  [[noreturn]] void give_up() {
    std::deque<Offering> trial;
    prepare_all(trial);  // if the rival really conflicts, the steps can say how
    const Snapshot* head = is_plain(joint_) ? joint_.tables[0].base.metadata->head() : nullptr;
    throw Error(Conflict,
                fmt::format("another writer committed to {} first, and no retries are left{}",
                            is_plain(joint_) ? to_string(parts_[0].table.name) : "one of the tables",
                            head ? "\n  " + describe(*head) : ""),
                "try again, or raise the table properties commit.retry.num-retries and commit.retry.total-timeout-ms");
  }

  const Scope& scope_;
  std::span<const TableSteps> parts_;
  JointCommit joint_;
  int refusals_with_no_rival_ = 0;
};

}  // namespace

Table commit(const Table& table, std::span<const Step> steps, NewFiles* files) {
  const TableSteps part{table, steps, files};
  return CommitLoop({table.catalog, table.runtime}, {&part, 1}, {}).run();
}

void commit(const Scope& catalog, std::span<const TableSteps> parts, const std::vector<JointCommit::OfView>& views) {
  CommitLoop(catalog, parts, views).run();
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

Table readable_rehearsal(const Table& table) {
  Table result = detached(table);
  result.storage = rehearsal_storage(table.storage, std::nullopt);
  return result;
}

std::string new_metadata_path(const Table& table, std::string_view prefix, std::string_view suffix) {
  return join_path(metadata_folder(table.metadata->location, table.metadata->properties),
                   fmt::format("{}{}{}", prefix, table.runtime->random->uuid(), suffix));
}

Backoff::Backoff(std::shared_ptr<Runtime> runtime, const Properties& properties)
    : runtime_(std::move(runtime)), start_(runtime_->clock->now()) {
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
