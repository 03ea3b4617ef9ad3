// The source itself, and the entry of libbergy_postgres.so.
//
// Each delivery starts from the tables' definitions. A table that the WAL cannot bring up to date is copied, as it was
// at some place in the WAL, and the others are read up to that very place. So every commit shows one moment of the
// source.
#include <algorithm>
#include <deque>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/clones.h"
#include "ingest/postgres/claim.h"
#include "ingest/postgres/columns.h"
#include "ingest/postgres/copy.h"
#include "ingest/postgres/replay.h"

namespace bergy::postgres {
namespace {

constexpr Lsn kWalSegment = 16 << 20;
constexpr Millis kLevelEvery = kMinute;
constexpr Millis kWarnEvery = 10 * kMinute;

class PostgresSource final : public stream::Source {
 public:
  explicit PostgresSource(const stream::SourceRequest& request)
      : request_(request), runtime_(*request.context.runtime), members_(members_of(request)), levelled_(now()) {}

  std::string name() const override { return kStreamName; }
  std::vector<Name> tables() const override { return transformed(members_, &Member::name); }

  void seek(const stream::Positions& positions) override {
    replay_.reset();
    next_.clear();
    for (Member& member : members_) {
      const Json& json = positions.at(member.name);
      member.position = json.is_null() ? std::nullopt : std::optional(position_from(json));
    }
    settled_ = slowest().value_or(0);
    while_connected([&] {
      if (!control_) control_.emplace(connect(Connection::Mode::Queries));
      server_ = identify(*control_);
      if (request_.dry_run) rehearse();
    });
  }

  bool read(stream::Delivery& delivery) override {
    bool caught_up = true;
    while_connected([&] { request_.release ? release(delivery) : void(caught_up = deliver(delivery)); });
    return caught_up;
  }

  void acknowledge() override {
    for (Member& member : members_) {
      if (!next_.contains(member.name)) continue;
      report_changed_columns(member, next_.at(member.name).shape);
      member.position = next_.at(member.name);
      member.has_surprised = false;
    }
    next_.clear();
    settled_ = reached_;
    if (!replay_) return;
    while_connected([&] {
      replay_->confirm(*slowest());
      // To hang up with a message unread may lose the one that we have sent.
      if (is_last_round()) slot().await_confirmed(*slowest());
    });
  }

  stream::Lag lag() override {
    return {settled_ > 0 && written_ > settled_ ? static_cast<int64_t>(written_ - settled_) : 0, "byte"};
  }

 private:
  // What one delivery does, with an entry for each member.
  struct Round {
    std::vector<SourceTable> sources;
    std::vector<bool> is_copied;
    std::deque<Mirror> mirrors;
  };

  Millis now() const { return runtime_.clock->now(); }
  Connection connect(Connection::Mode mode) const { return {request_.address, mode, runtime_}; }
  Slot slot() { return {*control_, slot_, runtime_}; }
  std::vector<SourceTable> describe() {
    return describe_tables(*control_, transformed(members_, &Member::source), slot_);
  }
  bool is_last_round() const { return runtime_.finishing || (present_ && reached_ >= *present_); }

  // The position of the table that is furthest behind.
  std::optional<Lsn> slowest() const {
    std::optional<Lsn> lowest;
    for (const Member& member : members_) {
      if (member.position) lowest = std::min(lowest.value_or(UINT64_MAX), member.position->lsn);
    }
    return lowest;
  }

  void while_connected(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      replay_.reset();
      if (error.kind == Unavailable) {
        control_.reset();
        is_locked_ = false;
      }
      throw;
    }
  }

