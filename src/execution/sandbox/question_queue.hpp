#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "execution/status/status.hpp"

namespace cordon::sandbox {

/// Decides one command's slow questions one at a time, on a thread of its own.
class QuestionQueue {
 public:
  /// The token stops when the command has ended, or the question is withdrawn.
  using Decision = std::function<protocol::Answer(const std::stop_token&)>;

  /// Never waits. If nothing can be decided any more, the answer is no.
  void add(std::uint64_t id, Decision decide, protocol::Reply reply);
  /// Never waits.
  void withdraw(std::uint64_t id);
  /// Withdraws the open question, and waits until its answerer has returned.
  void finish();

 private:
  struct Entry {
    std::uint64_t id = 0;
    Decision decide;
    protocol::Reply reply;
    std::stop_source stopping;
  };

  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  /// The first may be in work.
  std::deque<Entry> waiting_;
  bool is_finished_ = false;
  std::jthread worker_;
};

}  // namespace cordon::sandbox
