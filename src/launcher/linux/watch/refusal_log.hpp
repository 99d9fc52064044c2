#pragma once

#include <functional>
#include <map>
#include <string>

#include "launcher/protocol/status.hpp"

namespace cordon::launcher {

using Report = std::function<void(const protocol::Record&)>;

/// Counts refusals in bounded memory. Each is reported when it is first seen, and again by `finish`.
class RefusalLog {
 public:
  static constexpr std::size_t max_listed = 200;
  /// Noise has its own allowance, so that it cannot crowd out what matters.
  static constexpr std::size_t max_listed_noise = 50;

  explicit RefusalLog(Report report) : report_(std::move(report)) {}

  void add(protocol::Refusal refusal);
  void add_unreadable() { ++unreadable_; }
  void finish() const;

 private:
  Report report_;
  std::map<std::string, protocol::Refusal> listed_;
  std::size_t listed_noise_ = 0;
  std::uint64_t omitted_ = 0;
  std::uint64_t unreadable_ = 0;
};

}  // namespace cordon::launcher
