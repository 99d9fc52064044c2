#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cordon::policy {

/// What decides ssh's settings, whichever host it is asked for.
struct SshConfig {
  /// Follows each Include, whatever its condition. A relative one starts in `directory`. A place for which
  /// `is_exposed` holds is not read.
  [[nodiscard]] static SshConfig read(const std::string& file, const std::string& directory,
                                      const std::function<bool(const std::string&)>& is_exposed);

  /// Those that were read.
  std::vector<std::string> files;
  /// The rest of each Match line, which can run a program.
  std::vector<std::string> matches;
  /// Exposed places, and those that could not be followed.
  std::vector<std::string> doubts;
};

}  // namespace cordon::policy
