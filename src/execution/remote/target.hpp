#pragma once

#include <string>
#include <vector>

#include "cordon/error.hpp"

namespace cordon::remote {

/// The client's argv that starts `sh` in a target such as `podman:NAME`, with its stdin and stdout connected.
/// The first word is a program's name. Fails with USAGE.
[[nodiscard]] Result<std::vector<std::string>> client_argv(const std::string& target);

/// Fails on a system from which no target can be reached.
[[nodiscard]] Result<> check_can_connect();

/// Both of those checks.
[[nodiscard]] Result<> check_target(const std::string& target);

/// Has the commands for steps that `text` advises name the target, since they would otherwise act here.
[[nodiscard]] std::string advice_for(std::string text, const std::string& target,
                                     const std::string& workspace);

/// Whether the target could not be asked, so that the failure says nothing about its files.
[[nodiscard]] inline bool is_connection_failure(const Error& error) {
  return error.code == codes::environment_unavailable || error.code == codes::environment_lost;
}

}  // namespace cordon::remote
