#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

using Reporter = std::function<void(const protocol::Report&)>;

/// Counts refusals in bounded memory. Each is reported when it is first seen, and again by `finish`.
/// Thread-safe.
class RefusalLog {
 public:
  static constexpr std::size_t max_listed = 200;
  /// Noise has its own allowance, so that it cannot crowd out what matters.
  static constexpr std::size_t max_listed_noise = 50;

  explicit RefusalLog(Reporter report) : report_(std::move(report)) {}

  void add(protocol::Refusal refusal);
  void add_unreadable();
  void add_unjudged(int error);
  void finish(std::uint64_t interrupted = 0);

 private:
  void report_first_loss();

  Reporter report_;
  std::mutex mutex_;
  std::map<std::string, protocol::Refusal> listed_;
  std::size_t listed_noise_ = 0;
  /// What is not reported yet.
  protocol::Unlisted unlisted_;
  bool has_reported_loss_ = false;
};

}  // namespace cordon::launcher
