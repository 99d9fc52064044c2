#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

namespace cordon::rpc {

/// Writes lines in order on a thread of its own, so that a peer that does not read holds up neither the
/// reading of its messages nor the end of the process. Thread-safe.
class Outbox {
 public:
  /// `write` gets a piece of a line at a time. If it is stuck, it outlives this object.
  explicit Outbox(std::function<void(std::string_view)> write);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  /// Waits for what is unwritten, for as long as the peer keeps taking it.
  ~Outbox();

  /// Waits while much is unwritten.
  void send(std::string line);
  /// Drops the line where `send` would wait.
  void offer(std::string line);
  /// For the thread that reads the peer. It waits only at a far larger backlog, and then drops the line if
  /// the peer has stopped reading.
  void answer(std::string line);
  /// The peer has said its last. From here on `send` too gives up on one that has stopped reading.
  void close();

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
  std::thread writer_;
};

}  // namespace cordon::rpc
