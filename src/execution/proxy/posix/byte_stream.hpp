#pragma once

#include <poll.h>

#include <memory>

#include "execution/proxy/tls.hpp"

namespace cordon::proxy {

/// A socket's bytes, through TLS once that has been started. Only `start_tls` waits.
class ByteStream {
 public:
  /// `cut` is any end but an orderly one.
  enum class Input { open, ended, cut };

  /// The socket's `unread` comes first.
  explicit ByteStream(Socket& socket) : socket_(socket) {}

  [[nodiscard]] Result<> start_tls(TlsConnection connection, Deadline deadline);

  /// What has come, if anything. Valid until the next call.
  [[nodiscard]] std::string_view receive();
  [[nodiscard]] Input input() const { return input_; }
  [[nodiscard]] bool was_reset() const { return input_ == Input::cut && socket_.was_reset; }
  /// Whether the peer has ended its output, even if some of that is still unread.
  [[nodiscard]] bool has_hung_up();
  /// Takes what it could send off the front of `bytes`. The next call must start with the rest.
  void send_some(std::string_view& bytes);
  [[nodiscard]] bool takes_output() const { return takes_output_; }
  /// Also tells a TLS peer that nothing was cut off. Input goes on.
  void end_output();

  /// What the calls that could not go on have waited for, since this was last asked.
  [[nodiscard]] pollfd take_awaited();

 private:
  /// False unless the TLS call that returned this may be tried again.
  bool awaits_after(int returned);

  Socket& socket_;
  TlsConnection tls_{nullptr, nullptr};
  std::unique_ptr<char[]> buffer_;
  Input input_ = Input::open;
  bool takes_output_ = true;
  short awaited_ = 0;
};

}  // namespace cordon::proxy
