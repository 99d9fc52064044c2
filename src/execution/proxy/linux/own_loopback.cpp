#include "execution/proxy/own_loopback.hpp"

#include <sys/socket.h>

#include <array>

#include "base/linux/descriptor_passing.hpp"
#include "base/result.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/nonblocking.hpp"

namespace cordon::proxy {
namespace {

Result<std::vector<base::Descriptor>> borrow_sockets(int keeper, std::uint16_t port, Deadline deadline) {
  const auto unanswered = [] { return fail(failure::timed_out, "the sandbox does not answer"); };
  std::array<int, 2> ends{};
  CORDON_TRY(
      base::check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "reach the sandbox"));
  const base::Descriptor answers(ends[0]);
  for (const base::Descriptor theirs(ends[1]); !base::send_descriptors(keeper, port, {theirs.get()});) {
    pollfd room{keeper, POLLOUT, 0};
    if (!should_retry() || !wait_for({&room, 1}, deadline)) return unanswered();
  }
  pollfd answer{answers.get(), POLLIN, 0};
  if (!wait_for({&answer, 1}, deadline)) return unanswered();
  return base::receive_descriptors(answers.get()).value_or(base::PassedDescriptors{}).descriptors;
}

}  // namespace

std::optional<Result<Socket>> OwnLoopback::dial(const std::vector<policy::IpAddress>& addresses,
                                                std::uint16_t port) const {
  if (keeper_ < 0) return std::nullopt;
  // About as long as the kernel lets a client wait for a full backlog.
  const Deadline deadline = Clock::now() + std::chrono::minutes(2);
  Result<std::vector<base::Descriptor>> sockets = borrow_sockets(keeper_, port, deadline);
  if (!sockets) return std::unexpected(sockets.error());
  sockets->resize(2);
  Result<Socket> server = fail(failure::unreachable, "there is no address");
  for (const policy::IpAddress& address : addresses) {
    server = dial_from(std::move((*sockets)[address.is_v4() ? 0 : 1]), address, port, deadline);
    if (server || server.error().code != failure::unreachable) break;
  }
  return server;
}

}  // namespace cordon::proxy
