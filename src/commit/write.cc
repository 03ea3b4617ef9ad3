// Turns a Change into the manifests of a new snapshot.
#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/parallel.h"
#include "commit/replaced_partitions.h"
#include "commit/snapshot_builder.h"
#include "expr/pruner.h"
#include "format/compatibility.h"
#include "format/partition.h"
#include "format/properties.h"
#include "format/summary_keys.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "scan/overlap.h"

namespace bergy {
namespace {

using ManifestKind = std::pair<bool, int>;  // whether it holds deletes, and its spec

// Decides which of the parent's files a change removes.
class Removal {
 public:
  Removal(const Change& change, const TableMetadata& metadata)
      : region_(change.remove_where),
        metadata_(metadata),
        named_(change.remove, metadata),
        inside_(region_ ? region_->filter : Expr{Expr::False}, metadata),
        outside_(region_ ? complement(region_->filter) : Expr{Expr::True}, metadata) {
    if (region_ && region_->partitions) replaced_.emplace(change, metadata);
    for (const ContentFile& file : change.remove) {
      identities_.insert(file.identity());
      if (file.content == Content::Data) data_paths_.insert(file.path);
    }
  }

  StatsSelection stats() const { return replaced_ ? replaced_->field_ids() : inside_.field_ids(); }
  bool may_touch(const ManifestFile& manifest) const {
    return named_.might_match(manifest) || inside_.might_match(manifest);
  }
  void note_removed_data(std::string path) { data_paths_.insert(std::move(path)); }

  bool takes(const ContentFile& file) const {
    if (!identities_.empty() && identities_.contains(file.identity())) return true;
    if (const auto target = file.target(); target && data_paths_.contains(std::string(*target))) return true;
    if (!region_) return false;
    if (region_->partitions && !region_->partitions->contains(partition_key(file.spec_id, file.partition)))
      return file.content == Content::Data && takes_of_older_spec(file);
    if (region_->partitions && is_global(file, metadata_)) return false;  // it also deletes rows of other specs
    if (file.content != Content::Data) return !outside_.might_match_partition(file);
    if (!outside_.might_match(file)) return true;
    if (!inside_.might_match(file)) return false;
    throw Error(
        InvalidInput,
        fmt::format("cannot overwrite only a part of {}: it holds rows both inside and outside the filter", file.path),
        "use DELETE and INSERT between BEGIN and COMMIT instead");
  }

 private:
  bool takes_of_older_spec(const ContentFile& file) const {
    const auto share = replaced_->share_of(file);
    if (share != ReplacedPartitions::Some) return share == ReplacedPartitions::All;
    throw Error(
        InvalidInput,
        fmt::format("cannot overwrite only a part of {}: it was written under an older partitioning, and may hold "
                    "rows both inside and outside the partitions to replace",
                    file.path),
        "use DELETE and INSERT between BEGIN and COMMIT, or first run rewrite_data_files with rewrite-all");
  }

  const std::optional<Region>& region_;
  std::optional<ReplacedPartitions> replaced_;
  const TableMetadata& metadata_;
  Pruner named_, inside_, outside_;
  std::unordered_set<std::string> identities_, data_paths_;
};

class ChangeWriter {
 public:
  ChangeWriter(const Table& table, const Snapshot* parent, SnapshotBuilder& builder)
      : table_(table), parent_(parent), builder_(builder) {}

  std::vector<ManifestFile> run(const Change& change) {
    if (parent_) carried_ = read_manifest_list(table_, *parent_);
    std::erase_if(carried_, std::not_fn(&ManifestFile::may_have_live_files));
    add(change.add);
    if (!change.remove.empty() || change.remove_where) {
      Removal removal(change, *table_.metadata);
      remove(removal, false);
      remove(removal, true);  // second, because deletes go with the data files that they point into
    }
    merge_small_manifests();
    std::ranges::move(carried_, std::back_inserter(written_));
    return std::move(written_);
  }

 private:
  void keep(std::vector<ManifestFile> manifests) { std::ranges::move(manifests, std::back_inserter(written_)); }

  void add(const std::vector<NewFile>& files) {
    std::map<ManifestKind, SnapshotBuilder::Manifests> writers;
    for (const NewFile& added : files) {
      const ManifestKind kind = {added.file.content != Content::Data, added.file.spec_id};
      writers.try_emplace(kind, builder_, kind.second, kind.first).first->second.added(added);
    }
    for (auto& [kind, writer] : writers) keep(std::move(writer).finish());
  }

