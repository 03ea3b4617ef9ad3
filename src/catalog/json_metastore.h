// Wraps `Store`, a Metastore whose server answers in JSON, so that a malformed reply is reported as Unavailable.
//
// Json's accessors throw Corrupt. Callers would take that to mean that one table is damaged, and skip the table or
// offer to repair it.
#pragma once

#include "base/errors.h"
#include "catalog/metastore.h"

namespace bergy {

// `Store` is a Metastore whose server answers in JSON.
template <class Store>
class JsonMetastore final : public Store {
 public:
  using Store::Store;

  std::vector<Namespace> namespaces() override {
    return reading([&] { return Store::namespaces(); });
  }
  std::optional<Properties> namespace_properties(const Namespace& space) override {
    return reading([&] { return Store::namespace_properties(space); });
  }
  bool create_namespace(const Namespace& space, const Properties& properties) override {
    return reading([&] { return Store::create_namespace(space, properties); });
  }
  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    reading([&] { Store::update_namespace(space, set, remove); });
  }
  void drop_namespace(const Namespace& space) override {
    reading([&] { Store::drop_namespace(space); });
  }
  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    return reading([&] { return Store::list(space, type); });
  }
  std::optional<Metastore::Entry> find(const Name& name) override {
    return reading([&] { return Store::find(name); });
  }
  bool swap(const Metastore::Swap& swap) override {
    return reading([&] { return Store::swap(swap); });
  }
  bool swap_together(const std::vector<Metastore::Swap>& swaps, std::span<const Move> moves) override {
    return reading([&] { return Store::swap_together(swaps, moves); });
  }
  Catalog::Lookup freeze() override {
    const Catalog::Lookup lookup = reading([&] { return Store::freeze(); });
    if (!lookup) return {};
    return [this, lookup](const Name& name) { return reading([&] { return lookup(name); }); };
  }
  bool rename(const Name& from, const Name& to) override {
    return reading([&] { return Store::rename(from, to); });
  }
  bool erase(const Name& name) override {
    return reading([&] { return Store::erase(name); });
  }

 private:
  template <class Call>
  auto reading(Call call) const try {
    return call();
  } catch (const Error& error) {
    if (error.kind != Corrupt) throw;
    throw Error(Unavailable,
                fmt::format("the server does not answer as {} does: {}", this->traits().product, error.message),
                error.hint.empty() ? "check the catalog's address" : error.hint);
  }
};

}  // namespace bergy
