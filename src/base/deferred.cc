// Loads a heavy library at the first call into it. cmake/libraries.cmake says why, and which.
#include <dlfcn.h>

#include <atomic>
#include <filesystem>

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

}  // namespace

extern "C" void* bergy_bind(const char* library, void* address) {
  Slot& slot = *static_cast<Slot*>(address);
  void* handle = dlopen((kOwnFolder / library).c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  void* function = handle ? dlsym(handle, slot.symbol) : nullptr;
  const char* problem = function ? nullptr : dlerror();
  // If the library lacks the function, the search goes on to libbergy.so and finds the stub itself.
  Dl_info home{};
  if (!function || dladdr(function, &home) == 0 || std::filesystem::path(home.dli_fname).filename() != library) {
    throw Error(Unavailable, fmt::format("cannot load {}: {}", library, problem ? problem : "it is of another version"),
                "install bergy again; that file belongs beside libbergy.so");
  }
  slot.target = function;
  return function;
}

}  // namespace bergy
