#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace cordon::rpc {

/// Gathers the replies to a batch, which go out together. Thread-safe.
class Batch {
 public:
  /// All its replies are held at once.
  static constexpr std::size_t max_messages = 256;

  /// `add` is to be called once more for each call of this, and once for the batch itself.
  void expect_reply() {
    const std::scoped_lock lock(mutex_);
    ++awaited_;
  }

  /// Takes a line, or nothing for a message that gets no reply. Returns the line to send now, if any.
  [[nodiscard]] std::string add(std::string_view line) {
    const std::scoped_lock lock(mutex_);
    if (!line.empty()) replies_.append(replies_.empty() ? "[" : ",").append(line.substr(0, line.size() - 1));
    return --awaited_ > 0 || replies_.empty() ? "" : replies_ + "]\n";
  }

 private:
  std::mutex mutex_;
  std::size_t awaited_ = 1;
  std::string replies_;
};

}  // namespace cordon::rpc
