#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

// Asks the kernel about the sockets of this network namespace that take connections or datagrams. Each
// is known by the inode number that /proc shows for its descriptors. None, if the kernel cannot say.

namespace cordon::base {

[[nodiscard]] std::vector<std::uint32_t> sockets_bound_to(const struct stat& file);
/// An abstract name, with its leading NUL.
[[nodiscard]] std::vector<std::uint32_t> sockets_named(const std::string& name);
/// On any address.
[[nodiscard]] std::vector<std::uint32_t> tcp_listeners_on(int port);

}  // namespace cordon::base
