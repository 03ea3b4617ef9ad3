#include "lake/timeline.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/parallel.h"
#include "bergy/util/json.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "catalog/layout.h"
#include "format/clones.h"
#include "maintenance/gc/drop_records.h"
#include "scan/thinning.h"
#include "storage/paths.h"

namespace bergy {
namespace {

Move::Subject subject_of(EntryType type) { return type == EntryType::View ? Move::OfView : Move::OfTable; }

// The namespaces that may hold something of the scope.
std::vector<Namespace> namespaces_of(const Scope& scope) {
  std::vector<Namespace> spaces;
  if (scope.name.size() > 1) {
    spaces.emplace_back(scope.name.begin(), scope.name.end() - 1);
    if (scope.catalog->type_of({spaces[0], scope.name.back()})) return spaces;
  }
  for (Namespace& space : scope.catalog->namespaces()) {
    if (is_in_scope(scope, Move::OfNamespace, {space, ""})) spaces.push_back(std::move(space));
  }
  return spaces;
}

// Without their metadata files, which only loading them tells.
std::vector<Move> listed_entries(const Scope& scope, const std::vector<Namespace>& spaces) {
  std::vector<Move> entries;
  for (const Namespace& space : spaces) {
    for (const EntryType type : {EntryType::Table, EntryType::View}) {
      for (std::string& leaf : scope.catalog->list(space, type))
        entries.push_back({.subject = subject_of(type), .after = {{{space, std::move(leaf)}, ""}}});
    }
  }
  return entries;
}

bool has_been_in(const Scope& scope, const Life& life) {
  return is_in_scope(scope, life.subject, life.last().name) ||
         std::ranges::any_of(life.entries, [&](const JournalEntry& entry) {
           return entry.before && is_in_scope(scope, life.subject, entry.before->name);
         });
}

JournalEntry first_known(Move::Subject subject, const Move::Side& side, Millis at, bool is_whole) {
  JournalEntry entry{{subject, std::nullopt, side}, 0, at};
  if (!is_whole) entry.trim = JournalEntry::Edge;
  return entry;
}

bool is_first_version(std::string_view file) {
  return metadata_file_version(file) == (file_name_of(file).starts_with('v') ? 1 : 0);
}

// Some catalogs give every version the name of a first one, so its content must fit too.
bool is_creation(const Table& table, const std::string& file) {
  // Nessie's REST endpoint hides the log as well, so an old table's first rows would look like its creation.
  if (table.catalog && table.catalog->why_files_are_shared() && !table.catalog->recovery().shows_history) return false;
  if (!is_first_version(file) || (file != table.metadata_location && !table.storage->exists(file))) return false;
  const auto first = file == table.metadata_location ? table.metadata : read_table_metadata(*table.storage, file);
  const auto is_older = [&](const auto& snapshot) {
    return snapshot->parent_id || snapshot->timestamp < first->last_updated - kMinute;
  };
  return first->metadata_log.empty() && first->schemas.size() == 1 && first->snapshots.size() <= 1 &&
         first->last_sequence_number <= 1 && std::ranges::none_of(first->snapshots, is_older);
}

// The commits that led to the table, oldest first, as far back as `time`.
std::vector<JournalEntry> logged_commits(const Table& table, Millis time, Logs logs) {
  std::vector<MetadataLogEntry> versions = {{table.metadata->last_updated, table.metadata_location}};  // newest first
  for (auto metadata = table.metadata; !metadata->metadata_log.empty();) {
    versions.insert(versions.end(), metadata->metadata_log.rbegin(), metadata->metadata_log.rend());
    if (logs != Logs::All || versions.back().timestamp <= time || is_first_version(versions.back().file)) break;
    auto next = versions.end() - 1;
    if (table.metadata->properties.contains(kThinnedProperty)) {
      const auto first = versions.end() - std::ssize(metadata->metadata_log);
      const auto link = std::find_if(versions.rbegin(), std::reverse_iterator(first),
                                     [](const MetadataLogEntry& entry) { return links_metadata_logs(entry.file); });
      if (link.base() != first) next = link.base() - 1;
    }
    if (!table.storage->exists(next->file)) break;
    const Millis newer = metadata->last_updated;
    metadata = read_table_metadata(*table.storage, next->file);
    versions.erase(next + 1, versions.end());
    if (metadata->last_updated >= newer) break;  // or a log that names its own file would never end
  }
  std::ranges::reverse(versions);
  std::vector<JournalEntry> entries;
  for (const auto& [at, file] : versions) {
    JournalEntry entry =
        first_known(Move::OfTable, {table.name, file}, at, !entries.empty() || at <= time || is_creation(table, file));
    if (!entries.empty()) entry.before = entries.back().after;
    entry.operation_id = operation_id_of(table_id(*table.metadata), file);
    entries.push_back(std::move(entry));
  }
  return entries;
}

// A view's file does not name those before it, so only its last change is known.
std::vector<JournalEntry> logged_version(const View& view) {
  const Json json = Json::parse(view.metadata.json);
  const Json::Array& log = json.elements("version-log");
  JournalEntry entry = first_known(
      Move::OfView, {view.name, view.metadata_location}, log.empty() ? 0 : log.back()["timestamp-ms"].integer(),
      is_first_version(view.metadata_location) && log.size() <= 1 && json["current-version-id"].integer() <= 1);
  entry.operation_id = operation_id_of("", view.metadata_location);
  return {entry};
}

// Puts what the metadata tells in front of what the journal does.
void add_logged(const Scope& scope, Life& life, Millis time, Logs logs) {
  if (life.subject == Move::OfNamespace || !life.is_known() || !life.then()) return;
  const Move::Side then = *life.then();
  std::vector<JournalEntry> entries;
  try {
    if (life.subject == Move::OfView) {
      entries = logged_version(then.value.empty() ? scope.catalog->load_view(then.name)
                                                  : scope.catalog->load_view_from(then.name, then.value));
    } else {
      const Table table = then.value.empty() ? scope.catalog->load(then.name) : table_version(scope, nullptr, then);
      if (then.value.empty()) life.storage = table.storage;
      entries = logged_commits(table, time, logs);
    }
    if (then.value.empty()) life.now = entries.back().after;
  } catch (const Error& error) {
    if (error.kind == Unavailable || error.kind == Interrupted) throw;
    const Millis until = life.entries.empty() ? scope.runtime->clock->now() : life.entries[0].at;
    entries = {first_known(life.subject, then, until, false)};
  }
  const auto by_then =
      std::ranges::find_if(entries.rbegin(), entries.rend(), [&](const auto& e) { return e.at <= time; });
  life.entries.insert(life.entries.begin(), by_then.base(), entries.end());
}

// A record is out of date if the table has been registered again.
void add_recorded_drops(const Scope& scope, std::vector<Life>& lives, std::span<const Namespace> spaces, Millis time,
                        Logs logs) {
  std::set<std::string> seen;
  for (const Life& life : lives) {
    seen.insert(life.last().value);
    for (const JournalEntry& entry : life.entries) seen.insert(entry.before.value_or(Move::Side()).value);
  }
  std::vector<DropRecord> records = drop_records(*scope.catalog, spaces);
  std::ranges::sort(records, std::greater(), &DropRecord::dropped_at);
  for (const DropRecord& record : records) {
    const Move drop{subject_of(record.type), {{record.name, record.metadata_location}}};
    if (record.dropped_at <= time || !is_in_scope(scope, drop.subject, record.name)) continue;
    if (!seen.insert(record.metadata_location).second) continue;
    Life& life = lives.emplace_back(drop.subject);
    life.entries = {{drop, 0, record.dropped_at, operation_id_of_drop(record.metadata_location), record.stamp}};
    if (logs != Logs::None) add_logged(scope, life, time, logs);
    for (const JournalEntry& entry : life.entries) seen.insert(entry.before.value_or(Move::Side()).value);
  }
}

}  // namespace

std::optional<Millis> journal_start(Catalog& catalog) {
  return catalog.journal() ? catalog.journal()->start() : std::nullopt;
}

void require_past(const Runtime& runtime, Millis time) {
  if (time <= runtime.clock->now()) return;
  throw Error(InvalidInput, format_instant(time) + " is in the future",
              "a time without an offset is read in the session's time zone; or give an age, such as 2h");
}

bool is_in_scope(const Scope& scope, Move::Subject subject, const Name& name, bool exactly) {
  Namespace parts = name.space;
  if (subject != Move::OfNamespace) parts.push_back(name.name);
  const auto same = [&](const std::string& a, const std::string& b) {
    return exactly ? a == b : equal_ignoring_case(a, b);
  };
  return std::ranges::mismatch(scope.name, parts, same).in1 == scope.name.end();
}

std::string name_of(Move::Subject subject, const Name& name) {
  return subject == Move::OfNamespace ? to_string(name.space) : to_string(name);
}

Table table_version(const Scope& scope, const std::shared_ptr<Storage>& storage, const Move::Side& side) {
  if (!storage) return scope.catalog->load_dropped(side.name, side.value);
  return {side.name, side.value, read_table_metadata(*storage, side.value), storage, scope.runtime};
}

void for_many_tables(const Runtime& runtime, size_t count, const std::function<void(size_t)>& work) {
  constexpr int kAtOnce = 8;
  parallel_for(runtime.threads == 1 ? 1 : kAtOnce, count, [&](size_t i) {
    runtime.throw_if_interrupted();
    work(i);
  });
}

std::vector<Life> lives_in(std::vector<JournalEntry> entries) {
  std::vector<Life> lives;
  std::map<Name, size_t> named, properties;
  std::map<std::string, size_t> dropped;  // by their last metadata file
  const auto take = [&](auto& index, const auto& key) {
    const auto node = index.extract(key);
    return node ? node.mapped() : lives.size();
  };
  std::ranges::reverse(entries);
  for (JournalEntry& entry : entries) {
    const bool is_property = entry.subject == Move::OfNamespace;
    const size_t place = is_property    ? take(properties, entry.name())
                         : entry.before ? take(named, entry.before->name)
                                        : take(dropped, entry.after->value);
    if (place == lives.size()) lives.emplace_back(entry.subject);
    (is_property ? properties[entry.name()] : entry.after ? named[entry.name()] : dropped[entry.before->value]) = place;
    lives[place].now = entry.after;
    lives[place].entries.push_back(std::move(entry));
  }
  return lives;
}

std::vector<Life> lives_since(const Scope& scope, Millis time, Logs logs) {
  Journal* journal = scope.catalog->journal();
  const auto spaces = journal ? std::vector<Namespace>() : namespaces_of(scope);
  // The rows are read before the journal, which then has whatever happened between the two reads.
  std::vector<Move> rows;
  if (journal || logs != Logs::None) rows = journal ? journal->rows() : listed_entries(scope, spaces);
  const auto start = journal_start(*scope.catalog);
  std::vector<Life> lives = lives_in(start ? journal->since(time) : std::vector<JournalEntry>());
  std::set<std::pair<bool, Name>> changed;
  for (const Life& life : lives) {
    for (const JournalEntry& entry : life.entries) {
      for (const auto& side : {entry.before, entry.after}) {
        if (side) changed.emplace(life.subject == Move::OfNamespace, side->name);
      }
    }
  }
  for (const Move& row : rows) {
    if (!changed.contains({row.subject == Move::OfNamespace, row.name()}))
      lives.push_back({row.subject, {}, row.after});
  }
  std::erase_if(lives, [&](const Life& life) { return !has_been_in(scope, life); });
  if (start && *start <= std::max<Millis>(time, 0)) return lives;
  if (logs != Logs::None)
    for_many_tables(*scope.runtime, lives.size(), [&](size_t i) { add_logged(scope, lives[i], time, logs); });
  add_recorded_drops(scope, lives, journal ? namespaces_of(scope) : spaces, time, logs);
  return lives;
}

}  // namespace bergy
