#pragma once

#include <memory>

#include "base/process.hpp"
#include "execution/remote/linux/channel.hpp"

namespace cordon::remote {

/// A running docker, podman, kubectl or ssh, with cordon's server at its other end.
struct ClientProcess {
  /// Brings the programs of `directory` to the target unless it has them. Fails with
  /// ENVIRONMENT_UNAVAILABLE.
  [[nodiscard]] static Result<std::unique_ptr<ClientProcess>> start(const std::string& target,
                                                                    const std::string& directory);

  /// For the channel's reader, once that has failed with `seen`. Ends the client, and returns the cause.
  [[nodiscard]] std::string finish(const Error& seen);

  std::string name;
  base::Process process;
  /// Our copy of the reading end of its stdin stays open, so that writing cannot raise SIGPIPE.
  base::Descriptor own_input;
  std::unique_ptr<Channel> channel;
};

}  // namespace cordon::remote
