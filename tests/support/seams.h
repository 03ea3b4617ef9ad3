// A clock that tests set, and a storage and a metastore whose every call they can watch, delay or break.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "catalog/metastore.h"

namespace bergy::tiny {

class FakeClock final : public Clock {
 public:
  Millis now() override { return time; }
  void sleep(Millis duration) override { time += duration; }

  std::atomic<Millis> time = 1'767'225'600'000;  // the start of 2026
};

enum class Call { Open, Create, Close, Sync, Remove, List, Find };

struct Hooks {
  // Makes the real swap, and says whether it succeeded. It may be kept for later.
  using Swap = std::function<bool()>;

  // Runs before each call, and may throw in its place. `path` is empty if the call has none.
  std::function<void(Call, const std::string& path)> before = [](Call, const std::string&) {};
  // Runs in the place of each swap or publishing of the metadata file at `path`. Of a swap of several
  // files, it is told the first.
  std::function<bool(const Swap&, const std::string& path)> swap = [](const Swap& real, const std::string&) {
    return real();
  };
};

std::shared_ptr<Storage> hooked(std::shared_ptr<Storage> base, std::shared_ptr<Hooks> hooks);
std::shared_ptr<Metastore> hooked(std::shared_ptr<Metastore> base, std::shared_ptr<Hooks> hooks);

// With one thread, so that hooks run in a fixed order.
std::shared_ptr<Runtime> seeded_runtime(std::shared_ptr<Clock> clock, uint64_t seed);

}  // namespace bergy::tiny
