#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/process.hpp"
#include "cordon/error.hpp"

// What the answerers need of the operating system.

namespace cordon::approval {

/// A shell pattern in which `*` matches any text, slashes and newlines included.
[[nodiscard]] bool matches_pattern(const std::string& pattern, const std::string& text);

struct Exchange {
  enum class End { answered, late, cancelled };
  End end = End::answered;
  std::string text;
  /// Of a program that answered.
  base::ExitStatus status;
};

/// Runs a program with `input` as its stdin, and collects the start of its stdout until it exits. Its process
/// group is killed if it is late or the token stops.
[[nodiscard]] Result<Exchange> exchange_with_program(base::SpawnRequest request, std::string_view input,
                                                     std::chrono::milliseconds patience,
                                                     const std::stop_token& stop);

/// Shows `prompt` on the controlling terminal and reads one line, typed after it appeared. Ctrl-C and the end
/// of input cancel. Fails unless this process is in the terminal's foreground.
[[nodiscard]] Result<Exchange> exchange_with_terminal(std::string_view prompt,
                                                      std::chrono::milliseconds patience,
                                                      const std::stop_token& stop);

/// True when stdin, stdout and stderr are all a terminal, with this process in its foreground.
[[nodiscard]] bool is_interactive();

/// Says when to stop waiting for an answer. Callers wait in slices, since neither a token nor a child's exit
/// is a descriptor on every system.
class AnswerDeadline {
 public:
  static constexpr int slice_ms = 20;

  AnswerDeadline(std::chrono::milliseconds length, std::stop_token stop)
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
