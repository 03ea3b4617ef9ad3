// Gathers a table's figures, and raises its alerts.
#include "bergy/status.h"

#include <algorithm>
#include <bit>

#include "base/edge.h"
#include "base/errors.h"
#include "base/shell.h"
#include "bergy/frontend/inspect.h"
#include "bergy/util/time.h"
#include "commit/commit.h"
#include "format/properties.h"
#include "lake/branch/members.h"
#include "lake/copy/contents.h"
#include "lake/operations.h"
#include "lake/status/held_past.h"
#include "lake/status/losses.h"
#include "lake/status/rhythm.h"
#include "lake/timeline.h"
#include "maintenance/gc/grace.h"
#include "maintenance/gc/orphans.h"
#include "maintenance/health/due.h"
#include "scan/history.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

constexpr const char* kAcknowledgedKey = "bergy.acknowledged";
constexpr int64_t kManyFiles = 100;  // small ones, or deletes

std::vector<std::string> acknowledged_keys(const TableMetadata& metadata) {
  return split(string_property(metadata.properties, kAcknowledgedKey).value_or(""), ',');
}

Alert unreadable(const Name& name, const Error& error) {
  return {"unreadable", "unreadable", error.message.substr(0, error.message.find('\n')), {"check", sql_name(name)}};
}

class Examiner {
 public:
  Examiner(const Table& table, const StatusOptions& options)
      : table_(table),
        metadata_(*table.metadata),
        options_(options),
        now_(table.runtime->clock->now()),
        status_{table.name} {}

  TableStatus run() && {
    try {
      const std::vector<MainState> states = main_states(table_);
      std::optional<ScanPlan> files = files_to_examine(table_);
      status_.rows = files ? count_rows(table_, *metadata_.head(), files->tasks) : count_rows(table_, metadata_.head());
      const std::vector<MainState> kept = with_kept_past(metadata_, states);
      if (!kept.empty()) status_.recoverable_since = kept[0].since;
      const HeldPast past = held_past(table_);
      const auto all = past.until.empty() ? kept : with_kept_past(*past.table.metadata, main_states(past.table));
      for (const Loss& loss : losses_in(past.table, all)) look_at(loss, past);
      look_at_writes(states);
      look_at_files(std::move(files));
      options_.measure_storage ? measure_storage() : add_up_storage();
    } catch (const Error& error) {
      if (error.kind == Interrupted || error.kind == Conflict) throw;
      status_.alerts.insert(status_.alerts.begin(), unreadable(table_.name, error));
    }
    const std::vector<std::string> known = acknowledged_keys(metadata_);
    for (Alert& alert : status_.alerts) alert.is_acknowledged = std::ranges::count(known, alert.key) > 0;
    return std::move(status_);
  }

 private:
  // `command` lacks the table, which follows its first word.
  void raise(const std::string& kind, int64_t which, std::string text, std::vector<std::string> command) {
    command.insert(command.begin() + 1, sql_name(table_.name));
    status_.alerts.emplace_back(kind, fmt::format("{}:{}", kind, which), std::move(text), std::move(command));
  }

  // An alert about an amount comes again when that has doubled.
  static int64_t order_of(int64_t amount) { return std::bit_width(static_cast<uint64_t>(amount)); }

  // Only a command that neither doubles rows nor loses later ones.
  std::vector<std::string> way_back(const Loss& loss, const std::optional<Operation>& operation) const {
    const std::string name = sql_name(table_.name);
    if (!loss.previous_id) return {"why", name};  // which shows what is left in a grace period
    const std::string previous = std::to_string(*loss.previous_id);
    const Snapshot *commit = metadata_.snapshots.find(loss.snapshot_id), *head = metadata_.head();
    const bool is_on_main = is_ancestor(metadata_, commit->id, head);
    const auto skipping = [&](std::vector<std::string> words) {
      if (loss.may_be_reloaded) words.insert(words.end(), {"--on-conflict", "skip"});
      return words;
    };
    if (head && !is_on_main) return {"diff", name, previous};
    if (commit->parent_id == loss.previous_id && is_on_main)
      return skipping({"revert", name, std::to_string(commit->id)});
    // A replace or a rollback is taken back by going back, as long as nothing has come since.
    if ((!head || head == commit) && !is_ancestor(metadata_, *loss.previous_id, head) &&
        metadata_.snapshots.find(*loss.previous_id)->schema_id == metadata_.current_schema_id) {
      std::vector<std::string> words = {"set-current-snapshot", name, "--snapshot-id", previous};
      if (head) words.insert(words.end(), {"--expected-snapshot-id", std::to_string(head->id)});
      return words;
    }
    if (!operation || !operation->undone_by.empty()) return {"diff", name, previous};
    if (operation->tables.size() > 1) return skipping({"undo", operation->id, name, "--dry-run"});
    return skipping({"undo", operation->id, name});
  }

