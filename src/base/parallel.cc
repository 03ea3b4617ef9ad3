#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace bergy {

void parallel_for(int threads, size_t count, const std::function<void(size_t)>& work) {
  thread_local bool nested = false;
  if (nested || threads <= 1 || count <= 1) {
    for (size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto drain = [&] {
    nested = true;
    try {
      for (size_t i = next++; i < count && !failed; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    nested = false;
  };
  {
    std::vector<std::jthread> workers(std::min<size_t>(threads, count) - 1);
    for (auto& worker : workers) worker = std::jthread(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(const Runtime& runtime, size_t count, const std::function<void(size_t)>& work) {
  parallel_for(runtime.threads, count, [&](size_t i) {
    runtime.throw_if_interrupted();
    work(i);
  });
}

}  // namespace bergy