  void rehearse() {
    slot_ = recorded_slot(members_, server_).value_or("");
    if (request_.release)
      return runtime_.note(slot_.empty() ? "the tables name no slot"
                                         : "would remove the slot and the publication " + slot_);
    const std::vector<SourceTable> sources = describe();
    connect(Connection::Mode::Replication);
    if (slot_.empty()) runtime_.note("would create a slot and a publication in PostgreSQL");
    const std::vector<bool> is_copied = choose_copies(sources);
    for (size_t i = 0; i < members_.size(); ++i) {
      if (is_copied[i])
        runtime_.note(fmt::format("would copy {} into {}", sources[i].name.shown(), to_string(members_[i].name)));
    }
  }

  void release(stream::Delivery& delivery) {
    const std::set<std::string> names = slots_made_for(delivery, members_, *control_, server_, runtime_);
    for (const std::string& name : names) {
      const Slot old(*control_, name, runtime_);
      old.lock();
      old.remove();
      runtime_.note("removed the slot and the publication " + name);
    }
    if (!names.empty()) return;
    runtime_.note("PostgreSQL keeps nothing for these tables");
    for (const std::string& name : streams_slots(*control_))
      runtime_.note(fmt::format("it has {} for others; if those are gone, run there  {}", name, removal_sql(name)));
  }

