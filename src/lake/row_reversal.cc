#include "lake/row_reversal.h"

#include <algorithm>

#include "base/transformed.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "history/undo_calls.h"
#include "lake/column_reversal.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/manifests.h"
#include "scan/stream_moves.h"

namespace bergy {
namespace {

std::string columns_named(const Schema& schema, const std::vector<int>& ids) {
  return join(transformed(ids, [&](int id) { return dotted_name(path_to(schema.fields, id)); }), ", ");
}

std::string on_branch(const std::string& branch) { return branch == kMainBranch ? "" : " on " + branch; }

// Its rows may be old ones, which it has taken from anywhere in the table's past.
bool copies_rows(const Snapshot* commit) {
  return !reverted_by(*commit).empty() || commit->count(kMergedSnapshotKey) ||
         commit->summary.contains(kRestoredHeadsKey);
}

std::string lack_after_copies(const std::string& columns) {
  return fmt::format("rows that a revert or a merge has written since may lack their {}, unless you undo that first",
                     columns);
}

bool may_hold_values(const ManifestEntry& entry, const Field& field) {
  if (field.type.is_nested())
    return std::ranges::any_of(field.type.fields, std::bind_front(may_hold_values, std::cref(entry)));
  const ColumnStats* stats = entry.file.stats_of(field.id);
  return !stats || !stats->nulls || stats->nulls != stats->values;
}

// A stream goes back with its rows, as in a rollback, unless it has moved on since. If conflicts are settled, some of
// the rows that it added may stay, so it must not add them again.
void take_back_positions(const Table& table, const RevertOptions& options, std::span<const BranchSpan> spans,
                         Properties& summary) {
  auto positions = positions_at(table, table.metadata->head(options.branch));
  const auto is_of_stream = [](const Snapshot* commit) { return commit->summary.contains(kStreamKey); };
  for (const BranchSpan& span : spans) {
    if (!positions || (options.on_conflict != OnConflict::Fail && std::ranges::any_of(span.gained, is_of_stream)))
      continue;
    for (const StreamMove& move : stream_moves(table, span.to, span.from)) {
      if (make_move(*positions, move)) summary[kPositionsKey] = encode_positions(*positions);
    }
  }
}

bool starts_with_column(const Table& table, const std::string& name) {
  const auto columns = names_of(table.metadata->schema().fields);
  return match_name(name, columns).has_value() || match_name(name.substr(0, name.find('.')), columns).has_value();
}

bool starts_with_table(Catalog& catalog, std::span<const Name> likely, const std::string& name) try {
  const auto is_prefix = [&](const Name& table) { return lower(name).starts_with(lower(to_string(table)) + "."); };
  if (std::ranges::any_of(likely, is_prefix)) return true;
  const std::vector<std::string> parts = split(name, '.');
  if (parts.size() < 3) return false;
  catalog.load({Namespace(parts.begin(), parts.end() - 2), parts[parts.size() - 2]});
  return true;
} catch (const Error& error) {
  if (error.kind != NotFound) throw;
  return false;
}

}  // namespace

void require_known_identifiers(Catalog& catalog, std::span<const Name> names, std::vector<std::string> given) {
  if (names.empty()) return;
  std::erase_if(given, [&](const std::string& name) { return starts_with_table(catalog, names, name); });
  if (given.empty()) return;
  for (const Name& name : names) {
    const Table table = catalog.load(name);
    if (std::ranges::all_of(given, [&](const std::string& column) { return starts_with_column(table, column); }))
      return;
  }
  throw Error(InvalidInput,
              fmt::format("none of the tables to change has {} {}",
                          given.size() > 1 ? "all the identifier columns" : "the identifier column", join(given, ", ")),
              fmt::format("nothing was changed; give a column's name alone, or after its table's, as in {}.COLUMN",
                          to_string(names[0])));
}

std::vector<std::string> identifiers_for(const Table& table, const std::vector<std::string>& given) {
  const Schema& schema = table.metadata->schema();
  const std::string prefix = lower(to_string(table.name)) + ".";
  std::vector<std::string> own, plain;
  bool takes_plain = schema.identifier_field_ids.empty();
  for (const std::string& name : given) {
    if (lower(name).starts_with(prefix)) {
      own.push_back(name.substr(prefix.size()));
    } else if (starts_with_column(table, name)) {
      plain.push_back(name);
    } else if (std::ranges::count(name, '.') < 2) {  // else it is another table's
      takes_plain = false;                           // a part of a key identifies nothing
    }
  }
  return own.empty() && takes_plain ? plain : own;
}

void RowReversal::plan_recovery(const Schema& wanted, const std::map<std::string, Reading>& readings) {
  const std::vector<int> returning = fields_only_in(wanted, start_->schema());
  for (const auto& [name, ref] : refs_.refs) {
    const Snapshot* head = start_->head(name);
    if (ref.type == RefType::Tag || (returning.empty() && head && head->id == ref.snapshot_id)) continue;
    std::vector<int> ids = returning;
    if (const auto then = readings.find(name); then != readings.end()) {
      ids = fields_only_in(wanted, then->second.schema);
      std::erase_if(ids, [&](int id) { return id > then->second.last_column_id; });
    }
    plan_recovery(name, ids, wanted);
  }
  for (const auto& [branch, spans] : refs_.spans) {
    for (const RefReversal::Span& span : spans) {
      const Snapshot* from = span.from ? revival_.find(*span.from) : nullptr;
      const bool only_added = span.lost.empty() && std::ranges::all_of(span.gained, [](const Snapshot& s) {
                                return s.operation() == "append";
                              });
      if (const auto ids = from && !only_added ? fields_lost_in(*start_, *from, start_->schema()) : std::vector<int>();
          !ids.empty())
        verdict_.lose(
            fmt::format("the rows that come back may lack their {}, which was dropped when their files were written",
                        columns_named(start_->schema(), ids)));
    }
  }
}

void RowReversal::plan_recovery(const std::string& branch, const std::vector<int>& returning, const Schema& wanted) {
  std::vector<int> open = returning;
  std::vector<const Snapshot*> since;
  for (const Snapshot* at = revival_.find(refs_.refs.at(branch).snapshot_id); !open.empty();) {
    const auto schema = std::ranges::find(start_->schemas, at->schema_id, &Schema::id);
    const auto had = std::ranges::stable_partition(
        open, [&](int id) { return schema == start_->schemas.end() || !find_field(schema->fields, id); });
    const auto is = [](std::string_view operation) {
      return [operation](const Snapshot* commit) { return commit->operation() == operation; };
    };
    if (!had.empty() && (!std::ranges::all_of(since, is("append")) || std::ranges::any_of(since, copies_rows))) {
      if (std::ranges::all_of(since, is("replace")) && !refs_.spans.contains(branch) &&
          start_->snapshots.find(at->id)) {
        refs_.refs.at(branch).snapshot_id = at->id;
        std::erase_if(recoveries_, [&](const Lost& lost) { return lost.branch == branch; });
        since.clear();
      } else {
        recoveries_.push_back({branch, at, {had.begin(), had.end()}, since});
      }
    }
    open.erase(had.begin(), had.end());
    if (!open.empty() && !at->parent_id && std::ranges::any_of(since, copies_rows))
      verdict_.lose(lack_after_copies(columns_named(wanted, open) + on_branch(branch)));
    if (open.empty() || !at->parent_id) return;
    since.push_back(at);
    at = revival_.find(*at->parent_id);
    if (at) continue;
    return verdict_.lose(fmt::format("the snapshots of {} with values of {} have expired, so rewritten rows have none",
                                     branch, columns_named(wanted, open)));
  }
}

NewFiles& RowReversal::previews(const TableReversal& plan) {
  if (!previews_) previews_ = std::make_unique<NewFiles>(plan.start.storage);
  return *previews_;
}

void RowReversal::add_step(TableReversal& plan, const std::string& branch, const Step& step) {
  ++plan.patches[branch];
  plan.steps.push_back(step);
  plan.preview = commit(plan.preview, step, &previews(plan));
}

void RowReversal::revert(TableReversal& plan, const std::string& branch, const std::vector<RefReversal::Span>& spans) {
  const auto snapshot = [&](std::optional<SnapshotId> id) {
    const Snapshot* found = id ? revival_.find(*id) : nullptr;
    if (id && !found)
      verdict_.refuse(fmt::format("snapshot {} has expired, and is in no grace period", *id), "only a backup helps");
    return found;
  };
  const auto found = transformed(spans, [&](const RefReversal::Span& span) {
    const auto address = [](const Snapshot& commit) { return &commit; };
    return BranchSpan{snapshot(span.from), snapshot(span.to), transformed(span.gained, address),
                      transformed(span.lost, address)};
  });
  const RevertOptions options{.branch = branch,
                              .identifier_columns = identifiers_for(plan.preview, options_.identifier_columns),
                              .on_conflict = options_.on_conflict,
                              .allow_duplicates = options_.allow_duplicates};
  Properties summary = RefReversal::summary_of(spans);
  take_back_positions(plan.preview, options, found, summary);
  const auto [step, added, removed] = undo_calls().prepare_revert(plan.preview, found, summary, options, *plan.files);
  const auto has_dropped_column = [&](const BranchSpan& span) {
    const bool updates = std::ranges::count(span.gained, "overwrite", &Snapshot::operation) > 0 || !span.lost.empty();
    return updates && span.to && !fields_only_in(schema_of(*start_, *span.to), start_->schema()).empty();
  };
  if (!step && std::ranges::any_of(found, has_dropped_column))
    verdict_.lose("it may have changed a column that has been dropped since, which would come back as it is");
  if (!step) return plan.actions.push_back("no row is left to revert" + on_branch(branch));
  add_step(plan, branch, step);
  plan.actions.push_back(
      fmt::format("restore {} and remove {}{}", counted(added, "row"), counted(removed, "row"), on_branch(branch)));
}

void RowReversal::recover(TableReversal& plan, const Lost& lost) {
  const std::string columns = columns_named(plan.preview.metadata->schema(), lost.ids) + on_branch(lost.branch);
  const RecoveredValues found =
      undo_calls().recover_fields(plan.preview, lost.branch, *lost.last, lost.since, lost.ids, *plan.files);
  if (std::ranges::any_of(lost.since, copies_rows)) verdict_.lose(lack_after_copies(columns));
  if (found.missing > 0) {
    verdict_.lose(
        fmt::format("{} with a value of {} cannot be found again; if not deleted, they have been changed, and get none",
                    counted(found.missing, "row"), columns));
  } else if (found.is_guessed && found.step) {
    verdict_.lose(fmt::format(
        "rows have been updated since, so one that is found by its other columns may get another's {}", columns));
  }
  if (!found.step) return;
  add_step(plan, lost.branch, found.step);
  plan.actions.push_back(fmt::format("recover {} for {}, from older files", columns, counted(found.added_rows, "row")));
}

void RowReversal::run(TableReversal& plan) {
  for (const auto& [branch, spans] : refs_.spans) revert(plan, branch, spans);
  for (const Lost& lost : recoveries_) recover(plan, lost);
}

void RowReversal::check_dropped(const Table& preview, const Schema& before, const Additions& additions) {
  const TableMetadata& metadata = *preview.metadata;
  for (const int id : fields_only_in(before, metadata.schema())) {
    const Field& field = *find_field(before.fields, id);
    for (const auto& [branch, ref] : metadata.refs) {
      if (ref.type == RefType::Tag) continue;
      std::vector<const Snapshot*> later = ancestors(metadata, metadata.head(branch));
      std::erase_if(later, [&](const Snapshot* commit) {
        return (additions.contains(id) && additions.at(id)->snapshots.find(commit->id)) ||
               !find_field(schema_of(metadata, *commit).fields, id);
      });
      if (std::ranges::all_of(later, [](const Snapshot* commit) { return commit->operation() == "replace"; })) continue;
      const auto holds_values = [&](const ManifestEntry& entry) {
        return std::ranges::count(later, entry.snapshot_id, &Snapshot::id) > 0 && may_hold_values(entry, field);
      };
      const auto of_data = [](const ManifestFile& manifest) { return !manifest.holds_deletes; };
      if (read_live_entries(preview, *metadata.head(branch), kAllStats, of_data, holds_values).empty()) continue;
      verdict_.lose(fmt::format("the column {} would go, with the values that later commits have written{}",
                                columns_named(before, {id}), on_branch(branch)));
    }
  }
}

}  // namespace bergy
