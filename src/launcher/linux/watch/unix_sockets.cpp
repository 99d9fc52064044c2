#include "launcher/linux/watch/unix_sockets.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "launcher/linux/kernel.hpp"

namespace cordon::launcher {
namespace {

constexpr std::size_t max_reply_bytes = 32 << 10;

/// Zeros if `bytes` is too short.
template <class Header>
Header header_of(std::string_view bytes) {
  Header header{};
  if (bytes.size() >= sizeof header) bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

/// Takes one padded part of `length` bytes off `rest`, and returns what follows its header.
std::string_view take_part(std::string_view& rest, std::size_t header_size, std::size_t length) {
  const std::string_view part = rest.substr(0, std::max(length, header_size));
  rest.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(part.size()), rest.size()));
  return part.substr(std::min(header_size, part.size()));
}

std::vector<std::uint32_t> sockets_with(std::uint32_t shown, int attribute, std::string_view wanted) {
  struct {
    nlmsghdr header;
    unix_diag_req body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = AF_UNIX,
             .udiag_states = 1 << TCP_LISTEN | 1 << TCP_CLOSE | 1 << TCP_ESTABLISHED,
             .udiag_show = shown}};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) return {};
  std::vector<std::uint32_t> found;
  for (std::string buffer(max_reply_bytes, '\0');;) {
    const ssize_t count = recv(kernel.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return {};
    for (std::string_view messages(buffer.data(), count); !messages.empty();) {
      const auto header = header_of<nlmsghdr>(messages);
      if (header.nlmsg_type == NLMSG_DONE) return found;
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return {};
      std::string_view attributes = take_part(messages, sizeof header, header.nlmsg_len);
      const auto described = header_of<unix_diag_msg>(attributes);
      take_part(attributes, sizeof described, sizeof described);
      // A datagram socket counts as established once it has a client, and still takes others.
      if (described.udiag_state == TCP_ESTABLISHED && described.udiag_type != SOCK_DGRAM) continue;
      while (!attributes.empty()) {
        const auto each = header_of<nlattr>(attributes);
        if (take_part(attributes, sizeof each, each.nla_len) == wanted && each.nla_type == attribute)
          found.push_back(described.udiag_ino);
      }
    }
  }
}

}  // namespace

std::vector<std::uint32_t> sockets_bound_to(const struct stat& file) {
  constexpr int minor_bits = 20;
  // The kernel gives only the low half of an inode number, which could then be another file's too.
  if (file.st_ino > UINT32_MAX) return {};
  const unix_diag_vfs place{static_cast<std::uint32_t>(file.st_ino),
                            major(file.st_dev) << minor_bits | minor(file.st_dev)};
  return sockets_with(UDIAG_SHOW_VFS, UNIX_DIAG_VFS, {reinterpret_cast<const char*>(&place), sizeof place});
}

std::vector<std::uint32_t> sockets_named(const std::string& name) {
  return sockets_with(UDIAG_SHOW_NAME, UNIX_DIAG_NAME, name);
}

}  // namespace cordon::launcher
