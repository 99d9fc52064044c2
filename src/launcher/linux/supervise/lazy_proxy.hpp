#pragma once

#include "launcher/linux/kernel.hpp"
#include "launcher/linux/watch/refusal_log.hpp"

namespace cordon::launcher {

/// A process on the host's network that waits for the sandbox's listening socket and, at the first
/// connection, becomes the proxy. Most commands never connect, and so never pay for one.
class LazyProxy {
 public:
  /// The keeper's ids start at 1, and the proxy has one question open at a time.
  static constexpr std::uint64_t question_id = 0;

  explicit LazyProxy(Reporter report) : report_(std::move(report)) {}
  LazyProxy(const LazyProxy&) = delete;
  LazyProxy& operator=(const LazyProxy&) = delete;
  ~LazyProxy() { stop(); }

  /// Takes the place of an earlier one.
  [[nodiscard]] Result<> start(const protocol::Plan& plan, bool hands_over_connections);

  /// Where the keeper sends the socket, or the connections; -1 before `start`.
  [[nodiscard]] int proxy_channel() const { return proxy_channel_.get(); }
  /// Where its `ProxyReport`s arrive.
  [[nodiscard]] int reports() const { return reports_.get(); }

  /// Reports what these bytes from `reports` complete, and returns the questions. Each waits for `answer`.
  [[nodiscard]] std::vector<protocol::Question> hear(std::string_view bytes);
  void answer(bool is_allowed) const;
  void report_counts() { refusals_.finish(); }

 private:
  void stop();

  Reporter report_;
  RefusalLog refusals_{report_};
  pid_t process_ = -1;
  Descriptor proxy_channel_;
  Descriptor reports_;
  protocol::MessageReader<protocol::ProxyReport> reader_{std::size_t{128} << 10};
};

}  // namespace cordon::launcher
