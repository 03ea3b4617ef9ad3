// A catalog as it was at a time.
#include <mutex>

#include <ranges>
#include "base/errors.h"
#include "bergy/util/time.h"
#include "lake/kept_states.h"
#include "lake/timeline.h"
#include "scan/thinning.h"

namespace bergy {
namespace {

class PastCatalog final : public Catalog {
 public:
  PastCatalog(Scope scope, Millis time) : scope_(std::move(scope)), time_(time) {}

  std::vector<Namespace> namespaces() override {
    if (!scope_.catalog->journal()) return scope_.catalog->namespaces();
    const auto spaces = std::views::keys(moment({}).spaces);
    return {spaces.begin(), spaces.end()};
  }

  std::optional<Properties> namespace_properties(const Namespace& space) override {
    if (!scope_.catalog->journal()) return scope_.catalog->namespace_properties(space);
    const auto& spaces = moment({}).spaces;
    return spaces.contains(space) ? std::optional(spaces.at(space)) : std::nullopt;
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    std::vector<std::string> names;
    for (const auto& [name, life] : moment(space).entries) {
      if (name.space == space && type_of(life) == type) names.push_back(name.name);
    }
    return names;
  }

  std::optional<EntryType> type_of(const Name& name) override {
    const Life* life = find(name);
    return life ? std::optional(type_of(*life)) : std::nullopt;
  }

  Table load(const Name& name) override {
    const Life& life = kept_life(name);
    Table table = reading(name, [&] { return table_version(scope_, life.storage, *life.then()); });
    const Snapshot* head = table.metadata->head();
    if (!life.entries.empty() && head && !head->manifest_list.empty() && !table.storage->exists(head->manifest_list))
      fail_unknown(name, "its files of that time have been deleted");
    table.read_only = std::make_shared<const Error>(refusal());
    return table;
  }

  View load_view(const Name& name) override {
    const Life& life = require(name, EntryType::View);
    return reading(name, [&] { return scope_.catalog->load_view_from(name, life.then()->value); });
  }

  void create_namespace(const Namespace& /*space*/, const Properties& /*properties*/) override { throw refusal(); }
  void drop_namespace(const Namespace& /*space*/) override { throw refusal(); }
  void rename(const Name& /*from*/, const Name& /*to*/) override { throw refusal(); }
  void drop(const Name& /*name*/) override { throw refusal(); }
  Table stage(const Name& /*name*/) override { throw refusal(); }
  CommitOutcome commit(const Table& /*base*/, const Commit& /*commit*/) override { throw refusal(); }
  Table register_table(const Name& /*name*/, const std::string& /*location*/) override { throw refusal(); }
  void put_view(const Name& /*name*/, const ViewVersion& /*version*/, const Properties& /*properties*/,
                bool /*replace*/) override {
    throw refusal();
  }

 private:
  struct Moment {
    std::map<Name, Life> entries;
    std::map<Namespace, Properties> spaces;
  };

  static EntryType type_of(const Life& life) {
    return life.subject == Move::OfView ? EntryType::View : EntryType::Table;
  }

  Error refusal() const { return {Denied, fmt::format("the catalog as of {} is read-only", format_instant(time_))}; }

  [[noreturn]] void fail_unknown(const Name& name, std::string_view why) const {
    throw Error(NotFound, fmt::format("cannot read {} as of {}: {}", to_string(name), format_instant(time_), why),
                "choose a later time;  bergy history  shows how far back it reaches");
  }

  template <class Read>
  std::invoke_result_t<Read> reading(const Name& name, Read read) const try {
    return read();
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    fail_unknown(name, "its metadata file of that time has been deleted");
  }

  // A SQL catalog tells all at once. Elsewhere each table must be loaded, so only those are that are asked for.
  const Moment& moment(std::vector<std::string> part) {
    if (scope_.catalog->journal()) part = scope_.name;
    const std::lock_guard lock(mutex_);
    if (const auto known = moments_.find(part); known != moments_.end()) return known->second;
    Moment moment;
    for (Life& life : lives_since({scope_.catalog, scope_.runtime, part}, time_, Logs::All)) {
      if (life.is_known() && !life.then()) continue;
      const Name name = life.then() ? life.then()->name : life.entries[0].name();
      for (Namespace space = name.space; !space.empty(); space.pop_back()) moment.spaces[space];
      if (life.subject != Move::OfNamespace) {
        if (life.is_known() || !moment.entries.contains(name)) moment.entries.insert_or_assign(name, std::move(life));
      } else if (life.is_known() && name.name != kExistsKey) {
        moment.spaces[name.space][name.name] = life.then()->value;
      }
    }
    return moments_[part] = std::move(moment);
  }

  const Life* find(const Name& name) {
    Namespace parts = name.space;
    parts.push_back(name.name);
    const auto& entries = moment(parts).entries;
    const auto found = entries.find(name);
    return found == entries.end() ? nullptr : &found->second;
  }

  const Life& require(const Name& name, EntryType type) {
    const Life* life = find(name);
    if (!life || type_of(*life) != type) fail_unknown(name, "it did not exist then");
    if (!life->is_known())
      fail_unknown(name, "its history reaches back only to " + format_instant(life->entries[0].at));
    return *life;
  }

  // Where a stream has thinned the table's state of that time, its life since the newest that is kept.
  const Life& kept_life(const Name& name) {
    const Life& life = require(name, EntryType::Table);
    const auto is_streams = [](const auto& snapshot) { return is_stream_commit(*snapshot); };
    try {
      if (std::ranges::none_of(table_version(scope_, life.storage, *life.then()).metadata->snapshots, is_streams))
        return life;
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;
    }
    const std::map<Name, StandIn>& all = stand_ins_in(name.space);
    const auto kept = all.find(name);
    if (kept == all.end()) return life;
    if (!kept->second.life.is_known() || !kept->second.life.then())
      fail_unknown(name, "the stream that fills it has kept no state from before that");
    scope_.runtime->warn(kept->second.notice);
    return kept->second.life;
  }

  const std::map<Name, StandIn>& stand_ins_in(const Namespace& space) {
    const Moment& then = moment(space);
    const std::lock_guard lock(mutex_);
    if (stand_ins_.contains(space)) return stand_ins_.at(space);
    std::vector<Name> names;
    std::vector<Life> lives;
    for (const auto& [name, life] : then.entries) {
      if (name.space != space) continue;
      names.push_back(name);
      lives.push_back(life);
    }
    std::map<Name, StandIn> found;
    for (auto& [place, kept] : stand_ins(scope_, time_, lives)) found[names[place]] = std::move(kept);
    return stand_ins_[space] = std::move(found);
  }

  Scope scope_;
  Millis time_;
  std::mutex mutex_;
  std::map<std::vector<std::string>, Moment> moments_;
  std::map<Namespace, std::map<Name, StandIn>> stand_ins_;
};

}  // namespace

std::shared_ptr<Catalog> catalog_as_of(const Scope& scope, Millis time) {
  require_past(*scope.runtime, time);
  return std::make_shared<PastCatalog>(scope, time);
}

}  // namespace bergy
