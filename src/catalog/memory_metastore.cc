#include <algorithm>
#include <map>
#include <mutex>

#include "catalog/metastore.h"

namespace bergy {
namespace {

class MemoryMetastore final : public Metastore {
 public:
  Traits traits() const override { return {.swaps_together = true}; }

  std::vector<Namespace> namespaces() override {
    const std::lock_guard lock(mutex_);
    std::vector<Namespace> all;
    all.reserve(namespaces_.size() + entries_.size());
    for (const auto& [space, properties] : namespaces_) all.push_back(space);
    for (const auto& [name, entry] : entries_) all.push_back(name.space);
    return all;
  }

  std::optional<Properties> namespace_properties(const Namespace& space) override {
    const auto within = [&](const Namespace& other) { return std::ranges::mismatch(space, other).in1 == space.end(); };
    if (std::ranges::none_of(namespaces(), within)) return std::nullopt;
    const std::lock_guard lock(mutex_);
    return namespaces_.contains(space) ? namespaces_[space] : Properties();
  }

  bool create_namespace(const Namespace& space, const Properties& properties) override {
    const std::lock_guard lock(mutex_);
    return namespaces_.emplace(space, properties).second;
  }

  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    const std::lock_guard lock(mutex_);
    namespaces_[space] = updated_properties(namespaces_[space], set, remove);
  }

  void drop_namespace(const Namespace& space) override {
    const std::lock_guard lock(mutex_);
    namespaces_.erase(space);
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, entry] : entries_) {
      if (name.space == space && entry.type == type) names.push_back(name.name);
    }
    return names;
  }

  std::optional<Entry> find(const Name& name) override {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }

  bool swap(const Swap& swap) override {
    const std::lock_guard lock(mutex_);
    return make(swap, entries_);
  }

  bool swap_together(const std::vector<Swap>& swaps, std::span<const Move> moves) override {
    const std::lock_guard lock(mutex_);
    auto next = entries_;
    for (const auto& [subject, before, after] : moves) {
      const auto old = before ? next.extract(before->name) : decltype(next)::node_type();
      if (before && (!old || old.mapped().metadata_location != before->value)) return false;
      const EntryType type = subject == Move::OfView ? EntryType::View : EntryType::Table;
      if (after && !next.emplace(after->name, Entry{type, after->value}).second) return false;
    }
    if (!std::ranges::all_of(swaps, [&](const Swap& swap) { return make(swap, next); })) return false;
    entries_ = std::move(next);
    return true;
  }

  Catalog::Lookup freeze() override {
    const std::lock_guard lock(mutex_);
    std::map<Name, Catalog::Entry> all;
    for (const auto& [name, entry] : entries_) all[name] = {*entry.type, entry.metadata_location};
    return lookup_in(std::move(all));
  }

  bool rename(const Name& from, const Name& to) override {
    const std::lock_guard lock(mutex_);
    return entries_.contains(from) && entries_.emplace(to, entries_.at(from)).second && entries_.erase(from) == 1;
  }

  bool erase(const Name& name) override {
    const std::lock_guard lock(mutex_);
    return entries_.erase(name) == 1;
  }

  bool erase_at(const Name& name, const std::string& metadata_location) override {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(name);
    return found != entries_.end() && found->second.metadata_location == metadata_location && entries_.erase(name) == 1;
  }

 private:
  static bool make(const Swap& swap, std::map<Name, Entry>& entries) {
    if (swap.expected.empty()) return entries.emplace(swap.name, Entry{swap.type(), swap.next}).second;
    const auto found = entries.find(swap.name);
    if (found == entries.end() || found->second.metadata_location != swap.expected) return false;
    found->second.metadata_location = swap.next;
    return true;
  }

  std::mutex mutex_;
  std::map<Namespace, Properties> namespaces_;
  std::map<Name, Entry> entries_;
};

}  // namespace

std::shared_ptr<Metastore> memory_metastore() { return std::make_shared<MemoryMetastore>(); }

std::shared_ptr<Catalog> memory_catalog(std::shared_ptr<Storage> storage, const std::string& warehouse,
                                        std::shared_ptr<Runtime> runtime) {
  return metastore_catalog(memory_metastore(), std::move(storage), warehouse, std::move(runtime));
}

}  // namespace bergy
