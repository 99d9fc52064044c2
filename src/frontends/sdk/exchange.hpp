#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "cordon/approval.hpp"
#include "cordon/command.hpp"
#include "frontends/rpc/message.hpp"
#include "frontends/rpc/outbox.hpp"

namespace cordon::sdk {

using report::Json;

[[nodiscard]] std::string error_reply(const Json& id, const Error& error);

/// What passes between one call and the client, from the request to its result. Thread-safe.
class Exchange {
 public:
  Exchange(std::uint64_t id, rpc::Outbox& outbox) : id_(id), outbox_(outbox) {}

  // For the call.
  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }
  void tell_started();
  /// Waits while the client has much of this call's output that it has not taken.
  void send_output(Stream stream, std::string_view bytes);
  /// Writes the client's input to the descriptor, until that input ends or `stop` is requested.
  void feed(int descriptor, const std::stop_token& stop);
  /// Puts questions to the client. It must not be used after this object has gone.
  [[nodiscard]] Asking asking(const std::optional<Session>& session);
  /// The command lines that a rule asked about, and the client passed on.
  [[nodiscard]] std::vector<std::string> unanswered_starts();

  // For the connection.
  void cancel() { stop_.request_stop(); }
  void take_receipt(std::size_t bytes);
  /// Replies to `request` once the bytes are written. None end the input.
  void take_input(std::uint64_t request, std::string bytes);
  void take_answer(std::string_view question, std::string_view word);
  /// Fails the input that was never written.
  void finish();

 private:
  struct Input {
    std::uint64_t request = 0;
    std::string bytes;
  };

  Answer ask(const Escalation& escalation, const std::optional<Session>& session,
             const std::stop_token& stop);
  void notify(std::string_view method, Json params);

  const std::uint64_t id_;
  rpc::Outbox& outbox_;
  std::stop_source stop_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_started_ = false;
  std::size_t untaken_bytes_ = 0;
  std::deque<Input> input_;
  /// A call has one at a time.
  std::string question_;
  std::optional<Answer> answer_;
  std::vector<std::string> unanswered_starts_;
};

}  // namespace cordon::sdk
