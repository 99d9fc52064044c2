#pragma once

#include "execution/remote/linux/channel.hpp"
#include "execution/remote/linux/messages.hpp"

namespace cordon::remote {

/// The server's end of one request. Thread-safe.
class ServedCall {
 public:
  ServedCall(Channel& channel, std::uint64_t id) : exchange_(channel, id) {}

  /// For the channel's reader. False if the host has sent more than it had room for.
  [[nodiscard]] bool deliver(Frame frame);
  /// Nobody listens any more: its command is ended, and the output discarded.
  void abandon();

  [[nodiscard]] Result<Outcome> run(Environment& environment, const Policy& policy, const SentCommand& sent);
  void reply(std::string_view body) { exchange_.send(Frame::Kind::reply, body); }

 private:
  [[nodiscard]] bool ask(const WaitingCall& waiting, const std::stop_token& stop);
  void feed(base::Descriptor pipe, int keyboard, const std::stop_token& stop);

  Exchange exchange_;
  std::stop_source stopping_;
  std::mutex mutex_;
  std::condition_variable_any answered_;
  std::optional<bool> answer_;
  /// Only `ask` uses it, which runs once at a time.
  bool is_answer_owed_ = false;
};

}  // namespace cordon::remote
