#include "base/linux/bound_sockets.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace cordon::base {
namespace {

constexpr std::size_t max_reply_bytes = 32 << 10;
constexpr std::size_t max_table_bytes = 64 << 20;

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

/// Passes `take` each socket's description. False if the list is not complete.
template <class Request, class Take>
bool list_sockets(const Request& body, const Take& take) {
  const struct {
    nlmsghdr header;
    Request body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
            body};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) return false;
  for (std::string buffer(max_reply_bytes, '\0');;) {
    const ssize_t count = recv(kernel.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return false;
    for (std::string_view messages(buffer.data(), count); !messages.empty();) {
      const auto header = header_of<nlmsghdr>(messages);
      const std::string_view content = take_part(messages, sizeof header, header.nlmsg_len);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return header.nlmsg_type == NLMSG_DONE && header_of<int>(content) == 0;
      take(content);
    }
  }
}

std::vector<std::uint32_t> sockets_with(std::uint32_t shown, int attribute, std::string_view wanted) {
  const unix_diag_req request{.sdiag_family = AF_UNIX,
                              .udiag_states = 1 << TCP_LISTEN | 1 << TCP_CLOSE | 1 << TCP_ESTABLISHED,
                              .udiag_show = shown};
  std::vector<std::uint32_t> found;
  const auto take = [&](std::string_view attributes) {
    const auto described = header_of<unix_diag_msg>(attributes);
    take_part(attributes, sizeof described, sizeof described);
    // A datagram socket counts as established once it has a client, and still takes others.
    if (described.udiag_state == TCP_ESTABLISHED && described.udiag_type != SOCK_DGRAM) return;
    while (!attributes.empty()) {
      const auto each = header_of<nlattr>(attributes);
      if (take_part(attributes, sizeof each, each.nla_len) == wanted && each.nla_type == attribute)
        found.push_back(described.udiag_ino);
    }
  };
  return list_sockets(request, take) ? found : std::vector<std::uint32_t>{};
}

/// For a kernel without that interface. These tables take milliseconds to read.
std::vector<std::uint32_t> listeners_in_proc(int port) {
  enum : std::size_t { local_address = 1, state = 3, inode = 9 };
  std::vector<std::uint32_t> found;
  for (const std::string_view table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    const Result<std::string> sockets = read_file(std::string(table), max_table_bytes);
    if (!sockets && kind_of(std::string(table)) != FileKind::absent) return {};
    for (const std::string_view line : split(sockets ? *sockets : std::string_view(), '\n')) {
      const std::vector<std::string_view> fields = split(line, ' ');
      if (fields.size() > inode && parse_number<int>(fields[state], 16) == TCP_LISTEN &&
          parse_number<int>(fields[local_address].substr(fields[local_address].find(':') + 1), 16) == port)
        found.push_back(parse_number<std::uint32_t>(fields[inode]).value_or(0));
    }
  }
  return found;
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

std::vector<std::uint32_t> tcp_listeners_on(int port) {
  std::vector<std::uint32_t> found;
  const auto take = [&](std::string_view bytes) {
    const auto described = header_of<inet_diag_msg>(bytes);
    if (ntohs(described.id.idiag_sport) == port) found.push_back(described.idiag_inode);
  };
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    const inet_diag_req_v2 request{.sdiag_family = family,
                                   .sdiag_protocol = IPPROTO_TCP,
                                   .idiag_states = 1 << TCP_LISTEN,
                                   .id = {.idiag_sport = htons(port)}};
    if (!list_sockets(request, take)) return listeners_in_proc(port);
  }
  return found;
}

}  // namespace cordon::base
