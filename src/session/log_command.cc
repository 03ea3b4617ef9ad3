// `bergy log`: the snapshots as a graph.
#include <algorithm>
#include <queue>
#include <unordered_set>

#include "base/errors.h"
#include "bergy/status.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/properties.h"
#include "format/types.h"
#include "lake/difference.h"
#include "maintenance/gc/grace.h"
#include "procedures/sweep.h"
#include "scan/lineage.h"
#include "session/commands.h"
#include "sql/workspace/evaluator.h"
#include "sql/workspace/workspace.h"

namespace bergy {
namespace {

struct Entry {
  const Snapshot* snapshot;
  std::vector<std::string> refs, notes;
  std::string status;             // empty if a ref has it
  std::optional<int64_t> lost{};  // rows, where that is known better than the summary tells
};

// Newest first, but never a parent before its child, whatever the writers' clocks said.
std::vector<Entry> in_order(const TableMetadata& metadata) {
  std::unordered_map<SnapshotId, int> children;
  for (const auto& snapshot : metadata.snapshots) {
    if (snapshot->parent_id) ++children[*snapshot->parent_id];
  }
  std::priority_queue<std::tuple<Millis, int64_t, SnapshotId>> ready;
  const auto offer = [&](const Snapshot* s) {
    if (s && children[s->id] == 0) ready.emplace(s->timestamp, s->sequence_number, s->id);
  };
  for (const auto& snapshot : metadata.snapshots) offer(snapshot.get());
  std::vector<Entry> entries;
  while (!ready.empty()) {
    const Snapshot* snapshot = entries.emplace_back(metadata.snapshots.find(std::get<2>(ready.top()))).snapshot;
    ready.pop();
    if (snapshot->parent_id && --children[*snapshot->parent_id] == 0)
      offer(metadata.snapshots.find(*snapshot->parent_id));
  }
  return entries;
}

// Null if it is not known.
const Schema* schema_in(const TableMetadata& metadata, const Snapshot* snapshot) {
  const auto found = std::ranges::find(metadata.schemas, snapshot ? snapshot->schema_id : std::nullopt, &Schema::id);
  return found == metadata.schemas.end() ? nullptr : &*found;
}

void note_columns(Entry& entry, std::string_view when, const Schema* before, const Schema* after) {
  if (!before || !after || before == after) return;
  if (const auto changes = column_changes(*before, *after); !changes.empty())
    entry.notes.push_back(fmt::format("{}: {}", when, join(changes, ", ")));
}

std::vector<Entry> annotated(const TableMetadata& metadata) {
  std::vector<Entry> entries = in_order(metadata);
  std::unordered_map<SnapshotId, Entry*> by_id;
  for (Entry& entry : entries) by_id[entry.snapshot->id] = &entry;

  std::unordered_set<SnapshotId> on_a_ref, published, once_main;
  for (const auto& [name, ref] : metadata.refs) {
    if (!by_id.contains(ref.snapshot_id)) continue;
    auto& refs = by_id[ref.snapshot_id]->refs;
    refs.insert(name == kMainBranch ? refs.begin() : refs.end(), ref.type == RefType::Tag ? "tag: " + name : name);
    for (const Snapshot* at = metadata.head(name); at && on_a_ref.insert(at->id).second;
         at = metadata.snapshots.find(at->parent_id.value_or(at->id))) {
      if (const auto source = at->count(kSourceSnapshotKey)) published.insert(*source);
    }
    published.merge(merged_into(metadata, metadata.head(name)));
  }
  std::optional<SnapshotId> previous;
  for (const auto& [time, id] : metadata.snapshot_log) {
    const Snapshot* now = metadata.snapshots.find(id);
    if (now && previous && now->parent_id != previous && !is_ancestor(metadata, *previous, now)) {
      const bool back = is_ancestor(metadata, id, metadata.snapshots.find(*previous));
      by_id[id]->notes.push_back(fmt::format("main was {} here from {} at {}", back ? "rolled back" : "moved",
                                             *previous, format_instant(time)));
    }
    once_main.insert(*(previous = id));
  }
  for (Entry& entry : entries) {
    const Snapshot& snapshot = *entry.snapshot;
    if (!on_a_ref.contains(snapshot.id)) {
      entry.status = published.contains(snapshot.id)                                           ? "published"
                     : snapshot.summary.contains("wap.id") && !once_main.contains(snapshot.id) ? "staged"
                                                                                               : "abandoned";
    }
    for (const auto& [key, words] : {std::pair{kRevertedSnapshotKey, "reverts"},
                                     {kSourceSnapshotKey, "picked from"},
                                     {kMergedSnapshotKey, "merges"},
                                     {"wap.id", "wap id"},
                                     {"restored-snapshot-id", "restores"},
                                     {"repaired-snapshot-id", "repairs"}}) {
      if (const auto value = string_property(snapshot.summary, key))
        entry.notes.push_back(fmt::format("{} {}", words, *value));
    }
    if (&snapshot == metadata.head())
      note_columns(entry, "since then", schema_in(metadata, &snapshot), &metadata.schema());
    note_columns(entry, "before it",
                 schema_in(metadata, metadata.snapshots.find(snapshot.parent_id.value_or(snapshot.id))),
                 schema_in(metadata, &snapshot));
    if (snapshot.parent_id && !by_id.contains(*snapshot.parent_id)) entry.notes.emplace_back("its parent has expired");
  }
  return entries;
}

std::string headline(const Entry& entry) {
  const Snapshot& snapshot = *entry.snapshot;
  std::string line = !entry.lost ? describe(snapshot)
                                 : fmt::format("{}  {}  {}  -{}", snapshot.id, snapshot.operation(),
                                               format_instant(snapshot.timestamp), counted(*entry.lost, "row"));
  if (const auto [added, removed] = rows_added_and_removed(snapshot); added > 0 && removed > 0 && !entry.lost)
    line += fmt::format("  (+{} -{})", with_commas(added), with_commas(removed));
  if (!entry.refs.empty()) line += "  (" + join(entry.refs, ", ") + ")";
  if (!entry.status.empty()) line += "  [" + entry.status + "]";
  if (const std::string writer = writer_of(*entry.snapshot); !writer.empty()) line += "  by " + writer;
  return line;
}

// Each lane leads down to the snapshot that it waits for. The first is main's.
class Graph {
 public:
  explicit Graph(const TableMetadata& metadata) : metadata_(metadata) {
    if (const auto main = metadata.refs.find(kMainBranch); main != metadata.refs.end())
      main_ = main->second.snapshot_id;
  }

