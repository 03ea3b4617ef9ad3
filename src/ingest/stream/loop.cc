#include "ingest/stream/loop.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "commit/evolve.h"
#include "format/clones.h"
#include "format/properties.h"
#include "ingest/stream/delivery.h"
#include "ingest/stream/rejects.h"
#include "ingest/upkeep/upkeep.h"
#include "lake/status/losses.h"
#include "rows/evolving_writes.h"
#include "scan/stream_positions.h"
#include "scan/stream_properties.h"
#include "scan/thinning.h"

namespace bergy::stream {
namespace {

constexpr Millis kTick = 100;  // how soon a signal is noticed
constexpr Millis kLongestPause = 10'000;
constexpr int kMostConflicts = 100;    // in a row, with no rival stream to show for them
constexpr int64_t kRejectsShare = 32;  // of the memory limit

std::string position_in(const StreamPositions& positions, const std::string& stream) {
  return positions.contains(stream) ? positions.at(stream) : "null";
}

// Sets those that differ. The first lets a later reader tell positions that have expired from those that never were.
std::vector<Update> leave_word(const Table& table, Attempt& attempt, Properties words) {
  const Properties& own = table.metadata->properties;
  if (!own.contains(kStreamsSinceProperty)) words[kStreamsSinceProperty] = std::to_string(table.metadata->last_updated);
  std::erase_if(words, [&](const auto& word) { return string_property(own, word.first) == word.second; });
  return words.empty() ? std::vector<Update>() : set_properties(std::move(words))(table, attempt);
}

// As refreshed(), but a stream goes on after the history has been rewritten, as by `erase`.
Table reloaded(const Table& table) {
  Table fresh = table.catalog->load(table.name);
  return table_id(*fresh.metadata) == table_id(*table.metadata) ? fresh : table.refreshed();
}

class Loop final : Delivery {
 public:
  Loop(Source& source, const SourceRequest& request, const LoopOptions& options)
      : source_(source),
        request_(request),
        options_(options),
        runtime_(*options.catalog.runtime),
        upkeep_(options, source.name()) {
    progress_.stream = source.name();
    for (const Name& name : source.tables()) {
      targets_[name].is_stale = request.afresh;
      progress_.tables[name];
    }
    if (targets_.size() > 1 && options.catalog.catalog->atomicity() == Atomicity::OneTable) {
      throw Error(Unsupported, "this catalog commits one table at a time, so readers could see half of a transaction",
                  "run one stream for each table");
    }
  }

  Progress run() {
    while (!runtime_.finishing) {
      try {
        if (run_round()) break;
      } catch (const Error& error) {
        if (error.kind != Unavailable && error.kind != CommitUnknown) throw;
        wait_after(error);
      }
    }
    report();
    return progress_;
  }

  const Table* find(const Name& name) override {
    const auto& table = targets_.at(name).table;
    return table ? &*table : nullptr;
  }

  void create(const Name& name, const TableDefinition& definition) override {
    try {
      options_.as_operation("create", [&] { targets_.at(name).table = options_.create(name, definition); });
    } catch (const Error& error) {
      if (error.kind != AlreadyExists) throw;
      fail(Conflict, "someone else has created {} meanwhile", to_string(name));
    }
  }

  TableFeed& feed(const Name& name) override {
    Filled& target = targets_.at(name);
    const auto [feed, is_new] = feeds_.try_emplace(name, target.table.value(), options_.target, target.index,
                                                   static_cast<int>(targets_.size()));
    if (is_new && target.is_stale) feed->second.truncate();
    return feed->second;
  }

  void reject(Reject reject) override {
    if (!options_.rejects) {
      throw Error(InvalidInput, fmt::format("cannot ingest {}: {}", reject.position, reject.cause),
                  "the stream stops before it; to put such records aside, add  --rejects TABLE");
    }
    rejected_bytes_ += std::ssize(reject.cause) + std::ssize(reject.record.value_or("")) + int64_t{sizeof(Reject)};
    if (!reject.table) reject.table = targets_.begin()->first;
    ++rejected_[*reject.table];
    rejects_.push_back(std::move(reject));
    if (rejected_bytes_ > runtime_.memory_limit / kRejectsShare) flush_rejects();
  }

  bool is_due(int64_t more_records) override {
    runtime_.throw_if_interrupted();
    progress_.records += more_records;
    if (now() >= reported_ + 5 * kTick) report();
    return now() >= due_ || runtime_.finishing ||
           std::ranges::any_of(feeds_, [](const auto& feed) { return feed.second.is_full(); });
  }

 private:
  struct Filled {
    std::optional<Table> table;
    std::string position = "null";  // that the source goes on from
    bool is_stale = false;          // its rows and its position are to be replaced
    KeyIndex index;
  };

  Millis now() const { return runtime_.clock->now(); }

