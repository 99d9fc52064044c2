#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cordon::credentials {

struct FileIdentity {
  /// Follows a rename, and is no later file's. Empty if the filesystem keeps no time of birth.
  std::string name;
  /// In nanoseconds. No program can set it back.
  std::int64_t changed = 0;
};

/// Does not follow a final link.
[[nodiscard]] std::optional<FileIdentity> identity_of(const std::string& path);

}  // namespace cordon::credentials
