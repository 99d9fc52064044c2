#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/process.hpp"
#include "cordon/runner.hpp"

namespace cordon::acp {

struct TerminalRequest {
  /// Without arguments it may be shell code, as agents send it.
  std::string command;
  std::vector<std::string> arguments;
  std::vector<std::pair<std::string, std::string>> variables;
  std::string directory;
  std::size_t output_limit = std::size_t{1} << 20;
};

/// A command that runs in the background, with its two streams as one. If it fails after a refusal, it does
/// not end until the person has decided on one retry. Destroying it ends it. Thread-safe.
class Terminal {
 public:
  struct View {
    std::string output;
    bool truncated = false;
    std::optional<base::ExitStatus> exit;
  };

  Terminal(const Runner& runner, std::size_t output_limit) : runner_(runner), limit_(output_limit) {}

  /// Call it once. Unless it fails, `on_end` is called on the terminal's own thread.
  [[nodiscard]] Result<> start(const TerminalRequest& request, Asking asking, std::function<void()> on_end);
  /// With at most `limit` bytes of the output.
  [[nodiscard]] View view(std::size_t limit = SIZE_MAX) const;
  /// Grows with the output.
  [[nodiscard]] std::uint64_t bytes_seen() const { return bytes_seen_; }
  void kill() { thread_.request_stop(); }

 private:
  base::ExitStatus run(const Command& command, CallOptions options);
  void append(std::string_view bytes);
  /// Adds cordon's own lines to the output.
  void remark(std::string_view lines);

  const Runner& runner_;
  std::size_t limit_;
  mutable std::mutex mutex_;
  View view_;
  std::atomic<std::uint64_t> bytes_seen_{0};
  std::jthread thread_;
};

/// Such as "write '/etc/hosts' (rule: mode)". Inert.
[[nodiscard]] std::string describe(const Denial& denial);
/// The denial marker and the refusals, as lines.
[[nodiscard]] std::string describe_refusals(const SandboxFacts& facts);

}  // namespace cordon::acp
