// The source that the loop sees, and the entry of libbergy_postgres.so.
#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "bergy/util/time.h"
#include "format/clones.h"
#include "ingest/postgres/columns.h"
#include "ingest/postgres/round.h"

namespace bergy::postgres {
namespace {

constexpr Lsn kWalSegment = 16 << 20;
constexpr Millis kLevelEvery = kMinute;
constexpr Millis kWarnEvery = 10 * kMinute;

class PostgresSource final : public stream::Source, Link {
 public:
  explicit PostgresSource(const stream::SourceRequest& given)
      : Link{given, *given.context.runtime, members_of(given)}, levelled_(now()) {}

  std::string name() const override { return kStreamName; }
  std::vector<Name> tables() const override { return transformed(members, &Member::name); }

  void seek(const stream::Positions& positions) override {
    replay.reset();
    next_.clear();
    for (Member& member : members) {
      const Json& json = positions.at(member.name);
      member.position = json.is_null() ? std::nullopt : std::optional(position_from(json));
    }
    settled_ = slowest();
    while_connected([&] {
      if (!control) control.emplace(connect(Connection::Mode::Queries));
      server = identify(*control);
      if (request.dry_run) rehearse();
    });
  }

  bool read(stream::Delivery& delivery) override {
    bool caught_up = true;
    while_connected([&] {
      if (request.release) return release(delivery);
      caught_up = deliver(delivery);
    });
    return caught_up;
  }

  void acknowledge() override {
    for (Member& member : members) {
      if (!next_.contains(member.name)) continue;
      report_changed_columns(member, next_.at(member.name).shape);
      member.position = next_.at(member.name);
      member.has_surprised = false;
    }
    next_.clear();
    settled_ = reached_;
    if (!replay) return;
    while_connected([&] {
      replay->confirm(*slowest());
      // To hang up with a message unread may lose the one that we have sent.
      if (is_last_round()) slot().await_confirmed(*slowest());
    });
  }

  stream::Lag lag() override {
    return {static_cast<int64_t>(written_ - std::min(written_, settled_.value_or(written_))), "byte"};
  }

 private:
  Millis now() const { return runtime.clock->now(); }
  bool is_last_round() const { return runtime.finishing || (present_ && reached_ >= *present_); }

  void while_connected(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      replay.reset();
      if (error.kind == Unavailable) {
        control.reset();
        is_claimed_ = has_same_past = false;
      }
      throw;
    }
  }

  void rehearse() {
    slot_name = recorded_slot(members, server).value_or("");
    if (request.release)
      return runtime.note(slowest() ? "would remove the slot and the publication " + slot_name
                                    : "the tables name no slot");
    const Round round(*this);
    watch(round.slot_state());
    connect(Connection::Mode::Replication);
    if (!slowest()) runtime.note("would create a slot and a publication in PostgreSQL");
    for (size_t i = 0; i < members.size(); ++i) {
      if (round.copies(i))
        runtime.note(fmt::format("would copy {} into {}", members[i].source.shown(), to_string(members[i].name)));
    }
  }

  std::set<std::string> own_slots(stream::Delivery& delivery) {
    return slots_made_for(delivery, members, *control, server, runtime);
  }

  void release(stream::Delivery& delivery) {
    const std::set<std::string> names = own_slots(delivery);
    for (const std::string& name : names) {
      const Slot old(*control, name, runtime);
      old.lock();
      old.remove();
      runtime.note("removed the slot and the publication " + name);
    }
    if (!names.empty()) return;
    runtime.note("PostgreSQL keeps nothing for these tables");
    for (const std::string& name : streams_slots(*control))
      runtime.note(fmt::format("it has {} for others; if those are gone, run there  {}", name, removal_sql(name)));
  }

  // What an earlier stream has left, or a copy that was killed, serves no table now.
  void remove_old_slots(stream::Delivery& delivery) {
    for (const std::string& name : own_slots(delivery)) {
      const Slot old(*control, name, runtime);
      old.lock();
      old.require_only(describe());
      old.remove();
    }
  }