  // Makes the stream ours. The tables come first, since the slot is named after one.
  void claim(stream::Delivery& delivery) {
    const std::vector<SourceTable> sources = describe();
    if (!slowest()) connect(Connection::Mode::Replication);  // a user who may not is refused before anything is made
    for (size_t i = 0; i < members_.size(); ++i) {
      if (const Table* table = delivery.find(members_[i].name)) require_ours(members_[i], *table, request_.afresh);
    }
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!delivery.find(members_[i].name))
        delivery.create(members_[i].name, definition_of(sources[i], request_.layout));
    }
    std::set<std::string> names = slots_made_for(delivery, members_, *control_, server_, runtime_);
    const std::string first_id = table_id(*delivery.find(members_[0].name)->metadata);
    slot_ = recorded_slot(members_, server_).value_or(names.empty() ? slot_name(server_, first_id) : *names.begin());
    slot().lock();
    is_locked_ = true;
    // Whoever had the lock may have committed since the positions were read.
    for (const Member& member : members_) {
      const Table& table = *delivery.find(member.name);
      if (!table.catalog->is_current(table)) fail(Conflict, "{} has changed meanwhile", to_string(member.name));
    }
  }

  // Throws for a table that can be neither followed nor copied unasked.
  std::vector<bool> choose_copies(const std::vector<SourceTable>& sources) {
    const std::optional<SlotState> state = slot().state();
    std::vector<bool> is_copied;
    for (size_t i = 0; i < members_.size(); ++i) {
      const Member& member = members_[i];
      if (member.position) require_no_gap(member, state, sources[i]);
      is_copied.push_back(!member.position || member.has_surprised ||
                          why_copy_again(member.position->shape, sources[i]));
    }
    if (state && slowest()) watch(*state);
    return is_copied;
  }

  void watch(const SlotState& state) {
    written_ = state.written;
    if (state.held <= state.much || (warned_ && now() < *warned_ + kWarnEvery)) return;
    warned_ = now();
    runtime_.warn(
        fmt::format("the slot {} holds {} of WAL on PostgreSQL's disk, until the stream has caught up\n"
                    "to end the stream and free that, run the same command with --release",
                    slot_, format_size(state.held)));
  }

  bool deliver(stream::Delivery& delivery) {
    if (!is_locked_) claim(delivery);
    const std::optional<std::string> recorded = recorded_slot(members_, server_);
    if (recorded && *recorded != slot_) claim(delivery);
    if (!replay_) slot().require_only(describe());
    if (!recorded) remove_old_slots(delivery);
    Round round{describe()};
    round.is_copied = choose_copies(round.sources);
    if (request_.once && !present_) present_ = mark_the_present(*control_);
    const bool copies = std::ranges::count(round.is_copied, true) > 0;
    if (copies) {
      slot().publish(round.sources);
      round.sources = describe();
      round.is_copied = choose_copies(round.sources);
    }
    for (size_t i = 0; i < members_.size(); ++i) {
      const Member& member = members_[i];
      const Shape* before = member.position ? &member.position->shape : nullptr;
      round.mirrors.emplace_back(delivery, request_, round.sources[i],
                                 edits_to_follow(*delivery.find(member.name), before, round.sources[i]));
    }
    copies ? copy(delivery, round) : follow(delivery, round, goal_of(round));
    set_positions(delivery, round);
    // After a copy, one more round tells the slot of it.
    return !copies && reached_ >= present_.value_or(written_);
  }

  // What an earlier stream has left, or a copy that was killed, serves no table now.
  void remove_old_slots(stream::Delivery& delivery) {
    const std::vector<SourceTable> sources = describe();
    for (const std::string& name : slots_made_for(delivery, members_, *control_, server_, runtime_)) {
      const Slot old(*control_, name, runtime_);
      old.lock();
      old.require_only(sources);
      old.remove();
    }
  }

  Goal goal_of(const Round& round) {
    Goal goal{.enough = present_};
    for (size_t i = 0; i < members_.size(); ++i) {
      // No commit may leave the tables at different moments, or record columns that later changes do not have yet.
      const TablePosition& position = *members_[i].position;
      goal.least = std::max(goal.least, position.lsn);
      if (position.shape.last_number != round.sources[i].last_number ||
          position.shape.columns.size() != round.sources[i].columns.size())
        goal.least = std::max(goal.least, mark_the_present(*control_));
    }
    if (goal.enough) goal.enough = std::max(*goal.enough, goal.least);
    return goal;
  }

  void follow(stream::Delivery& delivery, Round& round, const Goal& goal) {
    std::vector<Follower> followers;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!round.is_copied[i]) followers.push_back({&round.sources[i], &*members_[i].position, &round.mirrors[i]});
    }
    if (followers.empty()) return;
    if (!replay_) {
      slot().await_idle();
      replay_.emplace(connect(Connection::Mode::Replication), slot_, *slowest(), runtime_);
      choose_copies(round.sources);  // now that nobody else can move the slot
    }
    try {
      reached_ = replay_->read(delivery, followers, goal);
    } catch (const Surprise& surprise) {
      require_unaltered(round);
      const auto table = std::ranges::find(round.sources, surprise.table, &SourceTable::oid);
      members_[table - round.sources.begin()].has_surprised = true;
      fail(Conflict, "{} must be copied again", table->name.shown());
    } catch (const Error& error) {
      if (error.kind == InvalidInput) require_unaltered(round);  // the value may be of a newer type
      throw;
    }
    require_unaltered(round);
    for (const Follower& follower : followers) follower.mirror->flush();
  }

  // Throws Conflict, on which the loop drops the delivery and starts another. A copy is exact only if not even its file
  // has changed, since a snapshot does not see the rows of a newer one.
  void require_unaltered(const Round& round) {
    const std::vector<SourceTable> sources = describe();
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!reads_alike(round.sources[i], sources[i]) ||
          (round.is_copied[i] && shape_of(round.sources[i]) != shape_of(sources[i])))
        fail(Conflict, "{} keeps being altered", sources[i].name.shown());
    }
  }

  void copy(stream::Delivery& delivery, Round& round) try {
    Connection reader = connect(Connection::Mode::Replication);
    const Lsn lsn = slot().begin_snapshot(reader, !slowest());
    if (!slowest()) {
      runtime_.note(fmt::format(
          "created the slot and the publication {} in PostgreSQL\n"
          "the slot keeps WAL until this stream has read it; to remove both, run the same command with --release",
          slot_));
    }
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!round.is_copied[i]) continue;
      reader.query(fmt::format("LOCK {} IN ACCESS SHARE MODE", round.sources[i].name.sql()),
                   "a lock on " + round.sources[i].name.shown());
    }
    require_unaltered(round);
    follow(delivery, round, {.least = lsn, .enough = lsn, .is_exact = true});
    replay_.reset();
    reached_ = lsn;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!round.is_copied[i]) continue;
      announce_copy(members_[i], round.sources[i]);
      round.mirrors[i].truncate();
      copy_rows(reader, round.sources[i], lsn, round.mirrors[i], [&](int64_t rows) {
        delivery.is_due(rows);
        give_up_if_finishing(runtime_);
      });
    }
  } catch (const Error& error) {
    if (slowest() || error.kind == Unavailable) throw;
    // Without a first copy nobody will read the slot, and it would fill the server's disk.
    slot().remove();
    runtime_.note("removed the slot and the publication " + slot_);
    throw;
  }

  void announce_copy(const Member& member, const SourceTable& source) const {
    const std::string again =
        !member.position
            ? ""
            : " again, since " +
                  why_copy_again(member.position->shape, source).value_or("it has been altered more than once");
    runtime_.note(fmt::format("copying {}{}", source.name.shown(), again));
    if (source.generated.empty()) return;
    runtime_.warn(fmt::format("{} lacks what PostgreSQL generates, and does not send: {}", to_string(member.name),
                              join(source.generated, ", ")));
  }

  // The slot waits for the slowest table. So now and then, those without changes get a snapshot for their position.
  bool is_time_to_level(const Round& round) const {
    if (std::ranges::count(round.is_copied, true) > 0) return true;
    if (!is_last_round() && now() < levelled_ + kLevelEvery) return false;
    const auto is_ahead = [&](const Member& member) { return member.position->lsn > *slowest(); };
    return reached_ >= *slowest() + kWalSegment || std::ranges::any_of(round.mirrors, &Mirror::has_fed) ||
           std::ranges::any_of(members_, is_ahead);
  }

  void set_positions(stream::Delivery& delivery, const Round& round) {
    const bool levels = is_time_to_level(round);
    if (levels) levelled_ = now();
    for (size_t i = 0; i < members_.size(); ++i) {
      const Member& member = members_[i];
      Shape shape = shape_of(round.sources[i]);
      if (!levels && !round.mirrors[i].has_fed() && shape == member.position->shape) continue;
      const std::string id = table_id(*delivery.feed(member.name).table().metadata);
      next_[member.name] = {{server_.system, server_.database, slot_}, id, reached_, std::move(shape)};
      delivery.own_positions[member.name] = to_json(next_[member.name]);
    }
  }

  // The loop tells of added and widened ones.
  void report_changed_columns(const Member& member, const Shape& next) const {
    if (!member.position) return;
    for (const Shape::OfColumn& old : member.position->shape.columns) {
      const Shape::OfColumn* column = next.find(old.number);
      if (!column) runtime_.note(fmt::format("{}: dropped {}", to_string(member.name), old.name));
      if (column && column->name != old.name)
        runtime_.note(fmt::format("{}: renamed {} to {}", to_string(member.name), old.name, column->name));
    }
  }

  const stream::SourceRequest request_;
  const Runtime& runtime_;
  std::vector<Member> members_;

  std::optional<Connection> control_;  // for queries; it holds the lock
  Server server_;
  std::string slot_;
  bool is_locked_ = false;
  std::optional<Replay> replay_;

  std::optional<Lsn> present_;  // where `once` ends
  Lsn written_ = 0;             // by the server, when it was last asked
  Lsn reached_ = 0;             // by the open delivery
  Lsn settled_ = 0;             // by the last one that was committed
  std::map<Name, TablePosition> next_;
  Millis levelled_;
  std::optional<Millis> warned_;
};

std::unique_ptr<stream::Source> open(const stream::SourceRequest& request) {
  return std::make_unique<PostgresSource>(request);
}

}  // namespace
}  // namespace bergy::postgres

extern "C" const void* bergy_module() {
  static const bergy::stream::SourceModule module = {bergy::postgres::open};
  return &module;
}
