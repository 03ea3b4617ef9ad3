#include "support/seams.h"

#include <algorithm>

namespace bergy::tiny {
namespace {

class HookedOutput final : public OutputFile {
 public:
  HookedOutput(std::unique_ptr<OutputFile> base, std::shared_ptr<Hooks> hooks, std::string path)
      : base_(std::move(base)), hooks_(std::move(hooks)), path_(std::move(path)) {}

  void write(std::string_view bytes) override { base_->write(bytes); }
  void close() override {
    hooks_->before(Call::Close, path_);
    base_->close();
  }

 private:
  std::unique_ptr<OutputFile> base_;
  std::shared_ptr<Hooks> hooks_;
  std::string path_;
};

class HookedStorage final : public Storage {
 public:
  HookedStorage(std::shared_ptr<Storage> base, std::shared_ptr<Hooks> hooks)
      : base_(std::move(base)), hooks_(std::move(hooks)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    hooks_->before(Call::Open, path);
    return base_->open(path);
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    hooks_->before(Call::Create, path);
    return std::make_unique<HookedOutput>(base_->create(path), hooks_, path);
  }
  void sync() override {
    hooks_->before(Call::Sync, "");
    base_->sync();
  }
  // One by one, so that a deletion can stop halfway.
  std::vector<RemoveFailure> remove(std::span<const std::string> paths) override {
    std::vector<RemoveFailure> failures;
    for (const std::string& path : paths) {
      hooks_->before(Call::Remove, path);
      for (RemoveFailure& failure : base_->remove({&path, 1})) failures.push_back(std::move(failure));
    }
    return failures;
  }
  void list(const std::string& folder, const std::function<bool(const FileInfo&)>& visit) override {
    hooks_->before(Call::List, folder);
    base_->list(folder, visit);
  }
  std::vector<std::string> folders(const std::string& folder) override {
    hooks_->before(Call::List, folder);
    return base_->folders(folder);
  }
  bool publish(const std::string& path, std::string_view bytes) override {
    return hooks_->swap([=, base = base_, bytes = std::string(bytes)] { return base->publish(path, bytes); }, path);
  }
  void replace(const std::string& path, std::string_view bytes) override {
    hooks_->before(Call::Create, path);
    base_->replace(path, bytes);
  }

 private:
  std::shared_ptr<Storage> base_;
  std::shared_ptr<Hooks> hooks_;
};

class HookedMetastore final : public Metastore {
 public:
  HookedMetastore(std::shared_ptr<Metastore> base, std::shared_ptr<Hooks> hooks)
      : base_(std::move(base)), hooks_(std::move(hooks)) {}

  Traits traits() const override { return base_->traits(); }
  std::vector<Namespace> namespaces() override { return reading().namespaces(); }
  std::optional<Properties> namespace_properties(const Namespace& space) override {
    return reading().namespace_properties(space);
  }
  std::vector<std::string> list(const Namespace& space, EntryType type) override { return reading().list(space, type); }
  std::optional<Entry> find(const Name& name) override { return reading().find(name); }
  Catalog::Lookup freeze() override { return reading().freeze(); }

  bool create_namespace(const Namespace& space, const Properties& properties) override {
    return base_->create_namespace(space, properties);
  }
  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    base_->update_namespace(space, set, remove);
  }
  void drop_namespace(const Namespace& space) override { base_->drop_namespace(space); }
  bool rename(const Name& from, const Name& to) override { return base_->rename(from, to); }
  bool erase(const Name& name) override { return base_->erase(name); }

  bool erase_at(const Name& name, const std::string& file) override { return reading().erase_at(name, file); }

  // Like a store behind a network, it looks before it sends.
  bool swap(const Swap& swap) override {
    return expects(swap) && send([swap, base = base_] { return base->swap(swap); }, swap.next);
  }

  // After a move, a name means something else than a look would show.
  bool swap_together(const std::vector<Swap>& swaps, std::span<const Move> moves) override {
    if (moves.empty() && !std::ranges::all_of(swaps, [&](const Swap& swap) { return expects(swap); })) return false;
    const auto written = std::ranges::find_if(swaps, [](const Swap& swap) { return swap.next != swap.expected; });
    const std::vector<Move> kept(moves.begin(), moves.end());
    return send([swaps, kept, base = base_] { return base->swap_together(swaps, kept); },
                written == swaps.end() ? "" : written->next);
  }

 private:
  bool expects(const Swap& swap) { return find(swap.name).value_or(Entry()).metadata_location == swap.expected; }

  bool send(const Hooks::Swap& real, const std::string& path) {
    if (hooks_->swap(real, path)) return true;
    throw RefusedOnArrival();
  }

  Metastore& reading() {
    hooks_->before(Call::Find, "");
    return *base_;
  }

  std::shared_ptr<Metastore> base_;
  std::shared_ptr<Hooks> hooks_;
};

}  // namespace

std::shared_ptr<Storage> hooked(std::shared_ptr<Storage> base, std::shared_ptr<Hooks> hooks) {
  return std::make_shared<HookedStorage>(std::move(base), std::move(hooks));
}

std::shared_ptr<Metastore> hooked(std::shared_ptr<Metastore> base, std::shared_ptr<Hooks> hooks) {
  return std::make_shared<HookedMetastore>(std::move(base), std::move(hooks));
}

std::shared_ptr<Runtime> seeded_runtime(std::shared_ptr<Clock> clock, uint64_t seed) {
  auto runtime = std::make_shared<Runtime>();
  runtime->clock = std::move(clock);
  runtime->random = seeded_random(seed);
  runtime->threads = 1;
  return runtime;
}

}  // namespace bergy::tiny
