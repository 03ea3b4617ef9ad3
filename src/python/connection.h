// A session for Python. python/bergy/_lake.py sees to it that one thread uses it at a time.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "bergy/session.h"
#include "python/runner.h"

namespace bergy {

class Connection {
 public:
  explicit Connection(const SessionOptions& options);

  const std::shared_ptr<Runner> runner;

  // Throws if the connection is closed. To be used inside runner->run().
  Session& session() const;

  static void bind(nanobind::module_& module);

 private:
  // Python fetches them afterwards, so that no thread of ours needs the GIL.
  struct Messages {
    std::mutex mutex;
    std::vector<std::pair<Severity, std::string>> waiting;
  };

  std::shared_ptr<Messages> messages_ = std::make_shared<Messages>();
  std::shared_ptr<Session> session_;
};

}  // namespace bergy
