#include "base/linux/descriptor_passing.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/result.hpp"

namespace cordon::base {
namespace {

struct DescriptorMessage {
  explicit DescriptorMessage(std::uint16_t number) : number(number) {}
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  std::uint16_t number;
  iovec content{&number, sizeof number};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Result<Pipe> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  CORDON_TRY(check(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair"));
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

bool send_descriptors(int socket, std::uint16_t number, std::initializer_list<int> descriptors) {
  DescriptorMessage buffer(number);
  const std::size_t bytes = descriptors.size() * sizeof(int);
  cmsghdr* const header = CMSG_FIRSTHDR(&buffer.message);
  *header = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  if (bytes > 0) std::memcpy(CMSG_DATA(header), descriptors.begin(), bytes);
  buffer.message.msg_controllen = bytes > 0 ? CMSG_SPACE(bytes) : 0;
  return sendmsg(socket, &buffer.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

std::optional<PassedDescriptors> receive_descriptors(int socket) {
  DescriptorMessage buffer(0);
  if (recvmsg(socket, &buffer.message, MSG_CMSG_CLOEXEC) <= 0) return std::nullopt;
  PassedDescriptors passed{buffer.number};
  const cmsghdr* const header = CMSG_FIRSTHDR(&buffer.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return passed;
  for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
    passed.descriptors.emplace_back(number);
  }
  return passed;
}

}  // namespace cordon::base