  void add(const Entry& entry) {
    const Snapshot& snapshot = *entry.snapshot;
    size_t own = std::ranges::find(lanes_, snapshot.id) - lanes_.begin();
    if (snapshot.id == main_) {
      own = 0;
      main_.reset();
    }
    if (own == lanes_.size())
      own = std::find(lanes_.begin() + (main_ ? 1 : 0), lanes_.end(), std::nullopt) - lanes_.begin();
    lanes_.resize(std::max(lanes_.size(), own + 1));
    join_lanes(own, snapshot.id);
    while (lanes_.size() > own + 1 && !lanes_.back()) lanes_.pop_back();
    emit(margin().replace(2 * own, 1, "*"), headline(entry));
    lanes_[own] =
        snapshot.parent_id && metadata_.snapshots.find(*snapshot.parent_id) ? snapshot.parent_id : std::nullopt;
    for (const std::string& note : entry.notes) emit(margin(), "  " + note);
  }

  std::vector<Row> lines;

 private:
  void join_lanes(size_t own, SnapshotId id) {
    std::string turns = margin();
    for (size_t other = own + 1; other < lanes_.size(); ++other) {
      if (lanes_[other] != id) continue;
      lanes_[other].reset();
      for (size_t at = 2 * own + 1; at < 2 * other; ++at) turns[at] = turns[at] == ' ' ? '_' : turns[at];
      turns.replace(2 * other - 1, 2, "/ ");
    }
    if (turns.find('/') != std::string::npos) emit(turns, "");
  }

  std::string margin() const {
    std::string text;
    for (const auto& lane : lanes_) text += lane ? "| " : "  ";
    return text;
  }

  // A ref's name or a summary may hold a line break, and must not pass for a snapshot.
  void emit(const std::string& margin, std::string text) {
    std::ranges::replace(text, '\n', ' ');
    const std::string line = margin + text;
    lines.push_back({line.substr(0, line.find_last_not_of(' ') + 1)});
  }

