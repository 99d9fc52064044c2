#include "frontends/rpc/standard_streams.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace cordon::rpc {
namespace {

std::atomic<int> wake_descriptor{-1};
std::atomic<unsigned> patience_seconds{0};

void on_signal(int /*number*/) {
  const int saved = errno;
  // The alarm ends a process that is stuck writing to a peer that no longer reads.
  if (const unsigned seconds = patience_seconds.exchange(0)) alarm(seconds);
  [[maybe_unused]] const ssize_t ignored = write(wake_descriptor, "x", 1);
  errno = saved;
}

}  // namespace

Result<Parting> read_standard_input(const std::function<void(std::string_view)>& receive,
                                    std::chrono::milliseconds grace) {
  base::Pipe wake = CORDON_TRY(base::make_pipe());
  fcntl(wake.write.get(), F_SETFL, O_NONBLOCK);
  // Never closed, since the handler outlives this call.
  wake_descriptor = wake.write.release();
  patience_seconds = std::chrono::ceil<std::chrono::seconds>(grace + time_to_end).count();
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaction(number, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  std::array<pollfd, 3> watched{
      {{wake.read.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  for (std::string bytes;; bytes.clear()) {
    if (poll(watched.data(), watched.size(), -1) < 0) {
      if (errno == EINTR) continue;
      return base::system_failure("wait for input");
    }
    if (watched[0].revents != 0) return Parting::signal;
    if (watched[2].revents != 0 || !base::read_some(STDIN_FILENO, bytes)) return Parting::end_of_input;
    receive(bytes);
  }
}

}  // namespace cordon::rpc
