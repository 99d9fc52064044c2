#include "base/linux/frames.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace cordon::base {
namespace {

std::optional<std::string> receive_exactly(int socket, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t at = 0; at < size;) {
    const ssize_t count = recv(socket, bytes.data() + at, size - at, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    at += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

}  // namespace

bool send_frame(int socket, std::string_view bytes) {
  std::string whole;
  for (int shift = 24; shift >= 0; shift -= 8) whole += static_cast<char>(bytes.size() >> shift);
  whole += bytes;
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t count = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

std::optional<std::string> receive_frame(int socket, std::size_t limit) {
  const std::optional<std::string> head = receive_exactly(socket, 4);
  if (!head) return std::nullopt;
  std::size_t size = 0;
  for (const char byte : *head) size = size << 8 | static_cast<unsigned char>(byte);
  return size <= limit ? receive_exactly(socket, size) : std::nullopt;
}

}  // namespace cordon::base
