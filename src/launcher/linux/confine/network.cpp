#include "launcher/linux/confine/network.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstdlib>
#include <cstring>

namespace cordon::launcher {
namespace {

/// One byte with room for one descriptor.
struct DescriptorMessage {
  DescriptorMessage() = default;
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Result<> raise_loopback() {
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  return check(any ? ioctl(any.get(), SIOCSIFFLAGS, &request) : -1, "bring up the private loopback");
}

Result<> open_proxy_port(int proxy_channel) {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (!listener || bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    return base::system_failure("open the proxy's port");
  }

  DescriptorMessage buffer;
  cmsghdr* const header = CMSG_FIRSTHDR(&buffer.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int number = listener.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  CORDON_TRY(check(sendmsg(proxy_channel, &buffer.message, MSG_NOSIGNAL), "hand the port to the proxy"));

  const std::string endpoint = "://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "npm_config_proxy",
                           "npm_config_https_proxy"}) {
    setenv(name, ("http" + endpoint).c_str(), 1);
  }
  for (const char* name : {"all_proxy", "ALL_PROXY"}) setenv(name, ("socks5h" + endpoint).c_str(), 1);
  return {};
}

Descriptor receive_listener(int proxy_channel) {
  DescriptorMessage buffer;
  if (recvmsg(proxy_channel, &buffer.message, MSG_CMSG_CLOEXEC) <= 0) return {};
  const cmsghdr* const header = CMSG_FIRSTHDR(&buffer.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Descriptor(number);
}

}  // namespace cordon::launcher