  // True if the stream is done.
  bool run_round() {
    due_ = now() + options_.commit_every;
    const bool has_moved = look_at_tables();
    if (has_moved) conflicts_ = 0;
    if (has_moved || needs_seek_) seek();
    if (request_.dry_run) {
      note_stale_rows();
      return true;
    }
    needs_seek_ = true;  // unless the round ends well
    bool caught_up = false;
    try {
      caught_up = deliver();
    } catch (const Error& error) {
      if (!is_lost_race(error) || ++conflicts_ == kMostConflicts) throw;
      pause_until(now() + static_cast<Millis>(runtime_.random->next() % (uint64_t{20} * conflicts_)));
      return false;
    }
    needs_seek_ = false;
    conflicts_ = 0;
    if (std::exchange(away_since_, std::nullopt)) runtime_.note("going on");
    if (caught_up) progress_.last_caught_up = now();
    look_after_tables(caught_up);
    report();
    if (caught_up && !request_.once) pause_until(due_);
    return caught_up && request_.once;
  }

  void note_stale_rows() const {
    for (const auto& [name, target] : targets_) {
      if (!target.is_stale || !target.table) continue;
      runtime_.note(fmt::format("would remove the {} of {}, and load only what the source has now",
                                counted(count_rows(*target.table, head_of(*target.table, options_.target)), "row"),
                                to_string(name)));
    }
  }

  void look_after_tables(bool caught_up) {
    if (auto rejects = std::exchange(rejects_table_, std::nullopt)) upkeep_.run(std::array{&*rejects}, !caught_up);
    if (std::exchange(commits_looked_after_, progress_.commits) == progress_.commits) return;
    std::vector<Table*> tables;
    for (auto& [name, target] : targets_) {
      if (target.table) tables.push_back(&*target.table);
    }
    upkeep_.run(tables, !caught_up);
  }

  // True if a position is not where this process left it.
  bool look_at_tables() {
    Catalog& catalog = *options_.catalog.catalog;
    bool has_moved = false;
    for (auto& [name, target] : targets_) {
      // One that was there and has been dropped is not made again: that would be in the way of an UNDROP.
      if (target.table && !catalog.is_current(*target.table)) target.table = reloaded(*target.table);
      if (!target.table && catalog.type_of(name)) target.table = catalog.load(name);
      if (target.table) target.index.drop_if_rewritten(*target.table);
      if (!target.table || target.is_stale) continue;
      const std::string found =
          position_in(positions(*target.table, head_of(*target.table, options_.target)), progress_.stream);
      if (std::exchange(target.position, found) == found) continue;
      has_moved = true;
    }
    needs_seek_ = needs_seek_ || has_moved;
    return has_moved;
  }

  StreamPositions positions(const Table& table, const Snapshot* head) const {
    if (auto found = positions_at(table, head)) return *std::move(found);
    throw Error(NotFound,
                fmt::format("cannot tell how far {} has been filled: the snapshots that said so have been expired, or "
                            "the table was replaced",
                            to_string(table.name)),
                kAfreshHint);
  }

  // An erasure during the round deletes files that the round may still need.
  bool is_lost_race(const Error& error) const {
    const auto is_rewritten = [](const auto& target) {
      const std::optional<Table>& table = target.second.table;
      return table && reloaded(*table).metadata->uuid != table->metadata->uuid;
    };
    return error.kind == Conflict || (error.kind == Corrupt && std::ranges::any_of(targets_, is_rewritten));
  }

  void seek() {
    Positions from;
    for (const auto& [name, target] : targets_) from[name] = Json::parse(target.position);
    source_.seek(from);
    has_sought_ = true;
  }

  bool deliver() {
    feeds_.clear();
    rejects_.clear();
    rejected_.clear();
    rejected_bytes_ = 0;
    position = {};
    own_positions.clear();
    const bool caught_up = source_.read(*this);
    flush_rejects();
    move_feeds_to_newest();
    if (!feeds_.empty()) options_.as_operation("", [&] { commit_feeds(); });
    for (const auto& [name, count] : rejected_) {
      progress_.rejected += count;
      progress_.tables.at(name).rejected += count;
    }
    source_.acknowledge();
    feeds_.clear();
    return caught_up;
  }

  void move_feeds_to_newest() {
    for (auto& [name, feed] : feeds_) {
      Table& table = *targets_.at(name).table;
      if (!feed.has_changes() || options_.catalog.catalog->is_current(table)) continue;
      if (Table newer = reloaded(table); feed.move_to(newer)) table = std::move(newer);
    }
  }

  void flush_rejects() {
    if (rejects_.empty()) return;
    options_.as_operation("reject", [&] { rejects_table_ = store_rejects(options_, progress_.stream, rejects_); });
    runtime_.warn(fmt::format("put {} into {}; the first is {}: {}", counted(std::ssize(rejects_), "record"),
                              to_string(*options_.rejects), rejects_[0].position, rejects_[0].cause));
    rejects_.clear();
    rejected_bytes_ = 0;
  }

  // The check that makes a stream exactly once: the commit lands only on the position that it was read from.
  TableFeed::Summary moving_on(const Filled& target, const std::string& next, Millis moment) const {
    return [this, &target, next, moment](const Table& table, const Snapshot* head) {
      StreamPositions all = target.is_stale ? StreamPositions() : positions(table, head);
      if (position_in(all, progress_.stream) != target.position)
        fail(Conflict, "another process has moved the position of {}", to_string(table.name));
      all[progress_.stream] = next;
      Properties summary = {{kStreamKey, progress_.stream}, {kPositionsKey, encode_positions(all)}};
      if (targets_.size() > 1) summary[kMomentKey] = std::to_string(moment);
      return summary;
    };
  }

