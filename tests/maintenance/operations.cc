#include "data/compact.h"
#include "data/relocate.h"
#include "data/rewrite_deletes.h"
#include "data/row_deletes.h"
#include "data/statistics.h"
#include "data/writes.h"
#include "format/partition.h"
#include "maintenance/expire.h"
#include "maintenance/grace.h"
#include "maintenance/manifests.h"
#include "maintenance/orphans.h"
#include "maintenance/world.h"

namespace bergy::upkeep {
namespace {

void write_rows(Client& client, bool upsert) {
  Contents added;
  std::vector<Row> rows;
  for (int64_t left = 2 + client.dice.below(6); left > 0; --left) {
    const int64_t value = ++client.last_value;
    const int64_t id = upsert ? -client.dice.below(8) : value;  // so that no append repeats a key
    added[id] = value;
    rows.push_back({id, id & 1, value});
  }
  client.effect = [added](Contents& contents) {
    for (const auto& [id, value] : added) contents[id] = value;
  };
  Batch batch = make_batch(client.table.metadata->schema().fields, rows);
  NewFiles files(client.table.storage);
  const auto prepare = upsert ? upsert_rows : append_rows;
  commit(client.table, prepare(client.table, [&] { return std::exchange(batch, nullptr); }, {}, files).step, &files);
}

void delete_rows(Client& client, bool merge_on_read) {
  const auto matches = [rest = client.dice.below(4)](int64_t value) { return value % 4 == rest; };
  client.effect = [matches](Contents& contents) {
    std::erase_if(contents, [&](const auto& row) { return matches(row.second); });
  };
  rerun_on_conflict(client.table, {}, [&](const Table& state) {
    const Snapshot* head = state.metadata->head();
    if (!head) return state;
    const ScanPlan plan = plan_scan(state, {head});
    TableReader reader(state, head->id, plan.tasks);
    const std::vector<Field> fields = {state.metadata->schema().fields[2], metadata_columns(*state.metadata)[1]};
    TaskPositions deleted;
    for (size_t i = 0; i < plan.tasks.size(); ++i) {
      const BatchReader next = reader.read(plan.tasks[i], {fields});
      while (const Batch batch = next()) {
        for (const Row& row : rows_of(fields, batch)) {
          if (matches(row[0].integer())) deleted[i].add(row[1].integer());
        }
      }
    }
    if (deleted.empty()) return state;
    NewFiles files(state.storage);
    Change change{.read = ReadSet{head->id, {}, {.data_added = true, .deletes_added = true}}};
    if (merge_on_read) {
      mark_deleted(state, reader, plan.tasks, deleted, files, change);
    } else {
      TableWriter writer(state, files, {row_columns(*state.metadata)});
      copy_without(state, reader, plan.tasks, deleted, writer, change);
      change.append(writer.finish());
    }
    return commit(state, write(std::move(change)), &files);
  });
}

void rewrite_data(Client& client) {
  const TableMetadata& metadata = *client.table.metadata;
  CompactionOptions options = compaction_options(metadata, {{"min-input-files", "2"}});
  options.rewrite_all = client.dice.one_in(2);
  options.max_commits = options.max_failed_commits = client.dice.among({1, 1, 2});
  options.keep_sequence_number = !client.dice.one_in(4);
  options.remove_dangling_deletes = client.dice.one_in(2);
  if (client.dice.one_in(2)) {
    options.order = bind_sort_order(metadata.schema(), std::vector<SortTerm>{{{"value"}}, {{"id"}}});
    options.order.fields[0].descending = true;
    options.z_order = client.dice.one_in(3);
  }
  compact(client.table, options);
}

void expire(Client& client) {
  expire_snapshots(client.table, {.older_than = client.table.runtime->clock->now(),
                                  .retain_last = client.dice.among({1, 2, 4}),
                                  .grace_period = client.dice.among({0, 1000, 5000}),
                                  .clean_metadata = client.dice.one_in(2)})
      .deletion.throw_if_incomplete();
}

void restore(Client& client) {
  const std::vector<Hold> holds = holds_of(*client.table.metadata);
  if (holds.empty()) return;
  const Table held = read_hold(client.table, holds[0]);
  restore_snapshot(client.table, all_snapshots(*held.metadata)[0]->id, fmt::format("back{}", ++client.last_value));
}

void compute_statistics(Client& client) {
  const Snapshot* head = client.table.metadata->head();
  if (head && client.dice.one_in(2)) {
    compute_table_stats(client.table, *head, {});
  } else if (head) {
    compute_partition_stats(client.table, *head);
  }
}

void append(Client& client) { write_rows(client, false); }
void mark(Client& client) { delete_rows(client, true); }

}  // namespace

std::span<const Operation> operations() {
  static const std::vector<Operation> all = {
      {"append", append},
      {"append", append},
      {"upsert", [](Client& client) { write_rows(client, true); }},
      {"copy-on-write delete", [](Client& client) { delete_rows(client, false); }},
      {"merge-on-read delete", mark},
      {"merge-on-read delete", mark},
      {"merge-on-read delete", mark},
      {"rewrite_data_files", rewrite_data},
      {"rewrite_data_files", rewrite_data},
      {"rewrite_data_files", rewrite_data},
      {"rewrite_position_delete_files",
       [](Client& client) {
         rewrite_position_deletes(client.table,
                                  delete_rewrite_options(*client.table.metadata, {{"rewrite-all", "true"}}));
       }},
      {"convert_equality_deletes", [](Client& client) { convert_equality_deletes(client.table); }},
      {"rewrite_manifests", [](Client& client) { rewrite_manifests(client.table); }},
      {"statistics", compute_statistics},
      {"expire_snapshots", expire},
      {"expire_snapshots", expire},
      {"restore_snapshot", restore},
      {"remove_orphan_files",
       [](Client& client) {
         remove_orphan_files(client.table, {client.oldest_start, true}).deletion.throw_if_incomplete();
       }},
      {"rewrite_table_path",
       [](Client& client) {
         rewrite_table_path(client.table, {"/w", "/copy", {}, {}, fmt::format("/staging/{}", ++client.last_value)});
       }},
  };
  return all;
}

}  // namespace bergy::upkeep
