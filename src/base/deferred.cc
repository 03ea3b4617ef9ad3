// Loads a heavy library at the first call into it. cmake/libraries.cmake says why, and which.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <thread>

#include "base/errors.h"

namespace bergy {
namespace {

// As tools/deferred_calls.py lays it out.
struct Slot {
  std::atomic<void*> target;
  const char* symbol;
};

// Found at start, because the loader may have been given a path that is relative to the working folder.
const std::filesystem::path kOwnFolder = []() noexcept {
  Dl_info own{};
  std::error_code ignored;
  return dladdr(&kOwnFolder, &own) == 0 ? "" : std::filesystem::absolute(own.dli_fname, ignored).parent_path();
}();

[[noreturn]] void cannot_load(const char* library, const char* problem) {
  throw Error(Unavailable, fmt::format("cannot load {}: {}", library, problem ? problem : "it is of another version"),
              "install bergy again; that file belongs beside libbergy.so");
}

void* open_library(const char* library, int flags = 0) {
  return dlopen((kOwnFolder / library).c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE | flags);
}

// Arrow's allocator, mimalloc, takes the thread that loads it for the main one, and crashes once that has ended. So
// any other thread leaves the loading to one that lasts.
void* load(const char* library) {
  if (gettid() != getpid() && !open_library(library, RTLD_NOLOAD)) {
    std::promise<void> tried;
    const std::future<void> done = tried.get_future();
    std::thread([library, tried = std::move(tried)]() mutable {
      const bool loaded = open_library(library) != nullptr;
      tried.set_value();
      if (!loaded) return;
      for (;;) pause();
    }).detach();
    done.wait();
  }
  void* handle = open_library(library);
  if (!handle) cannot_load(library, dlerror());
  return handle;
}

}  // namespace

extern "C" void* bergy_bind(const char* library, void* address) {
  Slot& slot = *static_cast<Slot*>(address);
  void* function = dlsym(load(library), slot.symbol);
  // If the library lacks the function, the search goes on to libbergy.so and finds the stub itself.
  Dl_info home{};
  if (!function || dladdr(function, &home) == 0 || std::filesystem::path(home.dli_fname).filename() != library)
    cannot_load(library, function ? nullptr : dlerror());
  slot.target = function;
  return function;
}

}  // namespace bergy
