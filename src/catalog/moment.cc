#include "catalog/moment.h"

#include "base/errors.h"
#include "base/parallel.h"

namespace bergy {

std::optional<EntryType> Moment::type_of(const Name& name) {
  if (tables_.contains(name)) return EntryType::Table;
  if (const auto seen = types_.find(name); seen != types_.end()) return seen->second;
  const auto entry = pinned_ ? pinned_(name) : std::nullopt;
  const auto type = entry ? entry->type : pinned_ ? std::nullopt : catalog_->type_of(name);
  if (type) types_[name] = *type;
  return type;
}

// Most tables have not changed, and then the catalog may have them parsed.
Table Moment::load_pinned(const Name& name, const std::string& file) {
  try {
    if (Table now = catalog_->load(name); now.metadata_location == file || now.read_only) return now;
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
  }
  try {
    Table then = catalog_->load_dropped(name, file);
    then.catalog = catalog_;
    return then;
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    throw Error(Conflict, fmt::format("{} has changed, and its metadata file of before is gone", to_string(name)),
                "run it again");
  }
}

const Table* Moment::table(const Name& name) try {
  if (const auto seen = tables_.find(name); seen != tables_.end()) return &seen->second;
  const auto entry = pinned_ ? pinned_(name) : std::nullopt;
  if (pinned_ && (!entry || entry->type != EntryType::Table)) return nullptr;
  Table loaded = entry ? load_pinned(name, entry->metadata_location) : catalog_->load(name);
  newest_ = name;
  return &(tables_[name] = std::move(loaded));
} catch (const Error& error) {
  if (error.kind != NotFound) throw;
  return nullptr;
}

const View& Moment::view(const Name& name) {
  if (const auto seen = views_.find(name); seen != views_.end()) return seen->second;
  const auto entry = pinned_ ? pinned_(name) : std::nullopt;
  if (pinned_ && (!entry || entry->type != EntryType::View)) fail(NotFound, "there is no view {}", to_string(name));
  View loaded = entry ? catalog_->load_view_from(name, entry->metadata_location) : catalog_->load_view(name);
  newest_ = name;
  return views_[name] = std::move(loaded);
}

void Moment::put(const Table& table) {
  tables_[table.name] = table;
  newest_.reset();
}

std::vector<Name> Moment::names() const {
  std::vector<Name> all;
  all.reserve(tables_.size() + views_.size());
  for (const auto& [name, table] : tables_) all.push_back(name);
  for (const auto& [name, view] : views_) all.push_back(name);
  return all;
}

std::vector<Name> Moment::unconfirmed() const {
  std::vector<Name> all = names();
  std::erase_if(all, [&](const Name& name) { return confirmed_.contains(name); });
  return all;
}

void Moment::confirm() {
  for (Name& name : names()) confirmed_.insert(std::move(name));
}

bool Moment::is_current(const Name& name) const {
  if (const auto table = tables_.find(name); table != tables_.end()) return catalog_->is_current(table->second);
  return catalog_->atomicity() != Atomicity::Everything ||
         (catalog_->type_of(name) == EntryType::View &&
          catalog_->load_view(name).metadata_location == views_.at(name).metadata_location);
}

std::vector<Name> Moment::changed() {
  constexpr int kAtOnce = 8;
  std::vector<Name> moved;
  const std::vector<Name> all = names();
  if (!pinned_ && all.size() > 1 && !unconfirmed().empty() && catalog_->atomicity() != Atomicity::OneTable) {
    std::vector<char> current(all.size());
    // A SQL catalog has one connection.
    const bool in_turn = catalog_->journal() || tables_.empty() || tables_.begin()->second.runtime->threads == 1;
    parallel_for(in_turn ? 1 : kAtOnce, all.size(),
                 [&](size_t i) { current[i] = static_cast<char>(all[i] == newest_ || is_current(all[i])); });
    for (size_t i = 0; i < all.size(); ++i) {
      if (current[i] == 0) moved.push_back(all[i]);
    }
  }
  if (moved.empty()) confirm();
  return moved;
}

// What has changed is read last, so one busy table costs one round.
void Moment::renew(const Runtime& runtime) {
  constexpr int kMostRounds = 200;
  std::vector<Name> stale = names();
  *this = Moment(catalog_);
  pin();
  for (int round = 0; !pinned_ && !stale.empty(); ++round) {
    runtime.throw_if_interrupted();
    if (round == kMostRounds) {
      throw Error(Conflict, fmt::format("cannot read the tables at one moment: {} keeps changing", to_string(stale[0])),
                  "try again, or read each with VERSION AS OF");
    }
    for (const Name& name : stale) {
      tables_.erase(name);
      table(name);
    }
    stale = changed();
  }
}

}  // namespace bergy
