// Spreading independent pieces of work over the cores.
#pragma once

#include <cstddef>
#include <functional>

#include "bergy/runtime.h"

namespace bergy {

// Calls work(0) to work(count - 1) on up to `threads` threads, this one included. A call from inside `work` stays on
// its thread. The first exception stops further pieces from starting, and is rethrown once all threads are done.
void parallel_for(int threads, size_t count, const std::function<void(size_t)>& work);

// The same on the runtime's threads, stopping when it is interrupted.
void parallel_for(const Runtime& runtime, size_t count, const std::function<void(size_t)>& work);

}  // namespace bergy
