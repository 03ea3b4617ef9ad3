#include "ingest/postgres/round.h"

#include <algorithm>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "ingest/postgres/columns.h"
#include "ingest/postgres/copy.h"

namespace bergy::postgres {

std::vector<SourceTable> Link::describe() {
  return describe_tables(*control, transformed(members, &Member::source), slot_name);
}

std::optional<Lsn> Link::slowest() const {
  std::optional<Lsn> lowest;
  for (const Member& member : members) {
    if (member.position) lowest = std::min(lowest.value_or(UINT64_MAX), member.position->lsn);
  }
  return lowest;
}

Round::Round(Link& link) : link_(link), members_(link.members), last_changes_(members_.size()) { look(); }

void Round::look() {
  sources_ = link_.describe();
  require_no_gaps();
  why_again_.assign(members_.size(), std::nullopt);
  for (size_t i = 0; i < members_.size(); ++i) {
    if (members_[i].position) why_again_[i] = why_copy_again(members_[i].position->shape, sources_[i]);
    if (members_[i].has_other_fields) why_again_[i] = "its columns in the lake have been replaced";
    if (members_[i].has_surprised && !why_again_[i]) why_again_[i] = "the WAL does not tell all that its ALTERs did";
  }
}

void Round::require_no_gaps() {
  slot_state_ = link_.slot().state();
  for (size_t i = 0; i < members_.size(); ++i) {
    if (members_[i].position) require_no_gap(members_[i], slot_state_, sources_[i]);
  }
}

bool Round::copies(size_t member) const { return !members_[member].position || why_again_[member]; }

bool Round::copies_any() const {
  for (size_t i = 0; i < members_.size(); ++i) {
    if (copies(i)) return true;
  }
  return false;
}

Lsn Round::run(stream::Delivery& delivery, std::optional<Lsn> enough) try {
  if (!link_.replay) link_.slot().require_only(sources_);
  if (copies_any()) {
    link_.slot().publish(sources_);
    look();
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    const Shape* before = member.position ? &member.position->shape : nullptr;
    mirrors_.emplace_back(delivery, link_.request, sources_[i],
                          edits_to_follow(*delivery.find(member.name), before, sources_[i]));
    if (!sources_[i].generated.empty() && (copies(i) || before->last_number != sources_[i].last_number)) {
      link_.runtime.warn(fmt::format("{} lacks what PostgreSQL generates, and does not send: {}",
                                     to_string(member.name), join(sources_[i].generated, ", ")));
    }
  }
  return copies_any() ? copy(delivery) : follow(delivery, goal(enough));
} catch (const Error& error) {
  if (link_.slowest() || error.kind == Unavailable || !link_.slot().exists()) throw;
  // Without a first copy nobody will read the slot, and it would fill the server's disk.
  link_.slot().remove();
  link_.runtime.note("removed the slot and the publication " + link_.slot_name);
  throw;
}

// No commit may leave the tables at different moments, or record columns that the next changes do not have yet.
Goal Round::goal(std::optional<Lsn> enough) {
  Lsn least = 0;
  for (size_t i = 0; i < members_.size(); ++i) {
    const TablePosition& position = *members_[i].position;
    const bool has_same_columns = position.shape.last_number == sources_[i].last_number &&
                                  position.shape.columns.size() == sources_[i].columns.size();
    least = std::max(least, has_same_columns ? position.lsn : mark_the_present(*link_.control));
  }
  return {least, enough ? std::optional(std::max(*enough, least)) : std::nullopt};
}

// On a new connection it goes back to each table's last change, if the slot still has that.
Lsn Round::start_replay() {
  Lsn start = *link_.slowest();
  for (const Member& member : members_) {
    if (member.position && !link_.has_same_past) start = std::min(start, member.position->last_change.lsn);
  }
  start = std::max(start, slot_state_->confirmed);
  link_.slot().await_idle();
  link_.replay.emplace(link_.connect(Connection::Mode::Replication), link_.slot_name, start, link_.runtime);
  require_no_gaps();  // now that nobody else can move the slot
  return std::max(start, slot_state_->confirmed);
}

Lsn Round::follow(stream::Delivery& delivery, const Goal& goal) {
  std::vector<Follower> followers;
  for (size_t i = 0; i < members_.size(); ++i) {
    if (!copies(i)) followers.push_back({&sources_[i], &*members_[i].position, &mirrors_[i]});
  }
  if (followers.empty()) return goal.least;
  const std::optional<Lsn> start = link_.replay ? std::nullopt : std::optional(start_replay());
  try {
    const Lsn reached = link_.replay->read(delivery, followers, goal);
    require_unaltered();
    for (const Follower& follower : followers) {
      const size_t i = follower.source - sources_.data();
      const LastChanges& last = link_.replay->last_changes(follower);
      if (start) require_same_past(members_[i], *start, last.skipped);
      last_changes_[i] = last.taken.value_or(follower.position->last_change);
      follower.mirror->flush();
    }
    link_.has_same_past = true;
    return reached;
  } catch (const Surprise& surprise) {
    require_unaltered();
    const auto source = std::ranges::find(sources_, surprise.table, &SourceTable::oid);
    members_[source - sources_.begin()].has_surprised = true;
    fail(Conflict, "{} must be copied again", source->name.shown());
  } catch (const Error& error) {
    if (error.kind == InvalidInput) require_unaltered();  // the value may be of a newer type
    throw;
  }
}

// For a copy, not even the table's file may have changed: a snapshot does not see the rows of a newer one.
void Round::require_unaltered() {
  const std::vector<SourceTable> now = link_.describe();
  for (size_t i = 0; i < now.size(); ++i) {
    if (!reads_alike(sources_[i], now[i]) || (copies(i) && shape(i) != shape_of(now[i])))
      fail(Conflict, "{} keeps being altered", now[i].name.shown());
  }
}

Lsn Round::copy(stream::Delivery& delivery) {
  const bool is_first = !link_.slowest();
  Connection reader = link_.connect(Connection::Mode::Replication);
  const Lsn lsn = link_.slot().begin_snapshot(reader, is_first);
  if (is_first) {
    link_.runtime.note(fmt::format(
        "created the slot and the publication {} in PostgreSQL\n"
        "the slot keeps WAL until this stream has read it; to remove both, run the same command with --release",
        link_.slot_name));
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    const SourceName& name = sources_[i].name;
    if (copies(i)) reader.query(fmt::format("LOCK {} IN ACCESS SHARE MODE", name.sql()), "a lock on " + name.shown());
  }
  require_unaltered();
  follow(delivery, {.least = lsn, .enough = lsn, .is_exact = true});
  link_.replay.reset();
  for (size_t i = 0; i < members_.size(); ++i) {
    if (copies(i)) copy_table(delivery, reader, i, lsn);
  }
  return lsn;
}

void Round::copy_table(stream::Delivery& delivery, Connection& reader, size_t member, Lsn lsn) {
  const Runtime& runtime = link_.runtime;
  const SourceTable& source = sources_[member];
  runtime.note("copying " + source.name.shown() + (why_again_[member] ? " again, since " + *why_again_[member] : ""));
  last_changes_[member] = {lsn};
  mirrors_[member].truncate();
  copy_rows(reader, source, lsn, mirrors_[member], [&](int64_t rows) {
    delivery.is_due(rows);
    give_up_if_finishing(runtime);
  });
}

}  // namespace bergy::postgres
