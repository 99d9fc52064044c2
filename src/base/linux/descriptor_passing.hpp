#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include <sys/socket.h>

#include "base/descriptor.hpp"

namespace cordon::base {

/// Both ends close on exec.
[[nodiscard]] Result<Pipe> make_socket_pair(int type = SOCK_STREAM);

/// One message on a Unix socket: a number, with up to two descriptors.
struct PassedDescriptors {
  std::uint16_t number = 0;
  std::vector<Descriptor> descriptors;
};

/// Never waits. False, with errno set, if it was not sent.
[[nodiscard]] bool send_descriptors(int socket, std::uint16_t number, std::initializer_list<int> descriptors);
/// Absent at the end of the messages, and on an error.
[[nodiscard]] std::optional<PassedDescriptors> receive_descriptors(int socket);

}  // namespace cordon::base
