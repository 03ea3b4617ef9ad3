#include "history/revert.h"

#include <algorithm>
#include <climits>

#include "base/errors.h"
#include "base/shell.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "columnar/arrow.h"
#include "columnar/conform.h"
#include "format/properties.h"
#include "format/types.h"
#include "history/match/row_matcher.h"
#include "history/placed_rows.h"
#include "history/row_changes.h"
#include "history/undo_calls.h"
#include "scan/history.h"
#include "scan/lineage.h"
#include "scan/stream_properties.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

// Without sequence numbers, any metadata file between the table's creation and the snapshot may have held another.
bool is_first(const TableMetadata& metadata, const Snapshot& snapshot) {
  const auto is_older = [&](const MetadataLogEntry& entry) { return entry.timestamp < snapshot.timestamp; };
  return snapshot.sequence_number <= 1 &&
         (snapshot.sequence_number == 1 || std::ranges::count_if(metadata.metadata_log, is_older) < 2) &&
         std::ranges::none_of(metadata.snapshots, [&](const auto& s) { return s->timestamp < snapshot.timestamp; });
}

void require_revertible(const Table& table, const Snapshot& snapshot, const Snapshot* head, const std::string& branch) {
  const auto refuse = [&](ErrorKind kind, std::string_view reason, const std::string& hint) {
    throw Error(kind, fmt::format("cannot revert snapshot {}: {}\n  {}", snapshot.id, reason, describe(snapshot)),
                hint);
  };
  const std::string name = table_word(table.name);
  const auto line = kept_ancestors(*table.metadata, head);
  if (std::ranges::count(line, &snapshot) == 0) {
    const bool cut = head && line.back()->parent_id && snapshot.timestamp < line.back()->timestamp;
    refuse(cut ? NotFound : InvalidInput,
           fmt::format("it is no ancestor of {}{}", branch, cut ? ", or commits after it have expired" : ""),
           fmt::format("see which branch has it with  bergy log {}", name));
  }
  if (snapshot.parent_id && !table.metadata->snapshots.find(*snapshot.parent_id)) {
    refuse(NotFound, "its parent has expired, and with it what the table held before",
           "if the parent is in a grace period, bring it back with restore_snapshot, and copy the rows from there");
  }
  if (!snapshot.parent_id && !is_first(*table.metadata, snapshot)) {
    refuse(InvalidInput, "it has no parent and is not known to be the first, so it may have replaced the table",
           fmt::format("find the last good snapshot with  bergy log {}, and go there with set_current_snapshot", name));
  }
}

// Looks at what has happened to the spans' commits on the branch since.
class Aftermath {
 public:
  Aftermath(const TableMetadata& metadata, std::string subject, std::span<const BranchSpan> spans, const Snapshot& head)
      : metadata_(metadata),
        subject_(std::move(subject)),
        later_(kept_ancestors(metadata, &head)),
        line_(ids_in(later_)) {
    later_.erase(std::ranges::find(later_, spans.back().to ? spans.back().to->id : 0, &Snapshot::id), later_.end());
    std::ranges::reverse(later_);
    for (const BranchSpan& span : spans) {
      for (const Snapshot* commit : span.gained) {
        own_.insert(commit->id);
        family_.insert(original_of(metadata, commit->id));
        for (const auto& [id, applied] : deeds_of(metadata, *commit, line_)) intended_.emplace(id, !applied);
      }
      for (const Snapshot* commit : span.lost) intended_.merge(deeds_of(metadata, *commit, line_));
    }
    const bool is_one = spans.size() == 1 && spans[0].lost.empty() && spans[0].gained.size() == 1;
    if (is_one && intended_.size() == 2) reverted_once_ = spans[0].gained[0]->count(kRevertedSnapshotKey);
  }

  // The reverts of the commits, the reverts of those, and so on. With them, the commits' changes sum to what is left.
  // Throws if any other commit has done some of what reverting them would do, since it would then be done twice.
  std::vector<const Snapshot*> reverts() && {
    std::vector<const Snapshot*> found;
    const auto is_member = [&](SnapshotId id) { return family_.contains(original_of(metadata_, id)); };
    for (const Snapshot* commit : later_) {
      if (own_.contains(commit->id)) continue;
      const std::vector<SnapshotId> reverted = reverted_by(*commit);
      if (std::ranges::none_of(reverted, is_member)) {
        refuse_same_work(*commit);
        continue;
      }
      const bool merges = commit->summary.contains(kMergedRevertsKey) && commit->count(kMergedSnapshotKey);
      if (merges || commit->summary.contains(kRestoredHeadsKey) || !std::ranges::all_of(reverted, is_member)) {
        throw RowConflict(
            fmt::format("{} has been reverted already, {} by\n  {}", subject_,
                        merges ? "on a branch that was merged" : "together with other commits,", describe(*commit)),
            "nothing was changed; see what is left of it with  bergy diff");
      }
      found.push_back(commit);
      family_.insert(original_of(metadata_, commit->id));
    }
    return found;
  }

