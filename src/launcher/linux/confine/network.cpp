#include "launcher/linux/confine/network.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/posix/supervision.hpp"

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

bool has_listener(std::string_view process, int port) {
  constexpr std::string_view listening = "0A";
  for (const char* table : {"/net/tcp", "/net/tcp6"}) {
    const std::string sockets =
        base::read_file(base::concat("/proc/", process, table), 64 << 20).value_or("");
    for (const std::string_view line : base::split(sockets, '\n')) {
      const std::vector<std::string_view> fields = base::split(line, ' ');
      if (fields.size() > 3 && fields[3] == listening &&
          base::parse_number<int>(fields[1].substr(fields[1].find(':') + 1), 16) == port)
        return true;
    }
  }
  return false;
}

Result<> open_proxy_port(int proxy_channel, std::vector<std::string> variables) {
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

  for (std::string& change : variables)
    base::replace_all(change, "{port}", std::to_string(ntohs(address.sin_port)));
  apply_environment(variables);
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
