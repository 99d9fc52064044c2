#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "launcher/linux/watch/refusal_log.hpp"

namespace cordon::launcher {

/// The questions that are put to the host while their calls wait. Thread-safe.
class Questions {
 public:
  /// Past this many open ones, the answer is no.
  static constexpr std::size_t max_open = 64;

  explicit Questions(Reporter report) : report_(std::move(report)) {}

  /// Parks this worker, and so its call, until the answer to a `Question` or a `DelegatedCall` comes. Fills
  /// in the id. Once `is_wanted` is false, the host is told so.
  template <class Request>
  [[nodiscard]] protocol::Answer ask(Request question, const std::function<bool()>& is_wanted = {});

  /// Ignores an answer to no open question.
  void deliver(const protocol::Answer& answer);
  /// The answer to every open and later question is no.
  void close();

 private:
  Reporter report_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::uint64_t, std::optional<protocol::Answer>> open_;
  std::uint64_t last_id_ = 0;
  bool is_closed_ = false;
};

}  // namespace cordon::launcher