 private:
  void refuse_same_work(const Snapshot& commit) const {
    const std::set<Deed> deeds = deeds_of(metadata_, commit, line_);
    // Two reverts of a commit took out different rows of it, so each can be reverted in its turn.
    if (reverted_once_ && commit.count(kRevertedSnapshotKey) && deeds.size() == 3) return;
    const auto same = std::ranges::find_if(deeds, [&](const Deed& deed) { return intended_.contains(deed); });
    if (same == deeds.end()) return;
    const auto [id, applied] = *same;
    throw RowConflict(
        applied
            ? fmt::format("{} took out the changes of snapshot {}, and those have been brought back already, by\n  {}",
                          subject_, id, describe(commit))
            : fmt::format("{} brought back the changes of snapshot {}, and those have been reverted already, by\n  {}",
                          subject_, id, describe(commit)),
        applied ? "nothing was changed; see what is left of it with  bergy diff"
                : fmt::format("nothing was changed; to undo what is left of them, revert snapshot {}", id));
  }

  const TableMetadata& metadata_;
  std::string subject_;
  std::vector<const Snapshot*> later_;  // oldest first
  std::unordered_set<SnapshotId> line_, own_, family_;
  std::set<Deed> intended_;
  std::optional<SnapshotId> reverted_once_;  // set if it is one revert of a plain commit
};

// The source's last column is the position. Rows to restore lose it, and rows to remove get the source's number too.
void place_rows(RowSource& source, int64_t number) {
  source.open = [open = std::move(source.open), is_restored = source.sign < 0, number]() -> BatchReader {
    return [next = open(), is_restored, number] {
      const Batch batch = next();
      if (!batch) return Batch();
      if (is_restored) return slice_columns(batch, 0, batch->num_columns() - 1);
      return append_column(batch, int64_array(std::vector(batch->num_rows(), number)));
    };
  };
}

class Reverter {
 public:
  // `subject` names the spans in messages.
  Reverter(const Table& table, const Snapshot& head, std::string subject, std::span<const BranchSpan> spans,
           const RevertRequest& options, NewFiles& files)
      : table_(table),
        head_(head),
        subject_(std::move(subject)),
        spans_(spans),
        since_(spans.size() == 1 ? spans[0].to : nullptr),
        options_(options),
        fields_(table.metadata->schema().fields),
        key_ids_(identifier_ids(*table.metadata, options.identifier_columns)),
        key_fields_(only_fields(fields_, key_ids_)),
        reverts_(Aftermath(*table.metadata, subject_, spans, head).reverts()),
        files_(files),
        restored_keys_(table.runtime, key_fields_, {}, tally_memory(*table.runtime) / 2),
        key_bounds_(key_fields_, key_ids_),
        restored_bounds_(fields_, {}),
        settler_(table, options.on_conflict, fields_) {}

  PreparedPatch prepare(const Properties& summary) {
    if (options_.where || settles() || !undo_directly()) undo_by_tally();
    refuse_missing_rows();
    report_reloaded_rows();
    if (!settles()) refuse_reused_keys();
    refuse_rows_of_source();
    settler_.report(spans_.back().from, head_, key_ids_);
    Change change = patch_->finish();
    files_.adopt(own_files_->release());
    if (change.empty()) return {};
    refuse_half_updates();
    change.summary = summary;
    if (!key_ids_.empty() && (patch_->added() > 0 || settles())) {
      change.read->forbid.data_added = true;
      if (!change.read->forbid.deletes_added) change.read->region.filter = key_bounds_.expr();
    }
    return {write(std::move(change), {options_.branch}, find_patch_conflict), patch_->added(), patch_->removed()};
  }

  const std::vector<const Snapshot*>& reverts() const { return reverts_; }
  bool has_skipped_reloads() const { return reloaded_.count() > 0; }

