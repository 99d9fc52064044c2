#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/process.hpp"
#include "frontends/acp/warden.hpp"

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

  Terminal(Warden& warden, std::size_t output_limit) : warden_(warden), limit_(output_limit) {}

  /// Call it once. Unless it fails, `on_end` is called on the terminal's own thread.
  [[nodiscard]] Result<> start(const TerminalRequest& request, Asking asking, std::function<void()> on_end);
  [[nodiscard]] View view() const;
  void kill() { thread_.request_stop(); }

 private:
  base::ExitStatus run(const Call& call, const CallPolicy& policy, const Command& command,
                       const Asking& asking);
  void append(std::string_view bytes);
  /// Adds cordon's own lines to the output.
  void remark(std::string_view lines);

  Warden& warden_;
  std::size_t limit_;
  mutable std::mutex mutex_;
  View view_;
  std::jthread thread_;
};

}  // namespace cordon::acp
