#include "simulation/fiber.h"

#include <cxxabi.h>

#include <algorithm>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace bergy::simulation {
namespace {

constexpr size_t kStackSize = 1 << 20;

// AddressSanitizer has to be told which stack is in use.
#ifdef __SANITIZE_ADDRESS__
constexpr auto leaving = __sanitizer_start_switch_fiber;
constexpr auto arrived = __sanitizer_finish_switch_fiber;
#else
void leaving(void**, const void*, size_t) {}
void arrived(void*, const void**, size_t*) {}
#endif

Fiber* resumed = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(operator new(kStackSize)) {
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_, .ss_size = kStackSize};
  own_.uc_link = &caller_;
  makecontext(&own_, start, 0);
}

Fiber::~Fiber() { operator delete(stack_); }

void Fiber::start() {
  Fiber& self = *resumed;
  arrived(nullptr, &self.caller_stack_, &self.caller_stack_size_);
  self.body_();
  self.done_ = true;
  leaving(nullptr, self.caller_stack_, self.caller_stack_size_);
}

// The C++ ABI keeps the exceptions that are being handled in two words for each thread, and a fiber may yield from a
// handler or while it unwinds.
void Fiber::swap_exceptions() {
  std::swap_ranges(exceptions_.begin(), exceptions_.end(), reinterpret_cast<std::byte*>(abi::__cxa_get_globals()));
}

void Fiber::resume() {
  void* state = nullptr;
  resumed = this;
  swap_exceptions();
  leaving(&state, stack_, kStackSize);
  swapcontext(&caller_, &own_);
  arrived(state, nullptr, nullptr);
  swap_exceptions();
}

void Fiber::yield() {
  void* state = nullptr;
  leaving(&state, caller_stack_, caller_stack_size_);
  swapcontext(&own_, &caller_);
  arrived(state, &caller_stack_, &caller_stack_size_);
}

}  // namespace bergy::simulation