  std::string next_position(const Name& name) const {
    const Json& next = own_positions.contains(name) ? own_positions.at(name) : position;
    if (next.is_null()) throw std::logic_error("a source has given rows without a position");
    return Json::parse(next.dump()).dump();
  }

  void commit_feeds() {
    const Millis moment = now();
    std::deque<std::vector<Step>> steps;
    std::vector<TableSteps> parts;
    std::map<Name, Progress::OfTable> done;
    for (auto& [name, feed] : feeds_) {
      const Filled& target = targets_.at(name);
      PreparedWrite prepared = feed.prepare(moving_on(target, next_position(name), moment));
      Progress::OfTable& result = done[name] = {prepared.written};
      const Step add = [&, step = std::move(prepared.step)](const Table& state, Attempt& attempt) {
        std::vector<Update> updates = step(state, attempt);
        Properties words;
        if (!request_.layout.key.empty()) words[kStreamsKeyProperty] = join(request_.layout.key, ",");
        for (const Update& update : updates) {
          const auto* added = std::get_if<AddSnapshot>(&update);
          if (!added) continue;
          result.snapshot_id = added->snapshot->id;
          if (feed.has_deletes()) words[kSourceDeletedProperty] = std::to_string(added->snapshot->sequence_number);
        }
        std::ranges::move(leave_word(state, attempt, std::move(words)), std::back_inserter(updates));
        return updates;
      };
      parts.push_back({*target.table, steps.emplace_back(1, add), &feed.files()});
    }
    if (parts.size() == 1) {
      targets_.at(feeds_.begin()->first).table = commit(parts[0].table, parts[0].steps, parts[0].files);
    } else {
      commit(options_.catalog, parts, {});
    }
    for (const auto& [name, result] : done) record_commit(name, result, next_position(name));
    ++progress_.commits;
    progress_.last_commit = now();
  }

  void record_commit(const Name& name, const Progress::OfTable& result, const std::string& next) {
    Filled& target = targets_.at(name);
    target.position = next;
    target.is_stale = false;
    auto& [rows, snapshot_id, rejected] = progress_.tables.at(name);
    rows = {rows.inserted + result.rows.inserted, rows.updated + result.rows.updated,
            rows.deleted + result.rows.deleted};
    snapshot_id = result.snapshot_id;
    for (const SchemaEdit& edit : feeds_.at(name).edits()) {
      if (std::holds_alternative<AddColumn>(edit) || std::holds_alternative<WidenColumn>(edit))
        runtime_.note(fmt::format("{}: {}", to_string(name), bergy::describe(edit)));
    }
  }

  // After a commit of unknown outcome, the position tells whether it landed. If it lands later, it conflicts with the
  // next.
  void wait_after(const Error& error) {
    feeds_.clear();
    needs_seek_ = true;
    const Millis since = away_since_.value_or(now());
    if (options_.wait && now() - since >= *options_.wait) throw Error(error);
    if (!std::exchange(away_since_, since) || now() >= warned_ + kMinute) {
      warned_ = now();
      runtime_.warn(fmt::format("{}\ntrying again{}", error.message,
                                options_.wait ? " for up to " + format_duration(*options_.wait) : " until it works"));
    }
    report();
    pause_until(now() + std::clamp((now() - since) / 4, 2 * kTick, kLongestPause));
  }

  void pause_until(Millis end) {
    while (!runtime_.finishing && now() < end) {
      runtime_.throw_if_interrupted();
      runtime_.clock->sleep(std::min(kTick, end - now()));
    }
  }

  void report() {
    reported_ = now();
    progress_.is_away = away_since_.has_value();
    if (has_sought_ && !progress_.is_away) progress_.lag = source_.lag();
    if (runtime_.status) runtime_.status(status_line(progress_));
    if (options_.metrics_file && !request_.dry_run)
      local_storage()->replace(*options_.metrics_file, metrics_text(progress_));
  }

  Source& source_;
  const SourceRequest& request_;
  const LoopOptions& options_;
  Runtime& runtime_;
  Upkeep upkeep_;
  std::optional<Table> rejects_table_;  // if it has been written since the last upkeep
  int64_t commits_looked_after_ = 0;
  std::map<Name, Filled> targets_;
  Progress progress_;
  bool needs_seek_ = true, has_sought_ = false;
  int conflicts_ = 0;
  Millis due_ = 0, reported_ = 0, warned_ = 0;
  std::optional<Millis> away_since_;

  // Of the open delivery.
  std::map<Name, TableFeed> feeds_;
  std::vector<Reject> rejects_;
  std::map<Name, int64_t> rejected_;
  int64_t rejected_bytes_ = 0;
};

}  // namespace

Progress run(Source& source, const SourceRequest& request, const LoopOptions& options) {
  return Loop(source, request, options).run();
}

}  // namespace bergy::stream
