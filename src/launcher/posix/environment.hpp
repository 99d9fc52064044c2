#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace cordon::launcher {

/// As `Plan::environment` has them. Copies nothing, so `changes` must outlive the start of the command.
inline void apply_environment(const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    if (change.contains('=')) {
      putenv(const_cast<char*>(change.c_str()));
    } else {
      unsetenv(change.c_str());
    }
  }
}

}  // namespace cordon::launcher
