#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "calls/approval/system.hpp"

namespace cordon::approval {

/// Says when to stop waiting for an answer. Callers wait in slices, since neither a token nor a child's exit
/// is a descriptor on every system.
class Patience {
 public:
  static constexpr int slice_ms = 20;

  Patience(std::chrono::milliseconds length, std::stop_token stop)
      : deadline_(std::chrono::steady_clock::now() + length), stop_(std::move(stop)) {}

  [[nodiscard]] std::optional<Exchange::End> run_out() const {
    if (stop_.stop_requested()) return Exchange::End::cancelled;
    if (std::chrono::steady_clock::now() >= deadline_) return Exchange::End::late;
    return std::nullopt;
  }

 private:
  std::chrono::steady_clock::time_point deadline_;
  std::stop_token stop_;
};

}  // namespace cordon::approval