  const TableMetadata& metadata_;
  std::optional<SnapshotId> main_;  // until it is drawn
  std::vector<std::optional<SnapshotId>> lanes_ = decltype(lanes_)(1);
};

// A summary counts rows that had been deleted by key already, and that of a replace none of those that went.
void note_losses(const Table& table, std::vector<Entry>& entries) {
  for (const Loss& loss : losses(table)) {
    const auto entry = std::ranges::find(entries, loss.snapshot_id, [](const Entry& one) { return one.snapshot->id; });
    if (entry == entries.end() || !loss.is_exact || loss.at != entry->snapshot->timestamp) continue;
    const auto [added, removed] = rows_added_and_removed(*entry->snapshot);
    const bool is_own = !entry->snapshot->parent_id || entry->snapshot->parent_id == loss.previous_id;
    if (is_own && removed - added != loss.rows_before - loss.rows_after)
      entry->lost = loss.rows_before - loss.rows_after;
  }
}

Result log_of(const Table& table, const LogRequest& request, std::optional<Millis> since) {
  std::vector<Entry> entries = annotated(*table.metadata);
  if (entries.empty()) table.runtime->note(to_string(table.name) + " has no snapshots");
  std::erase_if(entries, [&](const Entry& entry) { return entry.snapshot->timestamp < since; });
  if (entries.size() > request.limit)
    entries.erase(entries.begin() + static_cast<ptrdiff_t>(request.limit), entries.end());
  if (request.as_graph) {
    note_losses(table, entries);
    Graph graph(*table.metadata);
    for (const Entry& entry : entries) graph.add(entry);
    Result result = Result::of({optional_field(0, "log", Kind::String)}, std::move(graph.lines));
    result.is_text = true;
    return result;
  }
  std::vector<Row> rows;
  for (const auto& [snapshot, refs, notes, status, lost] : entries) {
    const auto [added, removed] = rows_added_and_removed(*snapshot);
    rows.push_back({snapshot->id, snapshot->parent_id, snapshot->timestamp * 1000, snapshot->operation(),
                    Value::List(refs.begin(), refs.end()), added, removed, writer_of(*snapshot),
                    status.empty() ? Value() : status, Value::List(notes.begin(), notes.end())});
  }
  const Type texts = list_type(1, {Kind::String});
  return Result::of({optional_field(0, "snapshot_id", Kind::Long), optional_field(0, "parent_id", Kind::Long),
                     optional_field(0, "committed_at", Kind::TimestampTz), optional_field(0, "operation", Kind::String),
                     optional_field(0, "refs", texts), optional_field(0, "added_rows", Kind::Long),
                     optional_field(0, "removed_rows", Kind::Long), optional_field(0, "writer", Kind::String),
                     optional_field(0, "status", Kind::String), optional_field(0, "notes", texts)},
                    std::move(rows));
}

}  // namespace

Result run_log(Workspace& workspace, const LogRequest& request) {
  const auto since = request.since ? std::optional(Evaluator(workspace).time(*request.since)) : std::nullopt;
  const auto log = [&](const std::string& name) { return log_of(workspace.load(parse_name(name)), request, since); };
  auto all = for_each_table(workspace, request.table.empty() ? std::nullopt : std::optional(request.table), log);
  return all ? *std::move(all) : log(request.table);
}

std::string full_snapshot_id(Workspace& workspace, const std::string& table_name, const std::string& text) {
  constexpr size_t kShortest = 6, kLongest = 19;
  if (text.size() < kShortest || text.size() >= kLongest || text.find_first_not_of("0123456789") != std::string::npos)
    return text;
  const Table table = workspace.load(parse_name(table_name));
  if (table.metadata->refs.contains(text) || table.metadata->snapshots.find(*parse_integer(text))) return text;
  std::vector<const Snapshot*> matches;
  const auto search = [&](const Table& state) {
    for (const auto& snapshot : state.metadata->snapshots) {
      if (std::to_string(snapshot->id).starts_with(text)) matches.push_back(snapshot.get());
    }
  };
  search(table);
  std::vector<Table> held;
  for (const Hold& hold : matches.empty() ? holds_of(*table.metadata) : std::vector<Hold>()) {
    if (table.storage->exists(hold.path)) search(held.emplace_back(read_hold(table, hold)));
  }
  if (matches.size() > 1)
    throw Error(InvalidInput, fmt::format("{} snapshots start with {}{}", matches.size(), text, describe(matches)),
                "give more digits");
  return matches.empty() ? text : std::to_string(matches[0]->id);
}

}  // namespace bergy
