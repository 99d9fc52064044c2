#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "launcher/linux/confine/capabilities.hpp"
#include "launcher/linux/watch/caller.hpp"

namespace cordon::launcher {

/// What the kernel looks at when it checks access to a file.
struct Credentials {
  [[nodiscard]] static Credentials own();
  [[nodiscard]] static std::optional<Credentials> of(const Caller& caller);

  /// Takes these on. `permitted` is this process's permitted set, which stays as it is.
  [[nodiscard]] bool adopt(Capabilities permitted) const;

  [[nodiscard]] bool owns(const struct stat& file) const {
    return user == file.st_uid || (capabilities & capability(CAP_FOWNER)) != 0;
  }
  bool operator==(const Credentials&) const = default;

  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
  /// Only those that concern files.
  Capabilities capabilities = 0;
};

}  // namespace cordon::launcher
