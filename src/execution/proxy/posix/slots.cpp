#include "execution/proxy/posix/slots.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdint>

namespace cordon::proxy {
namespace {

std::uint32_t silent_milliseconds(const pollfd& client) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(client.fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  return std::min(info.tcpi_last_data_sent, info.tcpi_last_data_recv);
}

}  // namespace

bool Slots::take(int client) {
  const std::scoped_lock lock(mutex_);
  if (clients_.size() >= count_ && !evict()) return false;
  clients_.push_back(client);
  return true;
}

void Slots::release(int client) {
  const std::scoped_lock lock(mutex_);
  if (std::erase(clients_, client) == 0) --evicted_;
}

bool Slots::evict() {
  if (evicted_ >= count_) return false;
  std::vector<pollfd> ended;
  ended.reserve(clients_.size());
  for (const int client : clients_) ended.push_back({client, POLLRDHUP, 0});
  if (poll(ended.data(), ended.size(), 0) <= 0) return false;
  std::erase_if(ended, [](const pollfd& client) { return client.revents == 0; });
  const int chosen = std::ranges::max(ended, {}, silent_milliseconds).fd;
  // This resets it. A client that still waits would take a shutdown for the end of its answer.
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  if (connect(chosen, &nowhere, sizeof nowhere) != 0) shutdown(chosen, SHUT_RDWR);
  std::erase(clients_, chosen);
  ++evicted_;
  return true;
}

}  // namespace cordon::proxy
