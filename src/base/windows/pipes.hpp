#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/windows/api.hpp"

namespace cordon::win {

/// Writes what the pipe has room for, and says how much. The pipe never blocks from then on.
[[nodiscard]] Result<std::size_t> write_without_waiting(int pipe, std::string_view bytes);

/// Windows cannot wait on an anonymous pipe, so a thread reads each one, and what they read comes out here.
class Inbox {
 public:
  struct Piece {
    int source = 0;
    /// Empty once, at the source's end.
    std::string bytes;
  };

  [[nodiscard]] static Result<Inbox> open();
  Inbox(Inbox&&) = default;
  Inbox& operator=(Inbox&&) = delete;
  ~Inbox();

  void add(int source, base::Descriptor pipe);
  /// Set while there is something to take.
  [[nodiscard]] HANDLE ready() const;
  [[nodiscard]] std::optional<Piece> take(DWORD patience_ms);
  /// For when the writers have gone. Absent once all is taken, or if a stray copy keeps a pipe open for long.
  [[nodiscard]] std::optional<Piece> take_rest();

 private:
  struct State;
  explicit Inbox(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
  int open_sources_ = 0;
  /// What `take_rest` may still spend on waiting.
  std::chrono::milliseconds patience_{2000};
};

}  // namespace cordon::win