 private:
  // After these come each span's own changes and those of the gap behind it, oldest first.
  enum Side { Restored, Since, FirstSpan };

  bool settles() const { return options_.on_conflict != OnConflict::Fail && !key_ids_.empty(); }

  // Starts the patch anew. Files that an append added, and that are still whole, go without being read.
  std::vector<RowSource> gather(const std::vector<Field>& fields) {
    std::vector<FileChanges> steps;
    std::unordered_set<std::string> likely;
    for (const BranchSpan& span : spans_) steps.push_back(files_between(table_, span.from, span.to));
    for (const Snapshot* commit : reverts_) steps.push_back(files_of_commit(table_, *commit));
    for (const FileChanges& step : steps) {
      for (const FileTask& task : step.after) likely.insert(task.file.path);
    }
    patch_.reset();
    patch_.emplace(table_, head_, own_files_.emplace(table_.storage), std::move(likely));
    if (steps.size() == 1 && steps[0].only_adds() && !options_.where && !settles())
      std::erase_if(steps[0].after,
                    [&](const FileTask& task) { return task.deletes.empty() && patch_->drop(task.file); });
    std::vector<RowSource> sources;
    for (FileChanges& step : steps)
      std::ranges::move(changed_parts(table_, std::move(step), fields), std::back_inserter(sources));
    return sources;
  }

  // Without identifiers, a row that someone has loaded again is known only by its values. A rival's append needs no
  // such care: it counts as one after the revert.
  bool may_double(std::span<const RowSource> sources) const {
    const bool has_later = spans_.size() > 1 || !spans_[0].to || spans_[0].to->id != head_.id;
    return key_ids_.empty() && !options_.allow_duplicates && has_later &&
           std::ranges::count(sources, -1, &RowSource::sign) > 0;
  }

  // What others have done since the spans began to rows within the bounds of those to restore. Compactions are passed
  // over, since they change no row and may have written the whole table.
  std::vector<RowSource> later_rows() const {
    const TableMetadata& metadata = *table_.metadata;
    const Expr filter = restored_bounds_.expr();
    std::vector<RowSource> sources;
    const auto add = [&](FileChanges files, int sign) {
      for (RowSource& source : changed_parts(table_, std::move(files), fields_, filter)) {
        source.sign *= sign;
        sources.push_back(std::move(source));
      }
    };
    const Snapshot* end = &head_;
    for (const BranchSpan& span : spans_) {
      const bool descends = !span.to || is_ancestor(metadata, span.to->id, end);
      for (const Snapshot* commit : ancestors(metadata, descends ? end : nullptr)) {
        if (span.to && commit->id == span.to->id) break;
        const Snapshot* parent = commit->parent_id ? metadata.snapshots.find(*commit->parent_id) : nullptr;
        if (parent && commit->operation() == "replace")
          add(files_between(table_, commit, std::exchange(end, parent), filter), 1);
      }
      add(files_between(table_, span.to, std::exchange(end, span.from), filter), 1);
    }
    for (const Snapshot* commit : reverts_) add(files_of_commit(table_, *commit, filter), -1);
    return sources;
  }

  // Undoes each change as it is found, so that restored rows keep their order, and the others go by their position.
  // False if some of the restored rows may be back already, which only a tally can settle.
  bool undo_directly() {
    const size_t width = fields_.size();
    std::vector<RowSource> sources = gather(with_position(fields_));
    const bool compares = may_double(sources);
    const std::vector<std::string> files = transformed(sources, &RowSource::file);
    for (size_t i = 0; i < sources.size(); ++i) place_rows(sources[i], static_cast<int64_t>(i));
    HashParts hashes(table_.runtime, comparing_memory(*table_.runtime), 0);
    read_net(table_, std::move(sources), width, [&](const Batch& rows, int sign) {
      sign > 0 ? patch_->remove(rows, files) : patch_->add(rows);
      note_keys(slice_columns(rows, 0, width), sign);
      if (!compares || sign > 0) return;
      restored_bounds_.include(rows);
      hashes.add(Restored, hashes_of(rows));
    });
    return hashes.rows(Restored) == 0 || !may_be_back(std::move(hashes));
  }

  Batch hashes_of(const Batch& rows) const {
    return slice_columns(with_hashes(rows, rows->num_columns()), fields_.size(), 1);
  }

