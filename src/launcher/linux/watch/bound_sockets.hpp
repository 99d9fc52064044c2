#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

// Asks the kernel about the sockets of this network namespace that take connections or datagrams. Each
// is known by the inode number that /proc shows for its descriptors. None, if the kernel cannot say.

namespace cordon::launcher {

[[nodiscard]] std::vector<std::uint32_t> sockets_bound_to(const struct stat& file);
/// An abstract name, with its leading NUL.
[[nodiscard]] std::vector<std::uint32_t> sockets_named(const std::string& name);
/// On any address.
[[nodiscard]] std::vector<std::uint32_t> tcp_listeners_on(int port);

/// The device under which a socket's file is listed, which need not be the one that stat gives.
[[nodiscard]] std::optional<dev_t> device_of_filesystem(const base::Descriptor& file);

}  // namespace cordon::launcher