  void remove(Removal& removal, bool deletes) {
    std::vector<std::vector<ManifestFile>> rewritten(carried_.size());
    std::vector<std::vector<std::string>> removed(carried_.size());
    const auto may_touch = [&](const ManifestFile& m) { return m.holds_deletes == deletes && removal.may_touch(m); };
    std::vector<ManifestFile> touched;
    std::ranges::copy_if(carried_, std::back_inserter(touched), may_touch);
    const Table ahead = reading_ahead(table_, touched);
    parallel_for(*table_.runtime, carried_.size(), [&](size_t i) {
      const ManifestFile& manifest = carried_[i];
      if (!may_touch(manifest)) return;
      read_manifest(ahead, *parent_, manifest, removal.stats(), [&](const ManifestEntry& entry) {
        if (entry.is_live() && removal.takes(entry.file)) removed[i].push_back(entry.file.path);
      });
      if (removed[i].empty()) return;
      SnapshotBuilder::Manifests writer(builder_, manifest.spec_id, deletes);
      read_manifest(ahead, *parent_, manifest, kAllStats, [&](const ManifestEntry& entry) {
        if (entry.is_live()) removal.takes(entry.file) ? writer.deleted(entry) : writer.existing(entry);
      });
      rewritten[i] = std::move(writer).finish();
    });
    for (size_t i = 0; i < carried_.size(); ++i) {
      if (removed[i].empty()) continue;
      for (std::string& path : removed[i]) removal.note_removed_data(std::move(path));
      keep(std::move(rewritten[i]));
      carried_[i].path.clear();
    }
    std::erase_if(carried_, [](const ManifestFile& manifest) { return manifest.path.empty(); });
  }

  void merge_small_manifests() {
    const Properties& properties = table_.metadata->properties;
    if (!boolean_property(properties, "commit.manifest-merge.enabled").value_or(true)) return;
    const int64_t threshold = integer_property(properties, "commit.manifest.min-count-to-merge").value_or(100);
    const auto is_small = [&](const ManifestFile& manifest) {
      return manifest.length < builder_.target_manifest_size() / 2;
    };
    std::map<ManifestKind, int64_t> small;
    for (const ManifestFile& manifest : carried_)
      small[{manifest.holds_deletes, manifest.spec_id}] += is_small(manifest) ? 1 : 0;
    for (const auto& [kind, count] : small) {
      if (count < 2 || count + 1 < threshold) continue;
      const auto merged = std::ranges::stable_partition(carried_, [&](const ManifestFile& m) {
        return !is_small(m) || ManifestKind(m.holds_deletes, m.spec_id) != kind;
      });
      SnapshotBuilder::Manifests writer(builder_, kind.second, kind.first);
      const Table ahead = reading_ahead(table_, merged);
      for (const ManifestFile& manifest : merged) {
        read_manifest(ahead, *parent_, manifest, kAllStats, [&](const ManifestEntry& entry) {
          if (entry.is_live()) writer.existing(entry);
        });
      }
      carried_.erase(merged.begin(), merged.end());
      keep(std::move(writer).finish());
    }
  }

