#pragma once

#include <functional>
#include <map>
#include <string>

#include "launcher/protocol/messages.hpp"

namespace cordon::launcher {

using Reporter = std::function<void(const protocol::Report&)>;

/// Counts refusals in bounded memory. Each is reported when it is first seen, and again by `finish`.
class RefusalLog {
 public:
  static constexpr std::size_t max_listed = 200;
  /// Noise has its own allowance, so that it cannot crowd out what matters.
  static constexpr std::size_t max_listed_noise = 50;

  explicit RefusalLog(Reporter report) : report_(std::move(report)) {}

  void add(protocol::Refusal refusal);
  void add_unreadable() { ++unlisted_.unreadable; }
  void finish() const;

 private:
  Reporter report_;
  std::map<std::string, protocol::Refusal> listed_;
  std::size_t listed_noise_ = 0;
  protocol::Unlisted unlisted_;
};

}  // namespace cordon::launcher
