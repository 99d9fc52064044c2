#pragma once

#include <poll.h>

#include <span>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "execution/sandbox/launcher_process.hpp"

namespace cordon::sandbox {

/// A cordon-launch, and this process's ends of the pipes to it.
struct StartedLauncher {
  /// `request` gives the arguments, stdin and the manner. The launcher's stdout and stderr are pipes, or else
  /// stay as `request` has them. With `takes_request`, it waits for `send_request`.
  struct Wiring {
    bool captures_output = true;
    bool captures_errors = true;
    bool takes_request = false;
    /// See `protocol::NetworkRules`.
    int credentials = -1;
    int loopback = -1;
  };
  [[nodiscard]] static Result<std::shared_ptr<StartedLauncher>> spawn(base::SpawnRequest request,
                                                                      const Wiring& wiring);

  /// `plan` has its `numbers`. False if the launcher has gone. It does nothing with a part of a request.
  [[nodiscard]] bool send_request(const protocol::Plan& plan, const std::string& directory) const;
  /// Thread-safe.
  void instruct(const protocol::Instruction& instruction) const;

  /// Unlike a kill, this lets the launcher tidy up.
  void hang_up();

  /// The numbers by which the launcher knows its ends.
  struct Numbers {
    int reports = 3;
    int instructions = 4;
    int credentials = protocol::proxys_credentials_descriptor;
    int loopback = credentials + 1;

    void add_to(protocol::Plan& plan) const;
  };

  base::Descriptor output;
  base::Descriptor errors;
  base::Descriptor reports;
  /// Our copies of the reading ends of these two stay open, so that writing cannot raise SIGPIPE.
  base::Pipe instructions;
  base::Pipe request_pipe;
  Numbers numbers;
  base::Process process;
  std::unique_ptr<std::mutex> instructing = std::make_unique<std::mutex>();
};

void reap_in_background(base::Process process);
/// Whether the launcher has work left after the ending that bears on the result, or on the user's files.
[[nodiscard]] bool tidies_up(const protocol::Plan& plan);

/// Reads what a launcher that has its plan prints and reports.
class LauncherFollower {
 public:
  /// `waits_for_exit`: it does not return as soon as the command has ended.
  LauncherFollower(std::shared_ptr<StartedLauncher> launcher, const LauncherHooks& hooks,
                   bool waits_for_exit);

  /// Waits for news from the launcher or on `others`, and handles the former. False once no more will come.
  [[nodiscard]] bool attend(std::span<pollfd> others = {});
  [[nodiscard]] bool has_started() const { return status_.features.has_value(); }
  /// The signal that has stopped the command since the last call, or 0.
  [[nodiscard]] int take_stop() { return std::exchange(stop_signal_, 0); }
  /// After that. `name` is the launcher's. If it did not wait for the exit, the caller has to.
  [[nodiscard]] Result<protocol::Status> finish(const std::string& name);

 private:
  void handle(const protocol::Report& report);

  std::shared_ptr<StartedLauncher> launcher_;
  const LauncherHooks& hooks_;
  bool waits_for_exit_;
  /// Its output, its errors and its reports. Each is -1 from its end on.
  std::array<int, 3> sources_;
  protocol::MessageReader<protocol::Report> reader_;
  protocol::Status status_;
  int stop_signal_ = 0;
};

}  // namespace cordon::sandbox
