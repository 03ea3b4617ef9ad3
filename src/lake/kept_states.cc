#include "lake/kept_states.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "scan/stream_positions.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

// Null if it cannot be read, which is for the caller's next step to report.
std::shared_ptr<const TableMetadata> metadata_if_left(const Scope& scope, const Life& life,
                                                      const Move::Side& side) try {
  return life.subject == Move::OfTable ? table_version(scope, life.storage, side).metadata : nullptr;
} catch (const Error& error) {
  if (error.kind == Unavailable || error.kind == Interrupted) throw;
  return nullptr;
}

// The stream that fills the table together with others. Empty if there is none.
std::string joint_stream_of(const TableMetadata& metadata) {
  for (const auto& snapshot : std::views::reverse(metadata.snapshots)) {
    if (snapshot->summary.contains(kMomentKey) && is_stream_commit(*snapshot)) return snapshot->summary.at(kStreamKey);
  }
  return "";
}

// Tables that go back together.
class Retreat {
 public:
  Retreat(const Scope& scope, Millis time) : scope_(scope), asked_(time), time_(time) {}

  void add(size_t place, const Life& life, std::shared_ptr<const TableMetadata> today) {
    members_.push_back({place, life, std::move(today)});
  }

  // If a table's state is gone: the last instant of the newest state before it that is kept.
  std::optional<Millis> earlier_time() const {
    for (const auto& [place, life, today] : members_) {
      const ThinnedPast past = thinned_past(*today);
      const auto later = std::ranges::upper_bound(past.log, time_, {}, &Shown::until);
      if (later == past.log.begin() || life.entries.empty() || !life.is_known() || !life.then()) continue;
      const auto then = metadata_if_left(scope_, life, *life.then());
      const Snapshot* head = then ? then->head() : nullptr;
      if (then && (!head || today->snapshots.find(head->id))) continue;
      // What an ordinary expiry has taken since may come back from its grace period.
      if (!head || head->timestamp < past.until) return later[-1].until - 1;
    }
    return std::nullopt;
  }

  void run(std::map<size_t, StandIn>& found) && {
    while (const auto earlier = earlier_time()) go_to(*earlier);
    for (auto& [place, life, today] : members_) {
      std::string notice = stand_in_notice(life.last().name, asked_, time_);
      found[place] = {std::move(life), time_, std::move(notice)};
    }
  }

 private:
  struct Member {
    size_t place;
    Life life;
    std::shared_ptr<const TableMetadata> today;
  };

  void go_to(Millis time) {
    time_ = time;
    const Name first = members_[0].life.last().name;
    Scope part{scope_.catalog, scope_.runtime, first.space};
    if (members_.size() == 1) part.name.push_back(first.name);
    const std::vector<Life> lives = lives_since(part, time, Logs::All);
    for (Member& member : members_) {
      const Life& old = member.life;
      const auto same = std::ranges::find_if(lives, [&](const Life& life) {
        return life.subject == Move::OfTable && life.now.has_value() == old.now.has_value() &&
               (old.now ? life.now->name == old.now->name : life.last() == old.last());
      });
      if (same == lives.end()) fail(Conflict, "{} has just been dropped or renamed", to_string(old.last().name));
      member.life = *same;
    }
  }

  const Scope& scope_;
  Millis asked_, time_;
  std::vector<Member> members_;
};

}  // namespace

std::map<size_t, StandIn> stand_ins(const Scope& scope, Millis time, std::span<const Life> lives) {
  std::vector<std::shared_ptr<const TableMetadata>> thinned(lives.size());
  for_many_tables(*scope.runtime, lives.size(), [&](size_t i) {
    const auto today = lives[i].entries.empty() ? nullptr : metadata_if_left(scope, lives[i], lives[i].last());
    if (today && today->properties.contains(kThinnedProperty)) thinned[i] = today;
  });
  std::map<size_t, StandIn> found;
  for (size_t i = 0; i < lives.size(); ++i) {
    if (!thinned[i] || found.contains(i)) continue;
    Retreat retreat(scope, time);
    retreat.add(i, lives[i], thinned[i]);
    if (!retreat.earlier_time()) continue;
    const std::string stream = joint_stream_of(*thinned[i]);
    for (size_t other = 0; other < lives.size() && !stream.empty(); ++other) {
      if (other == i || lives[other].last().name.space != lives[i].last().name.space) continue;
      auto today = metadata_if_left(scope, lives[other], lives[other].last());
      if (today && joint_stream_of(*today) == stream) retreat.add(other, lives[other], std::move(today));
    }
    std::move(retreat).run(found);
  }
  return found;
}

}  // namespace bergy
