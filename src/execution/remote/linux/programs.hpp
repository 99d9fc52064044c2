#pragma once

#include <string>

#include "cordon/error.hpp"

namespace cordon::remote {

/// cordon and cordon-launch, as they are brought to a target.
struct Programs {
  /// Fails unless both are there, and are Linux programs.
  [[nodiscard]] static Result<Programs> read(const std::string& directory);

  /// What a server that runs from these prints before its first frame.
  [[nodiscard]] std::string greeting() const;

  std::string cordon;
  std::string launcher;
  /// As `uname -m` names it.
  std::string architecture;
  /// Tells one build from another. It does not resist collisions.
  std::string digest;
};

}  // namespace cordon::remote
