#pragma once

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <utility>

#include "base/linux/descriptor_passing.hpp"
#include "launcher/linux/confine/filter.hpp"
#include "launcher/linux/kernel.hpp"
#include "launcher/linux/watch/call_queue.hpp"

namespace cordon::testing {

/// Only a failing test waits this long.
inline constexpr int patience_ms = 20'000;

/// A process under the watch's filter and nothing else, so that whatever stops a call is the watch.
class WatchedChild {
 public:
  WatchedChild(const launcher::FilterOptions& options, const std::function<int()>& work) {
    const std::vector<sock_filter> filter = launcher::compile_filter(options);
    base::Pipe channel = base::make_socket_pair(SOCK_SEQPACKET).value();
    process_ = fork();
    if (process_ == 0) {
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      const int listener = launcher::install_filter(filter, true);
      if (!base::send_descriptors(channel.write.get(), 0, {listener})) _exit(EXIT_FAILURE);
      close(listener);
      _exit(work());
    }
    channel.write.reset();
    listener_ = std::move(base::receive_descriptors(channel.read.get()).value().descriptors.at(0));
  }
  WatchedChild(const WatchedChild&) = delete;
  WatchedChild& operator=(const WatchedChild&) = delete;
  ~WatchedChild() { end(); }

  [[nodiscard]] base::Descriptor take_listener() { return std::move(listener_); }

  void end() {
    if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(std::exchange(process_, -1), nullptr, 0);
  }

  /// Plays the keeper's loop. False if the condition never came true.
  static bool serve_until(launcher::CallQueue& queue, const std::function<bool()>& condition) {
    for (const launcher::Deadline limit = launcher::Deadline::in(patience_ms); !limit.has_passed();) {
      if (condition()) return true;
      pollfd calls{queue.descriptor(), POLLIN, 0};
      poll(&calls, 1, 1);
      queue.attend(calls.revents);
    }
    return false;
  }

  /// What `work` returned, or -1.
  int serve(launcher::CallQueue& queue) {
    int status = 0;
    if (!serve_until(queue, [&] { return waitpid(process_, &status, WNOHANG) > 0; })) return -1;
    process_ = -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  pid_t process_ = -1;
  base::Descriptor listener_;
};

[[nodiscard]] inline int errno_of(long result) {
  return result < 0 ? errno : 0;
}

/// Workers never end, so neither may what they use.
template <class Value, class... Arguments>
Value& make_lasting(Arguments&&... arguments) {
  return *new Value(std::forward<Arguments>(arguments)...);
}

}  // namespace cordon::testing
