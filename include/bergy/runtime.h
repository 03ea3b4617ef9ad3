// What an operation takes from its surroundings: time, randomness, threads, memory and a listener.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace bergy {

// Milliseconds: a duration, or an instant counted from the Unix epoch.
using Millis = int64_t;

std::string_view version();

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Millis now() = 0;
  virtual void sleep(Millis duration) = 0;
};

// Implementations are safe to call from several threads.
class Random {
 public:
  virtual ~Random() = default;
  virtual uint64_t next() = 0;
  std::string uuid();
};

std::shared_ptr<Clock> system_clock();
std::shared_ptr<Random> system_random();
std::shared_ptr<Random> seeded_random(uint64_t seed);

int available_cores();
int64_t default_memory_limit();

enum class Severity { Note, Warning };

struct Runtime {
  std::shared_ptr<Clock> clock = system_clock();
  std::shared_ptr<Random> random = system_random();
  int threads = available_cores();
  int64_t memory_limit = default_memory_limit();
  // Receives what the user should know besides the result. May be empty.
  std::function<void(Severity, const std::string&)> listener;
  // Is told what share of a long task is done, from any thread. May be empty.
  std::function<void(std::string_view task, double done)> progress;
  // Is told in one line how a task stands that has no end, such as a stream. May be empty.
  std::function<void(std::string_view line)> status;
  // Set from any thread or a signal handler to stop the running operation before it commits.
  std::atomic<bool> interrupted = false;
  // The same to make a stream commit what it has read, and return.
  std::atomic<bool> finishing = false;

  void note(const std::string& text) const;
  void warn(const std::string& text) const;
  void throw_if_interrupted() const;
};

}  // namespace bergy
