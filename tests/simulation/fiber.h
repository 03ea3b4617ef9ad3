// A function with a stack of its own, which runs only when it is told to. Threads would do, but each switch between
// them waits for the system's scheduler.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <functional>

namespace bergy::simulation {

class Fiber {
 public:
  // `body` must not throw, and must have returned before the fiber is destroyed.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the body until it yields or returns.
  void resume();
  // Called by the body.
  void yield();
  bool done() const { return done_; }

 private:
  static void start();
  void swap_exceptions();

  std::function<void()> body_;
  void* stack_;
  ucontext_t own_{}, caller_{};
  const void* caller_stack_ = nullptr;
  size_t caller_stack_size_ = 0;
  std::array<std::byte, 2 * sizeof(void*)> exceptions_{};
  bool done_ = false;
};

}  // namespace bergy::simulation