  // A tag saves the rows for good, and from there they can be copied at leisure.
  std::vector<std::string> way_to_save(SnapshotId held) const {
    const std::string name = sql_name(table_.name), tag = fmt::format("before_loss_{}", held);
    if (metadata_.refs.contains(tag)) return {"diff", name, tag};
    return {"restore", name, std::to_string(held), tag};
  }

  void look_at(const Loss& loss, const HeldPast& past) {
    if (loss.missing == 0) return;
    const int64_t lost = loss.rows_before - loss.rows_after;
    const Snapshot& commit = *past.table.metadata->snapshots.find(loss.snapshot_id);
    const auto operation = loss.previous_id && commit.parent_id != loss.previous_id
                               ? operation_that_set_main(table_, commit.id, loss.at)
                               : std::nullopt;
    if (operation && operation->kind == "undo") return;  // someone has meant those rows to go
    // Main may be set to one snapshot many times, and by others than its writer.
    const bool is_new_commit = loss.at == commit.timestamp;
    const std::string writer = is_new_commit ? writer_of(commit) : operation ? operation->who : "";
    Alert alert{
        "loss", fmt::format("loss:{}", is_new_commit ? commit.id : loss.at),
        fmt::format("lost {}{} of {} at {}{}", loss.is_exact ? "" : "about ", with_commas(lost),
                    counted(loss.rows_before, "row"), format_instant(loss.at), writer.empty() ? "" : ", by " + writer)};
    if (!past.until.contains(commit.id)) alert.snapshot_id = commit.id;
    if (loss.missing != lost) alert.text += fmt::format("; {} still missing", with_commas(loss.missing));
    if (loss.previous_id && past.until.contains(*loss.previous_id)) {
      alert.command = way_to_save(*loss.previous_id);
      if (alert.command[0] == "restore")
        alert.text += "; their snapshot has expired, and can be restored until " +
                      format_instant(past.until.at(*loss.previous_id));
    } else if (past.until.contains(commit.id)) {
      alert.command = {loss.previous_id ? "diff" : "why", sql_name(table_.name)};
      if (loss.previous_id) alert.command.push_back(std::to_string(*loss.previous_id));
    } else {
      alert.command = way_back(loss, operation);
      if (operation && std::ranges::count(alert.command, "--dry-run") > 0)
        alert.text += "; that operation changed " + join(operation->tables, ", ");
    }
    status_.alerts.push_back(std::move(alert));
  }

  void look_at_writes(const std::vector<MainState>& states) {
    std::vector<Millis> writes;
    for (const auto& [since, snapshot] : states) {
      if (snapshot->operation() != "replace" && !converts_deletes(*snapshot)) writes.push_back(since);
    }
    if (writes.empty()) return;
    status_.last_write = writes.back();
    const auto rhythm = rhythm_of(writes);
    if (rhythm) status_.usual_interval = rhythm->usual;
    if (!rhythm || now_ - writes.back() <= rhythm->overdue_after) return;
    raise("stale", writes.back(),
          fmt::format("no write for {}, where there is usually one every {}", format_duration(now_ - writes.back()),
                      format_duration(rhythm->usual)),
          {"history", "--limit", "5"});
  }

  void look_at_files(std::optional<ScanPlan> files) {
    const Snapshot* head = metadata_.head();
    status_.data_files = head ? head->count("total-data-files").value_or(0) : 0;
    status_.delete_files = head ? head->count("total-delete-files").value_or(0) : 0;
    MaintenancePlan plan = due_maintenance(table_, std::move(files));
    status_.due = std::move(plan.due);
    status_.small_files = plan.files_to_compact;
    // A stream leaves a few small files in each partition, and merges them itself.
    if (head && is_stream_commit(*head) && is_looked_after(metadata_)) return;
    if (status_.small_files >= kManyFiles)
      raise("small-files", order_of(status_.small_files), counted(status_.small_files, "file") + " should be compacted",
            {"maintain"});
    const bool by_key = head && head->count("total-equality-deletes") > 0 && status_.delete_files >= kManyFiles;
    if (!by_key && plan.rewritable_deletes < kManyFiles) return;
    raise("deletes", order_of(status_.delete_files),
          fmt::format("every read has to apply {}", counted(status_.delete_files, "delete file")),
          {by_key && status_.due.empty() ? "convert-equality-deletes" : "maintain"});
  }

