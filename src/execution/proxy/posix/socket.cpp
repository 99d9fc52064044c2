#include "execution/proxy/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "base/result.hpp"
#include "execution/proxy/failure.hpp"
#include "execution/proxy/posix/nonblocking.hpp"

namespace cordon::proxy {
namespace {

// RFC 8305's delay between attempts.
constexpr std::chrono::milliseconds head_start{250};

Result<> wait_on(const Socket& socket, short event, Deadline deadline) {
  pollfd watched{socket.descriptor.get(), event, 0};
  if (Clock::now() < deadline && wait_for({&watched, 1}, deadline)) return {};
  return fail(failure::timed_out, "timed out");
}

std::unexpected<Error> broken(int error_number) {
  return fail(failure::unreachable, base::describe_errno(error_number));
}

// Invalid, with errno set, if the attempt failed at once.
base::Descriptor start_connecting(base::Descriptor attempt, const policy::IpAddress& address,
                                  std::uint16_t port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const bool is_v4 = address.is_v4();
  std::memcpy(is_v4 ? static_cast<void*>(&v4.sin_addr) : &v6.sin6_addr, address.octets().data(),
              is_v4 ? sizeof v4.sin_addr : sizeof v6.sin6_addr);
  const auto* const peer = is_v4 ? reinterpret_cast<sockaddr*>(&v4) : reinterpret_cast<sockaddr*>(&v6);

  if (attempt && connect(attempt.get(), peer, is_v4 ? sizeof v4 : sizeof v6) != 0 && errno != EINPROGRESS) {
    attempt.reset();
  }
  return attempt;
}

/// For an attempt that has ended. It has connected even if the peer has already answered and reset it.
Result<Socket> outcome_of(base::Descriptor attempt) {
  int error_number = 0;
  socklen_t size = sizeof error_number;
  if (getsockopt(attempt.get(), SOL_SOCKET, SO_ERROR, &error_number, &size) != 0) return broken(errno);
  if (error_number != 0 && error_number != ECONNRESET && error_number != EPIPE) return broken(error_number);
  send_without_delay(attempt.get());
  return Socket{.descriptor = std::move(attempt), .was_reset = error_number == ECONNRESET};
}

}  // namespace

bool wait_for(std::span<pollfd> watched, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    const int ready = poll(watched.data(), watched.size(), std::clamp<decltype(+left)>(left, 0, INT_MAX));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

bool should_retry() {
  return errno == EAGAIN || errno == EINTR;
}

void send_without_delay(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

std::ptrdiff_t Socket::receive_some(char* buffer, std::size_t size) {
  const ssize_t count = recv(descriptor.get(), buffer, size, 0);
  if (count < 0 && !should_retry()) was_reset = true;
  if (count != 0 || !was_reset) return count;
  errno = ECONNRESET;
  return -1;
}

std::ptrdiff_t Socket::send_some(std::string_view bytes) {
  const ssize_t count = ::send(descriptor.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  // EPIPE comes from a peer that had ended its output in order.
  if (count < 0 && !should_retry() && errno != EPIPE) was_reset = true;
  return count;
}

Result<> Socket::fill(std::size_t count, Deadline deadline) {
  while (unread.size() < count) {
    CORDON_TRY(wait_on(*this, POLLIN, deadline));
    errno = 0;
    if (base::read_some(descriptor.get(), unread) || errno == EAGAIN) continue;
    return errno != 0 ? broken(errno) : fail(failure::unreachable, "the connection was closed early");
  }
  return {};
}

Result<> Socket::send(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t count = send_some(bytes);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else {
      if (!should_retry()) return broken(errno);
      CORDON_TRY(wait_on(*this, POLLOUT, deadline));
    }
  }
  return {};
}

bool Socket::is_unix() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  return getsockname(descriptor.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
         address.ss_family == AF_UNIX;
}

void Socket::finish(Deadline deadline) {
  set_resets_on_close(false);
  shutdown(descriptor.get(), SHUT_WR);
  do {
    unread.clear();
  } while (fill(1, deadline));
}

void Socket::set_resets_on_close(bool resets) const {
  const linger at_once{.l_onoff = resets ? 1 : 0, .l_linger = 0};
  setsockopt(descriptor.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void Socket::cut() const {
  constexpr std::chrono::seconds stall{2};
  set_resets_on_close(true);
  // No event says that the queue is empty. A peer that has stopped reading is not waited for.
  Deadline deadline = Clock::now() + stall;
  for (int queued = 0, before = 0; ioctl(descriptor.get(), TIOCOUTQ, &queued) == 0 && queued > 0;) {
    if (std::exchange(before, queued) > queued) deadline = Clock::now() + stall;
    pollfd gone{descriptor.get(), 0, 0};
    if (Clock::now() >= deadline || wait_for({&gone, 1}, Clock::now() + std::chrono::milliseconds(1))) return;
  }
}

Result<Socket> dial_from(base::Descriptor socket, const policy::IpAddress& address, std::uint16_t port,
                         Deadline deadline) {
  Socket attempt{start_connecting(std::move(socket), address, port), {}};
  if (!attempt.descriptor) return broken(errno);
  CORDON_TRY(wait_on(attempt, POLLOUT, deadline));
  return outcome_of(std::move(attempt.descriptor));
}

Result<Socket> dial(const std::vector<policy::IpAddress>& addresses, std::uint16_t port, Deadline deadline) {
  std::vector<base::Descriptor> attempts;
  Result<Socket> last = broken(EHOSTUNREACH);
  for (auto next = addresses.begin(); next != addresses.end() || !attempts.empty();) {
    if (Clock::now() >= deadline) return broken(ETIMEDOUT);
    if (next != addresses.end()) {
      base::Descriptor attempt(
          socket(next->is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      attempt = start_connecting(std::move(attempt), *next++, port);
      if (!attempt) {
        last = broken(errno);
        continue;
      }
      attempts.push_back(std::move(attempt));
    }
    std::vector<pollfd> watched;
    watched.reserve(attempts.size());
    for (const base::Descriptor& attempt : attempts) watched.push_back({attempt.get(), POLLOUT, 0});
    wait_for(watched, next == addresses.end() ? deadline : std::min(deadline, Clock::now() + head_start));

    for (std::size_t index = 0; index < attempts.size(); ++index) {
      if (watched[index].revents == 0) continue;
      last = outcome_of(std::exchange(attempts[index], {}));
      if (last) return last;
    }
    std::erase_if(attempts, [](const base::Descriptor& attempt) { return !attempt; });
  }
  return last;
}

}  // namespace cordon::proxy
