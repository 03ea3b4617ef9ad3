// Group commit: whoever finds nobody at work does the jobs of all who are waiting, so that they share one disk sync.
#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace bergy {

template <class Job>
class Batcher {
 public:
  // Returns once `work`, this caller's or another's, has been given a batch with `job` in it. Batches hold jobs in the
  // order of arrival, and run one at a time. What `work` throws reaches every caller in the batch.
  template <class Work>
  void submit(Job& job, Work work) {
    std::unique_lock lock(mutex_);
    if (!open_) open_ = std::make_shared<Batch>();
    const std::shared_ptr<Batch> batch = open_;
    batch->jobs.push_back(&job);
    if (batch->jobs.size() > 1) {
      batch->finished.wait(lock, [&] { return batch->done; });
    } else {
      free_.wait(lock, [&] { return !busy_; });
      busy_ = true;
      open_.reset();
      lock.unlock();
      try {
        work(std::as_const(batch->jobs));
      } catch (...) {
        batch->failure = std::current_exception();
      }
      lock.lock();
      busy_ = false;
      batch->done = true;
      free_.notify_one();
      batch->finished.notify_all();
    }
    if (batch->failure) std::rethrow_exception(batch->failure);
  }

 private:
  struct Batch {
    std::vector<Job*> jobs;
    std::condition_variable finished;
    bool done = false;
    std::exception_ptr failure;
  };

  std::mutex mutex_;
  std::condition_variable free_;
  bool busy_ = false;
  std::shared_ptr<Batch> open_;  // the one that can still be joined
};

}  // namespace bergy