  // A file is part of the history from when a commit removes it until that commit's parent expires.
  void add_up_storage() {
    const Snapshot* head = metadata_.head();
    StorageUse history{"history"};
    for (const auto& commit : metadata_.snapshots) {
      if (!commit->parent_id || !metadata_.snapshots.find(*commit->parent_id)) continue;
      history.files +=
          commit->count("deleted-data-files").value_or(0) + commit->count("removed-delete-files").value_or(0);
      history.bytes += commit->count("removed-files-size").value_or(0);
    }
    status_.storage = {{"live data", status_.data_files + status_.delete_files,
                        head ? head->count("total-files-size").value_or(0) : 0},
                       history};
  }

  void measure_storage() {
    constexpr int64_t kManyBytes = 1'000'000;
    status_.storage = storage_use(table_);
    int64_t all = 0;
    for (const StorageUse& use : status_.storage) all += use.bytes;
    const Snapshot* head = metadata_.head();
    if (const auto path = head ? missing_file(table_, {&head, 1}) : std::nullopt)
      fail(NotFound, "{} is missing", *path);
    const auto is_much = [&](int64_t files, int64_t bytes) {
      return 2 * bytes >= all && (bytes >= kManyBytes || files >= kManyFiles);
    };
    const StorageUse& last = status_.storage.back();
    if (last.use != "orphans" || !is_much(last.files, last.bytes)) return;
    // Young files may be those of a write that is under way.
    const Orphans old = remove_orphan_files(table_, {.dry_run = true});
    if (!is_much(std::ssize(old.paths), old.deletion.bytes)) return;
    raise("orphans", order_of(old.deletion.bytes),
          fmt::format("{} of its {} are in {} that nothing refers to", format_size(old.deletion.bytes),
                      format_size(all), counted(std::ssize(old.paths), "file")),
          {"remove-orphan-files"});
  }

  const Table& table_;
  const TableMetadata& metadata_;
  const StatusOptions& options_;
  Millis now_;
  TableStatus status_;
};

}  // namespace

bool TableStatus::needs_attention() const { return !std::ranges::all_of(alerts, &Alert::is_acknowledged); }

TableStatus status(const Table& table, const StatusOptions& options) {
  return at_edge([&] {
    Backoff backoff(table.runtime, {{"commit.retry.num-retries", "5"}});
    for (Table now = table;; now = now.refreshed()) try {
        return Examiner(now, options).run();
      } catch (const Error& error) {
        if (error.kind != Conflict || !backoff.wait()) throw;  // else a snapshot has just expired
      }
  });
}

std::vector<TableStatus> status(const Scope& scope, const StatusOptions& options) {
  return at_edge([&] {
    std::vector<Name> names = table_names_in(scope);
    std::ranges::sort(names);
    std::vector<TableStatus> all(names.size());
    for_many_tables(*scope.runtime, names.size(), [&](size_t i) {
      try {
        all[i] = status(scope.catalog->load(names[i]), options);
      } catch (const Error& error) {
        if (error.kind == Interrupted) throw;
        if (error.kind != NotFound) all[i] = {.name = names[i], .alerts = {unreadable(names[i], error)}};
      }
    });
    std::erase_if(all, [](const TableStatus& table) { return table.name.name.empty(); });
    return all;
  });
}

std::vector<Alert> acknowledge(const Table& table, const std::optional<std::string>& which, bool dry_run) {
  return at_edge([&] {
    std::vector<Alert> alerts = status(table, {.measure_storage = true}).alerts, chosen;
    std::vector<std::string> keys;
    for (Alert& alert : alerts) {
      const bool is_chosen = alert.kind != "unreadable" && (!which || *which == alert.kind || *which == alert.key);
      if (is_chosen || alert.is_acknowledged) keys.push_back(alert.key);
      if (is_chosen) chosen.push_back(alert);
    }
    if (chosen.empty()) {
      throw Error(NotFound,
                  fmt::format("{} has no alert{} to acknowledge", to_string(table.name), which ? " " + *which : ""),
                  "see its alerts with  bergy status " + table_word(table.name));
    }
    if (std::ranges::all_of(chosen, &Alert::is_acknowledged)) return chosen;
    commit(dry_run ? rehearsal(table) : table, [&](const Table&, Attempt&) {
      return std::vector<Update>{SetProperties{{{kAcknowledgedKey, join(keys, ",")}}}};
    });
    return chosen;
  });
}

}  // namespace bergy