  // Given the hashes of the restored rows.
  bool may_be_back(HashParts hashes) const {
    std::vector<RowSource> later = later_rows();
    if (std::ranges::count(later, 1, &RowSource::sign) == 0) return false;
    if (spans_.size() > 1) return true;  // it matters between which of them a row came
    read_net(table_, std::move(later), fields_.size(), [&](const Batch& rows, int sign) {
      if (sign > 0) hashes.add(Since, hashes_of(rows));
    });
    if (hashes.rows(Since) == 0) return false;
    RowMatcher matcher(std::move(hashes), 1);
    for (RowMatcher::Outcome some = matcher.next(); some.hashed; some = matcher.next()) {
      if (std::ranges::count(some.matched, 1) > 0) return true;
    }
    return false;
  }

  void undo_by_tally() {
    std::vector<RowSource> sources = gather(fields_);
    const bool compares = may_double(sources);
    RowTally tally(table_.runtime, fields_, key_ids_, tally_memory(*table_.runtime));
    read_net(table_, std::move(sources), fields_.size(), [&](const Batch& rows, int sign) {
      tally.add(rows, sign, Restored);
      if (compares && sign < 0) restored_bounds_.include(rows);
      if (!settles()) return;
      tally.add(rows, -sign, Since);
      key_bounds_.include(conform(rows, fields_, key_fields_));
    });
    // What others have done is all that has changed since the spans began, less the spans themselves.
    if (settles()) tally_between(tally, spans_.back().from, &head_, Since);
    std::vector<RowSource> later = compares ? later_rows() : std::vector<RowSource>();
    if (std::ranges::count(later, 1, &RowSource::sign) == 0) later.clear();
    read_net(table_, later, fields_.size(), [&](const Batch& rows, int sign) { tally.add(rows, sign, Since); });
    for (int i = 0; (settles() || !later.empty()) && spans_.size() > 1 && i < std::ssize(spans_); ++i) {
      const auto span = spans_.rbegin() + i;
      tally_between(tally, span->from, span->to, FirstSpan + 2 * i);
      if (span + 1 != spans_.rend()) tally_between(tally, span->to, span[1].from, FirstSpan + 2 * i + 1);
    }
    for (Tallied some = tally.next(); some.rows; some = tally.next()) undo(some);
  }

  void undo(const Tallied& some) {
    const auto chosen = options_.where ? options_.where(fields_, some.rows) : std::vector<uint8_t>();
    std::vector<Tallied::Count> undone, group;
    for (size_t i = 0; i < some.ends.size(); ++i) {
      leave_out_earlier(some.group(i), group);
      const bool wanted = std::ranges::any_of(group, [&](const auto& count) {
        return count.side == Restored && (!options_.where || chosen[count.row] != 0);
      });
      if (settles() && std::ranges::count(group, Since, &Tallied::Count::side) > 0) {
        if (wanted) settler_.settle(some.rows, group, {1, 1}, undone);
        continue;
      }
      const int64_t added_since = key_ids_.empty() ? copies_back(some.group(i)) : 0;
      for (Tallied::Count count : group) {
        if (count.side != Restored) continue;
        (count.count > 0 ? all_came_ : all_went_) += std::abs(count.count);
        if (!wanted) continue;
        if (const int64_t back = std::min(-count.count, added_since); back > 0) {
          reloaded_.add(fields_, some.rows, count.row, back);
          count.count += back;
        }
        undone.push_back(count);
      }
    }
    // It will be refused, so nothing need be written. The rows to remove still tell which refusal helps.
    if (reloaded_.count() > 0 && options_.on_conflict == OnConflict::Fail)
      std::erase_if(undone, [](const Tallied::Count& count) { return count.count < 0; });
    for_each_copy(some.rows, undone, [&](const Batch& rows, int sign) {
      sign > 0 ? patch_->remove(rows) : patch_->add(rows);
      note_keys(rows, sign);
    });
  }

  void tally_between(RowTally& tally, const Snapshot* from, const Snapshot* to, int side) const {
    const Expr filter = (key_ids_.empty() ? restored_bounds_ : key_bounds_).expr();
    read_net(table_, changed_parts(table_, files_between(table_, from, to, filter), fields_), fields_.size(),
             [&](const Batch& rows, int sign) { tally.add(rows, sign, side); });
  }

  // How many copies of one row others have added. Only those count that came while the spans had left it missing.
  static int64_t copies_back(std::span<const Tallied::Count> counts) {
    int64_t back = 0, own = 0, others = 0;
    for (const auto& [row, side, count] : counts) {
      if (side == Since) back += count;
      if (side < FirstSpan) continue;
      (side % 2 == 0 ? own : others) += count;
      const int64_t unrelated = own >= 0 ? others : std::max<int64_t>(0, others + own);
      back -= unrelated;
      others -= unrelated;
    }
    return back;
  }

