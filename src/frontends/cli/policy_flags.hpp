#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cordon/config.hpp"
#include "frontends/cli/parser.hpp"

namespace cordon::cli {

/// The flags that every command with a policy shares.
struct PolicyFlags {
  void declare(Parser& parser);

  /// The config, with `--backend` applied.
  [[nodiscard]] Result<Config> load() const;
  /// `--workspace`, else the current directory unless that is `/` or holds the home directory.
  [[nodiscard]] Result<std::string> choose_workspace() const;
  /// `base`, then `--preset`, then the other flags. Leaves the workspace alone.
  [[nodiscard]] Result<Policy> apply(Policy base, const Config& config) const;
  /// The config's default policy for the chosen workspace, with these flags applied.
  [[nodiscard]] Result<Policy> policy(const Config& config) const;
  /// Resolves a path from `flag`. Refuses one that a link in the workspace or the temp area leads out of
  /// them.
  [[nodiscard]] Result<std::string> resolve_unplanted(std::string_view flag, const std::string& path) const;

  std::optional<std::string> config_path;
  std::optional<std::string> preset;
  std::optional<std::string> mode;
  std::optional<std::string> workspace;
  std::vector<std::string> write;
  std::optional<std::string> temp;
  std::optional<std::string> backend;
  bool require_full = false;
  bool no_watch = false;
  std::vector<std::string> devices;
  std::vector<std::string> protect;
  std::vector<std::string> hide;
  std::optional<std::string> network;
  std::vector<std::string> allow_hosts;
  std::vector<std::string> allow_sockets;
};

}  // namespace cordon::cli
