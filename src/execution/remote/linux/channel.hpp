#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>

#include "base/descriptor.hpp"

// Many calls over one pair of byte streams.

namespace cordon::remote {

inline constexpr std::size_t max_frame_bytes = std::size_t{64} << 20;
inline constexpr const char* closed_by_peer = "it was closed";

struct Frame {
  enum class Kind : std::uint64_t {
    heartbeat,
    /// How much of a call's stream has been consumed, which makes room for as much again.
    taken,
    // From the host.
    request,
    /// From the target, it withdraws its question.
    stop,
    answer,
    /// No bytes: the end of it.
    input,
    resize,
    // From the target.
    reply,
    output,
    error_output,
    facts,
    question,
  };

  std::uint64_t call = 0;
  Kind kind = Kind::heartbeat;
  std::string body;
};

/// Any thread may write, and one reads. An error's message completes "the connection was lost:".
class Channel {
 public:
  /// A peer that sends nothing for `patience` has gone. `errors` is a client's stderr, or none.
  Channel(base::Descriptor input, base::Descriptor output, base::Descriptor errors,
          std::chrono::milliseconds patience);

  // For the time before the first frame.
  [[nodiscard]] Result<std::string> read_line();
  [[nodiscard]] Result<> write(std::string_view bytes);

  /// A failure shows at `receive`.
  void send(std::uint64_t call, Frame::Kind kind, std::string_view body = {});
  /// Sends the heartbeats meanwhile, and leaves out the peer's.
  [[nodiscard]] Result<Frame> receive();

  /// The peer sees the end of its input.
  void close_output();
  /// Makes every read and write fail, also those that wait.
  void abandon();

  /// For the reading thread: takes in more of the client's stderr, waiting for up to that long.
  void read_errors(std::chrono::milliseconds wait);
  /// The end of it.
  [[nodiscard]] const std::string& errors() const { return said_; }
  [[nodiscard]] std::chrono::milliseconds patience() const { return patience_; }

 private:
  [[nodiscard]] Result<> read_more(bool sends_heartbeats);
  void send_heartbeat();

  base::Descriptor input_;
  base::Descriptor errors_;
  const std::chrono::milliseconds patience_;
  /// Readable once the channel is abandoned.
  base::Descriptor abandoned_;
  std::atomic<bool> is_stalled_{false};

  std::mutex writing_;
  base::Descriptor output_;

  std::string unread_;
  std::string said_;
  std::chrono::steady_clock::time_point last_heartbeat_;
};

/// One call's frames in both directions. A side sends only so much more than the other has consumed, so a
/// slow reader holds up no other call, and a peer cannot fill the memory.
class Exchange {
 public:
  Exchange(Channel& channel, std::uint64_t call) : channel_(channel), call_(call) {}

  /// For the channel's reader. False if the peer has sent more than it had room for.
  [[nodiscard]] bool deliver(Frame frame);
  /// Ends every wait, now and later. Frames that have arrived can still be taken.
  void close();

  /// Absent once it is closed or stopped, and after `deadline`.
  [[nodiscard]] std::optional<Frame> next(
      const std::stop_token& stop,
      std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());
  /// Waits for room. False if it is closed or stopped first.
  bool stream(Frame::Kind kind, std::string_view body, const std::stop_token& stop = {});
  /// For the few frames that need no room.
  void send(Frame::Kind kind, std::string_view body = {}) { channel_.send(call_, kind, body); }

 private:
  Channel& channel_;
  const std::uint64_t call_;
  std::mutex streaming_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Frame> arrived_;
  /// What has arrived and has not been confirmed, and the part of it that has been consumed.
  std::size_t held_ = 0;
  std::size_t consumed_ = 0;
  std::size_t sent_ = 0;
  bool has_reply_ = false;
  bool is_closed_ = false;
};

}  // namespace cordon::remote
