#include "execution/proxy/tunnel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/socket.hpp"

namespace cordon::proxy {
namespace {

void copy_to_end(int from, int to) {
  for (std::string bytes; base::read_some(from, bytes) && base::write_all(to, bytes);) bytes.clear();
}

}  // namespace

Result<> tunnel_standard_streams(std::uint16_t proxy_port, const std::string& target) {
  constexpr std::string_view end_of_header = "\r\n\r\n";
  if (base::inert(target) != target || target.contains(' '))
    return fail(codes::usage, base::quote(target) + " is not a host and a port");
  const Deadline deadline = Clock::now() + std::chrono::minutes(1);
  Socket proxy = CORDON_TRY(dial({*policy::parse_ip_address("127.0.0.1")}, proxy_port, deadline));
  CORDON_TRY(
      proxy.send(base::concat("CONNECT ", target, " HTTP/1.1\r\nHost: ", target, end_of_header), deadline));
  while (!proxy.unread.contains(end_of_header)) CORDON_TRY(proxy.fill(proxy.unread.size() + 1, deadline));
  if (!proxy.unread.starts_with("HTTP/1.1 200")) {
    return fail(codes::io_error, base::concat("the proxy did not connect to ", target, ": ",
                                              base::inert(proxy.unread.substr(0, proxy.unread.find('\r')))));
  }
  CORDON_TRY(base::write_all(STDOUT_FILENO,
                             proxy.unread.substr(proxy.unread.find(end_of_header) + end_of_header.size())));

  // The thread may still wait for input when the process ends, so the socket stays open until then.
  const int connection = proxy.descriptor.release();
  fcntl(connection, F_SETFL, 0);
  std::thread([connection] {
    copy_to_end(STDIN_FILENO, connection);
    shutdown(connection, SHUT_WR);
  }).detach();
  copy_to_end(connection, STDOUT_FILENO);
  return {};
}

}  // namespace cordon::proxy
