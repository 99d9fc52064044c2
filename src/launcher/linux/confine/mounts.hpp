#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/linux/kernel.hpp"

// The steps of which a view is built. Those that return no `Result` leave the cause of a failure in errno.

namespace cordon::launcher {

/// A copy of a subtree that is not attached yet. It keeps the flags that the subtree had when it was taken.
struct Graft {
  std::string path;
  Descriptor tree;
};

[[nodiscard]] bool change_flags(int tree, std::uint64_t flags, std::uint64_t propagation = 0);
[[nodiscard]] Result<> set_flags(int tree, std::uint64_t flags, std::uint64_t propagation = 0);
[[nodiscard]] Descriptor clone_tree(const Descriptor& object);
[[nodiscard]] bool move_tree(const Descriptor& tree, const Descriptor& place);
[[nodiscard]] Descriptor make_tmpfs(const char* mode, unsigned flags = 0);
[[nodiscard]] std::unexpected<Error> mount_failure(std::string_view action, const std::string& path);
[[nodiscard]] Result<Graft> copy_of(const Descriptor& object, const std::string& path);
[[nodiscard]] Result<> attach(const Graft& graft);

/// Mounts over whatever has the name. A file that the host has just replaced, as git replaces its config,
/// takes no mount, so the name is then looked up again. False, with errno set, if it cannot be done.
[[nodiscard]] bool cover(const std::string& path,
                         const std::function<bool(const Descriptor& place)>& mount_on);
[[nodiscard]] Result<> hide(const std::vector<std::string>& paths);

}  // namespace cordon::launcher
