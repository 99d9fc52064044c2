#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace cordon::rpc {

/// Threads that are started as tasks need them, up to a limit; further tasks wait in order. The destructor
/// runs what is left.
class Workers {
 public:
  explicit Workers(std::size_t limit) : limit_(limit) {}

  /// `task` must not throw.
  void submit(std::function<void()> task);
  void wait_until_idle(std::chrono::milliseconds patience);

 private:
  void work(const std::stop_token& stop);

  std::size_t limit_;
  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::condition_variable is_idle_;
  std::deque<std::function<void()>> tasks_;
  std::size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace cordon::rpc
