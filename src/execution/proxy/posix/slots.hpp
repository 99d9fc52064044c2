#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

namespace cordon::proxy {

/// Limits the clients that are served at once, by their sockets. Thread-safe.
///
/// Until a server sends something, a client that has left looks just like one that has only ended its output
/// and still waits. So such a client keeps its slot until another needs it.
class Slots {
 public:
  explicit Slots(std::size_t count) : count_(count) {}

  /// When all are taken, resets the client that ended its output and has been silent the longest. False
  /// if there is none.
  [[nodiscard]] bool take(int client);
  /// Before the socket is closed.
  void release(int client);

 private:
  bool evict();

  const std::size_t count_;
  std::mutex mutex_;
  std::vector<int> clients_;
  /// Those that were reset and are not released yet, as while their server is being dialled.
  std::size_t evicted_ = 0;
};

}  // namespace cordon::proxy