  void create_tables(stream::Delivery& delivery) {
    for (const Member& member : members) {
      const Table* table = delivery.find(member.name);
      if (!table) continue;
      require_ours(member, *table, request.afresh);
      check_layout(*table, request.layout, true);
    }
    if (std::ranges::all_of(members, [&](const Member& member) { return delivery.find(member.name); })) return;
    const std::vector<SourceTable> sources = describe();
    connect(Connection::Mode::Replication);  // a user who may not is refused before anything is made
    for (size_t i = 0; i < members.size(); ++i) {
      if (!delivery.find(members[i].name)) delivery.create(members[i].name, definition_of(sources[i], request.layout));
    }
  }

  // Makes the stream ours. The tables come first, since the slot is named after one.
  void claim(stream::Delivery& delivery, const std::optional<std::string>& recorded) {
    create_tables(delivery);
    const std::set<std::string> names = recorded ? std::set{*recorded} : own_slots(delivery);
    slot_name =
        names.empty() ? slot_name_for(server, table_id(*delivery.find(members[0].name)->metadata)) : *names.begin();
    slot().lock();
    is_claimed_ = true;
    // Whoever had the lock may have committed since the positions were read.
    for (const Member& member : members) {
      const Table& table = *delivery.find(member.name);
      if (!table.catalog->is_current(table)) fail(Conflict, "{} has changed meanwhile", to_string(member.name));
    }
  }

  bool deliver(stream::Delivery& delivery) {
    const std::optional<std::string> recorded = recorded_slot(members, server);
    if (!is_claimed_ || recorded.value_or(slot_name) != slot_name) claim(delivery, recorded);
    if (!recorded) remove_old_slots(delivery);
    for (Member& member : members) {
      member.has_other_fields =
          member.position && member.position->fields != fields_checksum(delivery.find(member.name)->metadata->schema());
    }
    Round round(*this);
    watch(round.slot_state());
    if (request.once && !present_) present_ = mark_the_present(*control);
    reached_ = round.run(delivery, present_);
    set_positions(delivery, round);
    // After a copy, one more round tells the slot of it.
    return !round.copies_any() && reached_ >= present_.value_or(written_);
  }

  void watch(const std::optional<SlotState>& state) {
    if (!state) return;
    written_ = state->written;
    if (state->held <= state->much || (warned_ && now() < *warned_ + kWarnEvery)) return;
    warned_ = now();
    runtime.warn(
        fmt::format("the slot {} holds {} of WAL on PostgreSQL's disk, until the stream has caught up\n"
                    "to end the stream and free that, run the same command with --release",
                    slot_name, format_size(state->held)));
  }

  // The slot waits for the slowest table. So now and then, those without changes get a snapshot for their position.
  bool is_time_to_level(const Round& round) const {
    if (round.copies_any()) return true;
    if (!is_last_round() && now() < levelled_ + kLevelEvery) return false;
    const Lsn behind = *slowest();
    for (size_t i = 0; i < members.size(); ++i) {
      if (round.has_fed(i) || members[i].position->lsn > behind) return true;
    }
    return reached_ >= behind + kWalSegment;
  }

  void set_positions(stream::Delivery& delivery, const Round& round) {
    const bool levels = is_time_to_level(round);
    if (levels) levelled_ = now();
    for (size_t i = 0; i < members.size(); ++i) {
      const Name& name = members[i].name;
      if (!levels && !round.has_fed(i) && round.shape(i) == members[i].position->shape) continue;
      const TableMetadata& table = *delivery.feed(name).table().metadata;
      next_[name] = {.origin = {server.system, server.database, slot_name},
                     .table_id = table_id(table),
                     .lsn = reached_,
                     .last_change = round.last_change(i),
                     .fields = fields_checksum(table.schema()),
                     .shape = round.shape(i)};
      delivery.own_positions[name] = to_json(next_[name]);
    }
  }

  // The loop tells of added and widened ones.
  void report_changed_columns(const Member& member, const Shape& next) const {
    if (!member.position) return;
    for (const Shape::OfColumn& old : member.position->shape.columns) {
      const Shape::OfColumn* column = next.find(old.number);
      if (!column) runtime.note(fmt::format("{}: dropped {}", to_string(member.name), old.name));
      if (column && column->name != old.name)
        runtime.note(fmt::format("{}: renamed {} to {}", to_string(member.name), old.name, column->name));
    }
  }

  bool is_claimed_ = false;
  std::optional<Lsn> present_;  // where `once` ends
  Lsn written_ = 0;             // by the server, when it was last asked
  Lsn reached_ = 0;             // by the open delivery
  std::optional<Lsn> settled_;  // by the last one that was committed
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