  // What others did to a row before any span touched it is no conflict.
  static void leave_out_earlier(std::span<const Tallied::Count> all, std::vector<Tallied::Count>& group) {
    int first_span = INT_MAX;
    for (const Tallied::Count& count : all) {
      if (count.side >= FirstSpan && count.side % 2 == 0) first_span = std::min(first_span, count.side);
    }
    group.clear();
    for (const auto& [row, side, count] : all) {
      if (side < FirstSpan) group.push_back({row, side, count});
      if (side < FirstSpan || side >= first_span) continue;
      if (group.empty() || group.back().row != row || group.back().side != Since) group.push_back({row, Since, 0});
      group.back().count -= count;
    }
    std::erase_if(group, [](const Tallied::Count& count) { return count.count == 0; });
  }

  // Of rows that are being undone.
  void note_keys(const Batch& rows, int sign) {
    if (key_ids_.empty() || (sign > 0 && spans_.size() == 1)) return;
    const Batch keys = conform(rows, fields_, key_fields_);
    if (sign > 0) return restored_keys_.add(keys, -1, Since);
    key_bounds_.include(keys);
    if (since_ != &head_) restored_keys_.add(keys, 1, Restored);
  }

  std::string way_on() const {
    return "nothing was changed; take the later change back first, or " +
           hint_to_settle(table_, "skip or overwrite", !key_ids_.empty());
  }

  void refuse_missing_rows() {
    RowSamples missing = patch_->missing();
    if (missing.count() == 0) return;
    // Without identifiers, the old row of an update would come back beside the newest.
    if (options_.on_conflict == OnConflict::Keep && patch_->added() == 0) {
      const RowSamples skipped = patch_->skip_missing();
      return table_.runtime->warn(fmt::format("skipping {} of {} that later commits have deleted or changed{}",
                                              counted(skipped.count(), "row"), to_string(table_.name),
                                              skipped.lines()));
    }
    missing.look_up(table_, head_, key_ids_);
    throw RowConflict(fmt::format("cannot revert {}: later commits deleted or changed {} that it added{}", subject_,
                                  counted(missing.count(), "row"), missing.lines()),
                      way_on());
  }

  // To overwrite a row with an equal one is to skip it.
  void report_reloaded_rows() const {
    if (reloaded_.count() == 0) return;
    const std::string rows = counted(reloaded_.count(), "row");
    if (options_.on_conflict != OnConflict::Fail) {
      return table_.runtime->warn(fmt::format("skipping {} of {} that later commits have brought back{}", rows,
                                              to_string(table_.name), reloaded_.lines()));
    }
    throw RowConflict(
        fmt::format("cannot revert {}: later commits have brought back {} that it removed{}", subject_, rows,
                    reloaded_.lines()),
        "nothing was changed; restore only the others with --on-conflict skip, or have those rows twice with "
        "--allow-duplicates");
  }

  // An identifier is in use again if more rows have it now than right after the span. With several spans, it is if any
  // row that stays has it.
  void refuse_reused_keys() {
    if (key_ids_.empty() || patch_->added() == 0) return;
    const auto later = changed_parts(table_, files_between(table_, since_, &head_, key_bounds_.expr()), key_fields_);
    if (later.empty()) return;
    bool has_new_keys = spans_.size() > 1;
    read_net(table_, later, key_fields_.size(), [&](const Batch& keys, int sign) {
      restored_keys_.add(keys, sign, Since);
      has_new_keys = has_new_keys || sign > 0;
    });
    if (!has_new_keys) return;
    RowSamples reused;
    for (Tallied some = restored_keys_.next(); some.rows; some = restored_keys_.next()) {
      for (size_t i = 0; i < some.ends.size(); ++i) {
        const auto group = some.group(i);
        if (group.size() == 2 && group[Since].count > 0) reused.add(key_fields_, some.rows, group[0].row);
      }
    }
    if (reused.count() == 0) return;
    reused.look_up(table_, head_, key_ids_);
    throw RowConflict(fmt::format("cannot revert {}: the identifier is in use again for {} that it removed{}", subject_,
                                  counted(reused.count(), "row"), reused.lines()),
                      way_on());
  }

