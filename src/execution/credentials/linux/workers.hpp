#pragma once

#include <sys/socket.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"

namespace cordon::credentials {

/// The threads that serve one call. Until a command connects there is one, asleep.
class Workers {
 public:
  using Task = std::function<void()>;

  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  /// Both come before `start`. Each connection gets a thread.
  void accept_on(base::Descriptor listener, std::function<void(base::Descriptor)> serve);
  /// Runs `task` once. The descriptor stays the caller's.
  void when_readable(int descriptor, Task task);

  [[nodiscard]] Result<> start();
  /// For a worker. Does nothing once they are stopping, or if no thread can be had.
  void run(Task task);
  /// Returns when all have.
  void stop();
  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

 private:
  struct Source {
    int descriptor = -1;
    base::Descriptor listener;
    std::function<void(base::Descriptor)> serve;
  };

  void wait_for_work();

  std::vector<Source> sources_;
  std::stop_source stop_;
  base::Descriptor wake_;
  std::thread waiter_;
  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::list<std::thread> running_;
  std::list<std::thread> finished_;
};

/// While it lasts, a stop ends every wait on the socket.
[[nodiscard]] inline auto interrupt_on(const std::stop_token& stop, int socket) {
  return std::stop_callback(stop, [socket] { shutdown(socket, SHUT_RDWR); });
}

}  // namespace cordon::credentials
