#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "cordon/approval.hpp"
#include "frontends/rpc/message.hpp"
#include "frontends/rpc/outbox.hpp"

namespace cordon::acp {

/// The editor's end of the connection, and the questions that cordon has open there. Thread-safe.
class Editor {
 public:
  /// `write` gets the lines piece by piece, as from an `rpc::Outbox`.
  explicit Editor(std::function<void(std::string_view)> write);

  void send(std::string line) { outbox_.send(std::move(line)); }
  /// For the thread that reads the editor, which must not wait for one that has stopped reading.
  void answer(std::string line) { outbox_.answer(std::move(line)); }
  /// The editor will send no more, so nothing waits for it to read either.
  void close() { outbox_.close(); }
  void update_tool_call(const rpc::Json& session, rpc::Json update);

  /// Puts escalations to the person, in that ACP session, and to nobody else.
  [[nodiscard]] Asking asking_in(std::string session);
  /// False if `response` is not to one of cordon's requests.
  bool take_answer(const rpc::Message& response);
  void cancel_questions(const rpc::Json& session);

 private:
  struct Question {
    std::string session;
    std::optional<Answer> answer;
  };

  Answer ask(const std::string& session, const Escalation& escalation, const std::stop_token& stop);

  rpc::Outbox outbox_;
  /// Tells cordon's requests from the agent's, and from those of another cordon on the same connection.
  const std::string id_prefix_;
  std::mutex mutex_;
  std::condition_variable_any answered_;
  std::map<std::string, Question> questions_;
};

}  // namespace cordon::acp