  const Table& table_;
  const Snapshot* parent_;
  SnapshotBuilder& builder_;
  std::vector<ManifestFile> carried_, written_;
};

// The table may have been upgraded since the files were written.
void check_format_version(const Change& change, int version) {
  for (const NewFile& added : change.add) {
    if (added.file.content == Content::Data) continue;
    const bool position_file = added.file.content == Content::PositionDeletes && !added.file.is_vector();
    if (version < (added.file.is_vector() ? 3 : 2))
      fail(InvalidInput, "a table of format version {} cannot hold these deletes", version);
    if (version >= 3 && position_file)
      fail(Conflict, "the table was upgraded to format version 3, which takes no new position delete files");
  }
}

// An expiry may have removed a spec that no snapshot used, or no longer does.
void check_specs(const Change& change, const TableMetadata& metadata) {
  const auto check = [&](const ContentFile& file) {
    const auto spec = std::ranges::find(metadata.specs, file.spec_id, &PartitionSpec::id);
    if (spec == metadata.specs.end() || spec->fields.size() != file.partition.size())
      fail(Conflict, "another commit removed partition spec {}, which is that of {}", file.spec_id, file.path);
  };
  for (const NewFile& added : change.add) check(added.file);
  std::ranges::for_each(change.remove, check);
  std::ranges::for_each(change.delete_targets, check);
}

[[noreturn]] void fail_conflict(const Table& table, const std::string& what, const Snapshot* rival = nullptr) {
  throw Error(
      Conflict,
      fmt::format("cannot commit to {}: {}{}", to_string(table.name), what, rival ? "\n  " + describe(*rival) : ""),
      "nothing was changed; run it again on the table as it is now");
}

void check_schema(const Table& table, const Attempt& attempt, const Change& change) {
  if (!attempt.written_schema || change.add.empty()) return;
  if (attempt.column_returned && (!change.remove.empty() || !change.delete_targets.empty()))
    fail_conflict(table, "since its rows were copied, a dropped column has come back, whose values they lack");
  if (change.preserves_rows) return;
  if (const auto why = why_not_read_whole(*attempt.written_schema, *attempt.rival_schema))
    fail_conflict(table, "since its rows were written, " + *why);
}

void check_rivals(const Table& table, const Attempt& attempt, const Change& change, const Snapshot* head,
                  const ConflictCheck& check) {
  if (const auto violation = check(change, read_history(table, head, change, attempt.own_snapshots)))
    fail_conflict(table, violation->what, violation->rival);
}

std::vector<Update> add_snapshot(const Table& table, Attempt& attempt, const Change& change, const Target& target,
                                 const ConflictCheck& check, SnapshotId id) {
  const Snapshot* head = head_of(table, target);
  if (!head && target.create_branch && !target.stage && target.branch != kMainBranch) {
    std::vector<Update> updates = add_placeholder(table, attempt);
    const Table rooted = commit(detached(table), [&](const Table&, Attempt&) { return updates; });
    std::ranges::move(add_snapshot(rooted, attempt, change, target, check, id), std::back_inserter(updates));
    return updates;
  }
  check_format_version(change, table.metadata->format_version);
  check_specs(change, *table.metadata);
  check_schema(table, attempt, change);
  check_rivals(table, attempt, change, head, check);
  SnapshotBuilder builder(table, attempt, id, head);
  Properties summary = change.summary;
  if (change.preserves_rows) summary["operation"] = "replace";
  return builder.finish(ChangeWriter(table, head, builder).run(change), std::move(summary), target);
}

}  // namespace

void Change::append(std::vector<ContentFile> files) {
  for (ContentFile& file : files) add.push_back({std::move(file)});
}

const Snapshot* head_of(const Table& table, const Target& target) {
  const TableMetadata& metadata = *table.metadata;
  const auto ref = metadata.refs.find(target.branch);
  if (ref == metadata.refs.end()) {
    if (target.create_branch || target.branch == kMainBranch) return metadata.head();
    throw Error(NotFound, fmt::format("{} has no branch {}", to_string(table.name), target.branch),
                fmt::format("create it with  ALTER TABLE {} CREATE BRANCH {}", to_string(table.name), target.branch));
  }
  if (ref->second.type == RefType::Tag)
    throw Error(InvalidInput, fmt::format("{} is a tag, and a tag cannot be written to", target.branch),
                "create a branch from it");
  return metadata.head(target.branch);
}

std::vector<Update> add_placeholder(const Table& table, Attempt& attempt) {
  return SnapshotBuilder(table, attempt, SnapshotIdSlot().get(table), nullptr)
      .finish({}, {{kPlaceholderKey, "true"}}, {});
}

bool is_placeholder(const Snapshot* snapshot) { return snapshot && snapshot->summary.contains(kPlaceholderKey); }

Step verify(ReadSet read, Target target, ConflictCheck check) {
  return [change = Change{.read = std::move(read)}, target = std::move(target), check = std::move(check)](
             const Table& table, Attempt& attempt) {
    check_rivals(table, attempt, change, head_of(table, target), check);
    return std::vector<Update>();
  };
}

Step write(Change change, Target target, ConflictCheck check) {
  return [change = std::make_shared<const Change>(std::move(change)), target = std::move(target),
          check = std::move(check), id = SnapshotIdSlot()](const Table& table, Attempt& attempt) {
    return add_snapshot(table, attempt, *change, target, check, id.get(table));
  };
}

Step write(std::function<std::optional<Change>(const Table&, const Snapshot*, Attempt&)> change, Target target,
           ConflictCheck check) {
  return [change = std::move(change), target = std::move(target), check = std::move(check), id = SnapshotIdSlot()](
             const Table& table, Attempt& attempt) {
    const auto current = change(table, head_of(table, target), attempt);
    return current ? add_snapshot(table, attempt, *current, target, check, id.get(table)) : std::vector<Update>();
  };
}

}  // namespace bergy
