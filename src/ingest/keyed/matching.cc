#include "ingest/keyed/matching.h"

#include <deque>

#include "base/transformed.h"
#include "ingest/keyed/key_region.h"

namespace bergy::stream {
namespace {

// An event, as its key sees it.
struct Touch {
  KeyHash key;
  uint64_t event_and_action;

  int64_t event() const { return static_cast<int64_t>(event_and_action >> 8); }
  Action action() const { return static_cast<Action>(event_and_action & 0xff); }
  uint64_t lead() const { return key.high; }
  bool operator<(const Touch& other) const {
    return key != other.key ? key < other.key : event_and_action < other.event_and_action;
  }
};

// A row of the table.
struct Place {
  uint32_t file, position;

  uint64_t lead() const { return uint64_t{file} << 32 | position; }
  bool operator<(const Place& other) const { return lead() < other.lead(); }
};

// Takes the events of one key after another, each in their order.
class Player {
 public:
  Player(RowIndex& index, Matches& matches, SortedRuns<Place>& removed)
      : index_(index), finder_(index), matches_(matches), removed_(removed) {}

  void start(const KeyHash& key) {
    finder_.seek(key);
    held_.clear();
    has_sought_ = false;
  }

  // A row that moves onto a key does not push out the one there, which may be about to move away, as in a swap. Of the
  // rows that still share a key in the end, the last one stays.
  void play_keyed(int64_t event, Action action) {
    if (action != Action::Insert && !std::exchange(has_sought_, true)) take_from_table();
    if (action == Action::Leave) {
      if (held_.empty()) return;
      link(event, held_.front());
      matches_.lasts[held_.front().event] = false;
      held_.pop_front();
      return;
    }
    Held row = new_row(event, action);
    if (action == Action::Upsert && !held_.empty()) row = link(event, held_.back());
    if (!held_.empty()) matches_.lasts[held_.back().event] = false;
    if (action != Action::Arrive) held_.clear();
    if (action != Action::Delete) hold(row);
  }

  // Equal rows may be many, and an event takes one of them.
  void play_keyless(int64_t event, Action action) {
    Held row = new_row(event, action);
    if (action != Action::Insert && action != Action::Arrive) {
      if (!held_.empty()) {
        row = link(event, held_.back());
        matches_.lasts[held_.back().event] = false;
        held_.pop_back();
      } else if (const auto old = finder_.next()) {
        row = link(event, remove(*old));
      } else {
        ++matches_.missed;
      }
    }
    if (brings_row(action)) hold(row);
  }

 private:
  // A row that has the key at this point.
  struct Held {
    int64_t event;  // that gave it its values; for a row of the table, the spare place after all events
    Origin origin;
    bool has_moved = false;
  };

  static Held new_row(int64_t event, Action action) { return {event, {event}, action == Action::Arrive}; }

  void hold(const Held& row) {
    held_.push_back(row);
    matches_.lasts[row.event] = true;
  }

  // Returns the row as the event leaves it.
  Held link(int64_t event, const Held& row) {
    matches_.links.add({event, row.origin.id, row.origin.row_id, row.has_moved ? 1 : 0});
    return {event, row.origin, row.has_moved};
  }

  Held remove(const IndexEntry& entry) {
    removed_.add({entry.file, entry.position});
    return {std::ssize(matches_.lasts) - 1, Origin::in_table(entry.file, entry.position, entry.row_id)};
  }

  // All the table's rows with the key go. The events go on with the newest, unless an Insert has brought a newer one.
  void take_from_table() {
    const auto age = [&](const IndexEntry& entry) {
      const FileTask& task = index_.file(entry.file).task;
      return std::tie(task.sequence_number, task.file.path, entry.position);
    };
    std::optional<IndexEntry> newest = finder_.next();
    if (!newest) return;
    while (std::optional<IndexEntry> twin = finder_.next()) {
      if (age(*twin) > age(*newest)) std::swap(twin, newest);
      remove(*twin);
      ++matches_.twins;
    }
    const Held old = remove(*newest);
    if (held_.empty()) {
      held_.push_back(old);
    } else {
      ++matches_.twins;
    }
  }

  RowIndex& index_;
  RowIndex::Finder finder_;
  Matches& matches_;
  SortedRuns<Place>& removed_;
  std::deque<Held> held_;  // oldest first
  bool has_sought_ = false;
};

}  // namespace

Matches match_events(const EventLog& log, const std::vector<int>& key_ids, const Table& table, const Snapshot* head,
                     RowIndex& index) {
  const std::vector<Field>& fields = table.metadata->schema().fields;
  const int64_t budget = sorting_budget(*table.runtime);
  SortedRuns<Touch> touches(table.runtime, budget, budget);
  KeyRegion region(fields, key_ids);
  const auto seeks = [&](Action action) -> uint8_t {
    return action != Action::Insert && (action != Action::Arrive || !key_ids.empty());
  };
  log.for_each(fields, [&](const Events& events) {
    region.include(events.rows, transformed(events.actions, seeks));
    const std::vector<KeyHash> keys = index.hasher().hashes(fields, events.rows);
    for (size_t row = 0; row < keys.size(); ++row)
      touches.add({keys[row], (events.first + row) << 8 | static_cast<uint8_t>(events.actions[row])});
  });
  MergedRuns<Touch> sorted(touches.runs());

  Matches matches{region.expr(), {}, std::vector<bool>(log.size() + 1), {table.runtime, budget, budget}};
  index.follow(table, head, matches.region);
  SortedRuns<Place> removed(table.runtime, budget / 2, budget);  // a bitmap is filled much quicker in order
  Player player(index, matches, removed);
  std::optional<KeyHash> key;
  for (; const Touch* touch = sorted.peek(); sorted.advance()) {
    if (key != touch->key) player.start(key.emplace(touch->key));
    key_ids.empty() ? player.play_keyless(touch->event(), touch->action())
                    : player.play_keyed(touch->event(), touch->action());
  }
  for (MergedRuns<Place> all(removed.runs()); const Place* place = all.peek(); all.advance())
    matches.removed[place->file].add(place->position);
  return matches;
}

Origin Origins::next(Action action) {
  const int64_t event = event_++;
  const auto place_of = [](int64_t number) { return number * int64_t{sizeof(Origin)}; };
  if (action == Action::Arrive) {
    if (matches_.lasts[event]) return previous_;
    if (!arrivals_) arrivals_ = std::make_unique<TemporaryFile>(random_);
    arrivals_->write(place_of(event), {reinterpret_cast<const char*>(&previous_), sizeof(Origin)});
    return previous_;
  }
  previous_ = {event};
  if (const Link* link = links_.peek(); link && link->event == event) {
    previous_ = {link->origin, link->row_id};
    if (link->has_moved != 0)
      arrivals_->read(place_of(link->origin), {reinterpret_cast<char*>(&previous_), sizeof(Origin)});
    links_.advance();
  }
  return previous_;
}

}  // namespace bergy::stream