  // A stream's delete of a row that the table lacks leaves no trace of which row it was. The undo of an update is safe:
  // its rows were there to be deleted.
  void refuse_rows_of_source() const {
    const auto deleted_in = integer_property(table_.metadata->properties, kSourceDeletedProperty);
    const Snapshot* first = spans_.back().to;
    if (!deleted_in || !first || *deleted_in <= first->sequence_number || patch_->added() == 0 ||
        patch_->added() == patch_->removed() || options_.on_conflict == OnConflict::Overwrite)
      return;
    throw RowConflict(
        fmt::format("cannot revert {}: the source of its stream has deleted rows since, which may be among the {} "
                    "that would come back",
                    subject_, counted(patch_->added(), "row")),
        "nothing was changed; for a topic, rewind the table, and the stream reads the later records again; for "
        "PostgreSQL, run the stream once with --afresh; or restore them all with --on-conflict overwrite");
  }

  // A commit that replaced as many rows as it removed is taken for an update.
  void refuse_half_updates() const {
    if (!options_.where || !key_ids_.empty() || all_came_ != all_went_ ||
        patch_->added() + reloaded_.count() == patch_->removed())
      return;
    throw Error(InvalidInput,
                fmt::format("`where` matches {} before {} and {} after it, so updated rows would be lost or doubled",
                            counted(patch_->added(), "row"), subject_, with_commas(patch_->removed())),
                "name the identifier_columns, which pair the old and the new row of an update");
  }

  const Table& table_;
  const Snapshot& head_;
  std::string subject_;
  std::span<const BranchSpan> spans_;
  const Snapshot* since_;
  const RevertRequest& options_;
  const std::vector<Field>& fields_;
  std::vector<int> key_ids_;
  std::vector<Field> key_fields_;
  std::vector<const Snapshot*> reverts_;
  NewFiles& files_;
  std::optional<NewFiles> own_files_;  // of the patch, until it is certain to be the one
  std::optional<RowPatch> patch_;
  RowTally restored_keys_;
  RowBounds key_bounds_, restored_bounds_;
  RowSamples reloaded_{options_.on_conflict == OnConflict::Fail ? 5 : ConflictSettler::kMostListed};
  ConflictSettler settler_;
  int64_t all_came_ = 0, all_went_ = 0;  // whether `where` matches them or not
};

}  // namespace

Patched revert_snapshot(const Table& table, SnapshotId id, const RevertRequest& options) {
  return patch_branch(table, options.branch, options.guard, [&](const Table& state, const Snapshot* head) {
    const Snapshot& snapshot = require_snapshot(state, id);
    require_revertible(state, snapshot, head, options.branch);
    warn_of_dropped_columns(state, {&snapshot});
    const BranchSpan span{
        snapshot.parent_id ? state.metadata->snapshots.find(*snapshot.parent_id) : nullptr, &snapshot, {&snapshot}};
    for (const int lost :
         span.from ? fields_lost_in(*state.metadata, *span.from, state.metadata->schema()) : std::vector<int>()) {
      state.runtime->warn(
          fmt::format("the rows that come back may lack their {}, which was dropped when their files were written",
                      dotted_name(path_to(state.metadata->schema().fields, lost))));
    }
    NewFiles files(state.storage);
    Reverter reverter(state, *head, fmt::format("snapshot {}", id), {&span, 1}, options, files);
    const auto [step, added, removed] = reverter.prepare({{kRevertedSnapshotKey, std::to_string(id)}});
    if (step) return Patched{move_branch(state, options.branch, options.guard, step, &files), added, removed};
    if (reverter.reverts().empty() || reverter.has_skipped_reloads())
      return Patched{{state, options.branch, head->id, head->id}};
    throw RowConflict(fmt::format("{}snapshot {} has been reverted already, by{}", options.where ? "that part of " : "",
                                  id, describe(reverter.reverts())),
                      "nothing was changed");
  });
}

PreparedPatch prepare_revert(const Table& table, std::span<const BranchSpan> spans, const Properties& summary,
                             const RevertOptions& options, NewFiles& files) {
  const Snapshot& head = *table.metadata->head(options.branch);
  for (const BranchSpan& span : spans) warn_of_dropped_columns(table, {span.from, span.to});
  const RevertRequest request{options.branch,      options.identifier_columns, {}, {},
                              options.on_conflict, options.allow_duplicates};
  return Reverter(table, head, "the change of " + to_string(table.name), spans, request, files).prepare(summary);
}

}  // namespace bergy
